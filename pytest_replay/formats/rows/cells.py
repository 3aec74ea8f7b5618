"""Splitting delimited text into records."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from pytest_replay.formats.bad_file import BadFile


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    cells: list[str]
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def split(text: str, delimiter: str, *, spaced: bool = False, sample: int | None = None) -> list[Record]:
    """The records that are not empty. With `spaced`, spaces after a delimiter belong to it.

    With `sample`, only that many are read and bad quoting is let through, as the delimiter is still a guess.
    """
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=spaced, strict=not sample)
    line = 1

    def records() -> Iterator[Record]:
        nonlocal line
        gap = False
        for cells in reader:
            empty = not "".join(cells).strip()
            if not empty:
                yield Record(line, cells, gap)
            line, gap = reader.line_num + 1, empty

    try:
        with long_cells(len(text)):
            return list(islice(records(), sample))
    except csv.Error:
        cause = "a quote in this row is not closed, or text follows it."
        raise BadFile(line, f'{cause} Put the whole cell in quotes, and write a quote in it as "".') from None


@contextmanager
def long_cells(most: int) -> Iterator[None]:
    """The limit on a cell's length is global, and the application may rely on its own."""
    before = csv.field_size_limit(max(most, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)
