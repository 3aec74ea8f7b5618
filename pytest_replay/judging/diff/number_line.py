"""Lays many commits along a field that has `Within`, so that each is compared only with its neighbours."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_replay.contract.paths import FieldPath
from pytest_replay.contract.tolerances import Within
from pytest_replay.formats.values import Json, members
from pytest_replay.judging.diff.fields import Fields

_Reach = tuple[float, float]  # a place, and how far it reaches
_SAMPLE = 200
_NOWHERE = (math.inf, 0.0)  # what is not a number fits only what is not a number


@dataclass(frozen=True)
class NumberLine:
    """`old` and `new` are the indexes of each side's values, in order along the line."""

    old: list[int]
    new: list[int]
    _spans: list[_Reach]
    _places: list[float]

    def near(self, i: int) -> range:
        """The stretch of `new` outside which nothing fits `old[i]`."""
        place, reach = self._spans[i]
        return range(bisect_left(self._places, place - reach), bisect_right(self._places, place + reach))


def number_line(old: Sequence[Json], new: Sequence[Json], name: str, fields: Fields) -> NumberLine | None:
    """Along the field that best tells these values apart, if any will do."""
    sample = new[:: len(new) // _SAMPLE + 1]
    axes = {path: within for value in sample for path, within in _axes(value, (name,), fields)}

    def crowding(path: FieldPath) -> float:
        line = _along(path, axes[path], sample, sample, fields)
        return sum(len(line.near(i)) for i in range(len(sample))) if line else math.inf

    best = min(axes, key=crowding, default=None)
    return None if best is None else _along(best, axes[best], old, new, fields)


def _axes(value: Json, path: FieldPath, fields: Fields) -> Iterator[tuple[FieldPath, Within]]:
    """Any other tolerance above a field may excuse it, or move it."""
    tolerance, _ = fields.tolerances.at(path)
    if isinstance(value, dict | list) and (tolerance is None or isinstance(tolerance, Within)):
        for key, item in members(value).items():
            if fields.links.masked(key) == key:  # a volatile key is another in the other run
                yield from _axes(item, (*path, key), fields)
    elif isinstance(tolerance, Within):
        yield path, tolerance


def _along(
    path: FieldPath, within: Within, old: Sequence[Json], new: Sequence[Json], fields: Fields
) -> NumberLine | None:
    spans: dict[int, _Reach] = {}  # by identity, as equal commits share one value
    try:
        for value in (*old, *new):
            if id(value) not in spans:
                spans[id(value)] = _span(value, path, within, fields)
    except ValueError:
        return None
    old_spans = [spans[id(value)] for value in old]
    places = [spans[id(value)][0] for value in new]
    left = sorted(range(len(old)), key=old_spans.__getitem__)
    right = sorted(range(len(new)), key=places.__getitem__)
    return NumberLine(left, right, [old_spans[i] for i in left], [places[j] for j in right])


def _span(value: Json, path: FieldPath, within: Within, fields: Fields) -> _Reach:
    """Raises ValueError where the field at `path` has no single place."""
    for key in path[1:]:
        value = members(value).get(key)
    if isinstance(value, str) and fields.links.masked(value) != value:
        raise ValueError("a volatile value may stand for any other")
    return within._span(value) or _NOWHERE
