"""Each step of a run as a letter: explore, execute, plan or verify."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_replay.cassette.events import Commit, Exchange, ModelCall, Reject, Run, ToolResult
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.reads import is_mcp_upkeep, is_read
from pytest_replay.contract.tools import is_commit_tool
from pytest_replay.formats.values import Json, leaves, parse_object
from pytest_replay.judging.tool_calls import is_rejected, tool_fields

EXPLORE, EXECUTE, PLAN, VERIFY = "EXPV"
_IDENTIFIER = re.compile(r"(?:^|_)(?i:id|key|name|number|path|file|url|email)s?$|[a-z](?:Id|ID)s?$")
_WORD = re.compile(r"[A-Z]?[a-z]+")


@dataclass(frozen=True)
class Fingerprint:
    explore: int
    execute: int
    plan: int
    verify: int
    plan_share: float | None
    plan_explore_plan: int
    execute_to_verify: float | None


def fingerprint_of(sequences: Sequence[str]) -> Fingerprint:
    text = " ".join(sequences)
    explore, execute, plan, verify = map(text.count, (EXPLORE, EXECUTE, PLAN, VERIFY))
    return Fingerprint(
        *(explore, execute, plan, verify),
        plan_share=plan / (explore + execute + plan + verify) if text.strip() else None,
        plan_explore_plan=len(re.findall(f"(?={PLAN}{EXPLORE}{PLAN})", text)),
        execute_to_verify=text.count(EXECUTE + VERIFY) / execute if execute else None,
    )


@dataclass(frozen=True)
class _Letter:
    """`touched` is what a read asks for, or what a write was given and gave back. `place` is that of its reply."""

    letter: str
    place: int
    touched: set[str] = field(default_factory=set)


def letters_of(run: Run, contract: Contract) -> list[str]:
    """One sequence for a classified run, or one for each event of its log."""
    by_event: dict[str | None, list[_Letter]] = defaultdict(list)
    for event, step in _steps(run, contract):
        by_event[event].append(step)
    return ["".join(_letters(steps)) for steps in by_event.values()]


def _letters(steps: list[_Letter]) -> Iterator[str]:
    just_written: list[_Letter] = []
    for step in steps:
        if step.letter == EXECUTE:
            just_written = [*(each for each in just_written if each.place == step.place), step]
        elif step.letter == EXPLORE:
            # A read in the same reply as the write was asked for before the write was made.
            if any(each.place < step.place and each.touched & step.touched for each in just_written):
                yield VERIFY
                continue
            just_written = [each for each in just_written if each.place == step.place]
        yield step.letter


def _steps(run: Run, contract: Contract) -> Iterator[tuple[str | None, _Letter]]:
    results = {(result.call, result.position): result for result in run.of(ToolResult)}
    last = {chat.event: chat for chat in run.chats if chat.phase == "call"}
    made = {each.name for each in run.events if isinstance(each, Commit | Reject)}
    in_tool: dict[str | None, bool] = {}  # what the code does for a tool call is part of that step
    calls = -1
    for place, each in enumerate(run.events):
        calls += isinstance(each, ModelCall)
        if each.phase != "call":
            continue
        if isinstance(each, ModelCall) and not each.embedding:
            in_tool[each.event] = bool(each.tool_calls)
            if not each.tool_calls and each is not last[each.event]:
                yield each.event, _Letter(PLAN, place)
            for position, call in enumerate(each.tool_calls):
                fields, result = tool_fields(call), results.get((calls, position))
                if not (call.name in made or is_commit_tool(call.name, contract)):
                    yield each.event, _Letter(EXPLORE, place, _asked_for(call.name, fields))
                elif result and is_rejected(result, contract):
                    yield each.event, _Letter(EXECUTE, place)
                else:
                    reply = result and (parse_object(result.content) or result.content)
                    yield each.event, _Letter(EXECUTE, place, _values([fields, reply]) | _nouns(call.name))
        elif in_tool.get(each.event):
            continue
        elif isinstance(each, Commit | Reject) and each.source not in ("answer", "row"):
            yield each.event, _Letter(EXECUTE, place, _values(each.fields) if isinstance(each, Commit) else set())
        elif isinstance(each, Exchange) and is_read(each, contract) and not is_mcp_upkeep(each):
            yield each.event, _Letter(EXPLORE, place, {each.url})


def _asked_for(tool: str, fields: dict[str, Json]) -> set[str]:
    """A read's id arguments, or its only one. With no arguments, its noun: get_cart reads what add_to_cart wrote."""
    named = [value for key, value in fields.items() if len(fields) == 1 or _IDENTIFIER.search(key)]
    return _values(named) if fields else _nouns(tool)


def _values(value: Json) -> set[str]:
    return {str(leaf) for _, leaf in leaves(value) if type(leaf) in (str, int) and leaf != ""}


def _nouns(tool: str) -> set[str]:
    return {f"\0{word.lower().removesuffix('s')}" for word in _WORD.findall(tool)[1:][-1:]}
