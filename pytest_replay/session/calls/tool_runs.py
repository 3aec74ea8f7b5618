"""Logs each run of a tool's function, with the tool call that it carries out."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from pytest_replay.cassette.events import Doubt, ModelCall, Run, ToolCall, ToolResult, ToolRun
from pytest_replay.contract.tools import is_commit_call, is_commit_tool
from pytest_replay.formats.limits import OverLimit
from pytest_replay.formats.python.objects import read_fields
from pytest_replay.formats.values import Json, leaves
from pytest_replay.judging.tool_calls import is_rejected, tool_fields
from pytest_replay.session.calls.observation import error_text
from pytest_replay.session.recorder import FILL_IN, Recorder
from pytest_replay.session.scope import Activity, during, scope_in


@dataclass
class _Unclaimed:
    call: ToolCall
    number: int
    position: int
    event: str | None
    has_raised: bool = False


@dataclass(frozen=True)
class Behind:
    """A function that may carry out these tools. It is `registered` if a tool object or a table says that it does."""

    identity: str
    tools: tuple[str, ...]
    registered: bool


class ToolRuns:
    """`on_call` is told of each model call before the application has its reply, and says what it now `watches`."""

    def __init__(self, recorder: Recorder, recorded: Collection[Run]) -> None:
        self._recorder = recorder
        self._known = {(name, identity) for run in recorded for name, identity in run.tool_functions.items()}
        self._waiting: dict[str, dict[tuple[int, int], _Unclaimed]] = {}  # by tool: those that have not succeeded
        self._answered: set[tuple[int, int]] = set()
        self._offered: set[str] = set()
        self._early: list[tuple[int, ToolRun]] = []  # runs that no reply has proposed, each with its slot
        self._claimed: dict[int, _Unclaimed] = {}  # by slot
        self._calls = 0
        self.functions: dict[str, str] = {}
        self.on_call: Callable[[ModelCall], None] = lambda call: None
        self.is_streaming: Callable[[], bool] = lambda: False

    def watches(self, behind: Behind) -> None:
        for name in behind.tools:
            if not self.functions.get(name):
                self.functions[name] = behind.identity if (name, behind.identity) in self._known else ""

    def asked(self, call: ModelCall) -> None:
        self._offered.update(call.offered)
        self.on_call(call)

    def replied(self, call: ModelCall, results: list[ToolResult]) -> None:
        """`results` are those that its request shows."""
        self.asked(call)
        self._answered.update((each.call, each.position) for each in results)
        for position, each in enumerate(call.tool_calls):
            proposal = _Unclaimed(each, self._calls, position, call.event)
            self._waiting.setdefault(each.name, {})[self._calls, position] = proposal
        self._calls += 1
        # An application may run a streamed tool call before the reply has ended.
        early, self._early = self._early, []
        for slot, run in early:
            if claimed := self._claim((run.name,), run.arguments, run.event):
                self._claimed[slot] = claimed
                self._recorder.amend(slot, _for(run, claimed))

    @contextmanager
    def running(self, behind: Behind, arguments: dict[str, Any], *, is_logged: bool = False) -> Iterator[None]:
        """A call that `is_logged` anyway, as the marker lists its function, needs no second line with its arguments."""
        __tracebackhide__ = True
        with self._recorder.lock:
            started = self._start(behind, arguments, is_logged and not self.is_streaming())
        if started is None:
            yield
            return
        (slot, run), error = started, None
        was_answered = (run.call, run.position) in self._answered
        activity = Activity(run.name, model_calls=self._calls)
        try:
            with during(self._recorder, activity, is_commit=is_commit_tool(run.name, self._recorder.contract)):
                yield
        except BaseException as raised:
            error = error_text(raised)
            raise
        finally:
            ended = replace(run, error=error, misled=activity.misled)
            if self._recorder.thorough:
                late = (run.call, run.position) in self._answered and not was_answered
                returned = None if error else self._failure(run.name, activity.returned)
                ended = replace(
                    ended, returned=returned, wrote=activity.wrote, last_write=activity.last_write, late=late
                )
            if ended != run:
                self._end(slot, ended)

    def _failure(self, name: str, value: Any) -> str | None:
        """A later request may never show what a tool returned."""
        if not (isinstance(value, str | dict) and is_commit_tool(name, self._recorder.contract)):
            return None
        with suppress(Exception):  # a value that is no JSON, or a `rejected` function that expects the model's text
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            result = ToolResult(name=name, content=text, call=0, position=0)
            return text if is_rejected(result, self._recorder.contract) else None
        return None

    def _start(self, behind: Behind, arguments: dict[str, Any], only_proposed: bool) -> tuple[int, ToolRun] | None:
        recorder, place = self._recorder, self._recorder.place()
        outer = [each for each in scope_in(recorder).within if each.tool and not each.is_over]
        # What a tool does by itself is part of it. Once a model has spoken within it, it is an agent with tools.
        own = [str(each.tool) for each in outer if each.model_calls == self._calls]
        if place["phase"] != "call" or any(name in behind.tools for name in own):
            return None
        is_picky = behind.registered and recorder.thorough and len(behind.tools) == 1
        if claimed := None if own else self._claim(behind.tools, arguments, place["event"], is_picky):
            run = _for(ToolRun(name=claimed.call.name, **place), claimed)
        elif not only_proposed and self._logs_unproposed(behind, own):
            name = behind.tools[0]
            run = ToolRun(name=name, arguments=recorder.fields(arguments, name, f"the arguments of {name}"), **place)
        else:
            return None
        self.functions[run.name], slot = behind.identity, recorder.add(run)
        if claimed:
            self._claimed[slot] = claimed
        elif self.is_streaming():
            self._early.append((slot, run))
        return slot, run

    def _logs_unproposed(self, behind: Behind, within: list[str]) -> bool:
        """Whether to log a run that no tool call explains."""
        (name, *others), recorder = behind.tools, self._recorder
        is_sure = behind.registered or self.functions[name] == behind.identity or self.is_streaming()
        if others or not is_sure or any(is_commit_tool(each, recorder.contract) for each in within):
            return False
        if not recorder.thorough and name not in self._offered and is_commit_call(name, {}, recorder.contract):
            recorder.doubt(Doubt(f"The tool {name} ran, and the golden is too old to show such calls. {FILL_IN}"))
        return recorder.thorough or (self.is_streaming() and name in self._offered)

    def _end(self, slot: int, run: ToolRun) -> None:
        with self._recorder.lock:
            self._early = [(each, run if each == slot else other) for each, other in self._early]
            if claimed := self._claimed.get(slot):
                run = _for(run, claimed)
                if run.error:  # the framework may try it again
                    claimed.has_raised = True
                    self._waiting[run.name][claimed.number, claimed.position] = claimed
            self._recorder.amend(slot, run)

    def _claim(
        self, tools: tuple[str, ...], arguments: dict[str, Any], event: str | None, is_picky: bool = False
    ) -> _Unclaimed | None:
        """The tool call that a run with these arguments most likely carries out.

        Where the run can be logged by itself, we may be picky, and pass over a call that it has nothing of.
        """
        waiting = [each for name in tools for each in self._waiting.get(name, {}).values()]
        waiting = [each for each in waiting if not (is_picky and _is_unrelated(each.call, arguments))]
        fresh = [e for e in waiting if not e.has_raised and (e.number, e.position) not in self._answered]
        if len(waiting) > len(fresh) or len(fresh) > 1:
            given = _values(arguments, self._recorder)
            shares = {id(each): _share(each.call, given) for each in waiting}
            likely = fresh + [each for each in waiting if shares[id(each)] == 1]
            fresh = sorted(
                likely,
                key=lambda each: (
                    -shares[id(each)],
                    -_digits_shared(each.call, given),
                    each.event != event,
                    -each.number,
                ),
            )
        return self._waiting[fresh[0].call.name].pop((fresh[0].number, fresh[0].position)) if fresh else None


def _for(run: ToolRun, proposal: _Unclaimed) -> ToolRun:
    return replace(run, call=proposal.number, position=proposal.position, arguments={})


def _values(arguments: dict[str, Any], recorder: Recorder) -> set[str]:
    with suppress(OverLimit):
        return {_loosely(leaf) for _, leaf in leaves(recorder.scrubber.value(read_fields(arguments)[0]))}
    return set()


def _share(call: ToolCall, given: set[str]) -> float:
    """How many of a call's values the function got. Frameworks convert and rename them."""
    proposed = [_loosely(leaf) for _, leaf in leaves(tool_fields(call)) if leaf is not None]
    return sum(each in given for each in proposed) / len(proposed) if proposed else 1


def _digits_shared(call: ToolCall, given: set[str]) -> int:
    """Dollars may have become cents."""
    proposed = {_loosely(leaf).replace(".", "").strip("0") for _, leaf in leaves(tool_fields(call))}
    return len(proposed & {each.replace(".", "").strip("0") for each in given})


def _is_unrelated(call: ToolCall, arguments: dict[str, Any]) -> bool:
    """Whether each of its fields is a text that the function takes under that name, and got quite another of."""
    pairs = [(value, arguments.get(name)) for name, value in tool_fields(call).items()]
    if not (pairs and all(isinstance(text, str) for pair in pairs for text in pair)):
        return False
    texts = ([re.sub(r"\W", "", str(text).lower()) for text in pair] for pair in pairs)
    return not any(ours in theirs or theirs in ours or "secret" in theirs for theirs, ours in texts)


def _loosely(value: Json) -> str:
    return str(value).lower().removesuffix(".0")
