"""http.client, and so urllib.request and xmlrpc. A request is held back until all its bytes are written."""

from __future__ import annotations

import http.client
import io
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pytest_replay.intercept.http.adapter import absolute_url, content_of, decide, seconds, tapped, target_for
from pytest_replay.intercept.http.aws import signed_again
from pytest_replay.intercept.http.stdlib_responses import answered, relayed
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.scope import sending
from pytest_replay.upstream.wire import HttpReply, Request, Send, header_dict

if TYPE_CHECKING:
    from pytest_replay.session.session import Session

_HELD = "_pytest_replay_held"


@dataclass
class _Held:
    session: Session
    method: str
    target: str
    written: bytearray = field(default_factory=bytearray)
    action: HttpReply | Send | None = None


def patches(_: Any) -> Iterator[Patch]:
    for cls in (http.client.HTTPConnection, http.client.HTTPSConnection):
        yield wrap(cls, "connect", _connect)
    yield wrap(http.client.HTTPConnection, "putrequest", _putrequest)
    yield wrap(http.client.HTTPConnection, "send", _send)
    yield wrap(http.client.HTTPConnection, "getresponse", _getresponse)


def _connect(original: Callable[..., Any], connection: Any) -> None:
    """Connecting ahead of a request is put off, where no request may ever be sent."""
    session = RUNS.current()
    if session is None:
        original(connection)
    elif not session.setup.holds_back_writes or session.is_local(connection.host):
        with sending():
            original(connection)


def _putrequest(
    original: Callable[..., Any], connection: Any, method: str, url: str, *args: Any, **kwargs: Any
) -> None:
    original(connection, method, url, *args, **kwargs)
    session = RUNS.current()
    setattr(connection, _HELD, session and _Held(session, method, url or "/"))


def _send(original: Callable[..., Any], connection: Any, data: Any) -> None:
    held: _Held | None = getattr(connection, _HELD, None)
    if held is None or isinstance(held.action, Send):
        original(connection, data)
        return
    held.written += content_of(data)
    if held.action or (request := _whole_request(connection, held)) is None:
        return
    held.action = action = decide(held.session, request)
    if isinstance(action, Send):
        with tapped(action.tap):
            original(connection, _bytes_of(signed_again(action.changed), held) if action.changed else held.written)
    elif not action.status and not action.failed_with("TimeoutError"):
        raise (ssl.SSLError if action.failed_with("SSL") else ConnectionRefusedError)(action.content.decode())


def _whole_request(connection: Any, held: _Held) -> Request | None:
    end = held.written.find(b"\r\n\r\n")
    if end < 0:
        return None
    lines = (line.partition(b":") for line in bytes(held.written[:end]).split(b"\r\n")[1:])
    headers = header_dict((name, value.strip()) for name, _, value in lines)
    chunked = "chunked" in headers.get("transfer-encoding", "")
    size = len(held.written) - end - 4
    is_whole = held.written.endswith(b"\n0\r\n\r\n") if chunked else size >= int(headers.get("content-length", 0))
    if not is_whole:
        return None
    content = bytes(held.written[end + 4 :])
    scheme = "https" if isinstance(connection, http.client.HTTPSConnection) else "http"
    host, port = connection._tunnel_host or connection.host, connection._tunnel_port or connection.port
    url = absolute_url(scheme, host, port, held.target)
    return Request(held.method, url, headers, _unchunked(content) if chunked else content, seconds(connection.timeout))


def _unchunked(content: bytes) -> bytes:
    reader, chunks = io.BytesIO(content), []
    while size := int(reader.readline().partition(b";")[0].strip() or b"0", 16):
        chunks.append(reader.read(size + 2)[:size])
    return b"".join(chunks)


def _bytes_of(request: Request, held: _Held) -> bytes:
    start = f"{request.method} {target_for(request.url, held.target)} HTTP/1.1"
    lines = [start, *(f"{name}: {value}" for name, value in request.headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1") + request.content


def _getresponse(original: Callable[..., Any], connection: Any) -> Any:
    held: _Held | None = vars(connection).pop(_HELD, None)
    if held is None:
        return original(connection)
    if held.action is None:
        raise http.client.ResponseNotReady("the request's body is shorter than its headers say")
    if isinstance(held.action, HttpReply):
        connection._HTTPConnection__state = "Idle"
        if not held.action.status:
            raise TimeoutError(held.action.content.decode())
        return answered(held.action, held.method)
    if (tap := held.action.tap) is None:
        return original(connection)
    with tapped(tap):
        real = original(connection)
        return relayed(real.status, real.getheaders(), _chunks(real), real.close, tap, held.method)


def _chunks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    """Unlike `read`, `read1` says nothing of a body that is shorter than its stated length."""
    while chunk := response.read1(65536):
        yield chunk
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)
