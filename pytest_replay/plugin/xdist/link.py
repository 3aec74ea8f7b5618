"""Carries a worker's calls to the controller's desk, over a channel of the connection that xdist already has."""

import importlib.metadata
import itertools
import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from queue import SimpleQueue
from typing import Any

import pytest

from pytest_replay.errors import ReplayError
from pytest_replay.plugin import internals

_ANSWERED = {
    "add",
    "name_suite",
    "ledger.hold",
    *(f"tree.{name}" for name in ("begin", "golden", "stored", "write_golden", "write_candidate", "write_unfinished")),
}
_UNANSWERED = {"count_skip", "count_run", "count_call", "ledger.settle"}
_STOP, _CLOSED, _HELLO = "stop", "closed", "hello"
_DISTRIBUTION = "pytest-replay-divergence"
_GONE = "the connection to pytest's controller was lost"
_PATIENCE = 10


class Workers:
    """The controller's end. It imports the rest of the product only once a worker asks for the desk."""

    def __init__(self, desk: Callable[[], Any]) -> None:
        self._desk = desk
        self._lines: dict[Any, _Line] = {}  # by gateway

    def connect(self, gateway: Any) -> Any:
        """Returns the channel to give to that worker."""
        internals.send_in_turn(gateway)
        self._lines[gateway] = _Line(channel := gateway.newchannel(), self._desk)
        return channel

    def check_version(self, gateway: Any) -> None:
        """Without the plugin, a worker would run marked tests for real, and pass them."""
        ours, theirs = _version(), self._lines[gateway].version
        if theirs != ours:
            raise pytest.UsageError(
                f"worker {gateway.id} ({gateway.spec}) has {f'version {theirs} of' if theirs else 'not loaded'} "
                f"{_DISTRIBUTION}, so it was given no test. Install {_DISTRIBUTION}=={ours} there. "
                "If no test has the marker, add -p no:replay_divergence"
            )

    def stop(self) -> None:
        """Interrupt the workers, and give them a moment to hand in what they have."""
        for line in self._lines.values():
            line.send(_STOP)
        deadline = time.monotonic() + _PATIENCE
        for line in [each for each in self._lines.values() if each.version]:  # the others have not begun
            line.closed.wait(max(deadline - time.monotonic(), 0))


class _Line:
    """Serves one worker, in execnet's thread for it."""

    def __init__(self, channel: Any, desk: Callable[[], Any]) -> None:
        self._channel, self._desk = channel, desk
        self._held: list[float] = []
        self.closed = threading.Event()
        self.version: str | None = None
        channel.setcallback(self._receive, endmarker=_CLOSED)

    def send(self, message: object) -> None:
        with suppress(OSError):  # the worker is gone, which xdist reports
            self._channel.send(message)

    def _receive(self, message: Any) -> None:
        if message == _CLOSED:
            for held in self._held:  # the calls that a worker died in may well have been billed
                self._desk().ledger.settle(held, held)
            self.closed.set()
            return
        if message[0] == _HELLO:
            self.version = message[1]
            return
        number, name, arguments = message
        value, failure = None, None
        try:
            value = self._call(name, [_unpacked(*each) for each in arguments])
        except Exception as error:
            text = str(error) if isinstance(error, ReplayError) else f"the controller failed in {name}: {error!r}"
            failure = text.encode(errors="backslashreplace").decode()
        if name not in _UNANSWERED:
            self.send((number, value, failure))

    def _call(self, name: str, arguments: list[Any]) -> Any:
        if name not in _ANSWERED | _UNANSWERED:
            raise ReplayError(f"the controller does not know {name}")
        value = attrgetter(name)(self._desk())(*arguments)
        if name == "ledger.hold":
            self._held.append(value)
        elif name == "ledger.settle":
            self._held.remove(arguments[0])
        return value


class Controller:
    """A worker's end. Any thread may call; a thread of ours sends, as Ctrl-C must not cut a message in two."""

    def __init__(self, channel: Any, on_stop: Callable[[], None]) -> None:
        internals.send_in_turn(channel.gateway)
        self._channel, self._on_stop = channel, on_stop
        self._numbers = itertools.count()
        self._waiting: dict[int, SimpleQueue[tuple[Any, str | None]]] = {}
        self._outbox: SimpleQueue[Any] = SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, name="pytest-replay-link", daemon=True)
        self._is_closed = False
        self._process = os.getpid()
        channel.setcallback(self._receive, endmarker=_CLOSED)
        channel.send((_HELLO, _version()))  # which arrives before xdist's word that this worker is ready

    def desk(self) -> Any:
        """Stands in for the controller's `Hub`."""
        if not self._sender.ident:
            self._sender.start()
        return _Remote(self._call, ())

    def close(self) -> None:
        if self._sender.is_alive():
            self._outbox.put(None)
            self._sender.join(_PATIENCE)
        with suppress(OSError):
            self._channel.close()

    def _call(self, name: str, arguments: tuple[Any, ...]) -> Any:
        message = (number := next(self._numbers), name, [*map(_packed, arguments)])
        if name in _UNANSWERED:
            return self._outbox.put(message)
        if os.getpid() != self._process:  # our threads are not in it, so no answer would come
            raise ReplayError("a process that the test forked cannot ask pytest's controller for the budget")
        answer = self._waiting[number] = SimpleQueue[tuple[Any, str | None]]()
        self._outbox.put(message)
        value, failure = (None, _GONE) if self._is_closed else answer.get()
        if failure is not None:
            raise ReplayError(failure)
        return value

    def _send_all(self) -> None:
        while message := self._outbox.get():
            try:
                self._channel.send(message)
            except Exception as error:
                self._answer(message[0], None, f"pytest's controller could not be reached: {error}")

    def _receive(self, message: Any) -> None:
        if message not in (_STOP, _CLOSED):
            self._answer(*message)
            return
        self._is_closed |= message == _CLOSED
        for number in list(self._waiting) if self._is_closed else ():
            self._answer(number, None, _GONE)
        self._on_stop()

    def _answer(self, number: int, value: Any, failure: str | None) -> None:
        if answer := self._waiting.pop(number, None):
            answer.put((value, failure))


class _Remote:
    def __init__(self, call: Callable[[str, tuple[Any, ...]], Any], names: tuple[str, ...]) -> None:
        self._call, self._names = call, names

    def __getattr__(self, name: str) -> "_Remote":
        return _Remote(self._call, (*self._names, name))

    def __call__(self, *arguments: Any) -> Any:
        return self._call(".".join(self._names), arguments)


def _version() -> str:
    try:
        return importlib.metadata.version(_DISTRIBUTION)
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def _packed(value: Any) -> tuple[str, Any]:
    """Text goes as JSON, since a model's may hold a lone surrogate, which execnet refuses."""
    from pytest_replay.cassette import events, format
    from pytest_replay.formats import codec
    from pytest_replay.judging.result import Result

    if isinstance(value, events.Cassette):
        return "cassette", format.dumps(value)
    if isinstance(value, Result):
        return "result", json.dumps(codec.to_data(value))
    return "plain", json.dumps(value)


def _unpacked(kind: str, content: Any) -> Any:
    from pytest_replay.cassette import format
    from pytest_replay.formats import codec
    from pytest_replay.judging.result import Result

    if kind == "cassette":
        return format.loads(content, "the worker's cassette")
    value = json.loads(content)
    if kind == "result":
        return codec.from_data(Result, value)
    return tuple(value) if isinstance(value, list) else value
