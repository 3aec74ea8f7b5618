"""Gives each process that a run starts the variables by which it takes part. This runs in Python children too."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Protocol, cast

from pytest_replay.intercept.children.commands import Needs, needs_of
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.scope import sending

_ONLY_LOOKING = ("platform", "ctypes", "uuid", "pytest_replay")  # these ask about the machine, or start litellm


class Host(Protocol):
    """Whoever has the run: `hosting` in pytest's process, and in a child its line to that."""

    def variables(self, needs: Needs, environment: Mapping[str, str], is_server: bool) -> dict[str, str]:
        """What to add to a new process's `environment`. Raises PermissionError where it may not be started."""

    def for_fork(self) -> dict[str, str]: ...

    def started(self, variables: dict[str, str], pid: int, stdin: IO[Any] | None = None) -> None: ...

    def for_client(self, name: str) -> tuple[str, str] | None:
        """The proxy's URL and the file of certificates, for one request of a client that we cannot patch."""

    def for_mcp(self, name: str) -> dict[str, str]:
        """The variables of the relay to a stdio server, or none where the server is to be left alone."""


def host() -> Host:
    return cast(Host, RUNS.joined or importlib.import_module(f"{__package__}.hosting"))


def patches(in_forked_child: Callable[[], None]) -> Iterator[Patch]:
    yield wrap(subprocess.Popen, "__init__", _popen)
    yield wrap(os, "system", _system)
    yield from (wrap(os, name, _posix_spawn) for name in ("posix_spawn", "posix_spawnp") if hasattr(os, name))
    yield from (wrap(os, name, _fork, in_forked_child) for name in ("fork", "forkpty") if hasattr(os, name))
    yield wrap(os, "execve", _execve)
    yield wrap(os, "execv", _execv, os.execve)


def is_watched() -> bool:
    """Whether the code that called the patch which asks is a run's own."""
    frame = sys._getframe(3)  # past this function, the patch and its wrapper
    while frame.f_back and frame.f_globals.get("__name__") == "subprocess":
        frame = frame.f_back
    return RUNS.current() is not None and str(frame.f_globals.get("__name__")).partition(".")[0] not in _ONLY_LOOKING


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
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _text(environment: Mapping[Any, Any] | None) -> dict[str, str]:
    given = os.environ if environment is None else environment
    return {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}


def _popen(original: Callable[..., Any], process: Any, args: Any, *more: Any, **options: Any) -> None:
    __tracebackhide__ = True
    if not is_watched():
        return original(process, args, *more, **options)  # type: ignore[no-any-return]
    args = args if isinstance(args, str | bytes | os.PathLike | list | tuple) else list(args)
    given = _text(options.get("env"))
    # One that reads from us may be a server, and idle between our requests.
    is_server = options.get("stdin") == subprocess.PIPE
    if added := host().variables(needs_of(args, options.get("shell", False)), given, is_server):
        options["env"] = given | added
    with sending():
        original(process, args, *more, **options)
    return host().started(added, process.pid, process.stdin) if added else None


def _system(original: Callable[..., Any], command: Any) -> Any:
    __tracebackhide__ = True
    added = host().variables(needs_of(command, shell=True), _text(None), False) if is_watched() else {}
    with with_variables(added):
        return original(command)


def _posix_spawn(original: Callable[..., Any], path: Any, argv: Any, env: Any, /, **options: Any) -> Any:
    __tracebackhide__ = True
    if not is_watched():
        return original(path, argv, env, **options)
    added = host().variables(needs_of([path, *argv[1:]]), env := _text(env), False)
    return original(path, argv, env | added, **options)


def _execve(original: Callable[..., Any], path: Any, argv: Any, env: Any) -> Any:
    if is_watched():
        env = (env := _text(env)) | host().variables(needs_of([os.fspath(path), *argv[1:]]), env, False)
    return original(path, argv, env)


def _execv(execve: Callable[..., Any], original: Callable[..., Any], path: Any, argv: Any) -> Any:
    if not is_watched():
        return original(path, argv)
    return execve(
        path, argv, (env := _text(None)) | host().variables(needs_of([os.fspath(path), *argv[1:]]), env, False)
    )


def uvloop_patches(package: Any) -> Iterator[Patch]:
    """It starts processes by itself."""
    yield wrap(package.Loop, "subprocess_exec", _on_loop, False)
    yield wrap(package.Loop, "subprocess_shell", _on_loop, True)


async def _on_loop(
    shell: bool, original: Callable[..., Any], loop: Any, protocol: Any, *args: Any, **options: Any
) -> Any:
    __tracebackhide__ = True
    given = _text(options.get("env"))
    if added := is_watched() and host().variables(
        needs_of(args, shell), given, options.get("stdin") == subprocess.PIPE
    ):
        options["env"] = given | added
    return await original(loop, protocol, *args, **options)


def _fork(in_forked_child: Callable[[], None], original: Callable[..., Any]) -> Any:
    added = host().for_fork() if is_watched() else {}
    forked = original()
    if (pid := forked[0] if isinstance(forked, tuple) else forked) == 0:
        os.environ.update(added)
        in_forked_child()
    elif added:
        host().started(added, pid)
    return forked
