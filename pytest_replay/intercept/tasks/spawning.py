"""Hands the scope on to threads and pool jobs, and keeps track of them."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.origin import caller, is_own, name_of
from pytest_replay.intercept.tasks.work import Later, is_one_off
from pytest_replay.session.scope import JOB, SCOPE, Scope, is_sending, scope_in, sending
from pytest_replay.session.session import Session


def patches() -> Iterator[Patch]:
    yield wrap(threading.Thread, "start", _start)
    yield wrap(ThreadPoolExecutor, "submit", _submit)


def inherited(session: Session, arguments: Iterable[Any], one_off: bool) -> Scope:
    recorder = session.recorder
    scope = scope_in(recorder)
    event = session.logs.among(arguments) or scope.event
    from_body = recorder.place()["phase"] == "call"
    return replace(scope, event=event, from_body=from_body, spawned=True, one_off=one_off, strand=recorder.new_strand())


def leave_for_later(session: Session, work: Any, is_pending: Callable[[], bool], **loop: Any) -> None:
    """Keeps track of `work`, a function or a coroutine, if it is the application's own and the test's body began it."""
    recorder, name = session.recorder, name_of(work)
    counts = recorder.place()["phase"] == "call" and not session.setup.network.passes(name, None)
    if counts and (is_own(session, work) or is_own(session, caller())):
        RUNS.work[session].add(Later(name, is_pending, recorder.setting_up, **loop))


def within(scope: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    token, JOB.scope = SCOPE.set(scope), scope
    try:
        return function(*args, **kwargs)
    finally:
        SCOPE.reset(token)
        vars(JOB).clear()


def _start(original: Callable[..., Any], thread: Any) -> Any:
    session = RUNS.current()
    # A thread of a test's own server idles on its connection, and those of a process pool on its workers.
    target = getattr(thread, "_target", None) or thread
    is_pool = str(getattr(target, "__module__", "")).startswith(("multiprocessing.", "concurrent.futures.process"))
    serves = is_pool or getattr(target, "__name__", "") == "process_request_thread"
    if session and not serves and not thread.name.startswith("pytest-replay"):
        scope = inherited(session, getattr(thread, "_args", ()), is_one_off(thread))
        work = getattr(thread, "function", None) or getattr(thread, "_target", None) or thread.run
        leave_for_later(session, work, lambda: thread.is_alive() and not _awaits_work(thread))
        thread.run = functools.partial(within, scope, thread.run)
        RUNS.work[session].threads.append(thread)
    return original(thread)


def _awaits_work(thread: threading.Thread) -> bool:
    """Whether it is idle on a queue, or serves a socket. A timer that is cancelled is as good as over."""
    if isinstance(thread, threading.Timer):
        return thread.finished.is_set()
    frame = sys._current_frames().get(thread.ident or 0)
    while frame and frame.f_globals.get("__name__") == "threading":
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") in ("queue", "selectors")


def _submit(original: Callable[..., Any], pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    session = RUNS.current()
    if is_sending():  # such as the look-up of a host that we are sending to
        return original(pool, sending()(function), *args, **kwargs)
    if session is None:
        return original(pool, function, *args, **kwargs)
    scope = inherited(session, (*args, *kwargs.values()), one_off=True)
    with sending():  # the pool's own threads belong to no run; each job does
        job = original(pool, within, scope, function, *args, **kwargs)
    jobs = RUNS.work[session].jobs
    jobs.add(job)
    job.add_done_callback(jobs.discard)
    leave_for_later(session, function, lambda: not job.done())
    return job
