"""Handlers that a test leaves to the interpreter's exit, where no guard could hold their writes back."""

import atexit
import functools
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pytest_replay.cassette.events import Doubt
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.origin import caller, is_own, name_of
from pytest_replay.session.calls.observation import error_text
from pytest_replay.session.session import Session
from pytest_replay.session.setup import Setup

# Run early, these would take away something that later tests may still use.
_TIDIES_UP = re.compile(
    r"clean|close|disconnect|dispose|kill|quit|release|remove|restore|rmtree|shut|stop|tear|terminate|unlink"
)


@dataclass(frozen=True)
class Postponed:
    """A handler that waits for the last test, and the `setup` of the run that left it."""

    name: str
    handler: functools.partial[Any]
    setup: Setup


POSTPONED: list[Postponed] = []


def patches() -> Iterator[Patch]:
    yield wrap(atexit, "register", _register)
    yield wrap(atexit, "unregister", _unregister)
    yield wrap(weakref.finalize, "__init__", _finalize)


def _taken(function: Any, handler: functools.partial[Any]) -> bool:
    """Whether we see to the `handler`, which calls `function`, in the interpreter's place."""
    session, frame, name = RUNS.current(), caller(direct=True), name_of(function)
    if session is None or session.recorder.phase == "teardown" or session.setup.network.passes(name, None):
        return False
    if not (RUNS.work[session].is_watched and is_own(session, frame)) or frame.f_code.co_name == "<module>":
        return False
    if not _TIDIES_UP.search(name.lower()):
        RUNS.work[session].at_exit.append(handler)
    elif is_own(session, function):
        POSTPONED.append(Postponed(name, handler, session.setup))
    else:
        return False
    return True


def _register(original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if callable(function) and _taken(function, functools.partial(function, *args, **kwargs)):
        return function
    with _accounting():
        return original(function, *args, **kwargs)


def _finalize(
    original: Callable[..., Any], finalizer: Any, thing: Any, function: Any, /, *args: Any, **kw: Any
) -> None:
    original(finalizer, thing, function, *args, **kw)
    if (session := RUNS.current()) and is_own(session, function):
        _taken(function, functools.partial(finalizer))  # which does nothing the second time


def _unregister(original: Callable[..., Any], function: Any, /) -> None:
    if session := RUNS.current():
        work = RUNS.work[session]
        work.at_exit = [each for each in work.at_exit if each.func != function]
    POSTPONED[:] = [each for each in POSTPONED if each.handler.func != function]
    with _accounting():
        original(function)


@contextmanager
def _accounting() -> Iterator[None]:
    before = atexit._ncallbacks()
    yield
    for work in list(RUNS.work.values()):
        work.exit_handlers += atexit._ncallbacks() - before


def call_handler(session: Session, handler: functools.partial[Any]) -> None:
    try:
        handler()
    except Exception as error:  # which the interpreter, too, would only print
        session.recorder.note(f"{name_of(handler)}, left to atexit, raised {error_text(error)}")


@contextmanager
def exit_handlers(session: Session) -> Iterator[None]:
    """Calls those that the block registers, at its end."""
    __tracebackhide__ = True
    work = RUNS.work[session]
    work.exit_handlers = atexit._ncallbacks()
    yield
    while work.at_exit:
        call_handler(session, work.at_exit.pop())
    # Code that took `register` before the run goes round our patch.
    if atexit._ncallbacks() > work.exit_handlers and not session.setup.network.passes("atexit", None):
        session.recorder.doubt(
            Doubt(
                "The test left a handler to atexit that we cannot hold back or compare. Register it as "
                "atexit.register(...), or if it cannot matter, put in the ini file: replay_passthrough = atexit"
            )
        )
