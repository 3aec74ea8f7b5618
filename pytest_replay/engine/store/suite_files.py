"""The suite's goldens and candidate runs, on the disk of the process that the user started."""

import os
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette, Origin
from pytest_replay.engine.settings import Key, Settings
from pytest_replay.engine.store.stored import candidate_path, ignore_in_git, save_candidate, set_aside
from pytest_replay.errors import ReplayError

_NAME = re.compile(r"[^/\\:\0]+" + re.escape(files.SUFFIX))
_UNFINISHED = "unfinished"


def paths_of(settings: Settings, module: str, name: str) -> tuple[Path, Path]:
    """A test's golden, and the place of its cassette within a folder that holds the whole suite's."""
    stem = PurePosixPath(module).with_suffix("")
    place = Path(*("_up" if step == ".." else step for step in stem.parts), name)
    if settings.cassettes:
        return settings.cassettes / place, place
    return Path(os.path.normpath(settings.root / stem.parent)) / "cassettes" / stem.name / name, place


class SuiteFiles:
    """A test is named by its key, never by a path to write, so a worker reaches only that test's cassettes.

    `folders` are those in which tests may lie, or None for anywhere. Every method may raise ReplayError.
    """

    def __init__(self, settings: Settings, folders: Sequence[Path] | None) -> None:
        self._settings, self._folders = settings, folders
        self._candidates = {candidate.name: candidate for candidate in settings.candidates}
        self._makes_goldens = settings.accept or settings.mode in ("record", "rerecord")
        self._known: dict[Key, tuple[Path, Path]] = {}
        self._met: dict[Key, str | None] = {}  # the digest of the golden that each trial began with
        self._writing = threading.Lock()
        self.unfinished: dict[Path, int] = {}  # the files of this session that hold too few runs, and how many

    def begin(self, key: Key) -> None:
        """What would waste a live run is refused now, as a recording's writes are really sent."""
        golden, place = self._paths(key)
        files.check_links(golden)
        is_kept = self._settings.mode == "record" and os.path.exists(golden)
        if self._settings.calls_models and self._makes_goldens and not is_kept:
            files.check_writable(golden)
        elif self._settings.mode == "live":
            files.check_writable(candidate_path(self._settings.out, key[2], place))
        if self._settings.compares_live:
            set_aside(self._settings.out, key[2], place)
        if self._settings.compares_live or self._makes_goldens:
            self._met[key] = _digest(golden)

    def golden(self, key: Key) -> bytes | None:
        path = self._paths(key)[0]
        return files.read_bytes(path) if path.exists() else None

    def stored(self, key: Key, test: str) -> tuple[bytes, str]:
        """The candidate's cassette under --replay-from, and the name of its file."""
        place, candidate = self._paths(key)[1], self._candidates[key[2]]
        if path := candidate.file_of(test, place):
            return files.read_bytes(path), files.shown(path)
        if path := candidate.file_of(test, place.with_suffix(f".{_UNFINISHED}")):
            raise ReplayError(f"its comparison was cut short, so the runs in {files.shown(path)} cannot be judged")
        raise ReplayError(f"no run of {candidate.name} is stored for this test")

    def write_golden(self, key: Key, cassette: Cassette) -> None:
        golden, place = self._paths(key)
        if not self._makes_goldens or (self._settings.mode == "record" and self._met.get(key)):
            raise ReplayError(f"{files.shown(golden)} is not written in this mode")
        with self._writing:
            if key not in self._met or _digest(golden) != self._met[key]:
                raise ReplayError(f"{files.shown(golden)} changed while the test ran, and is left as it is now")
            files.write(golden, cassette, replacing=self._met[key])
        if self._settings.calls_models and (kept := self._unfinished_path(key, place)).exists():
            self._forget(kept)

    def write_candidate(self, key: Key, cassette: Cassette, verdict: str, planned: int, rule: str | None) -> bool:
        """Returns whether another candidate's runs are stored for this test too."""
        if not self._settings.compares_live:
            raise ReplayError("candidate runs are not stored in this mode")
        (golden, place), out = self._paths(key), self._settings.out
        save_candidate(out, place, cassette, key[2], golden, verdict, planned, rule, self._met[key])
        self._forget(self._unfinished_path(key, place))
        return sum((each / place).exists() for each in out.iterdir()) > 1

    def write_unfinished(self, key: Key, cassette: Cassette) -> None:
        """Under a suffix that no search for cassettes finds, so that these runs are neither judged nor accepted."""
        if not self._settings.calls_models:
            raise ReplayError("no runs are paid for in this mode")
        golden, place = self._paths(key)
        path = self._unfinished_path(key, place)
        relative = Path(os.path.relpath(golden, path.parent)).as_posix()
        files.write(path, replace(cassette, candidate=Origin(key[2], relative, self._met.get(key) or "", _UNFINISHED)))
        self.unfinished[path] = len(cassette.runs)
        ignore_in_git(self._settings.out)

    def _unfinished_path(self, key: Key, place: Path) -> Path:
        return candidate_path(self._settings.out, key[2], place).with_suffix(f".{_UNFINISHED}")

    def _forget(self, path: Path) -> None:
        self.unfinished.pop(path, None)
        files.remove(path)

    def _paths(self, key: Key) -> tuple[Path, Path]:
        if key not in self._known:
            module, name, candidate = key
            if not _NAME.fullmatch(name) or candidate not in self._candidates:
                raise ReplayError(f"{name!r} of {candidate!r} is no cassette of this suite")
            self._check_module(module)
            self._known[key] = paths_of(self._settings, module, name)
        return self._known[key]

    def _check_module(self, module: str) -> None:
        root = self._settings.root
        path = Path(os.path.normpath(root / module))
        is_inside = self._folders is None or any(map(path.is_relative_to, self._folders))
        if not (is_inside and path.is_file() and Path(os.path.relpath(path, root)).as_posix() == module):
            raise ReplayError(
                f"the worker ran {module}, which is no test file below the controller's root, {root}. Each host "
                "needs the same files below pytest's root, with the ini file that marks it"
            )


def _digest(path: Path) -> str | None:
    try:
        return files.file_digest(path)
    except ReplayError:
        return None
