"""A file's records, whether it is JSON, JSON Lines, YAML, TOML or CSV. JSON Lines and CSV are streamed."""

import codecs
import csv
import io
import itertools
import json
import math
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from pytest_replay.cassette.values import MAX_DEPTH, Json, check_depth
from pytest_replay.errors import ReplayError
from pytest_replay.importers.unpack import MEGABYTE, opened

MAX_JSON = 256 * MEGABYTE
MAX_YAML = 64 * MEGABYTE
Records = Iterator[tuple[str, Json]]
_NOT_UNICODE = re.compile("[\udc80-\udcff]")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_CHAT_A_LINE = re.compile(r'\s*\[(?=[^\n]*"role")[^\n]*\]\r?\n\s*\[')
_TOML = re.compile(r"\s*(\[\[\w+\]\]|\w+ = )")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep, which is the limit"


class Broken(str):
    """Stands for a record that cannot be parsed, and says why."""


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


# Python's json writes NaN for a cost that it does not know.
_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, strict=False)


def read_records(path: Path) -> Records:
    """Each record with its place. Raises ReplayError for a file that cannot be read at all."""
    try:
        with opened(path) as raw:
            encoding = _encoding(raw.read(4))
            raw.seek(0)
            with io.TextIOWrapper(raw, encoding, errors="surrogateescape") as file:
                yield from _records(file, path)
    except OSError as error:
        raise ReplayError(f"cannot be read: {error.strerror or error}") from None
    except UnicodeError as error:
        raise ReplayError(f"the text is damaged ({error})") from None


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return {(False, True): "utf-16-le", (True, False): "utf-16-be"}.get(
        (start[0:1] == start[2:3] == b"\0", start[1:2] == start[3:4] == b"\0"), "utf-8-sig"
    )


def _records(file: TextIO, path: Path) -> Records:
    start = file.read(64 * 1024)
    file.seek(0)
    if not start.strip():
        raise ReplayError("the file is empty")
    if start.startswith("version https://git-lfs"):
        raise ReplayError("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
    if "\0" in start:
        raise ReplayError("this is binary data, not text")
    if ".csv" in path.suffixes[-2:]:
        yield from _rows(file)
    elif _TOML.match(start):
        yield "", _toml(_whole(file, path, MAX_YAML))
    elif _is_json_lines(file):
        yield from _lines(file)
    elif start.lstrip()[0] in "[{":
        yield from _values(_whole(file, path, MAX_JSON))
    else:
        from pytest_replay.importers.plain_yaml import load_yaml

        for document in load_yaml(_whole(file, path, MAX_YAML)):
            yield from (("", item) for item in (document if isinstance(document, list) else [document]))


def _whole(file: TextIO, path: Path, most: int) -> str:
    if path.stat().st_size > most or len(text := file.read(most + 1)) > most:
        raise ReplayError(f"it is larger than the limit of {most // MEGABYTE} MB for one document; split it")
    if not text.isascii() and (bad := _NOT_UNICODE.search(text)):
        raise ReplayError(f"line {text.count(chr(10), 0, bad.start()) + 1}: the text is not UTF-8")
    return text


def _is_json_lines(file: TextIO) -> bool:
    """One of the first lines is a whole object, and another follows it. The very first may be damaged."""
    lines = filter(str.strip, iter(lambda: file.readline(MAX_YAML), ""))
    shapes = [(line[0], line.lstrip()[0], line.rstrip()[-1], len(line.strip())) for line in itertools.islice(lines, 5)]
    file.seek(0)
    if len(shapes) < 2 or shapes[0][1] == "[" or (shapes[0][3] == 1 and shapes[-1][0] != "{"):
        return False
    return shapes[0][1:3] == ("{", "}") or any((first, last) == ("{", "}") for first, _, last, _ in shapes)


def _lines(file: TextIO) -> Records:
    for number, line in enumerate(iter(lambda: file.readline(MAX_JSON + 1), ""), 1):
        if len(line) > MAX_JSON:
            raise ReplayError(f"line {number}: it is longer than the limit of {MAX_JSON // MEGABYTE} MB")
        if not line.isascii() and _NOT_UNICODE.search(line):
            yield f"line {number}", Broken("the text is not UTF-8")
        elif not line.isspace():  # a mark inside the file is where two files were joined
            yield from ((f"line {number}", record) for _, record in _values(line.lstrip("\ufeff").rstrip()))


def _values(text: str) -> Records:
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
            yield f"line {line}", Broken(_TOO_DEEP if isinstance(error, RecursionError) else error)
            return
        if isinstance(value, list) and value and all(isinstance(item, dict) and "role" in item for item in value):
            value = {"messages": value}
        alone = number == 1 and not in_array and _skip(text, at) == len(text)
        yield "" if alone else f"record {number} (line {line})", _checked(value)


def _skip(text: str, at: int) -> int:
    found = _BETWEEN_VALUES.match(text, at)
    return found.end() if found else at


def _checked(value: Json) -> Json:
    try:
        check_depth(value)
    except ValueError:
        return Broken(_TOO_DEEP)
    return value


def _toml(text: str) -> Json:
    try:
        return _checked(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise ReplayError(f"it is not TOML ({error})") from None


def _rows(lines: Iterable[str]) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_YAML))
    reader = csv.DictReader(lines)
    try:
        for row in reader:
            yield f"line {reader.line_num}", {key: value for key, value in row.items() if key and value}
    except csv.Error as error:
        yield f"line {reader.line_num}", Broken(f"it is not CSV ({error}); what follows is not read")
