"""The statistical gate's two checks on a suite, and the figures behind them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_replay.judging.gates.looks import STEADY_LEVEL, SUITE_LEVEL
from pytest_replay.judging.gates.permutation import interval, suite_p_value
from pytest_replay.judging.sample import Sample


@dataclass(frozen=True)
class Figures:
    """A suite's figures, as means over its tests. `steady` counts the tests that have a steady fact."""

    tests: int
    noise: float
    excess: float
    interval: tuple[float, float]
    bound: float  # the most excess that is not ruled out, in whole runs or in steady facts
    p_value: float
    steady: int
    steady_broken: float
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
    alike = Counter(samples)  # in a large suite, most tests have the same distances as many others
    noises, excesses, steady_excesses = list[float](), list[float](), list[float]()
    broken, least_p = list[float](), list[float]()
    for sample, tests in alike.items():
        noises += [sample.noise] * tests
        excesses += [sample.excess] * tests
        steady_excesses += [sample.steady_excess] * tests
        broken += [] if (share := sample.broken) is None else [share] * tests
        # Where the golden runs differ in every fact, each labelling has the same excess, even at the candidate's worst.
        least_p += [1 / math.comb(len(sample.distances), sample.runs)] * tests * (sample.noise < 1 or share is not None)
    low, high = interval(excesses)
    return Figures(
        tests=len(samples),
        noise=fmean(noises),
        excess=round(fmean(excesses), 9) + 0.0,
        interval=(low, high),
        bound=max(high, interval(steady_excesses)[1], 0),
        p_value=suite_p_value(samples, allowed=max_excess),
        steady=len(broken),
        steady_broken=fmean(broken or [0]),
        steady_p_value=suite_p_value(samples, steady=True, allowed=max_excess),
        max_excess=max_excess,
        too_small=math.prod(sorted(least_p)) > max(SUITE_LEVEL, STEADY_LEVEL),
    )
