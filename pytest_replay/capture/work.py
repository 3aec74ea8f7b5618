"""The threads, pool jobs and tasks that a run has started."""

import asyncio
import concurrent.futures
import threading
import weakref
from typing import Any

_STEP = 0.02
_PATIENCE = 3.0
_PATIENCE_WITH_DAEMONS = 0.2


class Work:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []
        self.jobs: set[concurrent.futures.Future[Any]] = set()
        self.tasks: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()

    def _threads(self) -> list[threading.Thread]:
        return [thread for thread in self.threads if thread.is_alive()]

    def _is_one_off_running(self) -> bool:
        return bool(self.jobs) or any(is_one_off(thread) for thread in self._threads())

    def is_running(self) -> bool:
        waiting = any(not task.done() and not task.get_loop().is_closed() for task in list(self.tasks))
        return waiting or bool(self.jobs or self._threads())

    def wait(self) -> bool:
        """Give threads a moment to finish, and say whether any that should have is still running."""
        tick = threading.Event()  # counted in steps, since a test may have frozen the clock
        for step in range(int(_PATIENCE / _STEP)):
            patient = step * _STEP < _PATIENCE_WITH_DAEMONS
            if not (self._is_one_off_running() or (patient and self._threads())):
                return False
            tick.wait(_STEP)
        return True


def is_one_off(thread: threading.Thread) -> bool:
    return not thread.daemon or isinstance(thread, threading.Timer)
