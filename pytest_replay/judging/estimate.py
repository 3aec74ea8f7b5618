"""What a comparison would cost."""

from dataclasses import astuple, dataclass

from pytest_replay.formats.codec import Float, Int
from pytest_replay.formats.wording import plural


@dataclass(frozen=True)
class Estimate:
    """`usd_most` has every rerun that the gate could make. Both are None where a price is unknown."""

    calls: Int = 0
    input_tokens: Int = 0
    output_tokens: Int = 0
    usd: Float | None = 0.0
    usd_most: Float | None = 0.0
    tests: Int = 0  # those that would go live

    def __add__(self, other: "Estimate") -> "Estimate":
        sums = [None if None in pair else sum(pair) for pair in zip(astuple(self), astuple(other), strict=True)]
        return Estimate(*sums)  # type: ignore[arg-type]

    def __str__(self) -> str:
        cost = "at an unknown price (see replay_prices)" if self.usd is None else f"about ${self.usd:.4f}"
        most = f", and at most ${self.usd_most:.4f} with reruns" if self.usd_most not in (None, self.usd) else ""
        tokens = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        return f"{plural(self.calls, 'model call')} in {plural(self.tests, 'test')}, {tokens}, {cost}{most}"
