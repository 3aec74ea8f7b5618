"""The processes and pools of `multiprocessing`. A pool's workers may be older than the run, and so not part of it."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.cassette.events import Doubt
from pytest_replay.intercept.children import hosting, tickets
from pytest_replay.intercept.children.hosting import POOLS
from pytest_replay.intercept.children.starting import is_watched, with_variables
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.spawning import inherited, within
from pytest_replay.intercept.tasks.work import Later
from pytest_replay.session.recorder import Problem
from pytest_replay.session.session import Session

_OLDER = (
    "The test gave work to a process that was started outside any marked test, so what it does can be neither recorded "
    "nor held back. Start the pool in the test or on first use, or if its work is safe to repeat and calls no model, "
    f"put in the ini file: replay_passthrough = {POOLS}"
)
_ours: set[int] = set()  # the pids that were started with a ticket


def process(module: Any) -> Iterator[Patch]:
    yield wrap(module.BaseProcess, "start", _start_process)


def pool(module: Any) -> Iterator[Patch]:
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        yield wrap(module.Pool, name, _submit, lambda pool: pool._pool)


def executor(module: Any) -> Iterator[Patch]:
    yield wrap(module.ProcessPoolExecutor, "submit", _submit, lambda pool: (pool._processes or {}).values())


def _fork_server(child: Any) -> int | None:
    """The pid of the one that the process comes from, if it does and that has started."""
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return getattr(server, "_forkserver_pid", None) if _is_fork_served(child) else None


def _is_fork_served(child: Any) -> bool:
    multiprocessing = sys.modules["multiprocessing"]
    default = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    return bool((child._start_method or default) == "forkserver")


def _start_process(original: Callable[..., Any], child: Any) -> None:
    session = RUNS.current()
    if not (session and is_watched() and RUNS.work[session].is_watched):
        original(child)
        return
    if server := _fork_server(child):
        _check_ours(session, [server])
    is_worker = getattr(child._target, "__module__", None) in ("multiprocessing.pool", "concurrent.futures.process")
    added = hosting.for_pool(is_worker=is_worker or _is_fork_served(child))
    with with_variables(added):
        original(child)
    _ours.update(filter(None, [child.pid, None if server else _fork_server(child)]))
    if added and not is_worker:
        is_upkeep = child.daemon and session.recorder.setting_up
        _follow(session, lambda: not child._closed and child.is_alive(), [child.pid], is_upkeep)


def _follow(session: Session, is_pending: Callable[[], bool], pids: list[int], is_upkeep: bool) -> None:
    if session.recorder.place()["phase"] == "call":
        RUNS.work[session].add(Later(POOLS, is_pending, is_upkeep))
        tickets.note_job(session, is_pending, pids)


def _submit(
    workers: Callable[[Any], Any], original: Callable[..., Any], pool: Any, /, *args: Any, **kwargs: Any
) -> Any:
    session, work = RUNS.current(), args[0] if args else kwargs.get("func")
    if not (session and RUNS.work[session].is_watched) or session.setup.network.passes(POOLS, None):
        return original(pool, *args, **kwargs)

    def pids() -> list[int]:
        return [pid for each in list(workers(pool)) if (pid := getattr(each, "pid", None))]

    if str(getattr(work, "__module__", None)) not in ("builtins", "math"):
        _check_ours(session, pids())
    if type(pool).__name__ == "ThreadPool" and args:
        args = (functools.partial(within, inherited(session, (), one_off=True), args[0]), *args[1:])
    job = original(pool, *args, **kwargs)
    if is_done := getattr(job, "done", None) or getattr(job, "ready", None):
        _follow(session, lambda: not is_done(), pids(), session.recorder.setting_up)
    else:  # an iterator, or a generator over one, and the pool forgets a job once it is done
        before = set(pool._cache)
        _follow(
            session,
            lambda: pool._state != "TERMINATE" and bool(before & pool._cache.keys()),
            pids(),
            session.recorder.setting_up,
        )
    return job


def _check_ours(session: Session, pids: list[int]) -> None:
    setup = session.setup
    if _ours.issuperset(pids) or setup.network.passes(POOLS, None):
        return
    is_idle = setup.contract.allow_no_model and not any(run.chats for run in setup.recorded)
    if setup.holds_back_writes and not is_idle and (setup.thorough or setup.calls_out):
        raise PermissionError(session.recorder.report(Problem("error", _OLDER)))
    session.recorder.doubt(Doubt(_OLDER, "program"))
