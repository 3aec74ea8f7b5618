"""Cassettes on disk: their names, and reading and writing them safely."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_replay.cassette import format
from pytest_replay.cassette.events import Cassette
from pytest_replay.cassette.values import digest
from pytest_replay.errors import ReplayError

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
    return format.loads(read_bytes(path), shown(path))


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


def file_digest(path: Path) -> str:
    """Changes when the cassette does, and not when git changes its line ends."""
    return hashlib.sha256(read_bytes(path).replace(b"\r\n", b"\n")).hexdigest()[:16]


def write(path: Path, cassette: Cassette) -> None:
    write_bytes(path, format.dumps(cassette))


def write_bytes(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds its old content or the new, whole."""
    temporary = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise ReplayError(f"{shown(path)}: cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove(path: Path) -> None:
    """Delete the file if it carries our header."""
    if read_header(path):
        path.unlink(missing_ok=True)
