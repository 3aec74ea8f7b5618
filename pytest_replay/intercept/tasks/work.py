"""The work that a run has started, and the wait for it to end."""

import asyncio
import concurrent.futures
import functools
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_replay.session.scope import Scope

_STEP = 0.005
_PATIENCE = 3.0
_PATIENCE_WITH_DAEMONS = 0.2


@dataclass(frozen=True)
class Handed:
    """An item in a queue, and the scope in which it is to be handled."""

    queue: Any
    item: Any
    scope: Scope


@dataclass(frozen=True)
class Later:
    """Work that the application itself left for later: a task, a timer, a thread, a process.

    `turn` lets its event loop run for a moment. Work that began before any model spoke `is_upkeep`.
    """

    name: str
    is_pending: Callable[[], bool]
    is_upkeep: bool
    turn: Callable[[], None] | None = None
    can_run: Callable[[], bool] = lambda: True


class Work:
    is_watched = True

    def __init__(self) -> None:
        self._later: list[Later] = []
        self._tidy_at = 100
        self.lost: list[Later] = []  # cut off by the end of its loop
        self.exit_handlers = 0  # how many the interpreter has, as far as we saw them come
        self.at_exit: list[functools.partial[Any]] = []
        self.threads: list[threading.Thread] = []
        self.jobs: set[concurrent.futures.Future[Any]] = set()
        self.tasks: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()
        self.served_queues: set[int] = set()  # the ids of those on which a worker was seen waiting
        self.borrowed: dict[threading.Thread, object] = {}  # workers busy with our items, and their queues
        self._handed: dict[tuple[int, int], list[Handed]] = {}

    def add(self, later: Later) -> None:
        if len(self._later) > self._tidy_at:
            self._later = self.pending()
            self._tidy_at = 100 + 2 * len(self._later)
        self._later.append(later)

    def pending(self) -> list[Later]:
        return [each for each in list(self._later) if each.is_pending()]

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
        waiting = waiting or any(each.can_run() for each in self.pending())
        return waiting or self._is_one_off_running() or bool(self._threads()) or self._is_queued()

    def run_loops(self) -> None:
        """Lets the work on event loops finish, which would otherwise stand still once the test has returned."""

        def turn(patient: bool) -> bool:
            turns = {e.turn: None for e in self.pending() if e.turn and e.can_run() and (patient or not e.is_upkeep)}
            for each in turns:
                each()
            return bool(turns)

        wait_while(turn)

    def wait(self) -> bool:
        """Give threads and processes a moment to finish, and say whether any that should have is still running."""

        def is_busy(patient: bool) -> bool:
            own = any(not (each.turn or each.is_upkeep) for each in self.pending())
            return own or self._is_one_off_running() or (patient and (bool(self._threads()) or self._is_queued()))

        return wait_while(is_busy)


def wait_while(is_busy: Callable[[bool], bool]) -> bool:
    """`is_busy` is told whether we still have patience with daemons. Returns whether the time ran out."""
    tick = threading.Event()  # counted in steps, since a test may have frozen the clock
    for step in range(int(_PATIENCE / _STEP)):
        if not is_busy(step * _STEP < _PATIENCE_WITH_DAEMONS):
            return False
        tick.wait(_STEP)
    return True


def is_one_off(thread: threading.Thread) -> bool:
    return not thread.daemon or isinstance(thread, threading.Timer)
