"""The last line of defence: connections that none of the other patches made."""

import ipaddress
import socket
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.capture import session as sessions
from pytest_replay.capture.clients.common import Patch, wrap
from pytest_replay.capture.runs import RUNS, late_refusal

# The name that each address was looked up by, as `replay_passthrough` lists names and `connect` sees addresses.
_names: dict[str, str] = {}


def patches() -> Iterator[Patch]:
    for name in ("connect", "connect_ex", "sendto"):
        yield wrap(socket.socket, name, _connect)
    yield wrap(socket, "getaddrinfo", _getaddrinfo)


def _check(host: str | bytes, port: object) -> None:
    session = RUNS.current()
    host = host.decode() if isinstance(host, bytes) else host
    if session is None or sessions.is_loopback(host) or session.setup.network.passes(host, port):
        return
    host = _names.get(host, host)
    if session.setup.network.passes(host, port):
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
    if is_name and port and host != socket.gethostname():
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
