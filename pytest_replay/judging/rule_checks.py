"""Checks runs against their contract's rules."""

import fnmatch
from collections.abc import Sequence

from pytest_replay.cassette.events import Run
from pytest_replay.contract.entries import Answer, Email, Http, Watched
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.rules.base import Breach, Rule
from pytest_replay.contract.rules.occurrence import Never
from pytest_replay.contract.rules.steps import EVENT, History, Step, names_of, payload, value_at
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import ABSENT, Json
from pytest_replay.formats.wording import did_you_mean
from pytest_replay.judging.history import code_names, history_of
from pytest_replay.judging.result import Difference


def broken_rules(run: Run, contract: Contract) -> list[Difference]:
    """A difference of kind `rule` for each time that the classified run broke one.

    Raises ReplayError where none is broken and one cannot be judged: a cost is unknown, or a function crashed.
    """
    return broken_in(history_of(run, contract), contract.rules) if contract.rules else []


def broken_in(history: History, rules: Sequence[Rule]) -> list[Difference]:
    found, errors = [], []
    for rule in rules:
        try:
            for breach in rule._breaches(history):
                found.append(_difference(rule, breach))  # one by one, to keep those that come before an error
        except ReplayError as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    return list(by_event(found))


def by_event(differences: Sequence[Difference]) -> tuple[Difference, ...]:
    """With those of one event together, and otherwise in their order."""
    ranks = {event: rank for rank, event in enumerate(dict.fromkeys(each.event for each in differences))}
    return tuple(sorted(differences, key=lambda each: ranks[each.event]))


def _difference(rule: Rule, breach: Breach) -> Difference:
    steps = sorted({id(step): step for step in breach.steps}.values(), key=lambda step: step._when.start)
    shown = tuple(map(_step_data, steps))
    return Difference("rule", breach.name, event=breach.event, rule=repr(rule), reason=breach.reason, steps=shown)


def _step_data(step: Step) -> dict[str, Json]:
    told = {name: getattr(step, name) for name in ("kind", "name", "fields", "event", "rejected")}
    return told | {"model_call": step._when.reply}


def idle_rule(runs: Sequence[Run], contract: Contract) -> str | None:
    """Says which rule names a step, or a field, that these classified runs could not have produced."""
    if not contract.rules:
        return None
    seen = _all_steps(runs, contract)
    known = possible_names(runs, contract) | {step.name for step in seen.steps if step.kind != "event"}
    events = [step for step in seen.steps if step.kind == "event"]
    for rule in contract.rules:
        for name, paths in rule._needs():
            more, what = (events, "commit, tool or event") if name == rule._trigger else ([], "commit or tool")
            if not fnmatch.filter([*known, *(each for step in more for each in names_of(step))], name):
                names = sorted(known | {step.name for step in more})
                return (
                    f"the rule {rule} names {name!r}, which is no {what} of this test.{did_you_mean(name, names)}\n"
                    f"There are: {', '.join(names) or 'none'}. A rule sees a function only if commits= lists it"
                )
            if lack := _lacking(seen, name, paths):
                return f"the rule {rule} {lack}"
    return None


def rule_warnings(runs: Sequence[Run], contract: Contract) -> list[str]:
    """A field under `where` may rightly be absent from every good run, so that is no error."""
    picky = {r: list(r._where) for r in contract.rules if isinstance(r, Never) and isinstance(r._where, dict)}
    if not picky:
        return []
    seen = _all_steps(runs, contract)
    return [f"the rule {rule} {lack}" for rule, paths in picky.items() if (lack := _lacking(seen, rule._made, paths))]


def _all_steps(runs: Sequence[Run], contract: Contract) -> History:
    return History([step for run in runs for step in history_of(run, contract).steps], (), ())


def _lacking(seen: History, name: str, paths: Sequence[str]) -> str | None:
    steps = [step for step in seen.named(name) if step.rejected is None]
    if not steps:
        return None
    for path in paths:
        if all(value_at(step, path) is ABSENT and path not in step.fields for step in steps):
            if path == EVENT:
                return f"reads {EVENT}, and no {name} belongs to an event of replay_run.events()"
            fields = sorted({key for step in steps for key in (*step.fields, *payload(step))})
            listed = f" Its fields are: {', '.join(fields) or 'none'}"
            return f"reads the field {path!r}, which no {name} has.{did_you_mean(path, fields)}{listed}"
    return None


def possible_names(runs: Sequence[Run], contract: Contract) -> set[str]:
    names = {"http", "email"} if contract.commits is None else set()
    for entry in contract.commits or ():
        if isinstance(entry, Watched | Http):
            names.add(entry.name or "http")
        elif isinstance(entry, Email | Answer):
            names.add(type(entry).__name__.lower())
    for run in runs:
        names |= {*run.watches, *code_names(run, contract), *(tool for call in run.chats for tool in call.offered)}
    return names
