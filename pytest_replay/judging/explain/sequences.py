"""Lays two sequences side by side, and chooses what to show of a long one. Both take linear time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, zip_longest
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Pair: TypeAlias = tuple[T | None, T | None]
_WINDOW = 40
_MOST_WINDOWS = 20


def side_by_side(old: Sequence[T], new: Sequence[T], likeness: Callable[[T, T], float]) -> list[Pair[T]]:
    """Every item once, in order. `likeness` is 1 for equal items, and 0 for two that may not share a row.

    Pairs are sought a window at a time. Sequences that keep differing are paired by position in the end.
    """
    pairs: list[Pair[T]] = []
    i = j = windows = 0
    while i < len(old) and j < len(new):
        found: list[Pair[T]]
        if (alike := likeness(old[i], new[j])) == 1 or windows == _MOST_WINDOWS:
            found = [(old[i], new[j])] if alike else [(old[i], None), (None, new[j])]
        else:
            windows += 1
            found = [*_best(old[i : i + _WINDOW], new[j : j + _WINDOW], likeness)]
            if max(len(old) - i, len(new) - j) > _WINDOW:  # the later pairs were chosen without seeing what follows
                found = found[: _WINDOW // 2]
        pairs += found
        i += sum(a is not None for a, _ in found)
        j += sum(b is not None for _, b in found)
    return [*pairs, *zip_longest(old[i:], new[j:])]


def _best(old: Sequence[T], new: Sequence[T], likeness: Callable[[T, T], float]) -> Iterator[Pair[T]]:
    alike = [[likeness(a, b) for b in new] for a in old]
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + alike[i][j])
    i = j = 0
    while i < len(old) and j < len(new):
        if alike[i][j] and best[i][j] == best[i + 1][j + 1] + alike[i][j]:
            yield old[i], new[j]
            i, j = i + 1, j + 1
        elif best[i][j] == best[i + 1][j]:
            yield old[i], None
            i += 1
        else:
            yield None, new[j]
            j += 1
    yield from zip_longest(old[i:], new[j:])


def excerpt(items: Sequence[T], wanted: Iterable[int], most: int) -> Iterator[T | int]:
    """At most `most` items, with a count in place of each stretch that is left out.

    The `wanted` places come first, in their order and each with its neighbours; then the end, and the beginning.
    """
    near = (place + step for place in wanted for step in (0, -1, 1))
    kept: set[int] = set()
    for place in chain(near, [len(items) - 1], range(len(items))):
        if len(kept) == most:
            break
        if 0 <= place < len(items):
            kept.add(place)
    for is_kept, places in groupby(range(len(items)), kept.__contains__):
        stretch = [items[place] for place in places]
        yield from stretch if is_kept else [len(stretch)]
