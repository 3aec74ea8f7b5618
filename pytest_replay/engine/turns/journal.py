"""The replies that have been paid for, so that a run that is started again does not pay twice."""

import json
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json, parse_object


class Journal:
    """A line for each reply, appended as it arrives. A line that a kill cut short is passed over."""

    def __init__(self, path: Path, *, fresh: bool) -> None:
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w+b" if fresh else "a+b", buffering=0)
            self._file.seek(0)
            content = self._file.read()
            if content and not content.endswith(b"\n"):
                self._file.write(b"\n")
        except OSError as error:
            raise self._unwritable(error) from None
        lines = filter(None, map(parse_object, content.split(b"\n")))
        self._entries = {str(line.get("key")): line for line in lines}

    def get(self, key: str) -> dict[str, Json] | None:
        return self._entries.get(key)

    def add(self, key: str, entry: dict[str, Json]) -> None:
        try:
            self._file.write(json.dumps({"key": key, **entry}).encode() + b"\n")
        except OSError as error:
            raise self._unwritable(error) from None

    def close(self) -> None:
        self._file.close()

    def _unwritable(self, error: OSError) -> ReplayError:
        return ReplayError(f"{files.shown(self.path)}: cannot be written: {error.strerror}")
