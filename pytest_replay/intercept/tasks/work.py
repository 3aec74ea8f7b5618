"""The threads, pool jobs and tasks that a run has started."""

import asyncio
import concurrent.futures
import threading
import weakref
from dataclasses import dataclass
from typing import Any

from pytest_replay.session.scope import Scope

_STEP = 0.02
_PATIENCE = 3.0
_PATIENCE_WITH_DAEMONS = 0.2


@dataclass(frozen=True)
class Handed:
    """An item in a queue, and the scope in which it is to be handled."""

    queue: Any
    item: Any
    scope: Scope


class Work:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []
        self.jobs: set[concurrent.futures.Future[Any]] = set()
        self.tasks: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()
        self.served_queues: set[int] = set()  # the ids of those on which a worker was seen waiting
        self.borrowed: dict[threading.Thread, object] = {}  # workers busy with our items, and their queues
        self._handed: dict[tuple[int, int], list[Handed]] = {}

    def hand_over(self, handed: Handed) -> None:
        self._handed.setdefault((id(handed.queue), id(handed.item)), []).append(handed)

    def take(self, queue: object, item: object) -> Handed | None:
        waiting = self._handed.get(key := (id(queue), id(item)), [])
        if len(waiting) == 1:
            del self._handed[key]
        return waiting.pop(0) if waiting else None

    def _is_queued(self) -> bool:
        ours = (each for same in list(self._handed.values()) for each in list(same) if each.scope.run)
        return any(id(each.queue) in self.served_queues for each in ours)

    def _threads(self) -> list[threading.Thread]:
        return [thread for thread in self.threads if thread.is_alive()]

    def _is_one_off_running(self) -> bool:
        borrowed = any(thread.is_alive() for thread in list(self.borrowed))
        return bool(self.jobs) or borrowed or any(is_one_off(thread) for thread in self._threads())

    def is_running(self) -> bool:
        waiting = any(not task.done() and not task.get_loop().is_closed() for task in list(self.tasks))
        return waiting or self._is_one_off_running() or bool(self._threads()) or self._is_queued()

    def wait(self) -> bool:
        """Give threads a moment to finish, and say whether any that should have is still running."""
        tick = threading.Event()  # counted in steps, since a test may have frozen the clock
        for step in range(int(_PATIENCE / _STEP)):
            patient = step * _STEP < _PATIENCE_WITH_DAEMONS
            if not (self._is_one_off_running() or (patient and (self._threads() or self._is_queued()))):
                return False
            tick.wait(_STEP)
        return True


def is_one_off(thread: threading.Thread) -> bool:
    return not thread.daemon or isinstance(thread, threading.Timer)
