"""Notes each UUID that a run makes, so that it can be told from one that the run looked up."""

import sys
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS

_RANDOM = ("uuid1", "uuid4", "uuid6", "uuid7", "uuid8")


def patches() -> Iterator[Patch]:
    # On the class, since applications import the functions by name.
    yield wrap(uuid.UUID, "__init__", _making)
    if hasattr(uuid.UUID, "_from_int"):  # since Python 3.14
        owner, name, patched = wrap(uuid.UUID, "_from_int", _making)
        yield owner, name, staticmethod(patched)


def _making(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    made = original(*args, **kwargs)
    maker = sys._getframe(2)
    if maker.f_code.co_name in _RANDOM and maker.f_back and (session := RUNS.current()):
        session.recorder.note_uuid((made or args[0]).hex, maker.f_back.f_code.co_qualname)
    return made
