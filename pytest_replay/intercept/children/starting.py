"""Sees each process that a run starts. A Python one gets a witness. Any other must only look, or it is doubt."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pytest_replay.intercept.children import reports
from pytest_replay.intercept.children.startup import replay_commands, replay_witness
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.work import Later
from pytest_replay.session.scope import sending
from pytest_replay.session.session import Session

_ONLY_LOOKING = ("platform", "ctypes", "uuid", "pytest_replay")  # these ask about the machine, or start litellm
POOLS = "multiprocessing"


def patches() -> Iterator[Patch]:
    yield wrap(subprocess.Popen, "__init__", _popen)
    yield wrap(os, "system", _system)
    yield from (wrap(os, name, _posix_spawn) for name in ("posix_spawn", "posix_spawnp") if hasattr(os, name))
    yield from (wrap(os, name, _fork) for name in ("fork", "forkpty") if hasattr(os, name))


def starting_session() -> Session | None:
    session, frame = RUNS.current(), sys._getframe(3)  # past this function, the patch and its wrapper
    while frame.f_back and frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    is_exempt = str(frame.f_globals.get("__name__")).partition(".")[0] in _ONLY_LOOKING
    return session if session and RUNS.work[session].is_watched and not is_exempt else None


def _checked(session: Session, commands: list[list[str]], environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that these commands need. Raises PermissionError for one that may not be started."""
    setup, added = session.setup, {}
    for words in commands:
        name = replay_commands.name_of(words)
        if setup.network.passes(name, None):
            continue
        if replay_commands.takes_witness(words):
            added = reports.variables(session, name, environment)
        elif not replay_commands.only_looks(words):
            reports.doubt_or_refuse(session, f"The test started {name}", name)
    if commands:
        session.recorder.programs.append(replay_commands.name_of(commands[0]))
    return added


@contextmanager
def with_variables(added: dict[str, str]) -> Iterator[None]:
    before, pid = {name: os.environ.get(name) for name in added}, os.getpid()
    os.environ.update(added)
    try:
        with sending():
            yield
    finally:
        for name, value in before.items() if os.getpid() == pid else ():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _popen(original: Callable[..., Any], process: Any, args: Any, *more: Any, **options: Any) -> None:
    __tracebackhide__ = True
    if (session := starting_session()) is None:
        return original(process, args, *more, **options)  # type: ignore[no-any-return]
    args = args if isinstance(args, str | bytes | os.PathLike | list | tuple) else list(args)
    given = os.environ if options.get("env") is None else options["env"]
    commands = replay_commands.commands_in(args, options.get("shell", False))
    if added := _checked(session, commands, given):
        options["env"] = {**given, **added}
    with sending():
        original(process, args, *more, **options)
    if not added and session.setup.holds_back_writes and session.setup.calls_out:
        session.recorder.note(
            f"the subprocess {_program(args)} really ran, and the guard cannot hold back what it does"
        )
    if added and not process.stdin:  # one that reads from us is a server, and idle between our requests
        track(session, replay_commands.name_of(commands[0]), process.pid)
    return None


def _program(command: Any) -> str:
    """Without its arguments, or a shell's variables, which may hold secrets."""
    words = os.fsdecode(command).split() if isinstance(command, str | bytes | os.PathLike) else command
    first = os.fsdecode(next(iter(words), ""))
    return "sh" if "=" in first else os.path.basename(first)


def _system(original: Callable[..., Any], command: Any) -> Any:
    __tracebackhide__ = True
    session = starting_session()
    with with_variables(_checked(session, replay_commands.commands_in(command, True), os.environ) if session else {}):
        return original(command)


def _posix_spawn(original: Callable[..., Any], path: Any, argv: Any, env: Any, /, **options: Any) -> Any:
    __tracebackhide__ = True
    if session := starting_session():
        env = os.environ if env is None else env
        env = {**env, **_checked(session, replay_commands.commands_in([path, *argv[1:]]), env)}
    return original(path, argv, env, **options)


def _fork(original: Callable[..., Any]) -> Any:
    session = starting_session()
    with with_variables(for_python(session) if session else {}):
        forked = original()
    if (pid := forked[0] if isinstance(forked, tuple) else forked) == 0:
        # Our patches come with it, and do nothing where there is no run.
        RUNS.active, RUNS.ended, RUNS.work = None, [], {}
        replay_witness.install()
    elif session:
        track(session, POOLS, pid)
    return forked


def for_python(session: Session) -> dict[str, str]:
    if session.setup.network.passes(POOLS, None):
        return {}
    session.recorder.programs.append(POOLS)
    return reports.variables(session, POOLS, os.environ)


def track(session: Session, name: str, pid: int) -> None:
    def is_running() -> bool:
        try:  # without taking its status from whoever waits for it
            return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
        except (ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13
            return False

    if session.recorder.place()["phase"] == "call" and not session.setup.network.passes(name, None):
        RUNS.work[session].add(Later(name, is_running, session.recorder.setting_up, is_process=True))
