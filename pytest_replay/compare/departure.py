"""Finds the step at which a run first left the golden, and so whose doing the divergence was."""

import json
from collections import Counter
from dataclasses import dataclass, field

from pytest_replay.cassette.events import Commit, ModelCall, Reject, Run, ToolResult
from pytest_replay.cassette.values import Json
from pytest_replay.compare.commits import answer_fields, is_rejected, tool_fields
from pytest_replay.compare.contract import Contract
from pytest_replay.compare.differences import CommitLists
from pytest_replay.compare.fields import Fields
from pytest_replay.compare.result import Departure, Stage
from pytest_replay.compare.volatile import Links
from pytest_replay.dialects.base import named, read_request
from pytest_replay.dialects.prompts import prompt_lines, with_prompt

_NOTHING = "nothing"


@dataclass
class _Turn:
    """A model call, and what the code did before the next one."""

    call: ModelCall | None = None
    results: list[ToolResult] = field(default_factory=list)
    outcomes: list[Commit | Reject] = field(default_factory=list)

    @property
    def proposals(self) -> list[Commit]:
        if self.call is None:
            return []
        calls = [Commit(name=c.name, fields=tool_fields(c), source="tool") for c in self.call.tool_calls]
        return calls or [Commit(name="answer", fields=answer_fields(self.call), source="answer")]

    @property
    def commits(self) -> list[Commit]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Commit)]


def call_text(name: str, fields: dict[str, Json]) -> str:
    return f"{name}({', '.join(f'{k}={json.dumps(v, ensure_ascii=False)}' for k, v in fields.items())})"


def departure(golden: Run, candidate: Run, contract: Contract, event: str | None) -> Departure:
    """Where the two classified runs part in their handling of `event`. They must differ in it."""
    steps = _Steps(golden, candidate, contract)
    old, new = _turns(golden, event), _turns(candidate, event)
    for number in range(max(len(old), len(new))):
        before = (old[number - 1], new[number - 1]) if number else (_Turn(), _Turn())
        turns = [run[number] if number < len(run) else _Turn() for run in (old, new)]
        if found := steps.first_difference(before, *turns):
            return Departure(found[0], number, found[1], found[2], event)
    made = [_listed([commit for turn in run for commit in turn.commits]) for run in (old, new)]
    return Departure("commit", len(new) - 1, made[0], made[1], event)


def _turns(run: Run, event: str | None) -> list[_Turn]:
    turns, by_call = [_Turn()], []
    for each in run.events:
        mine = each.event == event and each.phase == "call"
        if isinstance(each, ModelCall):
            by_call.append(_Turn(each))
            if mine and not each.embedding:
                turns.append(by_call[-1])
        elif isinstance(each, ToolResult) and each.call < len(by_call):
            by_call[each.call].results.append(each)
        elif isinstance(each, Commit | Reject) and mine:
            turns[-1].outcomes.append(each)
    return turns


def _listed(outcomes: list[Commit] | list[Commit | Reject]) -> str:
    texts = [
        call_text(each.name, each.fields) + (f" rejected: {each.reason}" if isinstance(each, Reject) else "")
        for each in outcomes
    ]
    return "; ".join(texts) or _NOTHING


class _Steps:
    def __init__(self, golden: Run, candidate: Run, contract: Contract) -> None:
        self._runs, self._contract = (golden, candidate), contract
        self._links = Links(golden, candidate, contract)
        self._fields = Fields(contract.tolerances, self._links)

    def first_difference(self, before: tuple[_Turn, _Turn], old: _Turn, new: _Turn) -> tuple[Stage, str, str] | None:
        if old.call and new.call:
            if inputs := self._results(*before) or self._prompts(old.call, new.call):
                return "input", *inputs
            if self._differ(old.proposals, new.proposals):
                return "proposer", _listed(old.proposals), _listed(new.proposals)
        elif old.call or new.call:
            went_on, stopped = "called the model", "made no further model call"
            return ("verifier", went_on, stopped) if old.call else ("verifier", stopped, went_on)
        if self._decisions(old) != self._decisions(new):
            return "verifier", self._decided(old), self._decided(new)
        if self._differ(old.commits, new.commits):
            return "commit", _listed(old.commits), _listed(new.commits)
        return None

    def _differ(self, old: list[Commit], new: list[Commit]) -> bool:
        return bool(CommitLists(old, new, self._fields).differences(strict_order=self._contract.order == "strict"))

    def _refusals(self, turn: _Turn) -> list[ToolResult]:
        return [result for result in turn.results if is_rejected(result, self._contract)]

    def _decisions(self, turn: _Turn) -> tuple[set[str], Counter[str], Counter[str]]:
        rejects = Counter(each.name for each in turn.outcomes if isinstance(each, Reject))
        return (
            {c.name for c in turn.commits},
            rejects,
            Counter(result.name for result in self._refusals(turn)),
        )

    def _decided(self, turn: _Turn) -> str:
        refused = "; ".join(f"{result.name} rejected: {result.content}" for result in self._refusals(turn))
        return _listed(turn.outcomes) if turn.outcomes else refused or _NOTHING

    def _results(self, old: _Turn, new: _Turn) -> tuple[str, str] | None:
        """A tool that was asked the very same thing, and answered differently."""
        for theirs, ours in zip(_asked(old), _asked(new), strict=False):
            if theirs[0] == ours[0] and self._links.masked(theirs[1]) != self._links.masked(ours[1]):
                return f"{theirs[0]} gave {theirs[1]}", f"{ours[0]} gave {ours[1]}"
        return None

    def _prompts(self, old: ModelCall, new: ModelCall) -> tuple[str, str] | None:
        sides = []
        for run, call in zip(self._runs, (old, new), strict=True):
            dialect = named(call.dialect)
            chat = read_request(dialect, call.url, with_prompt(dialect, call.request, run.swap))
            lines = prompt_lines(chat, roles=("system", "user"))
            sides.append({self._links.masked(line): line for line in lines})
        only = [next((line for key, line in a.items() if key not in b), _NOTHING) for a, b in (sides, sides[::-1])]
        return None if sides[0].keys() == sides[1].keys() else (only[0], only[1])


def _asked(turn: _Turn) -> list[tuple[str, str]]:
    calls = turn.call.tool_calls if turn.call else ()
    answered = [(calls[result.position], result) for result in turn.results if result.position < len(calls)]
    return sorted((call_text(call.name, tool_fields(call)), result.content) for call, result in answered)
