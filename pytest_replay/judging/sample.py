"""The distances between one test's runs, from which its noise and excess follow."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from pytest_replay.formats.codec import Float, Int

# Row i, column j: how far run j is from run i, were i golden. The golden runs come first.
Matrix: TypeAlias = tuple[tuple[Float, ...], ...]


@dataclass(frozen=True)
class Sample:
    """One test's runs: at least two golden ones, and then the candidate's."""

    goldens: Int
    distances: Matrix

    @property
    def runs(self) -> int:
        return len(self.distances) - self.goldens

    @property
    def noise(self) -> float:
        return sum(sum(row[: self.goldens]) for row in self.distances[: self.goldens]) / math.perm(self.goldens, 2)

    @property
    def excess(self) -> float:
        apart = sum(sum(row[self.goldens :]) for row in self.distances[: self.goldens])
        return round(apart / (self.goldens * self.runs) - self.noise, 12) + 0.0  # never -0.0
