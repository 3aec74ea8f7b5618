"""Follows work through a `queue.Queue` to a worker that is older than the run, or outlives it."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.work import Handed
from pytest_replay.session.scope import SCOPE, Scope, is_sending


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
