"""Hands the scope on to threads, pool jobs and tasks, and keeps track of them."""

import asyncio
import contextvars
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.work import is_one_off
from pytest_replay.session.scope import SCOPE, Scope, is_sending, scope_in, sending
from pytest_replay.session.session import Session


def patches() -> Iterator[Patch]:
    yield wrap(threading.Thread, "start", _start)
    yield wrap(ThreadPoolExecutor, "submit", _submit)
    yield wrap(asyncio.BaseEventLoop, "create_task", _create_task)


def _inherited(session: Session, arguments: Iterable[Any], one_off: bool) -> Scope:
    recorder = session.recorder
    scope = scope_in(recorder)
    event = session.logs.among(arguments) or scope.event
    return replace(scope, event=event, from_body=recorder.place()["phase"] == "call", spawned=True, one_off=one_off)


def _within(scope: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    token = SCOPE.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        SCOPE.reset(token)


def _start(original: Callable[..., Any], thread: Any) -> Any:
    session = RUNS.current()
    # A thread of a test's own server idles on its connection, and is no work to wait for.
    serves = getattr(getattr(thread, "_target", None), "__name__", "") == "process_request_thread"
    if session and not serves and not thread.name.startswith("pytest-replay"):
        scope = _inherited(session, getattr(thread, "_args", ()), is_one_off(thread))
        thread.run = functools.partial(_within, scope, thread.run)
        RUNS.work[session].threads.append(thread)
    return original(thread)


def _submit(original: Callable[..., Any], pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    session = RUNS.current()
    if is_sending():  # such as the look-up of a host that we are sending to
        return original(pool, sending()(function), *args, **kwargs)
    if session is None:
        return original(pool, function, *args, **kwargs)
    scope = _inherited(session, (*args, *kwargs.values()), one_off=True)
    with sending():  # the pool's own threads belong to no run; each job does
        job = original(pool, _within, scope, function, *args, **kwargs)
    jobs = RUNS.work[session].jobs
    jobs.add(job)
    job.add_done_callback(jobs.discard)
    return job


def _create_task(original: Callable[..., Any], loop: Any, coro: Any, **options: Any) -> Any:
    session = RUNS.current()
    # A context that is passed in may be shared with later tests, as a runner's is.
    if session and options.get("context") is None:
        frame = getattr(coro, "cr_frame", None)
        options["context"] = contextvars.copy_context()
        options["context"].run(SCOPE.set, _inherited(session, frame.f_locals.values() if frame else (), one_off=True))
    task = original(loop, coro, **options)
    if session:
        RUNS.work[session].tasks.add(task)
    return task
