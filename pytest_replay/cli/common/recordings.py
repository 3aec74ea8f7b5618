"""Reads the recordings that a command is given."""

import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_replay.importers import reading
from pytest_replay.importers.reading import ReadFiles
from pytest_replay.report.text import safe

_MOST_LISTED = 20


def read_with_notes(path: Path) -> ReadFiles:
    """Prints the notes. The caller goes on with what was read, and ends with the `errors`."""
    found = reading.read_recordings(path)
    print_notes(found.notes)
    return found


def print_notes(notes: Sequence[str]) -> None:
    more = [f"and {len(notes) - _MOST_LISTED} more notes"] if len(notes) > _MOST_LISTED else []
    for note in [*notes[:_MOST_LISTED], *more]:
        print(safe(f"note: {note}"), file=sys.stderr)
