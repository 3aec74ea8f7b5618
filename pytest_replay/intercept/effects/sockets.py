"""Refuses or notes the connections that no other patch has seen."""

import ipaddress
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pytest_replay.formats.addresses import is_loopback
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS, late_refusal

# The name that each address was looked up by, as `replay_passthrough` lists names and `connect` sees addresses.
_names: dict[str, str] = {}
_WRITES = (b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"PRI * ", b"EHLO ", b"ehlo ", b"HELO ", b"helo ")
_covers: list[tuple[Patch, object]] = []  # each with what the class itself held before


def patches() -> Iterator[Patch]:
    yield wrap(socket, "getaddrinfo", _getaddrinfo)
    yield from (wrap(socket.socket, name, _send) for name in ("send", "sendall"))


def secure(ssl: Any) -> Iterator[Patch]:
    yield wrap(ssl.SSLSocket, "send", _send)


@contextmanager
def covered() -> Iterator[None]:
    """pytest-socket and pytest-recording assign to these methods during a test. Theirs stay, under ours."""
    cover()
    try:
        yield
    finally:
        while _covers:
            (owner, name, patched), before = _covers.pop()
            if vars(owner).get(name) is not patched:
                continue
            if before:
                setattr(owner, name, before)
            else:
                delattr(owner, name)


def cover() -> None:
    owner = next((each for each in socket.socket.__mro__ if each.__module__ == "socket"), socket.socket)
    for name in ("connect", "connect_ex", "sendto"):
        if not any(getattr(owner, name) is patch[2] for patch, _ in _covers):
            patch = wrap(owner, name, _connect)
            _covers.append((patch, vars(owner).get(name)))
            setattr(*patch)


def _send(original: Callable[..., Any], sock: socket.socket, data: Any, *args: Any, **kwargs: Any) -> Any:
    start = bytes(data[:200]) if isinstance(data, bytes | bytearray | memoryview) else b""
    if start.startswith(_WRITES) and (peer := _peer(sock)):
        verb, target = start.decode("latin-1").partition("?")[0].split(" ")[:2]
        _check_write(*peer, "an email" if verb.upper().endswith("LO") else f"{verb} {target}")
    return original(sock, data, *args, **kwargs)


def _peer(sock: socket.socket) -> tuple[str, object] | None:
    with suppress(OSError):
        if isinstance(address := sock.getpeername(), tuple):
            return getattr(sock, "server_hostname", None) or address[0], address[1]
    return None


def _check_write(host: str, port: object, what: str) -> None:
    """Every client that we patch sends under `sending`, where there is no current run."""
    # A connection to any other host was refused, or noted, as it was made.
    if (session := RUNS.current()) and session.is_local(host) and not session.setup.network.passes(host, port):
        host = _names.get(host, host)
        if reason := session.refuse_client(host, port, f"{what} to {host}, on a socket of its own"):
            raise ConnectionRefusedError(reason)


def _check(host: str | bytes, port: object) -> None:
    session = RUNS.current()
    host = host.decode() if isinstance(host, bytes) else host
    if session is None or session.setup.network.passes(host, port):
        return
    is_local, host = session.is_local(host), _names.get(host, host)
    if session.setup.network.passes(host, port):
        return
    if is_local:
        session.note_socket(host, port)
        return
    if reason := late_refusal(f"a connection to {host}:{port}") or session.refuse_socket(host, port):
        raise ConnectionRefusedError(reason)


def _connect(original: Callable[..., Any], sock: socket.socket, *args: Any) -> Any:
    if sock.family in (socket.AF_INET, socket.AF_INET6) and args and isinstance(args[-1], tuple):
        _check(*args[-1][:2])
    return original(sock, *args)


def _getaddrinfo(original: Callable[..., Any], host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
    """Looking a name up calls out too. Without a port it is no prelude to connecting, as in `getfqdn`."""
    is_name = bool(host) and not _is_address(host)
    if is_name and port and host != socket.gethostname() and not is_loopback(os.fsdecode(host)):
        _check(host, port)
    found = original(host, port, *args, **kwargs)
    if is_name:
        _names.update({str(each[4][0]): host.decode() if isinstance(host, bytes) else host for each in found})
    return found


def _is_address(host: str | bytes) -> bool:
    try:
        ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host)
    except ValueError:
        return False
    return True
