"""A limit on spending."""

import threading
from dataclasses import dataclass
from typing import Protocol

from pytest_replay.cassette.events import Usage
from pytest_replay.errors import ReplayError
from pytest_replay.upstream.live.prices import Prices

_BYTES_PER_TOKEN = 4


def estimate(request: bytes, reply: str = "") -> Usage:
    return Usage(input=len(request) // _BYTES_PER_TOKEN, output=len(reply) // _BYTES_PER_TOKEN)


def unknown_price(model: str) -> str:
    return (
        f"a budget cannot be kept, as the price of {model} is unknown. Give it in the ini file, in dollars "
        f"for a million input and output tokens: replay_prices = {model} 2.50 10.00"
    )


class Books(Protocol):
    """Where spending is kept: a `Ledger`, or the way to one in another process."""

    def hold(self, likely: float, usd: float) -> float: ...

    def settle(self, was_held: float, cost: float) -> None: ...


class Ledger:
    """A call holds its likely cost while it runs, so that calls made at once cannot all spend the same dollar."""

    def __init__(self) -> None:
        self.spent = 0.0
        self._held = 0.0
        self._calls = 0
        self._lock = threading.Lock()

    def hold(self, likely: float, usd: float) -> float:
        with self._lock:
            likely = max(likely, self.spent / self._calls if self._calls else 0)
            if self.spent + self._held + likely > usd:
                running = f" and ${self._held:.4f} is held for calls under way" if self._held > 1e-9 else ""
                raise ReplayError(
                    f"the budget of ${usd:g} does not cover another call (about ${likely:.4f}): "
                    f"${self.spent:.4f} is spent{running}. Raise --replay-budget, or run fewer tests"
                )
            self._held += likely
        return likely

    def settle(self, was_held: float, cost: float) -> None:
        with self._lock:
            self.spent += cost
            self._held -= was_held
            self._calls += bool(cost)


@dataclass(frozen=True)
class Budget:
    usd: float
    books: Books
    prices: Prices

    def hold(self, model: str, request: bytes) -> float:
        """Returns what is held. Raises ReplayError where the call may not start."""
        likely = self.prices.cost(model, estimate(request))
        if likely is None:
            raise ReplayError(unknown_price(model))
        return self.books.hold(likely, self.usd)

    def settle(self, was_held: float, cost: float) -> None:
        self.books.settle(was_held, cost)
