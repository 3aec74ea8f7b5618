"""Pairs two lists so that as many items as possible have an acceptable partner."""

import math
import operator
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence

Fits = Callable[[int, int], bool]
Near = Callable[[int], range]


def pair_equal(left: Sequence[Hashable], right: Sequence[Hashable]) -> dict[int, int]:
    """Left index to right index, for items with equal keys. Repeats are paired in order."""
    first: dict[Hashable, int] = {}
    following = [-1] * len(right)
    for j in reversed(range(len(right))):
        following[j], first[right[j]] = first.get(right[j], -1), j
    pairs = {}
    for i, key in enumerate(left):
        if (j := first.get(key, -1)) >= 0:
            pairs[i], first[key] = j, following[j]
    return pairs


def pair(
    left: Sequence[Hashable], right: Sequence[Hashable], fits: Fits, near: Near | None = None, *, alike: bool = False
) -> dict[int, int]:
    """A maximum matching, as left index to right index. Items with equal keys are known to fit.

    Equal items are paired first, as that is cheap. It is not always best (within 1, [1, 2] fits [2, 3]
    only if the 2s part), so augmenting paths then undo it where needed.

    Where both lists are sorted along a line, `near` gives the only stretch of the right in which an item can find
    a partner. With `alike`, items on one side that have equal keys have the same partners.
    """
    kinds = (left, right) if alike else (range(len(left)), range(len(right)))
    matching = _Matching(pair_equal(left, right), *kinds, fits, near)
    # Along a line, paths can be so long that it is quicker to let each item in turn take the first partner left.
    if not matching.grow(patience=len(right) if near else math.inf):
        matching = _Matching({}, *kinds, fits, near)
        matching.grow(patience=math.inf)
    return {i: j for j, i in matching.partner.items()}


class _Matching:
    def __init__(
        self, pairs: dict[int, int], left: Sequence[Hashable], right: Sequence[Hashable], fits: Fits, near: Near | None
    ) -> None:
        self._left, self._right, self._fits = left, right, fits
        self._near = near or (lambda i: range(len(right)))
        self.partner = {j: i for i, j in pairs.items()}
        self._single = [i for i in range(len(left)) if i not in pairs]
        self._free = [j for j in reversed(range(len(right))) if j not in self.partner]  # most leave from the end
        # What a failed search has seen leads nowhere, then or later.
        self._dead: dict[int, int] = {}  # a right index, and one further on that may be alive
        self._dead_kinds: set[Hashable] = set()
        self._detours = 0

    def grow(self, patience: float) -> bool:
        """False if it gave up, after searches that succeeded had passed more than `patience` items."""
        for i in self._single:
            if self._detours > patience:
                return False
            if self._free:
                self._augment(i)
        return True

    def _augment(self, start: int) -> None:
        """Find `start` a partner, breadth first, moving others to new partners where that frees one."""
        reached_from: dict[int, int | None] = {}
        seen: dict[int, int] = {}  # like `_dead`
        kinds: set[Hashable] = set()
        queue: deque[int | None] = deque([None])
        while queue:
            via = queue.popleft()
            i = start if via is None else self.partner[via]
            if self._left[i] in kinds or self._left[i] in self._dead_kinds:
                continue
            kinds.add(self._left[i])
            stretch, fits = self._near(i), self._test_for(i)
            if (j := self._take_free(stretch, fits)) is not None:
                while via is not None:
                    self.partner[j] = self.partner[via]
                    j, via = via, reached_from[via]
                self.partner[j] = start
                self._detours += len(reached_from)
                return
            for j in self._unseen(stretch, seen):
                if j in self.partner and fits(j):
                    reached_from[j], seen[j] = via, j + 1
                    queue.append(j)
        self._dead |= seen
        self._dead_kinds |= kinds

    def _test_for(self, i: int) -> Callable[[int], bool]:
        known: dict[Hashable, bool] = {}

        def fits(j: int) -> bool:
            if (kind := self._right[j]) not in known:
                known[kind] = self._fits(i, j)
            return known[kind]

        return fits

    def _take_free(self, stretch: range, fits: Callable[[int], bool]) -> int | None:
        """Remove and return the first free item in `stretch` that fits."""
        free = self._free  # in falling order
        start = bisect_right(free, -stretch.stop, key=operator.neg)
        stop = bisect_right(free, -stretch.start, key=operator.neg)
        for place in reversed(range(start, stop)):
            if fits(free[place]):
                return free.pop(place)
        return None

    def _unseen(self, stretch: range, seen: dict[int, int]) -> Iterator[int]:
        j = stretch.start
        while True:
            passed = []
            while further := seen.get(j) or self._dead.get(j):
                passed.append(j)
                j = further
            seen.update(dict.fromkeys(passed, j))  # so that the next walk is one step
            if j >= stretch.stop:
                return
            yield j
            j += 1


def keeps_order(left: int, right: int, fits: Fits, pairs: int) -> bool:
    """Whether so many pairs can be made without any two crossing. This is Myers's search for a short edit script."""
    furthest = {1: 0}  # on each diagonal, i - j
    for skipped in range(left + right - 2 * pairs + 1):
        for diagonal in range(-skipped, skipped + 1, 2):
            i = max(furthest.get(diagonal + 1, -1), furthest.get(diagonal - 1, -2) + 1)
            j = i - diagonal
            while i < left and j < right and fits(i, j):
                i, j = i + 1, j + 1
            if i >= left and j >= right:
                return True
            furthest[diagonal] = i
    return False
