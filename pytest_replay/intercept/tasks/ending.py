"""Brings a run's late work to its end, so that its writes count. What will not end is doubt."""

import atexit
import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pytest_replay.cassette.events import Doubt
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.origin import caller, is_own, name_of
from pytest_replay.session.calls.tool_runs import error_text
from pytest_replay.session.session import Session

# Run early, these would take away something that later tests may still use.
_TIDIES_UP = re.compile(
    r"clean|close|disconnect|dispose|kill|quit|release|remove|restore|rmtree|shut|stop|tear|terminate|unlink"
)


def patches() -> Iterator[Patch]:
    yield wrap(atexit, "register", _register)
    yield wrap(atexit, "unregister", _unregister)


def _register(original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    session, frame = RUNS.current(), caller(direct=True)
    if (
        session is None
        or session.recorder.phase == "teardown"
        or not (RUNS.work[session].is_watched and is_own(session, frame))
        or frame.f_code.co_name == "<module>"
        or _TIDIES_UP.search(name_of(function).lower())
        or session.setup.network.passes(name_of(function), None)
    ):
        with _accounting():
            return original(function, *args, **kwargs)
    RUNS.work[session].at_exit.append(functools.partial(function, *args, **kwargs))
    return function


def _unregister(original: Callable[..., Any], function: Any, /) -> None:
    if session := RUNS.current():
        work = RUNS.work[session]
        work.at_exit = [each for each in work.at_exit if each.func != function]
    with _accounting():
        original(function)


@contextmanager
def _accounting() -> Iterator[None]:
    before = atexit._ncallbacks()
    yield
    for work in list(RUNS.work.values()):
        work.exit_handlers += atexit._ncallbacks() - before


@contextmanager
def guarded_body(session: Session) -> Iterator[None]:
    """The test's body, and then the work that it left to its event loops and to `atexit`."""
    __tracebackhide__ = True
    work = RUNS.work[session]
    work.exit_handlers = atexit._ncallbacks()
    with session.body():
        yield
        if session.setup.finishes_work:
            work.run_loops()
        while work.at_exit:
            handler = work.at_exit.pop()
            try:
                handler()
            except Exception as error:  # which the interpreter, too, would only print
                session.recorder.note(f"{name_of(handler)}, left to atexit, raised {error_text(error)}")
    # Code that took `register` before the run goes round our patch.
    if atexit._ncallbacks() > work.exit_handlers and not session.setup.network.passes("atexit", None):
        session.recorder.doubt(
            Doubt(
                "The test left a handler to atexit that we cannot hold back or compare. Register it as "
                "atexit.register(...), or if it cannot matter, put in the ini file: replay_passthrough = atexit"
            )
        )


def end_work(session: Session) -> None:
    """Once the test's fixtures have had their chance to stop it."""
    work = RUNS.work[session]
    is_running = work.wait()
    names = dict.fromkeys(each.name for each in (*work.lost, *work.pending()) if not each.is_upkeep)
    for name in names if work.is_watched else ():
        session.recorder.doubt(
            Doubt(
                f"The test ended before {name} did, so what that goes on to do is not compared. Have the test wait "
                f"for it, or cancel it. If it cannot matter, put in the ini file: replay_passthrough = {name}"
            )
        )
    if is_running and not names:
        session.recorder.note("the test left a thread running; what it sends from now on is refused, and not compared")
