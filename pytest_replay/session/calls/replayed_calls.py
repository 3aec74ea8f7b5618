"""Records what a function under `Call(replay=True)` gave and did, and offline stands in for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pytest_replay.cassette.events import Event, FunctionCall, ModelCall, ToolResult, ToolRun
from pytest_replay.errors import ReplayError
from pytest_replay.formats.python import outcomes
from pytest_replay.formats.values import Json
from pytest_replay.session.calls.model_log import ModelLog
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.scope import Activity
from pytest_replay.session.watches.files import FileWatch
from pytest_replay.upstream.playback.recorded_run import Playback


class ReplayedCalls:
    """`watches` is the run's own list, which may grow. There is a `playback` only where the run is offline."""

    def __init__(self, recorder: Recorder, log: ModelLog, playback: Playback | None, watches: Sequence[object]) -> None:
        self._recorder, self._model_log, self.playback, self._watches = recorder, log, playback, watches

    @property
    def _folders(self) -> dict[str, FileWatch]:
        return {watch.name: watch for watch in self._watches if isinstance(watch, FileWatch)}

    def recorded(self, playback: Playback, call: FunctionCall, name: str) -> tuple[FunctionCall, list[Event]]:
        """The call with its outcome, and what it caused. Raises ReplayError where the cassette lacks it."""
        __tracebackhide__ = True
        recorder = self._recorder
        with recorder.lock:
            if found := playback.function_call(call := recorder.scrubbed(call)):
                return found
            miss = playback.function_miss(call)
            message = f"This call of {name} is not in the cassette. {miss.detail}"
            raise ReplayError(recorder.refuse(Problem("stale", message, miss.volatile)))

    def repeat(self, call: FunctionCall, inner: Sequence[Event], name: str) -> None:
        """Logs what the call caused, and makes its changes to the watched folders."""
        with self._recorder.lock:
            for event in (replace(each, event=call.event) for each in inner):
                if isinstance(event, ModelCall):
                    self._model_log.add(event)
                elif not isinstance(event, ToolResult | ToolRun):  # which count the run's model calls
                    self._recorder.add(replace(event, inner=()) if isinstance(event, FunctionCall) else event)
        self.put_back(call.files, name)

    def put_back(self, files: dict[str, dict[str, Json]], name: str) -> None:
        with self._reporting(name):
            for folder in files.keys() & self._folders.keys():
                self._folders[folder].apply(self._recorder.with_folders(files[folder]))

    def changes(self, name: str) -> Callable[[], dict[str, dict[str, Json]]]:
        """A function that tells what has changed in the watched folders since now."""
        before = {}
        with self._reporting(name):
            before = {folder: watch.snapshot() for folder, watch in self._folders.items()}

        def since() -> dict[str, dict[str, Json]]:
            with self._reporting(name):
                secrets = self._recorder.scrubber.met()
                changed = {folder: self._folders[folder].changes_since(old, secrets) for folder, old in before.items()}
                return {folder: each for folder, each in changed.items() if each}
            return {}

        return since

    @contextmanager
    def recording(self, activity: Activity, name: str, found: dict[str, Json]) -> Iterator[None]:
        """Fills `found` with the fields that the call's event needs for a replay."""
        __tracebackhide__ = True
        changes, failure = self.changes(name), None
        try:
            yield
        except (Exception, SystemExit) as error:
            failure = error
            raise
        finally:
            found["files"] = changes()
            with self._reporting(name):
                found["outcome"] = outcomes.raised(failure) if failure else outcomes.returned(activity.returned)

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except ReplayError as error:
            self._recorder.report(Problem("error", f"{name} cannot be replayed: {error}"))
