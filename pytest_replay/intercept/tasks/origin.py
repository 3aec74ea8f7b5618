"""Tells the application's own work from the upkeep of its libraries."""

import sys
import types
from typing import Any

from pytest_replay.formats.python.plain import LIBRARY_FOLDERS
from pytest_replay.session.session import Session

_SCHEDULERS = frozenset(
    "anyio asyncio concurrent contextlib functools gevent multiprocessing pytest_replay subprocess threading trio "
    "uvloop".split()
)


def caller(*, direct: bool = False) -> types.FrameType:
    """The frame that asked for the work. Unless `direct`, it may have done so through a scheduler."""
    frame, passed = sys._getframe(1), ("pytest_replay",) if direct else _SCHEDULERS
    while frame.f_back and _package(frame.f_globals) in passed:
        frame = frame.f_back
    return frame


def is_own(session: Session, code: types.FrameType | Any) -> bool:
    """For a frame, a coroutine or a function. An installed package is the application's if it holds its tools."""
    code = getattr(code, "cr_frame", None) or getattr(code, "__func__", None) or getattr(code, "func", code)
    if isinstance(code, types.FrameType):
        file, names = code.f_code.co_filename, code.f_globals
    elif isinstance(code, types.FunctionType):
        file, names = code.__code__.co_filename, code.__globals__
    else:
        return False
    package = _package(names)
    is_installed = file.startswith((*LIBRARY_FOLDERS, "<frozen"))
    return package != "pytest_replay" and (not is_installed or package in session.calls.packages)


def name_of(work: Any) -> str:
    work = getattr(work, "func", work)
    return str(getattr(work, "__name__", None) or type(work).__name__)


def _package(names: dict[str, Any]) -> str:
    return str(names.get("__name__")).partition(".")[0]
