"""Hands the scope on to the tasks and timers of asyncio, uvloop, trio and gevent, and keeps track of them."""

import asyncio
import contextvars
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.origin import caller, is_own
from pytest_replay.intercept.tasks.spawning import inherited, leave_for_later
from pytest_replay.session.scope import SCOPE
from pytest_replay.session.session import Session

_IDLE = ("Queue.get", "Event.wait", "Server.serve_forever")


def patches() -> Iterator[Patch]:
    yield from _loop_patches(asyncio.BaseEventLoop)
    yield wrap(asyncio.Queue, "put_nowait", _put)
    yield wrap(asyncio.Queue, "get_nowait", _take)
    yield wrap(asyncio.runners, "_cancel_all_tasks", _shut_down)


def uvloop(package: Any) -> Iterator[Patch]:
    return _loop_patches(package.Loop)


def trio(core: Any) -> Iterator[Patch]:
    yield wrap(core.Runner, "spawn_impl", _spawn_in_trio)


def gevent(package: Any) -> Iterator[Patch]:
    """Its classes are compiled, and take no patch. It calls back instead, which stays in place and does nothing."""
    package.Greenlet.add_spawn_callback(_started_greenlet)
    return iter(())


def _loop_patches(cls: type) -> Iterator[Patch]:
    yield wrap(cls, "create_task", _create_task)
    yield wrap(cls, "call_later", _set_timer)
    yield wrap(cls, "call_at", _set_timer)


def _context(session: Session, arguments: Iterable[Any]) -> contextvars.Context:
    context = contextvars.copy_context()
    context.run(SCOPE.set, inherited(session, arguments, one_off=True))
    return context


def _on(loop: Any) -> dict[str, Any]:
    """A loop that the test has never run is not ours to start: its work may wait for a later test."""
    return {"turn": _Stepper(loop) if loop.is_running() else _stand_still, "can_run": lambda: not loop.is_closed()}


def _stand_still() -> None:
    pass


class _Stepper:
    """Runs what is ready on a loop that stands still. Those for one loop are equal."""

    def __init__(self, loop: Any) -> None:
        self.loop = loop

    def __hash__(self) -> int:
        return id(self.loop)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Stepper) and other.loop is self.loop

    def __call__(self) -> None:
        if not (self.loop.is_running() or asyncio._get_running_loop()):
            self.loop.call_soon(self.loop.stop)
            self.loop.run_forever()


def _create_task(original: Callable[..., Any], loop: Any, coro: Any, **options: Any) -> Any:
    session = RUNS.current()
    # A context that is passed in may be shared with later tests, as a runner's is.
    if session and options.get("context") is None:
        frame = getattr(coro, "cr_frame", None)
        options["context"] = _context(session, frame.f_locals.values() if frame else ())
    task = original(loop, coro, **options)
    if session:
        RUNS.work[session].tasks.add(task)
        leave_for_later(session, coro, functools.partial(_is_busy, task), **_on(loop))
    return task


def _is_busy(task: Any) -> bool:
    if task.done():
        return False
    awaited, waiter = task.get_coro(), getattr(task, "_fut_waiter", None)
    while hasattr(inner := getattr(awaited, "cr_await", None), "cr_code"):
        awaited = inner
    return not (getattr(awaited, "__qualname__", None) in _IDLE and waiter and not waiter.done())


def _set_timer(original: Callable[..., Any], loop: Any, when: float, callback: Any, *args: Any, **options: Any) -> Any:
    session = RUNS.current()
    if not (session and is_own(session, caller(direct=True))):  # such as the timer behind a sleep
        return original(loop, when, callback, *args, **options)
    fired: list[bool] = []

    def fire(*args: Any) -> None:
        fired.append(True)
        callback(*args)

    timer = original(loop, when, fire, *args, context=options.get("context") or _context(session, args))
    leave_for_later(session, callback, lambda: not (fired or timer.cancelled()), **_on(loop))
    return timer


def _put(original: Callable[..., Any], queue: Any, item: Any) -> None:
    """A worker that waits for the item needs a turn of the loop to wake."""
    if (session := RUNS.current()) and queue._getters:
        loop = queue._getters[0].get_loop()
        leave_for_later(session, queue, lambda: not (queue.empty() or loop.is_closed()), **_on(loop))
    original(queue, item)


def _take(original: Callable[..., Any], queue: Any) -> Any:
    """A worker that takes an item is at work for this run, however old it is."""
    item = original(queue)
    with suppress(RuntimeError):  # outside any loop
        if (session := RUNS.current()) and (task := asyncio.current_task()):
            leave_for_later(session, task.get_coro(), functools.partial(_is_busy, task), **_on(task.get_loop()))
    return item


def _shut_down(original: Callable[..., Any], loop: Any) -> None:
    """`asyncio.run` cancels what is left, which a server's loop would have gone on to run."""
    if (session := RUNS.current()) and (work := RUNS.work[session]).is_watched:
        if session.recorder.phase == "call" and session.setup.finishes_work:
            work.run_loops()
        work.lost += [each for each in work.pending() if each.turn == _Stepper(loop)]
    original(loop)


def _spawn_in_trio(original: Callable[..., Any], runner: Any, work: Any, args: Any, *more: Any, **options: Any) -> Any:
    session = None if options.get("system_task") else RUNS.current()
    if not (session and is_own(session, caller()) and inspect.iscoroutinefunction(work)):
        return original(runner, work, args, *more, **options)

    @functools.wraps(work)
    async def contained(*args: Any) -> Any:
        try:
            return await work(*args)
        except Exception:
            # Our refusal must not bring down a nursery that later tests share.
            if session is RUNS.active and not session.recorder.problems:
                raise

    options["context"] = options.get("context") or _context(session, args)
    task = original(runner, contained, args, *more, **options)
    leave_for_later(session, work, lambda: task.coro.cr_frame is not None, turn=_turn_trio)
    return task


def _turn_trio() -> None:
    """Only whoever started a trio run can drive it. Under pytest, that is anyio's plugin."""
    if runner := getattr(sys.modules.get("anyio.pytest_plugin"), "_current_runner", None):
        runner.run_fixture(sys.modules["trio"].sleep, {"seconds": 0.001})


def _started_greenlet(greenlet: Any) -> None:
    if session := RUNS.current():
        greenlet.gr_context = _context(session, greenlet.args)
        leave_for_later(session, greenlet._run, lambda: not greenlet.ready(), turn=sys.modules["gevent"].idle)
