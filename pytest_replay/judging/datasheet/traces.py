"""Reduces a run to four sequences, which are compared to measure how alike two runs are."""

from collections.abc import Hashable
from typing import NamedTuple

from pytest_replay.cassette.events import Commit, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.volatile import Patterns
from pytest_replay.formats.values import Json, Place, canonical, exact_key, leaves, map_strings, without_nulls
from pytest_replay.judging.commits import answer_fields
from pytest_replay.judging.tool_calls import tool_fields

_PLAN_KEYS = ("plan", "steps", "todos")
_STATE_KEYS = ("state", "status")


class Trace(NamedTuple):
    plan: tuple[Hashable, ...]
    tool_path: tuple[Hashable, ...]
    states: tuple[Hashable, ...]
    output: tuple[Hashable, ...]


def _in_order(fields: Json) -> list[tuple[Place, Json]]:
    """A commit with no fields still leaves a trace."""
    return sorted(leaves(fields), key=lambda leaf: leaf[0]) or [((), fields)]


def trace_of(run: Run, contract: Contract) -> Trace:
    """Of a classified run. Volatile values do not count, nor does the order in which a log's events were handled."""
    masked = Patterns(contract.volatile).masked

    def fields(commit: Commit) -> Json:
        return map_strings(
            without_nulls(commit.fields) if commit.source in ("tool", "answer") else commit.fields, masked
        )

    chats = sorted((chat for chat in run.chats if chat.phase == "call"), key=lambda chat: chat.event or "")
    written = [found for chat in chats for found in (answer_fields(chat), *map(tool_fields, chat.tool_calls))]
    plans = [found[key] for found in written for key in _PLAN_KEYS if isinstance(found.get(key), list)]
    made = sorted(((c.event or "", c.name, fields(c)) for c in run.commits), key=lambda commit: commit[0])
    output = made if contract.order == "strict" else sorted(made, key=canonical)
    return Trace(
        plan=tuple(exact_key(map_strings(step, masked)) for plan in plans for step in plan),
        tool_path=tuple((chat.event, call.name) for chat in chats for call in chat.tool_calls),
        states=tuple(
            (event, exact_key(value))
            for event, _, values in made
            for path, value in _in_order(values)
            if path and path[-1] in _STATE_KEYS
        ),
        output=tuple(
            (event, name, path, exact_key(value)) for event, name, values in output for path, value in _in_order(values)
        ),
    )
