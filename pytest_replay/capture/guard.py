"""Puts the patches in place for a run, and takes them away when nothing of it is left running."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import vcr
import wrapt
from vcr.patch import PATCHER_NAMES

from pytest_replay.capture import clients, runs
from pytest_replay.capture.clients.unseen import ONCE_IMPORTED
from pytest_replay.capture.functions import intercepted
from pytest_replay.capture.runs import RUNS
from pytest_replay.capture.session import Session
from pytest_replay.capture.work import Work

_installed: dict[object, ExitStack] = {}
_imported: set[str] = set()


class _Nowhere:
    """vcrpy installs our patches and stores nothing. Its own stubs lose calls under threads, and buffer streams."""

    @staticmethod
    def load_cassette(path: str, serializer: object) -> tuple[list[Any], list[Any]]:
        return [], []

    @staticmethod
    def save_cassette(path: str, content: object, serializer: object) -> None:
        return None


@functools.cache
def _vcr() -> Any:
    installer = vcr.VCR(skip_patchers=PATCHER_NAMES)
    installer.register_persister(_Nowhere)
    return installer


@wrapt.synchronized  # an import in any thread can call it
def _refresh() -> None:
    """A patch that is still wanted stays in place throughout, so that leftover work never finds a gap."""
    for session in [each for each in RUNS.ended if not RUNS.work[each].is_running()]:
        RUNS.ended.remove(session)
        del RUNS.work[session]
    sessions = list(RUNS.work) if RUNS.active or RUNS.ended else []
    wanted: list[Any] = [target.function for session in sessions for target in session.setup.functions]
    wanted += [clients.patches] if sessions else []
    wanted += [patches for module, patches in ONCE_IMPORTED.items() if sessions and module in _imported]
    for thing in wanted:
        if thing not in _installed:
            _installed[thing] = stack = ExitStack()
            if thing is clients.patches or thing in ONCE_IMPORTED.values():
                stack.enter_context(_vcr().use_cassette("unused", custom_patches=tuple(thing())))
            else:
                stack.enter_context(intercepted(thing, runs.observe))
    for thing in [thing for thing in _installed if thing not in wanted]:
        _installed.pop(thing).close()


def _on_import(module: ModuleType) -> None:
    _imported.add(module.__name__)
    _refresh()


for _name in ONCE_IMPORTED:
    wrapt.register_post_import_hook(_on_import, _name)


@contextmanager
def guarding(session: Session) -> Iterator[None]:
    RUNS.active, RUNS.work[session] = session, Work()
    try:
        _refresh()
        yield
        if RUNS.work[session].wait():
            session.recorder.note(
                "the test left a thread running; what it sends from now on is refused, and not compared"
            )
    finally:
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
        RUNS.active = session
        _refresh()


def release() -> None:
    """Take away patches that only leftover work, now finished, was keeping in place."""
    if RUNS.ended:
        _refresh()
