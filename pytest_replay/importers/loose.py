"""Lenient accessors for data whose keys and types differ from tool to tool."""

import datetime
import math

from pytest_replay.formats.values import Json, parse


def parsed(value: Json) -> Json:
    """Parses a string that holds JSON, even double-encoded, as span attributes do. Other values stay as they are."""
    while isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = parse(value)
        except ValueError:
            break
    return value


def first(data: dict[str, Json], *keys: str) -> Json:
    """The value of the first of `keys` that has one."""
    return next((data[key] for key in keys if data.get(key) not in (None, "", [])), None)


def as_list(value: Json) -> list[Json]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def moment(value: Json) -> float:
    """A number that orders the times of one file, from a count in any unit or a date."""
    if isinstance(value, list):  # seconds and nanoseconds
        return float(value[0] + value[1] / 1e9)
    try:
        number = float(value or 0)
    except ValueError:
        return datetime.datetime.fromisoformat(value).timestamp()
    if not math.isfinite(number):
        raise ValueError(f"its time is {value!r}, which is neither a number nor a date")
    return number
