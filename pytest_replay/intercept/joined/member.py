"""Stands for the run's `Session` in a child, so that the same patches serve there."""

import functools
import os
import threading
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, cast

from pytest_replay.errors import ReplayError
from pytest_replay.formats.addresses import is_loopback
from pytest_replay.formats.python.callables import source_of
from pytest_replay.intercept.children.commands import Needs
from pytest_replay.intercept.joined.line import CALL, ParentLine, Talk
from pytest_replay.session.calls.observation import Observation
from pytest_replay.session.scope import Activity, during

if TYPE_CHECKING:
    from pytest_replay.upstream.wire import Action, Request

_ASKED = "note_socket refuse_socket refuse_client refuse_websocket refuse_transport for_fork for_mcp".split()


class Member:
    """It has those parts of a session that the patches use, and is also the `Host` of the child's own children."""

    is_local = staticmethod(is_loopback)

    def __init__(self, line: ParentLine) -> None:
        self.line, self._environment = line, dict[str, str]()

        def asking(name: str) -> Any:
            return functools.partial(line.ask, name)

        vars(self).update({name: asking(name) for name in _ASKED})
        self.setup = self.calls = self
        self.network = types.SimpleNamespace(passes=asking("passes"))
        self.effects = types.SimpleNamespace(add=asking("add_effect"), recorded_refusal=asking("recorded_refusal"))

    @property
    def holds_back_writes(self) -> bool:
        return bool(self.line.ask("holds_back_writes"))

    def variables(self, needs: Needs, environment: Mapping[str, str], is_server: bool) -> Any:
        return self.line.ask("variables", needs, environment, is_server)

    def started(self, variables: dict[str, str], pid: int, stdin: object = None) -> None:
        """pytest's process finds it by its ticket."""

    def for_client(self, name: str) -> Any:
        return self.line.ask("for_client", name, dict(os.environ))

    def route(self, request: "Request") -> "Action":
        from pytest_replay.upstream.wire import Send

        if (environment := dict(os.environ)) != self._environment:  # it may have loaded a .env file
            self._environment = environment
            self.line.ask("learn_environment", environment)
        talk, answer = self.line.begin("route", request)
        if isinstance(answer, tuple):
            return Send(_RemoteTap(self.line, talk), answer[1])
        if answer == "later":
            answer = _later(self.line, talk)
        else:
            self.line.hand_back(talk)
        return cast("Action", answer)

    def observe(self, function: types.FunctionType, arguments: dict[str, Any], receiver: Any) -> Observation | None:
        talk, is_watched = self.line.begin("call", source_of(function))
        if not is_watched:
            self.line.hand_back(talk)
            return None
        from pytest_replay.formats.python.objects import given_to, read_fields

        try:
            read: tuple[Any, Any] = read_fields(given_to(arguments, receiver))
        except ReplayError as error:
            read = str(error), {}
        number, run, returns, outcome, is_kept = talk.say(*read)
        return Observation(self._calling(talk, number, is_kept), run, returns, outcome)

    @contextmanager
    def _calling(self, talk: Talk, number: int, is_kept: bool) -> Iterator[None]:
        __tracebackhide__ = True
        activity, failure, before = Activity(), None, CALL.get()
        CALL.set(number)
        try:
            with during(self, activity, is_commit=False):
                yield
        except BaseException as error:
            failure = error
            raise
        finally:
            CALL.set(before)
            with suppress(OSError):
                if talk.pid == os.getpid():  # and not a fork that was made within the call
                    talk.say(_described(failure), _outcome(failure, activity.returned) if is_kept else None)
                    self.line.hand_back(talk)


def _described(error: BaseException | None) -> tuple[str, str] | None:
    return None if error is None else (type(error).__name__, str(error))


def _outcome(failure: BaseException | None, value: Any) -> Any:
    from pytest_replay.formats.python import outcomes

    try:
        return outcomes.raised(failure) if failure else outcomes.returned(value)
    except ReplayError as error:
        return error


def _later(line: ParentLine, talk: Talk) -> Any:
    from concurrent.futures import Future

    future: Future[Any] = Future()

    def wait() -> None:
        try:
            future.set_result(talk.hear())
            line.hand_back(talk)
        except OSError as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=wait, daemon=True).start()
    return future


class _RemoteTap:
    def __init__(self, line: ParentLine, talk: Talk) -> None:
        self._line = line
        self._talk: Talk | None = talk

    def start(self, status: int, headers: dict[str, str]) -> bool:
        return bool(self._say("start", status, headers))

    def feed(self, chunk: bytes) -> None:
        self._say("feed", bytes(chunk))

    def finish(self) -> None:
        self._say("finish")

    def end(self, error: BaseException | None = None) -> None:
        with suppress(OSError):
            self._say("end", _described(error))

    def _say(self, step: str, *args: Any) -> Any:
        talk, self._talk = self._talk, None
        if talk is None:
            return None
        answer = talk.say(step, *args)
        if step in ("start", "feed"):
            self._talk = talk
        else:
            self._line.hand_back(talk)
        return answer
