"""Rows from JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator

from pytest_replay.formats import limits
from pytest_replay.formats.bad_file import BadFile, line_at, over, quoted
from pytest_replay.formats.rows.shape import not_a_row, rows_in
from pytest_replay.formats.values import Json, Place, parse

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{},:"]+')


def read_json(text: str, key: str) -> list[dict[str, Json]]:
    def line_of(wanted: Place) -> int:
        return next(line_at(text, token.start()) for place, token in _values(text) if place == wanted)

    document = _load(text, "If each line is a row, end the file's name with .jsonl.")
    return rows_in(document, key, line_of)


def read_json_lines(text: str) -> list[dict[str, Json]]:
    rows = []
    # Not splitlines(): it also splits at characters that a JSON string may hold.
    for number, line in enumerate(text.split("\n"), 1):
        # Joined files carry a byte-order mark where each of them starts.
        line = line.lstrip("\ufeff")
        if not line.strip():
            continue
        try:
            row = _load(line, "Keep each row on one line, or end the file's name with .json.")
        except BadFile as fault:
            raise BadFile(number, fault.cause) from None
        if not isinstance(row, dict):
            raise not_a_row(row, number)
        rows.append(row)
    return rows


def _load(text: str, advice: str) -> Json:
    try:
        value = parse(text)
        # `parse` keeps the last of two equal keys without a word.
        _UNIQUE_KEYS.decode(text)
    except json.JSONDecodeError as error:
        cause = f"bad JSON at column {error.colno} ({error.msg.removesuffix(' at')})."
        raise BadFile(
            error.lineno, f"{cause} Look for a missing quote or bracket, a comment or a spare comma. {advice}"
        ) from None
    except ValueError as error:
        raise _locate(text) or BadFile(1, f"bad JSON ({error}). {advice}") from None
    return value


def _check_keys(pairs: list[tuple[str, Json]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("duplicate key")


_UNIQUE_KEYS = json.JSONDecoder(object_pairs_hook=_check_keys)


def _locate(text: str) -> BadFile | None:
    """The first of the faults for which the decoder gives no position."""
    seen: set[Place] = set()
    for place, token in _values(text):
        if place in seen:
            cause = f"duplicate key {quoted(str(place[-1]))}. Keep one of them."
        elif token[0] in "[{" and len(place) >= limits.NESTING.most:
            return over(limits.NESTING, line_at(text, token.start()))
        elif token[0] not in "[{" and not _is_json(token[0]):
            cause = f"{quoted(token[0])} is not a JSON number. Put it in quotes, or write null."
        else:
            seen.add(place)
            continue
        return BadFile(line_at(text, token.start()), cause)
    return None


def _is_json(text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _values(text: str) -> Iterator[tuple[Place, re.Match[str]]]:
    """The place and first token of each value, as far as `text` is well formed."""
    place: list[str | int] = []
    named = False
    for token in _TOKEN.finditer(text):
        if token[0] in "]}":
            place.pop()
        elif place and isinstance(place[-1], str) and not named:
            place[-1], named = json.loads(token[0]), True
        else:
            if place and isinstance(place[-1], int):
                place[-1] += 1
            yield tuple(place), token
            named = False
            if token[0] in "[{":
                place.append(-1 if token[0] == "[" else "")
