"""Cuts sleep short in a run that is void, so that no retry of a missed request waits."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.scope import SCOPE

_LONGEST = 0.01


def patches() -> Iterator[Patch]:
    yield wrap(time, "sleep", _sleep)
    yield wrap(asyncio, "sleep", _sleep)


def _sleep(original: Callable[..., Any], delay: float, *args: Any, **kwargs: Any) -> Any:
    """Only the body's own work: a fixture's heartbeat keeps its pace."""
    recorder, scope = RUNS.active and RUNS.active.recorder, SCOPE.get()
    is_void = recorder and recorder.is_void and (scope.from_body if scope.spawned else recorder.phase == "call")
    return original(min(delay, _LONGEST) if is_void else delay, *args, **kwargs)
