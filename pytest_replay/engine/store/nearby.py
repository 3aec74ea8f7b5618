"""The goldens beside a test's own: orphans that may be its, and others that hold a request of its."""

import difflib
import functools
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.errors import ReplayError
from pytest_replay.upstream.playback.order import requests_of
from pytest_replay.upstream.playback.request_forms import request_digest

_FIRST_REQUESTS = 5
_MOST_OFFERED = 5


class Nearby:
    """Each file is read once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._in = functools.cache(lambda folder: [each for each in files.find(folder) if not each[1].candidate])
        self._requests = functools.cache(_first_requests)

    def holder(self, golden: Path, request: str) -> str | None:
        """Another test of the module that made this request early in its run."""
        others = (each for each in self._in(golden.parent) if each[0] != golden)
        return next((header.test for path, header in others if request in self._requests(path)), None)

    def orphans(self, golden: Path, claimed: Collection[str], request: str) -> list[Path]:
        """The likeliest first. `claimed` names the goldens of all the tests in its module."""

        def likeness(path: Path) -> tuple[bool, float]:
            return request in self._requests(path), difflib.SequenceMatcher(None, path.name, golden.name).ratio()

        return sorted(filter(Path.exists, self._unclaimed(golden, claimed)), key=likeness, reverse=True)[:_MOST_OFFERED]

    def _unclaimed(self, golden: Path, claimed: Collection[str]) -> Iterator[Path]:
        for path, header in self._in(golden.parent.parent) if golden.parent.parent.is_dir() else ():
            if path.parent == golden.parent:
                yield from [path] * (path.name not in claimed)
            elif "::" in header.test and not (self._root / header.test.partition("::")[0]).exists():
                yield path


def _first_requests(path: Path) -> set[str]:
    with suppress(ReplayError):
        return {request_digest(each) for run in files.read(path).runs for each in requests_of(run)[:_FIRST_REQUESTS]}
    return set()
