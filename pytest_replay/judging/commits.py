"""Works out a run's commits and rejects from its raw events."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pytest_replay.cassette.effects import effect_of
from pytest_replay.cassette.events import (
    Commit,
    CommitSource,
    Effect,
    Event,
    Exchange,
    ModelCall,
    Reject,
    Run,
    ToolCall,
    ToolResult,
)
from pytest_replay.contract.entries import Answer, Email, Watched
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.reads import commit_entry, is_commit_tool, is_mcp_upkeep, is_read
from pytest_replay.contract.tolerances import call_user
from pytest_replay.formats.values import Json, parse, parse_object

_ERROR_WORDING = re.compile(
    r"\A\s*(Error(?![a-z])|ERROR\b|error:|An error occurred while (running|parsing)|Tool execution failed)"
    r"|(Fix the errors|Please fix the error) and try again\.\s*\Z|Please fix your mistakes\.\s*\Z"
)


def classified(run: Run, contract: Contract) -> Run:
    """The run with the commits and rejects that `contract` sees in it, each after the event that shows it."""
    raw = [e for e in run.events if not isinstance(e, (Commit, Reject)) or e.source in ("declared", "row")]
    found = dict(_outcomes(run, raw, contract))
    bare_and_idle = (
        contract.commits is None
        and not any(call.offered or call.tool_calls for call in run.chats)
        and not run.watches
        and not found
        and not any(isinstance(event, (Commit, Reject)) for event in raw)
    )
    if bare_and_idle or Answer() in (contract.commits or ()):
        for index, answer in _answers(raw):
            found.setdefault(index, []).append(answer)
    events: list[Event] = []
    for index, event in enumerate(raw):
        events.append(event)
        if index in found:
            events += found[index]
    return replace(run, events=tuple(events))


def function_names(run: Run, contract: Contract) -> dict[str, str]:
    """The identity of each function that the run watched and `contract` lists, with the name to use now."""
    names = {}
    for entry in contract.commits or ():
        if isinstance(entry, Watched):
            moved = [identity for identity, name in run.functions.items() if name == entry.name]
            for identity in [entry.identity] if entry.identity in run.functions else moved:
                names[identity] = entry.name
    return names


def tool_fields(call: ToolCall) -> dict[str, Json]:
    return call.arguments if isinstance(call.arguments, dict) else {"raw_arguments": call.arguments}


def answer_fields(call: ModelCall) -> dict[str, Json]:
    with suppress(ValueError):
        if isinstance(value := parse(call.text), dict | list):
            return value if isinstance(value, dict) else {"items": value}
    return {"text": call.text}


def final_fields(call: ModelCall) -> dict[str, Json]:
    """Of a run's last reply. Frameworks often ask for structured output through a tool, whose call ends the run."""
    return tool_fields(call.tool_calls[-1]) if call.tool_calls else answer_fields(call)


def is_rejected(result: ToolResult, contract: Contract) -> bool:
    if result.is_error:
        return True
    if isinstance(contract.rejected, re.Pattern):
        return contract.rejected.search(result.content) is not None
    if contract.rejected is not None:
        return bool(call_user(contract.rejected, "rejected=", result.content))
    if _ERROR_WORDING.search(result.content):
        return True
    data = parse_object(result.content) or {}
    return bool(data.get("error") or data.get("isError"))


def _outcomes(run: Run, raw: list[Event], contract: Contract) -> Iterator[tuple[int, list[Event]]]:
    functions = function_names(run, contract)
    results = {(result.call, result.position): result for result in run.of(ToolResult)}
    calls = -1
    for index, event in enumerate(raw):
        if isinstance(event, ModelCall):
            calls += 1
        if event.phase != "call":
            continue
        found: list[Event] = []
        if isinstance(event, ModelCall):
            for position, call in enumerate(event.tool_calls):
                if is_commit_tool(call.name, contract):
                    result = results.get((calls, position))
                    reason = result.content if result and is_rejected(result, contract) else None
                    found.append(_outcome(event, "tool", call.name, tool_fields(call), reason))
        elif (effect := effect_of(event)) and (name := _commit_name(event, effect, contract, functions)):
            found.append(_outcome(event, effect.source, name, effect.fields, effect.refusal))
        if found:
            yield index, found


def _commit_name(event: Event, effect: Effect, contract: Contract, functions: dict[str, str]) -> str | None:
    """None where the contract does not take the effect for a commit."""
    if isinstance(event, Exchange):
        return http_commit_name(event, contract)
    if effect.source == "function":
        return functions.get(effect.name)
    if contract.commits is None:
        return effect.name
    is_listed = Email() in contract.commits if effect.source == "email" else is_commit_tool(effect.name, contract)
    return effect.name if is_listed else None


def http_commit_name(request: Exchange, contract: Contract) -> str | None:
    if contract.commits is None:
        return None if is_read(request, contract) else "http"
    entry = commit_entry(request, contract)
    return (entry.name or "http") if entry and not is_mcp_upkeep(request) else None


def _outcome(cause: Event, source: CommitSource, name: str, fields: dict[str, Json], reason: str | None) -> Event:
    if reason is None:
        return Commit(name=name, fields=fields, source=source, event=cause.event)
    return Reject(name=name, fields=fields, source=source, event=cause.event, reason=reason)


def _answers(raw: list[Event]) -> Iterator[tuple[int, Commit]]:
    calls: dict[str | None, list[tuple[int, ModelCall]]] = {}
    for index, event in enumerate(raw):
        if isinstance(event, ModelCall) and not event.embedding and event.phase == "call":
            calls.setdefault(event.event, []).append((index, event))
    for found in calls.values():
        marked_last = [(index, call) for index, call in found if call.last]
        for index, call in marked_last or found[-1:]:
            yield index, Commit(name="answer", fields=final_fields(call), source="answer", event=call.event)
