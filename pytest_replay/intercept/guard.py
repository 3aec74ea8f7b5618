"""Puts the patches in place for a run, and takes them away when nothing of it is left running."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import ModuleType
from typing import Any

from pytest_replay.intercept import imports, registry
from pytest_replay.intercept.children import starting, tickets
from pytest_replay.intercept.children.startup import VARIABLE
from pytest_replay.intercept.effects import sockets
from pytest_replay.intercept.effects.functions import intercepted
from pytest_replay.intercept.patching import Patch, applied
from pytest_replay.intercept.tasks import back_off, current
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.ending import end_work
from pytest_replay.intercept.tasks.work import Work
from pytest_replay.session.scope import leave_scope
from pytest_replay.session.session import Session

_lock = threading.RLock()  # an import in any thread can change what is installed
_installed: dict[tuple[Any, ...], ExitStack] = {}  # by the call that installs it
_imported: dict[ModuleType, str] = {}  # a library that was imported twice is two modules, and both may be in use


def _patching(patches: Callable[..., Iterable[Patch]], *given: Any) -> AbstractContextManager[None]:
    return applied(patches(*given))


def _wanted() -> list[tuple[Any, ...]]:
    if not (RUNS.active or RUNS.ended):
        return []
    functions = [target.function for session in list(RUNS.work) for target in session.setup.functions]
    return [
        *((intercepted, function, current.observe) for function in functions),
        (_patching, registry.standard_library),
        (_patching, starting.patches, _in_forked_child),
        (sockets.covered,),
        *[(_patching, back_off.patches)] * bool(RUNS.active and RUNS.active.recorder.is_void),
        (imports.watched, registry.ONCE_IMPORTED.__contains__, _on_import),
        # httpx2 can stand in for httpx. Then they are one module, and one entry.
        *((_patching, registry.ONCE_IMPORTED[name], module) for module, name in list(_imported.items())),
    ]


def _refresh() -> None:
    """A patch that is still wanted stays in place throughout, so that leftover work never finds a gap."""
    with _lock:
        for session in [each for each in RUNS.ended if not RUNS.work[each].is_running()]:
            RUNS.ended.remove(session)
            del RUNS.work[session]
        wanted = _wanted()
        for call in [call for call in _installed if call not in wanted]:
            _installed.pop(call).close()
        for call in wanted:  # last, since installing may import a library, and so come back here
            if call not in _installed:
                _installed[call] = stack = ExitStack()
                stack.enter_context(call[0](*call[1:]))


def _on_import(name: str, module: ModuleType) -> None:
    with _lock:
        _imported.setdefault(module, name)
        _refresh()


def _activate(session: Session | None) -> None:
    """The import hook goes in first, so that no library arrives unseen between the look and the hook."""
    RUNS.active = session
    _refresh()
    for name in registry.ONCE_IMPORTED:
        if getattr(sys.modules.get(name), "__spec__", None):  # which a test's stub for the library lacks
            _imported.setdefault(importlib.import_module(name), name)  # waits for a thread that is still importing it
    _refresh()


def _in_forked_child() -> None:
    """Its copy of the run is of no use. It drops that, and joins the real one if it was given a ticket."""
    from pytest_replay.intercept.joined.joining import join

    RUNS.active, RUNS.ended, RUNS.work = None, [], {}
    leave_scope()
    while _installed:
        _installed.popitem()[1].close()
    if VARIABLE in os.environ and RUNS.joined is None:
        join(tickets.FUNCTIONS.values())


@contextmanager
def guarding(session: Session) -> Iterator[None]:
    RUNS.work[session], session.recorder.on_void = Work(), _refresh
    try:
        _activate(session)
        yield
        end_work(session)
    finally:
        tickets.end_run(session)
        RUNS.ended.append(session)
        RUNS.active = None
        _refresh()


@contextmanager
def paused() -> Iterator[None]:
    """For a fixture that outlives the test. It may patch the same names as we do, so ours come out meanwhile."""
    session, RUNS.active = RUNS.active, None
    try:
        _refresh()
        yield
    finally:
        _activate(session)


def restore() -> None:
    """Put the guard on sockets back, where another plugin has just replaced it."""
    with _lock:
        if (sockets.covered,) in _installed:
            sockets.cover()


def release() -> None:
    """Take away patches that only leftover work, now finished, was keeping in place."""
    if RUNS.ended:
        _refresh()
