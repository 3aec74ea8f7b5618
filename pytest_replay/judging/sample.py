"""The distances between one test's runs, from which its noise and excess follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias

from pytest_replay.formats.codec import Float, Int

# Row i, column j: how far run j is from run i, were i golden. The golden runs come first.
Matrix: TypeAlias = tuple[tuple[Float, ...], ...]


def between(matrix: Matrix, rows: Sequence[int], columns: Sequence[int]) -> list[float]:
    """The distances from each of some runs to each of others, or among them. None is that of a run from itself."""
    return [matrix[i][j] for i in rows for j in columns if i != j]


@dataclass(frozen=True)
class Sample:
    """One test's runs: at least two golden ones, and then the candidate's.

    `distances` is between whole runs. `facts` has the same for its single facts, with no matrix repeated.
    """

    goldens: Int
    distances: Matrix
    facts: tuple[Matrix, ...] = ()

    @property
    def runs(self) -> int:
        return len(self.distances) - self.goldens

    @property
    def matrices(self) -> tuple[Matrix, ...]:
        return self.distances, *self.facts

    @property
    def noise(self) -> float:
        return sum(sum(row[: self.goldens]) for row in self.distances[: self.goldens]) / math.perm(self.goldens, 2)

    @property
    def excess(self) -> float:
        apart = sum(sum(row[self.goldens :]) for row in self.distances[: self.goldens])
        return round(apart / (self.goldens * self.runs) - self.noise, 12) + 0.0  # never -0.0

    @property
    def broken(self) -> float | None:
        """The share of the candidate's runs that break the worst of its steady facts. None where it has none."""
        return self._broken(range(self.goldens), range(self.goldens, len(self.distances)))

    @property
    def steady_excess(self) -> float:
        """How much more often a candidate run breaks what the other golden runs agree on than a golden run does."""
        gaps = []
        for left_out in range(self.goldens):
            others = [run for run in range(self.goldens) if run != left_out]
            runs = (self._broken(others, [run]) or 0 for run in range(self.goldens, len(self.distances)))
            gaps.append(fmean(runs) - (self._broken(others, [left_out]) or 0))
        return fmean(gaps)

    def _broken(self, goldens: Sequence[int], runs: Sequence[int]) -> float | None:
        steady = (each for each in self.matrices if not any(between(each, goldens, goldens)))
        return max((fmean(between(each, goldens, runs)) for each in steady), default=None)
