"""The datasheet's statistics, on plain numbers and sequences."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from rapidfuzz.distance import Levenshtein

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    """`count` of `total`, with Wilson's 95% bounds."""

    count: int
    total: int
    rate: float
    low: float
    high: float


def rate_of(count: int, total: int) -> Rate | None:
    if not total:
        return None
    middle, reach = count + _Z**2 / 2, _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((middle + sign * reach) / (total + _Z**2) for sign in (-1, 1))
    return Rate(count, total, count / total, low if count else 0.0, high if count < total else 1.0)


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def percentile(values: Sequence[float], percent: int) -> float | None:
    """By nearest rank, so that it is a value that was seen."""
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1] if values else None


def pass_k(tasks: Sequence[Sequence[bool]]) -> list[tuple[float, int]]:
    """From k = 1: the chance that k of a task's runs all pass, and the number of tasks that have k runs."""
    found = []
    for k in range(1, max(map(len, tasks), default=0) + 1):
        chances = [math.comb(sum(runs), k) / math.comb(len(runs), k) for runs in tasks if len(runs) >= k]
        found.append((fmean(chances), len(chances)))
    return found


def commonest_share(runs: Sequence[Hashable]) -> float | None:
    return max(Counter(runs).values()) / len(runs) if len(runs) > 1 else None


def likeness(runs: Sequence[Sequence[Hashable]]) -> float | None:
    """The mean, over pairs, of 1 minus the edit distance over the longer length."""
    codes: dict[Hashable, int] = {}  # rapidfuzz takes equal hashes for equal items
    coded = [[codes.setdefault(item, len(codes)) for item in run] for run in runs]
    return mean(Levenshtein.normalized_similarity(a, b) for a, b in itertools.combinations(coded, 2))
