"""Turns changes in a folder into commits, and makes recorded changes again."""

import base64
import fnmatch
import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from pytest_replay.cassette.events import Body, Commit
from pytest_replay.cassette.redaction.scrubber import MARK
from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits
from pytest_replay.formats.http_bodies import text_or_digest
from pytest_replay.formats.values import Json

Snapshot: TypeAlias = dict[str, str]  # by path: a digest of the file and its mode, or one of these
_FOLDER, _LINK = "folder", "link to "
# What tools leave in a workspace, and differs on every run.
_ALWAYS_IGNORED = (".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


class FileWatch:
    """Every method raises ReplayError where the folder cannot be read or written."""

    def __init__(self, name: str, folder: Path, ignore: Iterable[str]) -> None:
        self.name, self._folder, self._ignore = name, folder, (*_ALWAYS_IGNORED, *(each.rstrip("/") for each in ignore))
        if not folder.is_dir():
            raise self._error("there is no such folder")
        self._before = self.snapshot()

    def restart(self) -> None:
        self._before = self.snapshot()

    def commits(self, event_of: Callable[[dict[str, Json]], str | None]) -> Iterator[Commit]:
        before, after = ({p: kind for p, kind in s.items() if kind != _FOLDER} for s in (self._before, self.snapshot()))
        for path in _differing(before, after):
            op = "delete" if path not in after else "change" if path in before else "create"
            kind = after.get(path)
            content = kind if kind is None or kind.startswith(_LINK) else text_or_digest(self._read(path))
            yield Commit(name=self.name, fields={"op": op, "path": path, "content": content}, source="row", key=path)

    def snapshot(self) -> Snapshot:
        try:
            return dict(self._entries(""))
        except OSError as error:
            raise self._error(f"{error.filename} cannot be read: {error.strerror}") from None

    def changes_since(self, before: Snapshot, secrets: Collection[str]) -> dict[str, Json]:
        """All that `apply` needs, by path."""
        after = self.snapshot()
        return {path: self._entry(path, after.get(path), secrets) for path in _differing(before, after)}

    def apply(self, changes: dict[str, Json]) -> None:
        for path, entry in changes.items():
            target = self._folder / path
            if ".." in Path(path).parts or not target.parent.resolve().is_relative_to(self._folder.resolve()):
                if entry is None:  # its folder has become a link
                    continue
                raise self._error(f"the cassette would write {path}, which is outside the folder")
            try:
                _put(target, entry)
            except (OSError, TypeError, KeyError, ValueError) as error:
                raise self._error(f"{path} cannot be put back as it was recorded: {error}") from None

    def _entries(self, within: str) -> Iterator[tuple[str, str]]:
        for entry in list(os.scandir(self._folder / within)):
            path = within + entry.name
            if any(fnmatch.fnmatchcase(each, glob) for glob in self._ignore for each in (path, entry.name)):
                continue
            if entry.is_symlink():
                yield path, _LINK + os.readlink(entry)
            elif entry.is_dir():
                yield path, _FOLDER
                yield from self._entries(path + "/")
            elif entry.is_file():
                with open(entry, "rb") as file:
                    yield path, f"{hashlib.file_digest(file, 'sha256').hexdigest()} {entry.stat().st_mode:o}"

    def _entry(self, path: str, kind: str | None, secrets: Collection[str]) -> Json:
        if kind is None or kind == _FOLDER or kind.startswith(_LINK):
            return kind
        content = self._read(path)
        for secret in secrets:  # which nothing would find in base64
            content = content.replace(secret.encode(), MARK.encode())
        body = Body.of(content)
        return {body.kind: body.value, "mode": f"{(self._folder / path).stat().st_mode & 0o777:o}"}

    def _read(self, path: str) -> bytes:
        try:
            limits.BODY.check((self._folder / path).stat().st_size)
            return (self._folder / path).read_bytes()
        except (OSError, limits.OverLimit) as error:
            raise self._error(f"{path} cannot be recorded: {error}. List it under ignore=") from None

    def _error(self, cause: str) -> ReplayError:
        return ReplayError(f"replay_run.watch_files({os.fspath(self._folder)!r}): {cause}")


def _differing(before: Snapshot, after: Snapshot) -> list[str]:
    """A folder comes before what is in it."""
    return sorted(path for path in before | after if before.get(path) != after.get(path))


def _put(target: Path, entry: Json) -> None:
    if target.is_dir() and not target.is_symlink():
        if entry != _FOLDER:
            shutil.rmtree(target)
    elif os.path.lexists(target):
        target.unlink()
    if entry == _FOLDER:
        target.mkdir(exist_ok=True)
    elif isinstance(entry, str):
        target.symlink_to(entry.removeprefix(_LINK))
    elif entry is not None:
        target.write_bytes(entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"]))
        if "mode" in entry:
            target.chmod(int(entry["mode"], 8) & 0o777)
