"""JSON values: parsing, walking and fingerprinting them."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Json: TypeAlias = Any
MAX_DEPTH = 100


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a JSON number")
    return number


_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def parse(text: str | bytes) -> Json:
    """Strict JSON. Raises ValueError for anything else, including NaN and nesting past `MAX_DEPTH`."""
    text = text if isinstance(text, str) else text.decode("utf-8-sig")
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} deep") from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        check_depth(value)
    return value


def check_depth(value: Json) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise ValueError(f"nested more than {MAX_DEPTH} deep")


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

    def of_request(self, body: dict[str, Json]) -> str:
        shallow = {key: [*map(self.of, v)] if type(v) is list else {"=": v} for key, v in body.items()}
        return digest(canonical(shallow))
