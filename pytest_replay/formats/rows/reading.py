"""From a path to its rows."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pytest_replay.formats import limits
from pytest_replay.formats.bad_file import BadFile, line_at, over
from pytest_replay.formats.rows.json_rows import read_json, read_json_lines
from pytest_replay.formats.rows.table import read_table
from pytest_replay.formats.text import decode_text
from pytest_replay.formats.values import Json


def _read_yaml(text: str, key: str) -> list[dict[str, Json]]:
    from pytest_replay.formats.rows.yaml_rows import read_yaml  # every marked test would pay for importing PyYAML

    return read_yaml(text, key)


_READERS: dict[str, Callable[[str, str], list[dict[str, Json]]]] = {
    ".jsonl": lambda text, key: read_json_lines(text),
    ".ndjson": lambda text, key: read_json_lines(text),
    ".json": read_json,
    ".csv": partial(read_table, usual=","),
    ".tsv": partial(read_table, usual="\t"),
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
}
_SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


def read_rows(path: Path, key: str = "id") -> list[dict[str, Json]]:
    """The rows of a JSON Lines, JSON, CSV, TSV or YAML file, in order. There is at least one.

    `key` is the column expected to name the rows. It helps to find the header, and may be absent.
    A broken or ambiguous file raises ReplayError, as `path:line: cause`.
    """
    try:
        return _read(path, key)
    except BadFile as fault:
        raise fault.in_file(path) from None


def _read(path: Path, key: str) -> list[dict[str, Json]]:
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            raise BadFile(1, "this is a folder. Name one file in it.")
        if suffix in _SPREADSHEETS:
            raise BadFile(1, "this is a spreadsheet. Save it as CSV UTF-8 and name that file.")
        if suffix not in _READERS:
            raise BadFile(1, f"unknown kind of file. End its name with one of {', '.join(_READERS)}.")
        limit = limits.YAML_DOCUMENT if _READERS[suffix] is _read_yaml else limits.DOCUMENT
        if path.stat().st_size > limit.most:
            raise over(limit, 1)
        data = path.read_bytes()
    except FileNotFoundError:
        raise BadFile(1, "no such file. Check the path.") from None
    except OSError as error:
        raise BadFile(1, f"cannot be read ({error.strerror}). Check the path and its permissions.") from None

    # Some Windows tools still end a file with Ctrl-Z.
    text = decode_text(data, str(path)).removesuffix("\x1a")
    if not text.strip():
        raise BadFile(1, "the file is empty. Add at least one row.")
    if marker := _CONFLICT.search(text):
        raise BadFile(line_at(text, marker.start()), "a merge-conflict marker. Finish the merge.")
    rows = _READERS[suffix](text, key)
    if not rows:
        raise BadFile(1, "the file has no rows. Add at least one.")
    return rows
