"""Cassettes on disk: their names, and reading and writing them safely."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_replay.cassette import folders, format
from pytest_replay.cassette.events import Cassette
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import digest

SUFFIX = ".jsonl"
_UNPORTABLE = re.compile(r"[^A-Za-z0-9_.\[\]+-]+")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 80


def portable_name(name: str) -> str:
    """A file name that every system takes, and that no other `name` gets, even where case is ignored."""
    safe = _UNPORTABLE.sub("_", name)[:_LONGEST_NAME].strip(".")
    if _WINDOWS_DEVICE.match(safe):
        safe = "_" + safe
    return safe if name and safe == name == name.lower() else f"{safe}~{digest(name)[:8]}"


def name_for(test: str) -> str:
    """The name of the cassette of the test that has this id."""
    return portable_name(".".join(names_in(test)) + "".join(test.partition("::")[2].partition("[")[1:])) + SUFFIX


def names_in(test: str) -> list[str]:
    """The classes and the function in a test's id."""
    return test.partition("::")[2].partition("[")[0].split("::")


def shown(path: Path) -> str:
    """The path as the user would type it from here."""
    with suppress(ValueError):
        path = path.relative_to(Path.cwd())
    return path.as_posix()


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ReplayError(f"{shown(path)}: cannot be read: {error.strerror}") from None


def read(path: Path) -> Cassette:
    """Its `digest` is of the same content, whoever is writing."""
    return parsed(read_bytes(path), shown(path))


def parsed(content: bytes, name: str) -> Cassette:
    return replace(format.loads(content, name), digest=content_digest(content))


def read_header(path: Path) -> Cassette | None:
    """The cassette without its runs, or None where the file is not ours."""
    with suppress(OSError), path.open("rb") as file:
        return format.read_header(file.readline(1_000_000))
    return None


def find(folder: Path) -> Iterator[tuple[Path, Cassette]]:
    """Every cassette below `folder`, with its header."""
    for path in sorted(folder.rglob("*" + SUFFIX)):
        if header := read_header(path):
            yield path, header


def content_digest(content: bytes) -> str:
    """Changes when the cassette does, and not when git or an editor changes its line ends or byte-order mark."""
    return hashlib.sha256(content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()[:16]


def file_digest(path: Path) -> str:
    return content_digest(read_bytes(path))


def check_links(path: Path) -> None:
    """A broken link, as to a disk that is not mounted, is not the absence of a cassette."""
    if not os.path.exists(link := _nearest(path)):
        raise ReplayError(
            f"{shown(link)} is a link to {link.readlink()}, which is not there; restore it, or delete the link"
        )


def check_writable(path: Path) -> None:
    """What can be known before the content is paid for."""
    target = Path(os.path.realpath(path))
    folder = _nearest(target.parent)
    if os.path.exists(target) and not os.path.isfile(target):
        cause = "it is not a regular file"
    elif not os.path.isdir(folder):
        cause = f"{shown(folder)} is not a folder"
    elif not os.access(folder, os.W_OK | os.X_OK):
        cause = f"{shown(folder)} is read-only"
    else:
        return
    raise ReplayError(f"{shown(path)}: cannot be written: {cause}")


def _nearest(path: Path) -> Path:
    """The longest start of `path` that is there, if only as a link."""
    return next(filter(os.path.lexists, (path, *path.parents)), path)


def write(path: Path, cassette: Cassette, *, replacing: str | None = None) -> str:
    """Returns the file's digest."""
    write_bytes(path, content := format.dumps(cassette), replacing=replacing)
    return content_digest(content)


def write_bytes(path: Path, content: bytes, *, replacing: str | None = None) -> None:
    """Whatever happens, `path` holds its old content or the new, whole. A link stays, and its target is written.

    `replacing` is the digest that the file must still have.
    """
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with folders.locked(target.parent), folders.draft(target, content) as draft:
            _check_unchanged(path, replacing)
            draft.replace(target)
        folders.sync(target.parent)
    except OSError as error:
        kept = "; the file is as it was" if os.path.isfile(target) else ""
        raise ReplayError(f"{shown(path)}: cannot be written: {error.strerror}{kept}") from None


def remove(path: Path, *, holding: str | None = None) -> None:
    """Delete the file if it carries our header. `holding` is the digest that it must still have."""
    if read_header(path):
        try:
            with folders.locked(path.parent):
                _check_unchanged(path, holding)
                path.unlink(missing_ok=True)
        except OSError as error:
            raise ReplayError(f"{shown(path)}: cannot be deleted: {error.strerror}") from None


def rename(path: Path, suffix: str, *, holding: str | None = None) -> Path:
    """Give the file another suffix, with a number if that name is taken. `holding` is the digest it must still have."""
    try:
        with folders.locked(path.parent):
            _check_unchanged(path, holding)
            target, number = path.with_suffix(suffix), 1
            while os.path.lexists(target):
                number += 1
                target = path.with_suffix(f"{suffix}-{number}")
            return path.replace(target)
    except OSError as error:
        raise ReplayError(f"{shown(path)}: cannot be renamed: {error.strerror}") from None


def _check_unchanged(path: Path, expected: str | None) -> None:
    if expected is not None and file_digest(path) != expected:
        raise ReplayError(f"{shown(path)} has changed since it was read, so it is left as it is")
