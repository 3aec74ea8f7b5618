"""Logs the calls of observed functions: those that the marker lists, and those behind tools."""

import types
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from pytest_replay.cassette.events import FunctionCall
from pytest_replay.contract.functions import Target
from pytest_replay.contract.tools import is_commit_call
from pytest_replay.session.calls.tool_runs import Behind, ToolRuns, error_text
from pytest_replay.session.recorder import Recorder
from pytest_replay.session.scope import Activity, during, note_write


@dataclass(frozen=True)
class Observation:
    """`around` is entered for the call. If the function is not to `run`, its caller gets `returns`."""

    around: AbstractContextManager[None]
    run: bool = True
    returns: Any = None


class FunctionCalls:
    def __init__(self, recorder: Recorder, targets: Sequence[Target], tools: ToolRuns) -> None:
        self._recorder, self._tools = recorder, tools
        self._targets = {target.function: target for target in targets}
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
            # Refund(order, amount).submit() has nothing else to compare.
            given = arguments or ({} if receiver is None or isinstance(receiver, type) else {"self": receiver})
            return Observation(self._calling(target, behind, arguments, given), target.run, target.returns)
        return Observation(self._tools.running(behind, arguments)) if behind else None

    @contextmanager
    def _calling(
        self, target: Target, behind: Behind | None, arguments: dict[str, Any], given: dict[str, Any]
    ) -> Iterator[None]:
        __tracebackhide__ = True
        recorder, name, activity = self._recorder, target.watched.name, Activity()
        with self._tools.running(behind, arguments, is_logged=True) if behind else nullcontext():
            fields = recorder.fields(given, name, f"the arguments of {name}", earlier=arguments)
            call = FunctionCall(function=target.watched.identity, arguments=fields, **recorder.place())
            slot = recorder.add(call)
            note_write(recorder)
            try:
                with during(recorder, activity, is_commit=True):
                    yield
            except BaseException as error:
                call = replace(call, error=error_text(error), misled=activity.misled)
                raise
            finally:
                if call.error or activity.last_write:
                    recorder.amend(slot, replace(call, last_write=activity.last_write))
