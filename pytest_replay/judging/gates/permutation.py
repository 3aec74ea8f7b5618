"""Permutation tests over the distances between a test's runs.

If nothing changed, any of a test's runs could as well have been the golden ones. A p-value is the share of those
labellings that show at least the excess that the true one does. Sums are whole numbers, so that ties are exact.
"""

import functools
import math
import operator
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import TypeAlias

from pytest_replay.judging.sample import Sample

# A kind of labelling: the runs that it takes as golden, the distance among them, and how many labellings are like it.
_Labelling: TypeAlias = tuple[Sequence[int], int, int]

_UNIT = 720_720  # every share of up to 16 events is a whole number of these
_SUITE_LABELLINGS = 2_000
_STEPS, _STEPS_PER_TEST = 4_000, 16
_NEGLIGIBLE, _LEAST_P = 1e-18, 1e-12


@dataclass(frozen=True)
class _Spread:
    """How many labellings give each value of a statistic, in units of 1 / `scale`."""

    observed: int
    counts: tuple[tuple[int, int], ...]
    scale: int


@functools.lru_cache(maxsize=4096)
def p_value(sample: Sample, most: int) -> float:
    """For one test's excess over the noise of its steadier side, which may be the candidate's.

    Over the golden's noise alone, a candidate that always makes one new mistake would hide behind one odd golden run.
    Exact, unless the labellings are of more than `most` kinds: then from that many, drawn with a fixed seed.
    """
    goldens, runs, matrix = sample.goldens, sample.runs, _whole(sample)
    rows, columns = [*map(sum, matrix)], [*map(sum, zip(*matrix, strict=True))]
    total, pairs, run_pairs = sum(rows), math.perm(goldens, 2), math.perm(runs, 2)

    def value(chosen: Sequence[int], among: int) -> int:
        pick = operator.itemgetter(*chosen)
        apart = sum(pick(rows)) - among
        among_runs = total - apart - sum(pick(columns))
        if not run_pairs:
            return apart * pairs - among * goldens
        return apart * pairs * run_pairs - min(among * run_pairs, among_runs * pairs) * goldens * runs

    found = _labellings(matrix, goldens, most)
    observed = value(range(goldens), _among(matrix, range(goldens)))
    return sum(n for chosen, among, n in found if value(chosen, among) >= observed) / sum(n for _, _, n in found)


def suite_p_value(samples: Sequence[Sample], *, steady: bool = False, allowed: float = 0) -> float:
    """For the summed excess, less `allowed` for each test that counts.

    With `steady`, a test counts only under the labellings whose golden runs all agree.
    """
    spreads = [_spreads(sample)[steady] for sample in samples]
    scale = math.lcm(*(spread.scale for spread in spreads))
    observed, tests = [], []
    for spread in spreads:
        if len(spread.counts) > 1:
            factor, least = scale // spread.scale, spread.counts[0][0]
            observed.append((spread.observed - least) * factor)
            tests.append([((value - least) * factor, n) for value, n in spread.counts])
    if not tests:
        return 1.0
    # Event logs have too many values to add up exactly. A test of the rounded values is as valid.
    step = math.gcd(*(value for counts in tests for value, _ in counts))
    step = max(step, sum(counts[-1][0] for counts in tests) // max(_STEPS, _STEPS_PER_TEST * len(tests)))
    counted = sum(not (steady and sample.noise) for sample in samples)
    bar = sum(value // step for value in observed) - allowed * counted * scale / step
    return _chance_of_sum(sorted([(value // step, n) for value, n in counts] for counts in tests), bar)


def interval(excesses: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean, with each test as one observation.

    Two imagined tests, at -1 and +1, keep a few tests that happen to agree from looking like certainty.
    """
    padded = [*excesses, -1.0, 1.0]
    middle, margin = fmean(padded), 1.96 * pstdev(padded) / math.sqrt(len(padded))
    return max(middle - margin, -1.0), min(middle + margin, 1.0)


def _chance_of_sum(tests: list[list[tuple[int, int]]], bar: float) -> float:
    """The chance that one value drawn for each test, by its count, adds up to at least `bar`."""
    start, chances = 0, [1.0]
    for counts in tests:
        total, merged = sum(n for _, n in counts), Counter[int]()
        for value, n in counts:
            merged[value] += n
        summed = [0.0] * (len(chances) + max(merged))
        for value, n in merged.items():
            share, place = n / total, slice(value, value + len(chances))
            summed[place] = [old + share * new for old, new in zip(summed[place], chances, strict=True)]
        while summed[-1] < _NEGLIGIBLE:
            summed.pop()
        low = next(index for index, chance in enumerate(summed) if chance >= _NEGLIGIBLE)
        start, chances = start + low, summed[low:]
    return min(max(sum(chances[max(math.ceil(bar - 1e-9) - start, 0) :]), _LEAST_P), 1.0)


@functools.lru_cache(maxsize=1024)
def _spreads(sample: Sample) -> tuple[_Spread, _Spread]:
    """The excess over the labellings, and the same where the golden runs agree, else zero."""
    goldens, runs, matrix = sample.goldens, sample.runs, _whole(sample)
    rows = [*map(sum, matrix)]

    def values(chosen: Sequence[int], among: int) -> tuple[int, int]:
        excess = (sum(rows[i] for i in chosen) - among) * (goldens - 1) - among * runs
        return excess, 0 if among else excess

    counts = Counter[int](), Counter[int]()
    for chosen, among, ways in _labellings(matrix, goldens, _SUITE_LABELLINGS):
        for counter, value in zip(counts, values(chosen, among), strict=True):
            counter[value] += ways
    scale = goldens * (goldens - 1) * runs * _UNIT
    observed = values(range(goldens), _among(matrix, range(goldens)))
    every, steady = (_Spread(observed[i], tuple(sorted(counts[i].items())), scale) for i in (0, 1))
    return every, steady


def _whole(sample: Sample) -> list[list[int]]:
    return [[math.ceil(distance * _UNIT - 1e-6) for distance in row] for row in sample.distances]


def _among(matrix: list[list[int]], chosen: Sequence[int]) -> int:
    pick = operator.itemgetter(*chosen)
    return sum(map(sum, map(pick, pick(matrix))))


def _labellings(matrix: list[list[int]], goldens: int, most: int) -> Sequence[_Labelling]:
    """Every kind of labelling or, where there are more than `most`, that many drawn with a fixed seed."""
    partial: list[_Labelling] = [((), 0, 1)]
    left = len(matrix)
    for group in _alike(matrix):
        left -= len(group)
        first, inside = group[0], matrix[group[0]][group[-1]]
        grown: list[_Labelling] = []
        for chosen, among, ways in partial:
            room = goldens - len(chosen)
            across = sum(matrix[first][j] + matrix[j][first] for j in chosen)
            grown += [
                ((*chosen, *group[:k]), among + k * across + k * (k - 1) * inside, ways * math.comb(len(group), k))
                for k in range(max(room - left, 0), min(room, len(group)) + 1)
            ]
        partial = grown
        if len(partial) > most:  # with the true labelling among those drawn, the p-value stays valid
            draw = random.Random(0).sample
            drawn = [range(goldens), *(draw(range(len(matrix)), goldens) for _ in range(most - 1))]
            return [(chosen, _among(matrix, chosen), 1) for chosen in drawn]
    return partial


def _alike(matrix: list[list[int]]) -> Iterator[list[int]]:
    """Groups of runs that can trade places without changing the matrix, so that only their number matters."""

    def can_trade(a: int, b: int) -> bool:
        others = (k for k in range(len(matrix)) if k not in (a, b))
        return matrix[a][b] == matrix[b][a] and all(
            matrix[a][k] == matrix[b][k] and matrix[k][a] == matrix[k][b] for k in others
        )

    left = list(range(len(matrix)))
    while left:
        group = [run for run in left if can_trade(left[0], run)]
        yield group
        left = [run for run in left if run not in group]
