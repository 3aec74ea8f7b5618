"""`load`, and what it returns."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path

from pytest_replay.cassette import events as stored
from pytest_replay.importers.reading import read_recordings


@dataclass(frozen=True)
class LoadedRun:
    """The attributes of each of its `commits` and `events` are the fields of that line in a cassette."""

    _stored: stored.Run

    @property
    def commits(self) -> list[stored.Commit]:
        return self._stored.commits

    @property
    def events(self) -> tuple[stored.Event, ...]:
        return self._stored.events

    @property
    def failure(self) -> str | None:
        return self._stored.failure

    @property
    def task(self) -> str | None:
        return self._stored.task

    @property
    def trial(self) -> int | None:
        return self._stored.trial

    @property
    def reward(self) -> float | None:
        return self._stored.reward


@dataclass(frozen=True)
class LoadedCassette:
    _stored: stored.Cassette

    @property
    def test(self) -> str:
        return self._stored.test

    @property
    def runs(self) -> list[LoadedRun]:
        return [LoadedRun(each) for each in self._stored.runs]


@dataclass(frozen=True)
class Recordings:
    """A cassette for each test or task. `errors` name what could not be read, each with its file and place."""

    cassettes: list[LoadedCassette]
    errors: list[str]
    notes: list[str]

    @property
    def runs(self) -> list[LoadedRun]:
        return [run for cassette in self.cassettes for run in cassette.runs]


def load(path: str | os.PathLike[str]) -> Recordings:
    """Read a cassette, an importable file, or a folder of either. Raises ReplayError where nothing can be read.

    Records that could not be read are in the result's `errors`, and each is a warning.
    """
    found = read_recordings(Path(path))
    for error in found.errors:
        warnings.warn(error, stacklevel=2)
    return Recordings([LoadedCassette(each) for each in found.cassettes], found.errors, found.notes)
