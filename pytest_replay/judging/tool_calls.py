"""What became of each tool call: what was observed of its function, and failing that, the wording of its result."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_replay.cassette.events import (
    Commit,
    Event,
    Exchange,
    FunctionCall,
    ModelCall,
    Reject,
    Run,
    ToolCall,
    ToolResult,
    ToolRun,
)
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.tolerances import call_user
from pytest_replay.formats.values import Json, canonical, parse_object

NEVER_RAN = "it was proposed, and never ran"
_ERROR_WORDING = re.compile(
    r"\A\s*(Error(?![a-z])|ERROR\b|error:|An error occurred while (running|parsing)|Tool execution failed"
    r"|Validation Error|\d+ validation errors? for )"
    r"|(Fix the errors|Please fix the error) and try again\.\s*\Z|Please fix your mistakes\.\s*\Z"
)


@dataclass(frozen=True, slots=True)
class ToolAttempt:
    """A tool call that `cause`, the event at `index` in its run, proposed or shows."""

    index: int
    cause: ModelCall | ToolRun
    position: int
    name: str
    fields: dict[str, Json]
    ran: ToolRun | None = None
    result: ToolResult | None = None
    refusal: str | None = None


def tool_fields(call: ToolCall) -> dict[str, Json]:
    return call.arguments if isinstance(call.arguments, dict) else {"raw_arguments": call.arguments}


def is_rejected(result: ToolResult, contract: Contract) -> bool:
    """By its wording."""
    if result.is_error:
        return True
    if isinstance(contract.rejected, re.Pattern):
        return contract.rejected.search(result.content) is not None
    if contract.rejected is not None:
        return bool(call_user(contract.rejected, "rejected=", result.content))
    if _ERROR_WORDING.search(result.content):
        return True
    data = parse_object(result.content) or {}
    return bool(data.get("error") or data.get("isError")) or data.get("status") == "error"


def attempts(run: Run, contract: Contract) -> Iterator[ToolAttempt]:
    """Those of the test's body, in order."""
    results = {(e.call, e.position): (index, e) for index, e in enumerate(run.events) if isinstance(e, ToolResult)}
    runs = {(each.call, each.position): each for each in run.of(ToolRun)}  # of a call that was retried, the last
    # A call may be answered from a cache, or by another function than the one that we found. Its result shows that.
    usual = {_shape(r) for key, (_, r) in results.items() if key in runs and not runs[key].error}
    done = whole_writes(run)
    invented: dict[str | None, list[int]] = defaultdict(list)  # their places, by input event
    for index, event in enumerate(run.events):
        if isinstance(event, Exchange) and event.invented:
            invented[event.event].append(index)
    calls = -1
    for index, event in enumerate(run.events):
        calls += isinstance(event, ModelCall)
        if event.phase != "call":
            continue
        if isinstance(event, ToolRun) and event.call is None:
            refusal = _refusal(event, event.returned, done)
            yield ToolAttempt(index, event, 0, event.name, event.arguments, event, None, refusal)
        elif isinstance(event, ModelCall):
            for position, call in enumerate(event.tool_calls):
                ran, (end, result) = runs.get((calls, position)), results.get((calls, position), (index, None))
                refusal = result.content if result and is_rejected(result, contract) else None
                if ran:
                    refusal = _refusal(ran, refusal if result and not ran.late else ran.returned, done)
                # Whether arguments that no function could take are a reject is for `rejected` to say, if it is given.
                elif run.tool_functions.get(call.name) and (isinstance(call.arguments, dict) or not contract.rejected):
                    refusal = (
                        refusal if result and _shape(result) in usual else (result and result.content) or NEVER_RAN
                    )
                elif bisect(invented[event.event], index) < bisect(invented[event.event], end):
                    refusal = None  # it may have failed on a reply that we made up
                yield ToolAttempt(index, event, position, call.name, tool_fields(call), ran, result, refusal)


def whole_writes(run: Run) -> set[tuple[str, str | None]]:
    """Each tool or function that succeeded, with its last write. One that fails after that write has still made it."""
    tools = {(each.name, each.last_write) for each in run.of(ToolRun) if not (each.error or each.returned)}
    functions = {(each.function, each.last_write) for each in run.of(FunctionCall) if not each.error}
    return {(name, write) for name, write in tools | functions if write}


def _refusal(ran: ToolRun, worded: str | None, done: set[tuple[str, str | None]]) -> str | None:
    return None if ran.misled or (ran.error and (ran.name, ran.last_write) in done) else worded or ran.error


def _shape(result: ToolResult) -> tuple[str, str]:
    """Without ids and numbers."""
    return result.name, re.sub(r"[0-9a-f-]{8,}|\d+", "", result.content)


def as_observed(golden: Run, run: Run, contract: Contract) -> Run:
    """The golden with a reject for each of its commits that what `run` observed shows to have been one.

    A function that never ran may be the wrong one, so its tool's calls count as proposed until some run calls it.
    And where the golden observed no function, a result that `run` saw follow a failure meant one there too.
    """
    known = {name for name, identity in run.tool_functions.items() if identity and not golden.tool_functions.get(name)}
    if not any(each.source == "tool" and each.name in known for each in golden.commits):
        return golden
    failed = {_outcome_key(each) for each in attempts(run, contract) if each.refusal}
    refusals: dict[tuple[int, str, str], list[str]] = {}
    for each in attempts(golden, contract):
        never_ran = golden.thorough and each.name in golden.tool_functions
        if each.name in known and not each.refusal and (never_ran or _outcome_key(each) in failed):
            reason = (each.result and each.result.content) or NEVER_RAN
            refusals.setdefault((each.index, each.name, canonical(each.fields)), []).append(reason)
    events: list[Event] = []
    cause = 0
    for index, event in enumerate(golden.events):
        if not isinstance(event, Commit | Reject):
            cause = index
        elif isinstance(event, Commit) and (reasons := refusals.get((cause, event.name, canonical(event.fields)))):
            event = Reject(name=event.name, fields=event.fields, source="tool", event=event.event, reason=reasons.pop())
        events.append(event)
    return replace(golden, events=tuple(events)) if refusals else golden


def _outcome_key(attempt: ToolAttempt) -> tuple[str, str]:
    return _shape(attempt.result) if attempt.result else (attempt.name, canonical(attempt.fields))
