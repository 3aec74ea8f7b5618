"""The records in JSON text, with a `Broken` in place of each that cannot be read."""

import itertools
import json
import math
import re
from collections.abc import Iterator

from pytest_replay.formats import limits
from pytest_replay.formats.values import Json, check_depth

Records = Iterator[tuple[str, Json]]
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_CHAT_A_LINE = re.compile(r'\s*\[(?=[^\n]*"role")[^\n]*\]\r?\n\s*\[')


class Broken(str):
    """Stands for a record that cannot be parsed, and says why."""


def finite_or_none(text: str | float) -> float | None:
    """Python writes NaN for a cost that it does not know."""
    number = float(text)
    return number if math.isfinite(number) else None


_DECODER = json.JSONDecoder(parse_constant=finite_or_none, parse_float=finite_or_none, strict=False)


def json_records(text: str) -> Records:
    """The items of an array, or values one after another. Those before a fault are kept."""
    in_array = text.lstrip().startswith("[") and not _CHAT_A_LINE.match(text)
    at, line, counted = text.index("[") + 1 if in_array else 0, 1, 0
    for number in itertools.count(1):
        at = _skip(text, at)
        if in_array and text.startswith("]", at):
            at, in_array = _skip(text, at + 1), False
        if at == len(text) and not in_array:
            return
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the JSON is cut short" if cut else f"it is not JSON ({error.msg} at column {error.colno})"
            lost = "; what follows is not read" if "\n" in text and not cut and number > 1 else ""
            yield f"line {error.lineno}", Broken(cause + lost)
            return
        except (RecursionError, ValueError) as error:
            yield f"line {line}", Broken(limits.NESTING.refusal() if isinstance(error, RecursionError) else error)
            return
        if isinstance(value, list) and value and all(isinstance(item, dict) and "role" in item for item in value):
            value = {"messages": value}
        alone = number == 1 and not in_array and _skip(text, at) == len(text)
        yield "" if alone else f"record {number} (line {line})", within_depth(value)


def _skip(text: str, at: int) -> int:
    found = _BETWEEN_VALUES.match(text, at)
    return found.end() if found else at


def within_depth(value: Json) -> Json:
    try:
        check_depth(value)
    except ValueError:
        return Broken(limits.NESTING.refusal())
    return value
