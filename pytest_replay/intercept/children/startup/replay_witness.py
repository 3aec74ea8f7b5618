"""Runs in a Python child. It reports what the run would have logged, and refuses it where the run holds writes back.

The run's orders are a file that is there only while it lasts, so a child that outlives it is left alone.
"""

from __future__ import annotations

import fnmatch
import functools
import importlib
import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

VARIABLE = "PYTEST_REPLAY_WITNESS"  # the child's name, the file of orders for any run, and that for its own
_WRITES = (b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"PRI * ", b"EHLO ", b"ehlo ", b"HELO ", b"helo ")
_commands: Any = importlib.import_module(f"{__package__}.replay_commands".lstrip("."))
_given: list[str] = []
_names: dict[str, str] = {}  # the last name that was looked up, as `connect` sees only addresses


def write_patches(on_write: Callable[[str, object, str], None]) -> Iterator[tuple[type, str, Any]]:
    """`on_write` gets the host, the port and the start of each HTTP write or email that a socket is to send."""
    import ssl

    def checked(original: Any) -> Any:
        @functools.wraps(original)
        def send(sock: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
            start = bytes(data[:200]) if isinstance(data, (bytes, bytearray, memoryview)) else b""
            if start.startswith(_WRITES) and (peer := _peer(sock)):
                verb, target = start.decode("latin-1").partition("?")[0].split(" ")[:2]
                on_write(*peer, "an email" if verb.upper().endswith("LO") else f"{verb} {target}")
            return original(sock, data, *args, **kwargs)

        return send

    for owner, name in [(socket.socket, "send"), (socket.socket, "sendall"), (ssl.SSLSocket, "send")]:
        yield owner, name, checked(getattr(owner, name))
    if _given:  # asyncio's TLS. In the test's own process, such a connection has been refused or noted already
        yield ssl.SSLObject, "write", checked(ssl.SSLObject.write)


def _peer(sock: Any) -> tuple[str, object] | None:
    name = getattr(sock, "server_hostname", None)
    if not hasattr(sock, "getpeername"):
        return str(name), 443
    with suppress(OSError):
        if isinstance(address := sock.getpeername(), tuple):
            return name or address[0], address[1]
    return None


def install() -> None:
    is_first = not _given
    _given[:] = json.loads(os.environ.get(VARIABLE, "[]"))
    if _given and is_first:
        sys.addaudithook(_audit)
        for patch in list(write_patches(lambda host, port, what: _report(f"sent {what} to {host}", host, port))):
            setattr(*patch)
    if functions := {(file, name): runs for file, name, runs in _orders().get("functions", ())}:
        names = {name for _, name in functions}

        def profile(frame: Any, event: str, _: Any) -> None:
            if event == "call" and (name := frame.f_code.co_name) in names:
                key = os.path.realpath(frame.f_code.co_filename), name
                if key in functions:
                    _report(f"called {name}", refuse=not functions[key])

        sys.setprofile(profile)
        threading.setprofile(profile)


def _orders() -> dict[str, Any]:
    for path in _given[1:]:
        with suppress(OSError, ValueError), open(path, encoding="utf-8") as file:
            return dict(json.load(file))
    return {}


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo" and isinstance(args[0], str):
        _names["last"] = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host, port = str(_names.get("last", args[1][0])), args[1][1]
        # What goes to a web server is told apart as it is sent.
        if port not in (80, 443) and not str(args[1][0]).startswith(("127.", "::1", "localhost", "0.0.0.0")):
            _report(f"connected to {host}:{port}", host, port)
    elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        environment = args[-1] if event != "os.system" and args[-1] is not None else os.environ
        is_passed_on = VARIABLE in environment or VARIABLE.encode() in list(environment)
        for words in _commands.commands_in(*((args[0], True) if event == "os.system" else (args[1],))):
            if not (_commands.only_looks(words) or (is_passed_on and _commands.takes_witness(words))):
                _report(f"started {_commands.name_of(words)}", _commands.name_of(words))


def _report(what: str, name: str = "", port: object = None, refuse: bool = False) -> None:
    """`name` is the host or program that `replay_passthrough` would list."""
    orders = _orders()
    forms = [
        form.lower() for each in {name, _names.get("last", name) if port else name} for form in (each, f"{each}:{port}")
    ]
    if not orders or any(fnmatch.fnmatchcase(form, entry.lower()) for entry in orders["passes"] for form in forms):
        return
    refuse = refuse or orders["holds"]
    with suppress(OSError), open(orders["log"], "a", encoding="utf-8") as log:
        log.write(json.dumps([_given[0], what, name or _given[0], refuse]) + "\n")
    if refuse:
        raise PermissionError(f"pytest-replay: a child process {what}, which was refused")
