"""Logs the calls of observed functions: those that the marker lists, and those behind tools."""

import types
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from pytest_replay.cassette.events import Event, FunctionCall
from pytest_replay.contract.functions import Target
from pytest_replay.contract.tools import is_commit_call
from pytest_replay.formats.python.callables import source_of
from pytest_replay.formats.python.objects import given_to
from pytest_replay.session.calls.observation import Observation, error_text
from pytest_replay.session.calls.replayed_calls import ReplayedCalls
from pytest_replay.session.calls.tool_runs import Behind, ToolRuns
from pytest_replay.session.recorder import Recorder
from pytest_replay.session.scope import Activity, during, note_write


class FunctionCalls:
    def __init__(self, recorder: Recorder, targets: Sequence[Target], tools: ToolRuns, replayed: ReplayedCalls) -> None:
        self._recorder, self._tools, self._replayed = recorder, tools, replayed
        self._targets = {target.function: target for target in targets}
        self._by_source = {source_of(target.function): target for target in targets}
        self._behind: dict[types.FunctionType, Behind] = {}

    @property
    def packages(self) -> set[str]:
        """Those that hold the functions in the marker, and those of the tools that write."""
        acting = (f for f, behind in list(self._behind.items()) if self._acts(behind))
        return {str(function.__module__).partition(".")[0] for function in (*self._targets, *acting)}

    def _acts(self, behind: Behind) -> bool:
        return any(is_commit_call(name, {}, self._recorder.contract) for name in behind.tools)

    def watch_tool(self, function: types.FunctionType, behind: Behind) -> None:
        if earlier := self._behind.get(function):
            names = tuple(dict.fromkeys([*earlier.tools, *behind.tools]))
            behind = Behind(behind.identity, names, earlier.registered or behind.registered)
        self._behind[function] = behind
        self._tools.watches(behind)

    def observe(self, function: types.FunctionType, arguments: dict[str, Any], receiver: Any) -> Observation | None:
        """`receiver` is a method's `self`."""
        target, behind = self._targets.get(function), self._behind.get(function)
        if behind and "Tool" in type(receiver).__name__ and isinstance(name := getattr(receiver, "name", None), str):
            behind = replace(behind, tools=(name,)) if name in behind.tools else None  # its class may serve many
        if target:
            return self.of_target(target, arguments, given_to(arguments, receiver), behind)
        return Observation(self._tools.running(behind, arguments)) if behind else None

    def target_at(self, source: tuple[str, str]) -> Target | None:
        return self._by_source.get(source)

    def of_target(
        self, target: Target, arguments: dict[str, Any], given: dict[str, Any], behind: Behind | None = None
    ) -> Observation:
        """`given` is what is compared of the `arguments`."""
        __tracebackhide__ = True
        recorder, name = self._recorder, target.watched.name
        fields = recorder.fields(given, name, f"the arguments of {name}", earlier=arguments)
        call = FunctionCall(function=target.watched.identity, arguments=fields, **recorder.place())
        as_tool = self._tools.running(behind, arguments, is_logged=True) if behind else nullcontext()
        if not (target.replay and (playback := self._replayed.playback)):
            return Observation(self._calling(target, call, as_tool), target.run, target.returns)
        call, inner = self._replayed.recorded(playback, call, name)
        outcome = recorder.with_folders(call.outcome)
        return Observation(self._calling(target, call, as_tool, inner), run=False, outcome=outcome)

    @contextmanager
    def _calling(
        self, target: Target, call: FunctionCall, as_tool: AbstractContextManager[None], inner: Sequence[Event] = ()
    ) -> Iterator[None]:
        __tracebackhide__ = True
        recorder, name, activity = self._recorder, target.watched.name, Activity(slots=[] if target.replay else None)
        ended: dict[str, Any] = {}
        is_recorded = target.replay and call.outcome is None
        with as_tool:
            slot = recorder.add(call)
            if not target.is_read:
                note_write(recorder)
            try:
                with (
                    self._replayed.recording(activity, name, ended) if is_recorded else nullcontext(),
                    during(recorder, activity, is_commit=not target.is_read),
                ):
                    if call.outcome:
                        self._replayed.repeat(call, inner, name)
                    yield
            except BaseException as error:
                ended |= {"error": error_text(error), "misled": activity.misled}
                raise
            finally:
                if activity.slots:
                    ended["inner"] = tuple(each - slot for each in activity.slots)
                if ended or activity.last_write:
                    recorder.amend(slot, replace(call, last_write=activity.last_write, **ended))
