"""Keeps candidate runs beside the goldens that they met, and makes them golden."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette, Origin
from pytest_replay.errors import ReplayError

DEFAULT_FOLDER = ".replay"
_SET_ASIDE = ".earlier"


def candidate_path(folder: Path, candidate: str, place: Path) -> Path:
    return folder / files.portable_name(candidate) / place


def set_aside(folder: Path, candidate: str, place: Path) -> None:
    """Older runs must not be taken for those of a comparison that fails, and were paid for, so they are kept."""
    path = candidate_path(folder, candidate, place)
    if files.read_header(path):
        with suppress(OSError):
            path.replace(path.with_suffix(_SET_ASIDE))


def save_candidate(
    folder: Path,
    place: Path,
    cassette: Cassette,
    name: str,
    golden: Path,
    verdict: str,
    planned: int | None = None,
    broken_rule: str | None = None,
) -> None:
    path = candidate_path(folder, name, place)
    relative = Path(os.path.relpath(golden, path.parent)).as_posix()
    origin = Origin(name, relative, files.file_digest(golden), verdict, planned, broken_rule)
    files.write(path, replace(cassette, candidate=origin))
    files.remove(path.with_suffix(_SET_ASIDE))
    if folder.name == DEFAULT_FOLDER and not (folder / ".gitignore").exists():
        files.write_bytes(folder / ".gitignore", b"*\n")


def accept(path: Path, *, allow_fewer_runs: bool) -> Path:
    """Make the candidate runs in `path` their test's golden, and return its path. Raises ReplayError."""
    cassette = files.read(path)
    if cassette.candidate is None:
        raise ReplayError(f"{files.shown(path)} holds a golden, not a candidate's runs")
    golden = Path(os.path.normpath(path.parent / cassette.candidate.golden))
    if files.read_header(golden) is None:
        raise ReplayError(f"its golden is no longer at {files.shown(golden)}")
    if files.file_digest(golden) != cassette.candidate.golden_digest:
        raise ReplayError("its golden has changed since it was compared; compare it again")
    if failure := next(filter(None, (run.failure for run in cassette.runs)), None):
        raise ReplayError(f"a run failed, and only runs that pass become golden: {failure}")
    if rule := cassette.candidate.broken_rule:
        raise ReplayError(
            f"a run broke a rule, which a golden must keep: {rule}. If the rule is wrong, change it and compare again"
        )
    if not any(run.commits for run in cassette.runs) and not cassette.marker.get("allow_empty"):
        raise ReplayError("it made no commits; if that is right, add allow_empty=True to the marker and compare again")
    had, has = len(files.read(golden).runs), len(cassette.runs)
    if has < had and not allow_fewer_runs:
        raise ReplayError(
            f"the golden has {had} runs and the candidate {has}. Run pytest again with --replay-accept, which "
            f"makes {had}, or pass --allow-fewer-runs"
        )
    runs = tuple(replace(run, rulings={}) for run in cassette.runs)
    files.write(golden, replace(cassette, runs=runs, candidate=None))
    return golden
