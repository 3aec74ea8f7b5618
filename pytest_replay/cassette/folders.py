"""What an atomic write needs of its folder: one writer at a time, a draft to rename, and a rename that lasts."""

import errno
import functools
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pytest_replay.formats.values import digest

_DRAFT = ".pytest-replay-{}.tmp"
_PATIENCE = 60  # seconds
_PAUSE = 0.005
_BUSY = f"another process has kept its folder locked for {_PATIENCE} s"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps our other writers out of `folder`. The lock ends with its process, and leaves no file there."""
    with ExitStack() as held:
        if not _lock_itself(folder, held):
            _lock_by_name(folder, held)
        _sweep(folder)
        yield


def _lock_itself(folder: Path, held: ExitStack) -> bool:
    """False where a folder cannot be locked, as on Windows and NFS."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    for _ in range(int(_PATIENCE / _PAUSE)):  # counted, as a test may have frozen the clock
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_PAUSE)
        except OSError:
            return False
        else:
            held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # closing would leave it with a forked child
            return True
    raise OSError(errno.EBUSY, _BUSY)


def _lock_by_name(folder: Path, held: ExitStack) -> None:
    import tempfile

    import filelock

    name = f"pytest-replay-{digest(os.path.normcase(os.path.realpath(folder)))}.lock"
    try:
        held.enter_context(filelock.FileLock(Path(tempfile.gettempdir(), name), timeout=_PATIENCE))
    except filelock.Timeout:
        raise OSError(errno.EBUSY, _BUSY) from None


@functools.cache
def _sweep(folder: Path) -> None:
    """Under the lock, any draft is a killed process's. Once is enough, as listing a large folder is slow."""
    for path in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            path.unlink()


@contextmanager
def draft(target: Path, content: bytes) -> Iterator[Path]:
    """A file beside `target`, with its mode and owner, that has `content` on disk. It is gone afterwards."""
    old = target.stat() if os.path.lexists(target) else None
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    path = target.with_name(_DRAFT.format(os.urandom(6).hex()))
    try:
        with path.open("xb") as file:
            if old and sys.platform != "win32":
                with suppress(OSError):  # not every user or file system may
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def sync(folder: Path) -> None:
    """Makes a rename outlast a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
