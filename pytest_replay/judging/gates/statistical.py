"""The statistical gate: how often to run a test, and whether it or the suite differs by more than noise."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Generic, Literal, TypeVar

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.gates.base import Gate, Plan
from pytest_replay.judging.gates.permutation import interval, p_value, suite_p_value
from pytest_replay.judging.gates.strict import StrictGate
from pytest_replay.judging.result import Evidence, Verdict
from pytest_replay.judging.sample import Matrix, Sample

R = TypeVar("R")

# The three checks' shares of a 5% chance of a false alarm. The last is split among the tests.
SUITE_LEVEL, STEADY_LEVEL, TESTS_LEVEL = 0.019, 0.019, 0.012
# From this noise on, most runs of an unchanged agent match no golden run, and rerunning them all would cost too much.
_TOO_NOISY = 0.75


_ONE_RUN = "judged strictly, as a golden of one run shows no noise; record five for the statistical gate"


def start(goldens: Sequence[Run], contract: Contract, plan: Plan) -> Gate:
    if len(goldens) < 2:
        return StrictGate(contract, plan, notes=(_ONE_RUN,))
    limits = {"planned": plan.sample, "tests": plan.peers, "max_runs": plan.max_runs}
    return Tally(goldens, Distances(contract), max_divergence=contract.max_divergence, **limits)


@functools.cache
def horizon(goldens: int, tests: int) -> int:
    """The fewest runs that can prove that one steady test, among so many, now always differs."""
    # With as many runs as goldens, the labelling that trades the two sides ties with the true one.
    return next(
        n for n in itertools.count(1) if (1 + (n == goldens)) / math.comb(goldens + n, n) <= TESTS_LEVEL / tests
    )


class Tally(Generic[R]):
    """The statistical gate of one test. Runs are added as they are made.

    The first `planned` are made whatever they show, and only they count for the suite. The test's own check is
    made once, at a number of runs that is fixed beforehand, so stopping early can never cause a false alarm.
    """

    notes: tuple[str, ...] = ()

    def __init__(
        self,
        goldens: Sequence[R],
        distance: Callable[[R, R], float],
        *,
        planned: int,
        tests: int,
        max_runs: int,
        max_divergence: float = 0,
    ) -> None:
        self._goldens, self._distance, self.least_runs = len(goldens), distance, planned
        self._max_divergence, self._level = max_divergence, TESTS_LEVEL / tests
        self._horizon = horizon(len(goldens), tests)
        self._last = max(planned, self._horizon) if self._horizon <= max_runs else planned
        self._runs: list[R] = []
        self._matrix: Matrix = ()
        self._matches: list[bool] = []
        for golden in goldens:
            self._measure(golden)

    def add(self, run: R, matches: bool) -> None:
        self._measure(run)
        self._matches.append(matches)

    @property
    def wants_more(self) -> bool:
        if len(self._matches) < self.least_runs:
            return True
        return len(self._matches) < self._last and self._departs(self.least_runs) and self._is_in_reach(self._matrix)

    @property
    def verdict(self) -> Verdict:
        if not self._departs(len(self._matches)):
            return "same"
        p = self._own_p_value()
        return "diverged" if p is not None and p <= self._level else "unproven"

    def evidence(self) -> Evidence:
        return Evidence(
            sample=Sample(self._goldens, self._first(self.least_runs)),
            horizon=self._horizon,
            p_value=self._own_p_value(),
            limit=self._limit(),
            cut_short=self.wants_more,
        )

    def _limit(self) -> Literal["runs", "noise"] | None:
        if self._horizon > self._last:
            return "runs"
        # Where even runs that all differ did not fail the test, the golden's noise hid them.
        is_hidden = self.verdict == "unproven" and not (any(self._matches) or self.wants_more)
        return "noise" if is_hidden or not self._is_in_reach(self._first(0)) else None

    def _measure(self, run: R) -> None:
        rows = [(*row, self._distance(old, run)) for row, old in zip(self._matrix, self._runs, strict=True)]
        self._matrix = (*rows, (*(self._distance(run, old) for old in self._runs), 0.0))
        self._runs.append(run)

    def _first(self, runs: int) -> Matrix:
        size = self._goldens + runs
        return tuple(row[:size] for row in self._matrix[:size])

    def _departs(self, runs: int) -> bool:
        return self._matches[:runs].count(False) / runs > self._max_divergence

    def _p_value(self, matrix: Matrix) -> float:
        return p_value(Sample(self._goldens, matrix), most=math.ceil(10 / self._level))

    def _own_p_value(self) -> float | None:
        complete = len(self._matches) == self._last >= self._horizon and self._departs(self._last)
        return self._p_value(self._matrix) if complete else None

    def _is_in_reach(self, matrix: Matrix) -> bool:
        if self._last > self.least_runs and Sample(self._goldens, matrix).noise >= _TOO_NOISY:
            return False
        return any(self._p_value(case) <= self._level for case in _best_cases(matrix, self._goldens, self._last))


@functools.lru_cache(maxsize=1024)
def _best_cases(matrix: Matrix, goldens: int, runs: int) -> tuple[Matrix, Matrix]:
    """The matrix once all `runs` are made: if the rest repeat the most different one so far, or are each new."""
    made, size = len(matrix), goldens + runs

    def filled(like: Sequence[int]) -> Matrix:
        return tuple(tuple(matrix[i][j] if max(i, j) < made else float(i != j) for j in like) for i in like)

    farthest = max(range(goldens, made), key=lambda j: sum(row[j] for row in matrix[:goldens]), default=made)
    return filled([*range(made), *[farthest] * (size - made)]), filled(range(size))


@dataclass(frozen=True)
class Figures:
    """A suite's figures, as means over its tests. `steady` counts the tests whose golden runs all agree."""

    tests: int
    noise: float
    excess: float
    interval: tuple[float, float]
    p_value: float
    steady: int
    steady_excess: float
    steady_p_value: float
    max_excess: float
    too_small: bool  # neither suite check could have failed, whatever the candidate did

    @property
    def suite_fails(self) -> bool:
        return self.p_value <= SUITE_LEVEL

    @property
    def steady_fails(self) -> bool:
        return self.steady_p_value <= STEADY_LEVEL


def figures_of(samples: Sequence[Sample], max_excess: float) -> Figures:
    """The same for any order of `samples`, of which there is at least one."""
    excesses = [sample.excess for sample in samples]
    steady = [sample.excess for sample in samples if not sample.noise]
    # A test whose golden runs all differ gives every labelling the same excess, even at the candidate's worst.
    least_p = math.prod(sorted(1 / math.comb(len(each.distances), each.runs) for each in samples if each.noise < 1))
    return Figures(
        tests=len(samples),
        noise=fmean(sample.noise for sample in samples),
        excess=round(fmean(excesses), 9) + 0.0,
        interval=interval(excesses),
        p_value=suite_p_value(samples, allowed=max_excess),
        steady=len(steady),
        steady_excess=fmean(steady or [0]),
        steady_p_value=suite_p_value(samples, steady=True, allowed=max_excess),
        max_excess=max_excess,
        too_small=least_p > max(SUITE_LEVEL, STEADY_LEVEL),
    )
