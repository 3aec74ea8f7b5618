"""Commit lines that were edited by hand. pytest works commits out from the raw events, so it never sees such edits."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_replay.cassette.effects import effect_of
from pytest_replay.cassette.events import Commit, Event, ModelCall, Reject, Run
from pytest_replay.formats.values import Json, canonical
from pytest_replay.judging.commits import final_fields
from pytest_replay.judging.tool_calls import tool_fields


def unedited(run: Run) -> Run:
    """The run with the fields of each commit and reject as the event before it has them. Other events are the same."""
    events: list[Event] = []
    cause: Event | None = None
    known: dict[tuple[str, str], dict[str, dict[str, Json]]] = {}  # one reply may make thousands of commits
    for event in run.events:
        if not isinstance(event, Commit | Reject):
            cause, known = event, {}
        else:
            if (kind := (event.source, event.name)) not in known:
                known[kind] = {canonical(fact): fact for fact in _facts(cause, event)}
            if (facts := known[kind]) and canonical(event.fields) not in facts:
                event = replace(event, fields=_nearest(event.fields, facts.values()))
        events.append(event)
    return replace(run, events=tuple(events))


def edit_notes(stored: Run, worked_out: Run) -> list[str]:
    if stored.commits == worked_out.commits:
        return []
    pairs = zip(stored.commits, unedited(stored).commits, strict=True)
    return [
        f"the golden's line for {commit.name} was edited by hand, which changes nothing: commits come from the calls"
        for commit, recorded in pairs
        if commit is not recorded
    ]


def _nearest(fields: dict[str, Json], facts: Iterable[dict[str, Json]]) -> dict[str, Json]:
    return max(facts, key=lambda fact: sum(fields.get(key) == value for key, value in fact.items()))


def _facts(cause: Event | None, outcome: Commit | Reject) -> list[dict[str, Json]]:
    """The fields that `outcome` could have. A declared commit or a row has no other record than its own line."""
    if isinstance(cause, ModelCall) and outcome.source == "tool":
        return [tool_fields(each) for each in cause.tool_calls if each.name == outcome.name]
    if isinstance(cause, ModelCall) and outcome.source == "answer":
        return [final_fields(cause)]
    effect = cause and effect_of(cause)
    return [effect.fields] if effect and effect.source == outcome.source else []
