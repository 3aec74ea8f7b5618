"""Working out a table's delimiter, and which record is its header."""

import re

from pytest_replay.formats.bad_file import BadFile, quoted
from pytest_replay.formats.rows.cells import Record, split
from pytest_replay.formats.rows.row import column_name

_SAMPLE = 50
_LONGEST_NAME = 200
# A number, date or time, an email address or a URL.
_VALUE = re.compile(r"[-+$€£]?\d[\d.,:/ TZ+-]*|[^@\s]+@\w+\.\S+|https?://\S+")


def find_delimiter(text: str, key: str, usual: str) -> str:
    """The delimiter that gives the most convincing header, or `usual` for a table of one column."""
    ranks = {}
    for delimiter in ",;\t|":
        records = split(text, delimiter, spaced=True, sample=_SAMPLE)
        if not records:
            continue
        header, *body = records[_header_index(records, key) :]
        if len(header.cells) > 1:
            splits = bool(body) and len(body[0].cells) > 1
            fitting = sum(len(record.cells) == len(header.cells) for record in body)
            ranks[delimiter] = (_has_key(header, key), splits, -header.line, fitting, delimiter == "\t")
    if not ranks:
        return usual
    top = max(ranks.values())
    best, *rivals = (delimiter for delimiter, rank in ranks.items() if rank == top)
    if rivals:
        cause = f"both {best!r} and {rivals[0]!r} could separate the columns."
        raise BadFile(-top[2], f"{cause} Say which in a new first line, such as: sep={rivals[0]}")
    return best


def header_line(text: str, delimiter: str, key: str) -> int:
    """Where the header is. What is above it is skipped as a title, so any doubt is a BadFile."""
    records = split(text, delimiter, sample=_SAMPLE)
    index = _header_index(records, key)
    header = records[index]
    if _has_key(header, key):
        return header.line
    below = records[index + 1 : index + 2]
    if below and _has_key(below[0], key):
        raise _two_headers(header, below[0])
    # "Hello, world" under the header of a single column looks just like a header under a title.
    prose = any(cell.startswith(" ") for cell in header.cells)
    if index and prose and len(records[0].cells) == 1:
        raise _two_headers(records[0], header)
    for cell in header.cells:
        if len(cell) > _LONGEST_NAME or _VALUE.fullmatch(cell.strip()):
            cause = f"this should be the header, but {quoted(cell)} looks like a value."
            raise BadFile(header.line, f"{cause} Start with a line that names every column, one as {key!r}.")
    return header.line


def _two_headers(first: Record, second: Record) -> BadFile:
    return BadFile(
        first.line,
        f"either this line or line {second.line} could be the header. If this is a title, delete it. "
        "If not, add a column that names the rows, and quote cells that hold the delimiter.",
    )


def _has_key(record: Record, key: str) -> bool:
    name = column_name(key)
    return any(len(cell) <= _LONGEST_NAME and column_name(cell) == name for cell in record.cells)


def _header_index(records: list[Record], key: str) -> int:
    for index, record in enumerate(records):
        if _has_key(record, key):
            # The key may be a mere value, under a header that is at least as wide. A title is
            # narrower, unless it happens to hold a comma, and then only a gap sets it apart.
            wide = sum(above.filled >= record.filled for above in records[:index])
            if wide == 0 or (index == 1 and record.after_gap):
                return index
    # Without the key, a title is a lone cell above records that mostly have several.
    first = next((index for index, record in enumerate(records) if record.filled > 1), 0)
    body = records[first + 1 :]
    several = sum(record.filled > 1 for record in body)
    return first if several * 2 > len(body) else 0
