"""JSON values: parsing, walking and fingerprinting them."""

import hashlib
import json
import marshal
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Final, TypeAlias

from pytest_replay.formats import limits

Json: TypeAlias = Any
Place: TypeAlias = tuple[str | int, ...]  # the keys and indexes that lead to a value within another
MAX_DEPTH = limits.NESTING.most


def finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a JSON number")
    return number


_DECODER = json.JSONDecoder(parse_constant=finite, parse_float=finite)
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def parse(text: str | bytes) -> Json:
    """Strict JSON. Raises ValueError for anything else, including NaN and nesting past `MAX_DEPTH`."""
    text = text if isinstance(text, str) else text.decode().removeprefix("\ufeff")
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise limits.NESTING.refusal() from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        check_depth(value)
    return value


def parse_from(text: str, start: int, depth: int) -> tuple[Json, int]:
    """Like `parse`, for the value at `start` that lies `depth` deep. Returns it, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise limits.NESTING.refusal() from None
    check_depth(value, MAX_DEPTH - depth)
    return value, end


def check_depth(value: Json, most: int = MAX_DEPTH) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(most):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise limits.NESTING.refusal()


def parse_object(text: str | bytes) -> dict[str, Json] | None:
    """The JSON object in `text`, or None where it holds anything else."""
    try:
        value = parse(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def canonical(value: Json) -> str:
    """Text that is equal for values that differ only in key order."""
    return _CANONICAL.encode(value)


def fingerprint(value: Json) -> bytes:
    """A quick key for use in memory. It tells 1 from 1.0 and True, as `==` does not, and may tell key orders apart."""
    try:
        return marshal.dumps(value, 2)  # later versions also write which objects are shared
    except ValueError:  # a subclass of a JSON type
        return b"\0" + canonical(value).encode()


def holds_text(value: Json, text: str) -> bool:
    """Whether any string in `value` holds this ASCII `text`, which JSON would not escape."""
    return text.encode() in fingerprint(value) and any(text in each for each in strings(value))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def map_strings(value: Json, change: Callable[[str], str]) -> Json:
    """A copy of `value` with `change` applied to every string, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return value


def strings(value: Json) -> Iterator[str]:
    """Every string in `value`, keys included, in an order that does not depend on key order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key in sorted(value):
            yield key
            yield from strings(value[key])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)


class Digests:
    """Digests of values, worked out once for each object. The requests of a run share their messages."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Json, str]] = {}

    def of(self, value: Json) -> str:
        known = self._known.get(id(value))
        if known is None:
            known = self._known[id(value)] = (value, digest(canonical(value)))
        return known[1]


ABSENT: Final = object()  # stands for a field that is not there, as None is a value


def exact_key(value: Json) -> Hashable:
    """Equal for exactly the values that are the same with no tolerance: 25 is 25.0, and True is not 1."""
    if isinstance(value, dict):
        return frozenset([(key, exact_key(item)) for key, item in value.items()])
    if isinstance(value, list):
        return tuple(map(exact_key, value))
    return (bool, value) if isinstance(value, bool) else value


def without_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value


def members(value: Json) -> dict[str, Json]:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def leaves(value: Json, keys: Place = ()) -> Iterator[tuple[Place, Json]]:
    if isinstance(value, dict | list) and (value or not keys):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*keys, key))
    else:
        yield keys, value
