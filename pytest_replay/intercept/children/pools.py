"""The processes and pools of `multiprocessing`. A pool's workers may be older than the run, and have no witness."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.children import reports
from pytest_replay.intercept.children.starting import POOLS, for_python, starting_session, track, with_variables
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.spawning import inherited, within
from pytest_replay.intercept.tasks.work import Later
from pytest_replay.session.session import Session

_witnessed: dict[int, set[tuple[str, str, bool]]] = {}  # by pid: the functions that its witness looks for


def processes(module: Any) -> Iterator[Patch]:
    yield wrap(module.BaseProcess, "start", _start_process)


def pool(module: Any) -> Iterator[Patch]:
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        yield wrap(module.Pool, name, _submit, lambda pool: pool._pool)


def executor(module: Any) -> Iterator[Patch]:
    yield wrap(module.ProcessPoolExecutor, "submit", _submit, lambda pool: (pool._processes or {}).values())


def _fork_server(process: Any) -> int | None:
    """The pid of the one that the process comes from, if it does and that has started."""
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return getattr(server, "_forkserver_pid", None) if "ForkServer" in type(process).__name__ else None


def _start_process(original: Callable[..., Any], process: Any) -> None:
    if (session := starting_session()) is None:
        original(process)
        return
    if server := _fork_server(process):
        _check_witnessed(session, [server])
    is_worker = process.daemon or "worker" in getattr(process._target, "__name__", "")
    with with_variables(for_python(session)):
        original(process)
    for pid in (process.pid, *([] if server else filter(None, [_fork_server(process)]))):
        _witnessed[pid] = reports.functions_of(session)
    if not is_worker:
        track(session, POOLS, process.pid)


def _submit(
    workers: Callable[[Any], Any], original: Callable[..., Any], pool: Any, /, *args: Any, **kwargs: Any
) -> Any:
    session, work = RUNS.current(), args[0] if args else kwargs.get("func")
    if not (session and RUNS.work[session].is_watched) or session.setup.network.passes(POOLS, None):
        return original(pool, *args, **kwargs)
    if str(getattr(work, "__module__", None)) not in ("builtins", "math"):
        _check_witnessed(session, [pid for each in list(workers(pool)) if (pid := getattr(each, "pid", None))])
    if type(pool).__name__ == "ThreadPool" and args:
        args = (functools.partial(within, inherited(session, (), one_off=True), args[0]), *args[1:])
    job = original(pool, *args, **kwargs)
    if is_done := getattr(job, "done", None) or getattr(job, "ready", None):
        RUNS.work[session].add(Later(POOLS, lambda: not is_done(), session.recorder.setting_up, is_process=True))
    return job


def _check_witnessed(session: Session, pids: list[int]) -> None:
    wanted = reports.functions_of(session)
    is_seen = all(pid in _witnessed and wanted <= _witnessed[pid] for pid in pids)
    if not (is_seen or session.setup.network.passes(POOLS, None)):
        reports.doubt_or_refuse(session, "The test gave work to a process that is older than it", POOLS)
