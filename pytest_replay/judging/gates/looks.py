"""When a test's own check is made. That is fixed beforehand, so stopping early can never cause a false alarm."""

import functools
import itertools
import math
from typing import NamedTuple

# Shares of a 5% chance of a false alarm: the suite, the steady facts, and two looks that are split among the tests.
SUITE_LEVEL, STEADY_LEVEL, TESTS_LEVEL, SECOND_LEVEL = 0.018, 0.018, 0.012, 0.002
# The second look can prove that the candidate never does what the golden does in this share of its runs.
_USUALLY = 0.6


class Look(NamedTuple):
    """A check on so many golden and candidate runs, which fails at a p-value of at most `level`."""

    goldens: int
    runs: int
    level: float


@functools.cache
def horizon(goldens: int, tests: int) -> int:
    """The fewest runs that can prove that one steady test, among so many, now always differs."""
    # With as many runs as goldens, the labelling that trades the two sides ties with the true one.
    return next(
        n for n in itertools.count(1) if (1 + (n == goldens)) / math.comb(goldens + n, n) <= TESTS_LEVEL / tests
    )


@functools.cache
def looks(goldens: int, planned: int, tests: int, max_runs: int) -> tuple[Look, ...]:
    """One for a steady fact that breaks, and one for a fact that was only usual. Neither, if `max_runs` is too few.

    `max_runs` bounds the candidate's runs, and the fresh golden ones.
    """
    most, sizes = max(planned, max_runs), range(goldens, goldens + max_runs + 1)
    options = (Look(n, max(horizon(n, tests), planned), TESTS_LEVEL / tests) for n in sizes)
    possible = (look for look in options if look.runs <= most)
    if (first := next(possible, None)) is None:
        return ()
    if first.goldens > goldens:  # the golden's model is needed anyway, so take the cheapest
        first = min([first, *possible], key=lambda look: look.goldens + look.runs)
    level = SECOND_LEVEL / tests

    def is_enough(size: int) -> bool:
        usual = math.floor(_USUALLY * size)
        return size >= first.goldens and math.comb(size, usual) / math.comb(size + most, usual) <= level

    return first, Look(next(filter(is_enough, sizes), sizes[-1]), most, level)
