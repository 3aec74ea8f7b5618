"""Reads the recordings that a command is given."""

from dataclasses import dataclass, field
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette
from pytest_replay.errors import ReplayError


@dataclass
class Recordings:
    """`errors` are for the files in a folder that could not be read."""

    cassettes: list[Cassette] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read_recordings(path: Path) -> Recordings:
    if not path.is_dir():
        return Recordings([files.read(path)])
    found = Recordings()
    for each in sorted(path.rglob("*" + files.SUFFIX)):
        try:
            found.cassettes.append(files.read(each))
        except ReplayError as error:
            found.errors.append(str(error))
    if not (found.cassettes or found.errors):
        raise ReplayError(f"{files.shown(path)} holds no cassette")
    return found
