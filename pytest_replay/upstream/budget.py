"""A limit on spending that all the workers on a machine share."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pytest_replay.cassette.events import Usage
from pytest_replay.errors import ReplayError
from pytest_replay.upstream.prices import Prices

_BYTES_PER_TOKEN = 4


def estimate(request: bytes, reply: str = "") -> Usage:
    return Usage(input=len(request) // _BYTES_PER_TOKEN, output=len(reply) // _BYTES_PER_TOKEN)


def unknown_price(model: str) -> str:
    return (
        f"a budget cannot be kept, as the price of {model} is unknown. Give it in the ini file, in dollars "
        f"for a million input and output tokens: replay_prices = {model} 2.50 10.00"
    )


@dataclass(frozen=True)
class Budget:
    """A call holds its likely cost while it runs, so that calls made at once cannot all spend the same dollar."""

    usd: float
    ledger: Path
    prices: Prices

    def hold(self, model: str, request: bytes) -> float:
        """Returns what is held. Raises ReplayError where the call may not start."""
        likely = self.prices.cost(model, estimate(request))
        if likely is None:
            raise ReplayError(unknown_price(model))
        with FileLock(f"{self.ledger}.lock"):
            spent, held, calls = self._read()
            likely = max(likely, spent / calls if calls else 0)
            if spent + held + likely > self.usd:
                running = f" and ${held:.4f} is held for calls under way" if held > 1e-9 else ""
                raise ReplayError(
                    f"the budget of ${self.usd:g} does not cover another call (about ${likely:.4f}): "
                    f"${spent:.4f} is spent{running}. Raise --replay-budget, or run fewer tests"
                )
            self._write(spent, held + likely, calls)
        return likely

    def settle(self, was_held: float, cost: float) -> None:
        with FileLock(f"{self.ledger}.lock"):
            spent, held, calls = self._read()
            self._write(spent + cost, held - was_held, calls + bool(cost))

    def _read(self) -> list[float]:
        return [*map(float, self.ledger.read_text().split())] if self.ledger.exists() else [0, 0, 0]

    def _write(self, *figures: float) -> None:
        self.ledger.write_text(" ".join(map(repr, figures)))
