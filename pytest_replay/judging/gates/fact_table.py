"""The distances between a test's runs in each fact, as the runs come in."""

import bisect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Generic, TypeAlias, TypeVar

from pytest_replay.judging.diff.facts import WHOLE
from pytest_replay.judging.result import Fact
from pytest_replay.judging.sample import Matrix, Sample

R = TypeVar("R")
Measure: TypeAlias = Callable[[R, R], Mapping[Fact, float]]


class FactTable(Generic[R]):
    """A run is known by the number that `add` gave it."""

    def __init__(self, measure: Measure[R]) -> None:
        self._measure = measure
        self._runs: list[R] = []
        self._pairs: dict[tuple[int, int], Mapping[Fact, float]] = {}

    def add(self, run: R) -> int:
        new = len(self._runs)
        for old, other in enumerate(self._runs):
            self._pairs[old, new], self._pairs[new, old] = self._measure(other, run), self._measure(run, other)
        self._runs.append(run)
        return new

    def facts(self, runs: Sequence[int]) -> list[Fact]:
        """Those that these runs show, with the whole run first."""
        own = (dict.fromkeys(fact for j in runs if i != j for fact in self._pairs[i, j]) for i in runs)
        found = Counter(fact for facts in own for fact in facts)
        # A value that only one run has could never be steady.
        return list(dict.fromkeys([WHOLE, *(fact for fact, n in found.items() if n > 1 or fact.kind != "value")]))

    def between(self, fact: Fact, rows: Sequence[int], columns: Sequence[int]) -> list[float]:
        return [self._pairs[i, j].get(fact, 0.0) for i in rows for j in columns if i != j]

    def noise(self, fact: Fact, runs: Sequence[int]) -> float:
        return fmean(self.between(fact, runs, runs) or [0])

    def separation(self, fact: Fact, goldens: Sequence[int], runs: Sequence[int]) -> float:
        """The chance that a golden and a candidate run are further apart than two runs of the steadier side."""
        apart = self.between(fact, goldens, runs)

        def beyond(side: Sequence[int]) -> float:
            if not (within := sorted(self.between(fact, side, side))):
                return fmean(apart)
            return fmean(bisect.bisect_left(within, each) for each in apart) / len(within)

        return max(beyond(goldens), beyond(runs))

    def sample(self, goldens: Sequence[int], runs: Sequence[int]) -> Sample:
        order = [*goldens, *runs]

        def matrix(fact: Fact) -> Matrix:
            return tuple(tuple(self._pairs[i, j].get(fact, 0.0) if i != j else 0.0 for j in order) for i in order)

        whole, *others = dict.fromkeys(map(matrix, self.facts(order)))
        return Sample(len(goldens), whole, tuple(sorted(others)))
