"""Works out a classified run's steps, and when each was made."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pytest_replay.cassette.events import Commit, FunctionCall, Input, ModelCall, Reject, Run, ToolResult, ToolRun
from pytest_replay.contract.entries import Http
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.rules.steps import History, Step, When
from pytest_replay.contract.tools import is_look_up
from pytest_replay.judging.commits import function_names
from pytest_replay.judging.tool_calls import attempts, tool_fields

_TYPE_KEYS = ("type", "event_type", "kind", "event")


def history_of(run: Run, contract: Contract) -> History:
    """Its steps of kind `commit` are `run.commits`, in the same order."""
    calls = [call for call in run.of(ModelCall) if call.phase == "call"]
    everything, proposals_only = list(_steps(run, contract)), code_names(run, contract)
    steps = [step for step in everything if step.kind != "tool" or step.name not in proposals_only]
    writes = [step for step in everything if step.kind == "tool" and not is_look_up(step.name, contract)]
    good = {(step.event, step.name): step for step in writes if step.rejected is None}
    failed = (step for step in writes if step.rejected is not None)
    refused = [step for step in failed if not good.get((step.event, step.name), step).follows(step)]
    return History(steps, calls, run.watches, refused)


def code_names(run: Run, contract: Contract) -> set[str]:
    """The names of commits that the code makes. A tool call of such a name is only the proposal of one."""
    functions = run.functions if contract.commits is None else function_names(run, contract)
    routes = {entry.name for entry in contract.commits or () if isinstance(entry, Http) and entry.name}
    made = {e.name for e in run.events if isinstance(e, Commit | Reject) and e.source not in ("tool", "row")}
    return {*functions.values(), *routes, *made}


def _steps(run: Run, contract: Contract) -> Iterator[Step]:
    results = {(e.call, e.position): (i, e) for i, e in enumerate(run.events) if isinstance(e, ToolResult)}
    refusals = {(each.index, each.position): each.refusal for each in attempts(run, contract)}
    turns: Counter[str | None] = Counter()
    running: dict[tuple[str | None, str], list[tuple[int, float]]] = defaultdict(list)
    asked: list[Step] = []  # the last reply's tool calls, until its commits and rejects have been seen
    calls, function = 0, ""
    for index, event in enumerate(run.events):
        if isinstance(event, Commit | Reject) and event.source == "tool":
            position = next((i for i, step in enumerate(asked) if step.name == event.name), None)
            if position is not None:
                yield from asked[:position]
                yield _outcome(event, asked[position]._when, asked[position].result)
                del asked[: position + 1]
                continue
        yield from asked
        asked = []
        if isinstance(event, ModelCall):
            calls += 1
        when = When(index, index, turns[event.event])
        if isinstance(event, ModelCall) and event.phase == "call" and not event.embedding:
            turns[event.event] += 1
            for position, call in enumerate(event.tool_calls):
                end, result = results.get((calls - 1, position), (index, None))
                reason = refusals[index, position]
                text, span = result.content if result else None, When(index, end, turns[event.event], calls)
                asked.append(Step("tool", call.name, tool_fields(call), event.event, reason, text, span))
                running[event.event, call.name].append((calls, end if result else math.inf))
        elif isinstance(event, ToolRun) and (index, 0) in refusals:
            asked.append(Step("tool", event.name, event.arguments, event.event, refusals[index, 0], None, when))
        elif isinstance(event, FunctionCall):
            function = event.function.rpartition(".")[2]
        elif isinstance(event, Commit | Reject):
            # A function that carries out a tool call is no better ordered than that call.
            names = [function, event.name] if event.source == "function" else [event.name]
            replies = (_claim(running[event.event, name], index) for name in names if event.source != "row")
            yield _outcome(event, replace(when, reply=next(filter(None, replies), None)))
        elif isinstance(event, Input):
            data = event.data if isinstance(event.data, dict) else {"value": event.data}
            name = next((data[key] for key in _TYPE_KEYS if isinstance(data.get(key), str)), "event")
            yield Step("event", name, data, event.event, None, None, when)
    yield from asked


def _claim(proposals: list[tuple[int, float]], now: int) -> int | None:
    """The reply behind the latest of these tool calls that is still unanswered. Each is claimed once."""
    while proposals:
        reply, end = proposals.pop()
        if end > now:
            return reply
    return None


def _outcome(event: Commit | Reject, when: When, result: str | None = None) -> Step:
    if isinstance(event, Reject):
        return Step("reject", event.name, event.fields, event.event, event.reason, result, when)
    return Step("commit", event.name, event.fields, event.event, None, result, when)
