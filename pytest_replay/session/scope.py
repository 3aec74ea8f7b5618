"""The run and the input event that the running code belongs to. Threads and tasks inherit them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

# Threads, jobs and tasks are numbered as their parent begins them. A strand is the numbers that lead to one.
Strand: TypeAlias = tuple[int, ...]


@dataclass
class Activity:
    """A call of a tool or a watched function, and what has happened within it so far."""

    tool: str | None = None
    wrote: bool = False
    last_write: str | None = None
    returned: Any = None
    slots: list[int] | None = None  # of the events within it, where those are wanted
    misled: bool = False  # one of its writes got a reply that we made up
    model_calls: int = 0  # how many the run had made when it began
    is_over: bool = False  # work that it started may outlive it


@dataclass(frozen=True, slots=True)
class Scope:
    """Event loops and pools outlive a run, so check `run` before trusting the other fields."""

    run: object = None
    event: str | None = None
    in_commit: bool = False
    within: tuple[Activity, ...] = ()  # the outermost first
    from_body: bool = False  # work that the test body started, which may end after the body does
    spawned: bool = False
    strand: Strand = ()
    one_off: bool = False  # unlike a daemon thread, which may serve later tests


_NONE = Scope()
SCOPE: ContextVar[Scope] = ContextVar("pytest_replay_scope", default=_NONE)
_SENDING: ContextVar[bool] = ContextVar("pytest_replay_sending", default=False)
JOB = threading.local()  # its `scope` is that of this thread's job, which may run in a copy of its parent's context


def strand_in(run: object) -> Strand:
    scopes = SCOPE.get(), getattr(JOB, "scope", _NONE)
    return max((each.strand for each in scopes if each.run is run), key=len, default=())


def scope_in(run: object) -> Scope:
    scope = SCOPE.get()
    return scope if scope.run is run else Scope(run)


@contextmanager
def scoped(run: object, **changes: Any) -> Iterator[None]:
    before = SCOPE.get()
    SCOPE.set(replace(scope_in(run), **changes))
    try:
        yield
    finally:
        SCOPE.set(before)  # not reset(): a generator may be closed in another context


@contextmanager
def during(run: object, activity: Activity, *, is_commit: bool) -> Iterator[None]:
    __tracebackhide__ = True
    scope = scope_in(run)
    try:
        with scoped(run, within=(*scope.within, activity), in_commit=scope.in_commit or is_commit):
            yield
    finally:
        activity.is_over = True


def note_write(run: object, *, invented: bool = False) -> None:
    for activity in scope_in(run).within:
        activity.wrote, activity.misled = True, activity.misled or invented


def noted_return(value: Any) -> Any:
    """`value`, which each call that is under way keeps until it returns its own."""
    for each in SCOPE.get().within:
        each.returned = value if not each.is_over else each.returned
    return value


def leave_scope() -> None:
    """For a forked child, whose copy of the run is of no use."""
    SCOPE.set(_NONE)
    _SENDING.set(False)


def is_sending() -> bool:
    return _SENDING.get()


@contextmanager
def sending() -> Iterator[None]:
    """Marks a request that has been decided on, so that the layers beneath its client let it through."""
    token = _SENDING.set(True)
    try:
        yield
    finally:
        _SENDING.reset(token)
