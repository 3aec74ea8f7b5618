"""A worker's end of the channel."""

import itertools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from pytest_replay.errors import ReplayError
from pytest_replay.plugin import internals
from pytest_replay.plugin.xdist.channel import CLOSED, HELLO, PATIENCE, STOP, our_version

_GONE = "the connection to pytest's controller was lost"


class Controller:
    """Any thread may use it; a thread of ours sends, as Ctrl-C must not cut a message in two."""

    def __init__(self, channel: Any, on_stop: Callable[[], None]) -> None:
        internals.send_in_turn(channel.gateway)
        self._channel, self._on_stop = channel, on_stop
        self._numbers = itertools.count()
        self._waiting: dict[int, SimpleQueue[tuple[Any, str | None]]] = {}
        self._outbox: SimpleQueue[Any] = SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, name="pytest-replay-link", daemon=True)
        self._is_closed = False
        self._process = os.getpid()
        channel.setcallback(self._receive, endmarker=CLOSED)
        channel.send((HELLO, our_version()))  # which arrives before xdist's word that this worker is ready

    def close(self) -> None:
        if self._sender.is_alive():
            self._outbox.put(None)
            self._sender.join(PATIENCE)
        with suppress(OSError):
            self._channel.close()

    def start(self) -> None:
        self._sender.start()

    def tell(self, kind: str, fields: dict[str, str]) -> None:
        self._outbox.put((None, kind, fields))

    def ask(self, kind: str, fields: dict[str, str]) -> Any:
        """Waits for the answer. Raises ReplayError for a failure at the other end."""
        message = (number := next(self._numbers), kind, fields)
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
        if message not in (STOP, CLOSED):
            self._answer(*message)
            return
        self._is_closed |= message == CLOSED
        for number in list(self._waiting) if self._is_closed else ():
            self._answer(number, None, _GONE)
        self._on_stop()

    def _answer(self, number: int, value: Any, failure: str | None) -> None:
        if answer := self._waiting.pop(number, None):
            answer.put((value, failure))
