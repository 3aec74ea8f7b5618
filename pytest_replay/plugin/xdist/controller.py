"""The controller's end of the channel: it serves each worker's messages from its `Hub`."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from pytest_replay.errors import ReplayError
from pytest_replay.plugin import internals
from pytest_replay.plugin.xdist.channel import CLOSED, DISTRIBUTION, HELLO, PATIENCE, STOP, our_version

if TYPE_CHECKING:
    from pytest_replay.plugin.hub import Hub


class Workers:
    """It imports the rest of the product only once a worker sends a message."""

    def __init__(self, hub: Callable[[], "Hub"]) -> None:
        self._hub = hub
        self._connections: dict[Any, _Connection] = {}  # by gateway

    def connect(self, gateway: Any) -> Any:
        """Returns the channel to give to that worker."""
        internals.send_in_turn(gateway)
        self._connections[gateway] = _Connection(channel := gateway.newchannel(), self._hub)
        return channel

    def check_version(self, gateway: Any) -> None:
        """Without the plugin, a worker would run marked tests for real, and pass them."""
        ours, theirs = our_version(), self._connections[gateway].version
        if theirs != ours:
            raise pytest.UsageError(
                f"worker {gateway.id} ({gateway.spec}) has {f'version {theirs} of' if theirs else 'not loaded'} "
                f"{DISTRIBUTION}, so it was given no test. Install {DISTRIBUTION}=={ours} there. "
                "If no test has the marker, add -p no:replay_divergence"
            )

    def stop(self) -> None:
        """Interrupt the workers, and give them a moment to hand in what they have."""
        for connection in self._connections.values():
            connection.send(STOP)
        deadline = time.monotonic() + PATIENCE
        for connection in [each for each in self._connections.values() if each.version]:  # the others have not begun
            connection.closed.wait(max(deadline - time.monotonic(), 0))


class _Connection:
    """Serves one worker, in execnet's thread for it."""

    def __init__(self, channel: Any, hub: Callable[[], "Hub"]) -> None:
        self._channel, self._hub = channel, hub
        self._held: list[float] = []
        self.closed = threading.Event()
        self.version: str | None = None
        channel.setcallback(self._receive, endmarker=CLOSED)

    def send(self, message: object) -> None:
        with suppress(OSError):  # the worker is gone, which xdist reports
            self._channel.send(message)

    def _receive(self, message: Any) -> None:
        if message == CLOSED:
            for held in self._held:  # the calls that a worker died in may well have been billed
                self._hub().ledger.settle(held, held)
            self.closed.set()
            return
        if message[0] == HELLO:
            self.version = message[1]
            return
        self._serve(*message)

    def _serve(self, number: int | None, kind: str, fields: dict[str, str]) -> None:
        from pytest_replay.plugin.xdist import messages

        value, failure = None, None
        try:
            message = messages.unpacked(kind, fields)
            value = message.serve(self._hub())
            if isinstance(message, messages.Hold):
                self._held.append(value)
            elif isinstance(message, messages.Settle):
                self._held.remove(message.held)
        except Exception as error:
            text = str(error) if isinstance(error, ReplayError) else f"the controller failed in {kind}: {error!r}"
            failure = text.encode(errors="backslashreplace").decode()
        if number is not None:
            self.send((number, value, failure))
