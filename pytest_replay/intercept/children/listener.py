"""The one port on which children reach their run: Python ones to join it, and all others as their proxy."""

import functools
import os
import socket
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pytest_replay.intercept.children import tickets
from pytest_replay.intercept.children.serving import ChildLine
from pytest_replay.session.scope import sending

ADDRESS = "127.0.0.1"
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


@functools.cache
def port(host: Callable[..., Any]) -> int:
    """Starts to listen, for as long as this process lives. `host` is as for a `ChildLine`."""
    with sending():
        _sockets.add(server := socket.create_server((ADDRESS, 0), backlog=512))
    os.register_at_fork(after_in_child=_let_go)
    _in_thread(_accept, server, host)
    return int(server.getsockname()[1])


def _let_go() -> None:
    """Or a forked child would keep the port, and our ends of other children's connections, open."""
    while _sockets:
        with suppress(OSError):
            os.close(_sockets.pop().detach())
    port.cache_clear()


def _in_thread(work: Callable[..., None], *args: Any) -> None:
    threading.Thread(target=sending()(work), args=args, name="pytest-replay children", daemon=True).start()


def _accept(server: socket.socket, host: Callable[..., Any]) -> None:
    while server.fileno() >= 0:
        with suppress(OSError):
            _sockets.add(sock := server.accept()[0])
            _in_thread(_serve, sock, host)


def _serve(sock: socket.socket, host: Callable[..., Any]) -> None:
    """A child of ours starts with a line of its own: JOIN or ORIGIN, its credential, and its pid or the origin."""
    with sock, suppress(OSError, ValueError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(None)
        start = sock.recv(1024, socket.MSG_PEEK)
        ticket = origin = None
        if start.startswith((b"JOIN ", b"ORIGIN ")):
            word, credential, origin = sock.recv(start.index(b"\n") + 1).decode().split()
            if (ticket := tickets.ticket_of(credential)) is None:
                return
            if word == "JOIN":
                ChildLine(sock, ticket, int(origin), host).serve()
        if start and not start.startswith(b"JOIN "):
            from pytest_replay.intercept.children.proxy.connection import serve  # which Python children do without

            serve(sock, ticket, origin)
