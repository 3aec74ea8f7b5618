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

from pytest_replay.judging.sample import Matrix, Sample

_Whole: TypeAlias = list[list[int]]
# A kind of labelling: the runs that it takes as golden, the distance among them in each of some matrices, and how
# many labellings are like it.
_Labelling: TypeAlias = tuple[Sequence[int], Sequence[int], int]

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
    has_fact: bool  # whether the test counts under the true labelling


@functools.lru_cache(maxsize=4096)
def p_value(sample: Sample, most: int) -> float:
    """For one test's greatest excess in any fact, over the noise of its steadier side, which may be the candidate's.

    Over the golden's noise alone, a candidate that always makes one new mistake would hide behind one odd golden run.
    Each fact's other labellings are counted apart, which can only raise the p-value. They are counted exactly, unless
    they are of more than `most` kinds: then among that many, drawn with a fixed seed.
    """
    facts = [_Excess(_whole(matrix), sample.goldens) for matrix in sample.matrices]
    observed = max(fact.observed for fact in facts)
    others, true = 0.0, 0.0
    for fact in (each for each in facts if each.ceiling() >= observed):
        found = _labellings([fact.matrix], sample.goldens, most)
        total = sum(n for _, _, n in found)
        extreme = sum(n for chosen, [among], n in found if fact.under(chosen, among) >= observed)
        is_extreme = fact.observed >= observed
        others, true = others + (extreme - is_extreme) / total, max(true, is_extreme / total)
    return min(others + true, 1.0)


class _Excess:
    """One fact's excess under a labelling, as a whole number."""

    def __init__(self, matrix: _Whole, goldens: int) -> None:
        self.matrix, self._goldens, self._runs = matrix, goldens, len(matrix) - goldens
        self._rows, self._columns = [*map(sum, matrix)], [*map(sum, zip(*matrix, strict=True))]
        self._total = sum(self._rows)
        self.observed = self.under(range(goldens), _among(matrix, range(goldens)))

    def under(self, chosen: Sequence[int], among: int) -> int:
        pick = operator.itemgetter(*chosen)
        apart = sum(pick(self._rows)) - among
        return self._value(apart, among, self._total - apart - sum(pick(self._columns)))

    def ceiling(self) -> int:
        """No labelling gives more. It spares us counting those of a fact that has many values."""
        rows = [sorted(row) for row in self.matrix]

        def least(size: int) -> int:
            return sum(sorted(sum(row[:size]) for row in rows)[:size])

        most_apart = sum(sorted(sum(row[-self._runs :]) for row in rows)[-self._goldens :])
        return self._value(most_apart, least(self._goldens), least(self._runs))

    def _value(self, apart: int, among: int, among_runs: int) -> int:
        goldens, runs = self._goldens, self._runs
        pairs, run_pairs = math.perm(goldens, 2), math.perm(runs, 2)
        if not run_pairs:
            return apart * pairs - among * goldens
        return apart * pairs * run_pairs - min(among * run_pairs, among_runs * pairs) * goldens * runs


def suite_p_value(samples: Sequence[Sample], *, steady: bool = False, allowed: float = 0) -> float:
    """For the summed excess, less `allowed` for each test that counts.

    With `steady`, a test's excess is that of its worst fact among those on which the runs labelled golden all agree.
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
    counted = sum(spread.has_fact for spread in spreads)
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


@functools.lru_cache(maxsize=4096)
def _spreads(sample: Sample) -> tuple[_Spread, _Spread]:
    """The excess over the labellings, and that of the worst steady fact, or zero where there is none."""
    goldens, runs, matrices = sample.goldens, sample.runs, [*map(_whole, sample.matrices)]
    sums = [[*map(sum, matrix)] for matrix in matrices]

    def excesses(chosen: Sequence[int], amongs: Sequence[int]) -> Iterator[tuple[int, int]]:
        for rows, among in zip(sums, amongs, strict=False):
            yield (sum(rows[i] for i in chosen) - among) * (goldens - 1) - among * runs, among

    def spread(used: list[_Whole], is_steady: bool) -> _Spread:
        def value(chosen: Sequence[int], amongs: Sequence[int]) -> int:
            return max((excess for excess, among in excesses(chosen, amongs) if not (is_steady and among)), default=0)

        counts = Counter[int]()
        for chosen, amongs, ways in _labellings(used, goldens, _SUITE_LABELLINGS):
            counts[value(chosen, amongs)] += ways
        true = [_among(matrix, range(goldens)) for matrix in used]
        scale = goldens * (goldens - 1) * runs * _UNIT
        return _Spread(value(range(goldens), true), tuple(sorted(counts.items())), scale, not (is_steady and all(true)))

    return spread(matrices[:1], False), spread(matrices, True)


def _whole(matrix: Matrix) -> _Whole:
    return [[math.ceil(distance * _UNIT - 1e-6) for distance in row] for row in matrix]


def _among(matrix: _Whole, chosen: Sequence[int]) -> int:
    pick = operator.itemgetter(*chosen)
    return sum(map(sum, map(pick, pick(matrix))))


def _labellings(matrices: Sequence[_Whole], goldens: int, most: int) -> Sequence[_Labelling]:
    """Every kind of labelling or, where there are more than `most`, that many drawn with a fixed seed."""
    partial: list[_Labelling] = [((), [0] * len(matrices), 1)]
    size = left = len(matrices[0])
    for group in _alike(matrices):
        left -= len(group)
        first, last = group[0], group[-1]
        grown: list[_Labelling] = []
        for chosen, amongs, ways in partial:
            room = goldens - len(chosen)
            steps = [(sum(m[first][j] + m[j][first] for j in chosen), m[first][last]) for m in matrices]
            for k in range(max(room - left, 0), min(room, len(group)) + 1):
                more = [
                    a + k * across + k * (k - 1) * inside for a, (across, inside) in zip(amongs, steps, strict=True)
                ]
                grown.append(((*chosen, *group[:k]), more, ways * math.comb(len(group), k)))
        partial = grown
        if len(partial) > most:  # with the true labelling among those drawn, the p-value stays valid
            draw = random.Random(0).sample
            drawn = [range(goldens), *(draw(range(size), goldens) for _ in range(most - 1))]
            return [(chosen, [_among(matrix, chosen) for matrix in matrices], 1) for chosen in drawn]
    return partial


def _alike(matrices: Sequence[_Whole]) -> Iterator[list[int]]:
    """Groups of runs that can trade places without changing any matrix, so that only their number matters."""

    def can_trade(matrix: _Whole, a: int, b: int) -> bool:
        others = (k for k in range(len(matrix)) if k not in (a, b))
        return matrix[a][b] == matrix[b][a] and all(
            matrix[a][k] == matrix[b][k] and matrix[k][a] == matrix[k][b] for k in others
        )

    left = list(range(len(matrices[0])))
    while left:
        group = [run for run in left if all(can_trade(matrix, left[0], run) for matrix in matrices)]
        yield group
        left = [run for run in left if run not in group]
