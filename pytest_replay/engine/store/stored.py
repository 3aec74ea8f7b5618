"""Keeps candidate runs beside the goldens that they met, and makes them golden."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Self

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette, Origin
from pytest_replay.contract.marker import Contract
from pytest_replay.engine.candidates import edited_prompt
from pytest_replay.engine.store.goldens import golden_of
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import digest
from pytest_replay.judging.golden import unfit
from pytest_replay.judging.result import UNFINISHED

DEFAULT_FOLDER = ".replay"
_SET_ASIDE = ".earlier"
_REJECTED = ".rejected"
ACCEPTED = ".accepted"
_JUDGED = ("same", "unproven", "unaffected", "diverged")


def candidate_path(folder: Path, candidate: str, place: Path) -> Path:
    return folder / files.portable_name(candidate) / place


def set_aside(folder: Path, candidate: str, place: Path) -> None:
    """Older runs must not be taken for those of a comparison that fails, and were paid for, so they are kept."""
    path = candidate_path(folder, candidate, place)
    if files.read_header(path):
        with suppress(ReplayError):
            files.rename(path, _SET_ASIDE)


def save_candidate(
    folder: Path,
    place: Path,
    cassette: Cassette,
    golden: Path,
    origin: Origin,
    prompts: Mapping[Path, str] = MappingProxyType({}),
) -> tuple[Path, str]:
    """Returns the file and its digest. `origin` has that of the golden as it was read, since that may change."""
    path = candidate_path(folder, origin.name, place)
    if origin.verdict == UNFINISHED:  # no search for cassettes finds this suffix, so nothing judges or accepts them
        path = path.with_suffix(f".{UNFINISHED}")
    relative = {each: Path(os.path.relpath(each, path.parent)).as_posix() for each in (golden, *prompts)}
    origin = replace(origin, golden=relative[golden], prompt_files={relative[each]: prompts[each] for each in prompts})
    written = files.write(path, replace(cassette, candidate=origin))
    if origin.verdict != UNFINISHED:
        files.remove(path.with_suffix(_SET_ASIDE))
        files.remove(path.with_suffix(ACCEPTED))
    ignore_in_git(folder)
    return path, written


def seen_digest(digests: Iterable[str]) -> str:
    """What `--seen` takes, for the files with these digests."""
    return digest(" ".join(sorted(digests)))[:12]


def ignore_in_git(folder: Path) -> None:
    """Only our own folder: one that the user chose may be one that they commit."""
    if folder.name == DEFAULT_FOLDER and not (folder / ".gitignore").exists():
        files.write_bytes(folder / ".gitignore", b"*\n")


@dataclass(frozen=True)
class Stored:
    """A candidate's file and its golden, as they were when read. Nothing is done to either once it has changed."""

    path: Path
    cassette: Cassette
    origin: Origin
    golden_path: Path
    golden: Cassette

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises ReplayError."""
        cassette = files.read(path)
        if cassette.candidate is None:
            raise ReplayError(f"{files.shown(path)} holds a golden, not a candidate's runs")
        golden_path = golden_of(path, cassette.test, cassette.candidate)
        return cls(path, cassette, cassette.candidate, golden_path, files.read(golden_path))

    @property
    def is_outdated(self) -> bool:
        return not self.cassette.was_compared_with(self.golden)

    @property
    def is_accepted(self) -> bool:
        return self.is_outdated and self.golden == self._as_golden()

    def objection(self, *, allow_fewer_runs: bool) -> str | None:
        """Why these runs may not become the golden."""
        runs = self.cassette.runs
        if self.is_outdated:
            return f"its golden has changed since it was compared ({files.shown(self.golden_path)}); compare it again"
        if self.origin.verdict == UNFINISHED:
            return "its comparison was cut short; run it again"
        if reason := edited_prompt(self.path, self.origin):
            return reason
        contract = Contract(allow_empty=bool(self.cassette.marker.get("allow_empty")))
        if reason := unfit(runs, contract, self.origin.broken_rule):
            return reason
        if self.origin.verdict not in _JUDGED and not self.origin.unsettled:
            return f"its verdict is {self.origin.verdict}, and only runs that pass become golden; compare it again"
        had, has = len(self.golden.runs), len(runs)
        if has < had and not allow_fewer_runs:
            return (
                f"the golden has {had} runs and the candidate {has}. Compare it again with --replay-runs={had}, "
                "or pass --allow-fewer-runs"
            )
        return None

    def accept(self, *, allow_fewer_runs: bool, keep: bool) -> None:
        """Make these runs the golden and, unless told to `keep` it, set their file aside. Raises ReplayError."""
        if not self.is_accepted:
            if objection := self.objection(allow_fewer_runs=allow_fewer_runs):
                raise ReplayError(objection)
            files.write(self.golden_path, self._as_golden(), replacing=self.golden.digest)
        if not keep and self.path.suffix != ACCEPTED:
            with suppress(ReplayError):  # a file that stays is known to be accepted, or holds newer runs
                files.rename(self.path, ACCEPTED, holding=self.cassette.digest)

    def reject(self) -> Path:
        """The runs were paid for, so they stay, under a name that nothing looks for. Raises ReplayError."""
        return files.rename(self.path, _REJECTED, holding=self.cassette.digest)

    def _as_golden(self) -> Cassette:
        runs = tuple(replace(run, rulings={}) for run in self.cassette.runs)
        return replace(self.cassette, runs=runs, candidate=None, fresh_goldens=())
