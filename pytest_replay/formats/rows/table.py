"""Rows from CSV and TSV."""

import re

from pytest_replay.formats.bad_file import BadFile, quoted
from pytest_replay.formats.rows.cells import Record, split
from pytest_replay.formats.rows.layout import find_delimiter, header_line
from pytest_replay.formats.rows.row import TableRow, column_name
from pytest_replay.formats.values import Json

_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_JSON_START = re.compile(r'[\s\[]*\{\s*"')


def read_table(text: str, key: str, usual: str) -> list[dict[str, Json]]:
    if _JSON_START.match(text):
        raise BadFile(1, "this looks like JSON, not a table. End the file's name with .json or .jsonl.")
    if declared := _SEP_LINE.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = find_delimiter(text, key, usual)
    records = split(text, delimiter, spaced=_is_spaced(text, delimiter))
    if len(records) < 2:
        return []
    start = header_line(text, delimiter, key)
    header, *body = [record for record in records if record.line >= start]
    columns = _columns(header)
    _check_widths(header, body, max(columns) + 1, delimiter)
    return [_row(record, header, columns) for record in body]


def _is_spaced(text: str, delimiter: str) -> bool:
    """Whether the table was typed as `a, b, c` throughout, so that the spaces are not part of any value."""
    unquoted, mark = re.sub(r'"[^"]*"', '"', text), re.escape(delimiter)
    return f"{delimiter} " in unquoted and not re.search(rf'{mark}[^ "\n{mark}]', unquoted)


def _columns(header: Record) -> dict[int, str]:
    """The name of each column that has one, by position."""
    positions: dict[str, int] = {}
    for position, cell in enumerate(header.cells):
        if (name := column_name(cell)) and positions.setdefault(name, position) != position:
            cause = f"duplicate header: columns {positions[name] + 1} and {position + 1} are both {quoted(name)}."
            raise BadFile(header.line, f"{cause} Rename one.")
    return {position: name for name, position in positions.items()}


def _check_widths(header: Record, body: list[Record], named: int, delimiter: str) -> None:
    width = len(header.cells)
    # Where the last column may be empty, a spare empty cell can be the trace of an unquoted delimiter.
    may_shift = any(len(record.cells) == width and not record.cells[named - 1] for record in body)
    for record in body:
        count = len(record.cells)
        if count < named or (count > width and (may_shift or "".join(record.cells[width:]).strip())):
            raise BadFile(
                record.line,
                f"this row has {count} cell{'s' * (count != 1)}, but the header on line {header.line} has "
                f"{width}. Give each row one cell for each column, and quote cells that hold {delimiter!r} "
                "or a line break.",
            )


def _row(record: Record, header: Record, columns: dict[int, str]) -> TableRow:
    for position, cell in enumerate(record.cells):
        if position not in columns and cell.strip():
            cause = f"{quoted(cell)} is in column {position + 1}, which has no name on line {header.line}."
            raise BadFile(record.line, f"{cause} Name that column, or delete it.")
    # Joined exports repeat their header, and each may start with a byte-order mark.
    if all(record.cells[at].lstrip("\ufeff") == header.cells[at] for at in columns):
        raise BadFile(record.line, "the header is repeated here. Delete this line.")
    return TableRow((name, record.cells[position]) for position, name in columns.items())
