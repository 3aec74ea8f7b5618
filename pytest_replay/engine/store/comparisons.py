"""Tells one comparison of a candidate from the next, so that resuming never mixes the runs of two."""

import secrets
import threading
from contextlib import suppress
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.engine.candidates import Candidate
from pytest_replay.engine.settings import Settings
from pytest_replay.engine.store.stored import candidate_path
from pytest_replay.errors import ReplayError
from pytest_replay.formats.codec import to_data
from pytest_replay.formats.values import canonical, digest


class Comparisons:
    """A candidate's folder has a file with the id of the latest comparison."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ids: dict[str, str] = {}
        self._saved: set[str] = set()
        self._lock = threading.Lock()

    def id_of(self, candidate: Candidate) -> str:
        with self._lock:
            if candidate.name not in self._ids:
                self._ids[candidate.name] = self._begin(candidate)
            return self._ids[candidate.name]

    def _begin(self, candidate: Candidate) -> str:
        network, path = self._settings.network, self._path(candidate)
        what = digest(canonical([to_data(candidate.swap), self._settings.shown_api_base, [*network.drop_params]]))[:12]
        with suppress(ReplayError):
            if self._settings.resume and (last := files.read_bytes(path).decode(errors="replace")).startswith(what):
                return last.strip()
        with suppress(OSError):  # at once, as this one may be killed before it stores a run
            path.unlink()
        return f"{what}-{secrets.token_hex(6)}"

    def save(self, candidate: Candidate) -> None:
        """Before its first runs are. Raises ReplayError."""
        if candidate.name not in self._saved:
            files.write_bytes(self._path(candidate), f"{self.id_of(candidate)}\n".encode())
            self._saved.add(candidate.name)

    def _path(self, candidate: Candidate) -> Path:
        return candidate_path(self._settings.out, candidate.name, Path(".comparison"))
