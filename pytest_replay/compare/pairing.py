"""Pairs two lists so that as many items as possible have an acceptable partner."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

Fits = Callable[[int, int], bool]


def pair(left: Sequence[Hashable], right: Sequence[Hashable], fits: Fits) -> dict[int, int]:
    """A maximum matching, as left index to right index. Items with equal keys are known to fit.

    Equal items are paired first, as that is cheap. It is not always best (within 1, [1, 2] fits [2, 3]
    only if the 2s part), so augmenting paths then undo it where needed.
    """
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for j, key in enumerate(right):
        waiting[key].append(j)
    partner = {waiting[key].popleft(): i for i, key in enumerate(left) if waiting[key]}
    paired = set(partner.values())
    unseen = list(range(len(right)))
    for i in range(len(left)):
        if i not in paired and len(partner) < len(right) and _augment(i, unseen, partner, fits):
            unseen = list(range(len(right)))
    return {i: j for j, i in partner.items()}


def _augment(start: int, unseen: list[int], partner: dict[int, int], fits: Fits) -> bool:
    """Search breadth first. What a failed search has seen leads nowhere, and stays out of `unseen`."""
    reached_from: dict[int, int | None] = {}
    queue: deque[int | None] = deque([None])
    unseen.sort(key=partner.__contains__)  # a free item ends the search, so try those first
    while queue:
        via = queue.popleft()
        i = start if via is None else partner[via]
        rest = []
        for j in unseen:
            if not fits(i, j):
                rest.append(j)
                continue
            reached_from[j] = via
            if j not in partner:
                while (before := reached_from[j]) is not None:
                    partner[j], j = partner[before], before
                partner[j] = start
                return True
            queue.append(j)
        unseen[:] = rest
    return False


def longest_in_order(left: int, right: int, fits: Fits) -> int:
    """The most pairs that can be made without any two crossing."""
    start = 0
    while start < min(left, right) and fits(start, start):
        start += 1
    end = 0
    while end < min(left, right) - start and fits(left - 1 - end, right - 1 - end):
        end += 1
    row = [0] * (right - start - end + 1)
    for i in range(start, left - end):
        above, row = row, [0]
        for k, j in enumerate(range(start, right - end)):
            row.append(above[k] + 1 if fits(i, j) else max(above[k + 1], row[k]))
    return start + end + row[-1]
