"""Follows work through a queue to a worker that is older than the run, or outlives it."""

import functools
import linecache
import queue
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.origin import is_own
from pytest_replay.intercept.tasks.work import Handed, Later, wait_while
from pytest_replay.session.scope import SCOPE, Scope, is_sending
from pytest_replay.session.session import Session

_Place = tuple[types.CodeType, int]


def patches() -> Iterator[Patch]:
    if queue.Queue.__module__ != "queue":  # gevent's, which are compiled and take no patch
        return
    # A worker is usually inside `get` already, and calls `_get` only once it wakes.
    for cls in (queue.Queue, queue.LifoQueue, queue.PriorityQueue):
        yield wrap(cls, "_put", _put)
        yield wrap(cls, "_get", _take)
    yield wrap(queue.Queue, "get", _come_back)


def _put(original: Callable[..., Any], todo: Any, item: Any) -> None:
    original(todo, item)
    if is_sending():
        return
    if session := RUNS.current():
        work, from_body = RUNS.work[session], session.recorder.place()["phase"] == "call"
        if todo.not_empty._waiters:
            work.served_queues.add(id(todo))
        scope = Scope(session.recorder, from_body=from_body, spawned=True, one_off=True)
        work.hand_over(Handed(todo, item, scope))
    else:  # by a test without the marker
        for ended in list(RUNS.ended):
            RUNS.work[ended].hand_over(Handed(todo, item, Scope()))


def _take(original: Callable[..., Any], todo: Any) -> Any:
    item, thread, scope = original(todo), threading.current_thread(), SCOPE.get()
    for work in list(RUNS.work.values()):
        handed = work.take(todo, item)
        is_worker = thread is not threading.main_thread() and not scope.one_off and not is_sending()
        if handed and is_worker and handed.scope.run is not scope.run:
            SCOPE.set(handed.scope)
            if handed.scope.run:
                work.borrowed[thread] = todo
    return item


def _come_back(original: Callable[..., Any], todo: Any, *args: Any, **kwargs: Any) -> Any:
    """A worker that asks for more has finished what it took."""
    thread = threading.current_thread()
    for work in list(RUNS.work.values()):
        if work.borrowed.get(thread) is todo:
            del work.borrowed[thread]
            SCOPE.set(Scope())
    return original(todo, *args, **kwargs)


def idle_workers(session: Session) -> dict[threading.Thread, _Place]:
    """The application's own threads that wait on a `SimpleQueue`, which takes no patch, and where each does."""
    frames = sys._current_frames() if threading.active_count() > 1 else {}
    tops = ((thread, frames.get(thread.ident or 0)) for thread in threading.enumerate())
    return {
        thread: (frame.f_code, frame.f_lasti)
        for thread, frame in tops
        if frame and ".get()" in linecache.getline(frame.f_code.co_filename, frame.f_lineno) and is_own(session, frame)
    }


def await_workers(session: Session, idle: dict[threading.Thread, _Place]) -> None:
    """Until each is back where it was. One that is not is busy with what the test gave it."""

    def is_busy(thread: threading.Thread, _: bool = False) -> bool:
        threading.Event().wait(0.005)  # for it to take its next item
        frame = sys._current_frames().get(thread.ident or 0)
        return frame is not None and (frame.f_code, frame.f_lasti) != idle[thread]

    for thread, (code, _) in idle.items():
        is_pending = functools.partial(is_busy, thread)
        if not session.setup.network.passes(code.co_name, None) and wait_while(is_pending):
            RUNS.work[session].add(Later(code.co_name, is_pending, is_upkeep=False))
