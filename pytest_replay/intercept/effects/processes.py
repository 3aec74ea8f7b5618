"""Notes the programs that a live comparison starts, as the guard cannot see what they do."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS

_ONLY_LOOKING = ("platform", "ctypes", "uuid", "pytest_replay")  # these ask about the machine, or start litellm


def patches() -> Iterator[Patch]:
    yield wrap(subprocess.Popen, "__init__", _start)


def _start(original: Callable[..., Any], process: Any, *args: Any, **kwargs: Any) -> None:
    __tracebackhide__ = True
    original(process, *args, **kwargs)
    session = RUNS.current()
    if session and session.setup.holds_back_writes and session.setup.calls_out and _starter() not in _ONLY_LOOKING:
        session.recorder.note(
            f"the subprocess {_program(process.args)} really ran, and the guard cannot hold back what it does"
        )


def _starter() -> str:
    """The package whose code called on `subprocess`."""
    frame = sys._getframe(3)  # past this function, `_start` and its wrapper
    while frame.f_back and frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _program(command: Any) -> str:
    """Without its arguments, or a shell's variables, which may hold secrets."""
    words = os.fsdecode(command).split() if isinstance(command, str | bytes | os.PathLike) else command
    first = os.fsdecode(next(iter(words), ""))
    return "sh" if "=" in first else os.path.basename(first)
