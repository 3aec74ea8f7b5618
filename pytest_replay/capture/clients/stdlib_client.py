"""http.client, and so urllib.request and httplib2."""

import http.client
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from pytest_replay.capture.clients.aws import signed_again
from pytest_replay.capture.clients.common import Patch, content_of, decide, tapped, tee, wrap
from pytest_replay.capture.runs import RUNS
from pytest_replay.upstream.wire import Answer, Request, Tap, header_dict

_PENDING = "_pytest_replay_pending"
_FRAMING = ("content-length", "transfer-encoding")


def patches() -> Iterator[Patch]:
    yield wrap(http.client.HTTPConnection, "request", _request)
    yield wrap(http.client.HTTPConnection, "getresponse", _getresponse)


def absolute_url(scheme: str, host: str, port: int | None, target: str) -> str:
    if "://" in target.partition("?")[0] and not target.startswith("/"):
        return target  # on its way to a proxy
    return f"{scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}{target}"


def target_for(url: str, like: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl() if like.startswith("/") else url


def _request(
    original: Callable[..., Any],
    connection: Any,
    method: str,
    url: str,
    body: Any = None,
    headers: Any = (),
    **options: Any,
) -> None:
    session, headers = RUNS.current(), dict(headers)
    if session is None:
        original(connection, method, url, body, headers, **options)
        return
    scheme = "https" if isinstance(connection, http.client.HTTPSConnection) else "http"
    host, port = (
        (connection._tunnel_host, connection._tunnel_port)
        if connection._tunnel_host
        else (connection.host, connection.port)
    )
    content = body.encode("latin-1") if isinstance(body, str) else content_of(body)
    action = decide(
        session, Request(method, absolute_url(scheme, host, port, url), header_dict(headers.items()), content)
    )
    if isinstance(action, Answer):
        if not action.status:
            raise ConnectionRefusedError(action.content.decode())
        setattr(connection, _PENDING, (method, action))
        return
    if action.changed:
        new = signed_again(action.changed)
        url, headers, content, options = target_for(new.url, url), new.headers, new.content, {}
    with tapped(action.tap):
        original(connection, method, url, None if body is None else content, headers, **options)
    setattr(connection, _PENDING, (method, action.tap))


def _getresponse(original: Callable[..., Any], connection: Any) -> Any:
    method, pending = vars(connection).pop(_PENDING, (None, None))
    if pending is None:
        return original(connection)
    if isinstance(pending, Answer):
        return answered(pending, method)
    with tapped(pending):
        real = original(connection)
        return relayed(
            real.status, real.getheaders(), iter(lambda: real.read1(65536), b""), real.close, pending, method
        )


def answered(answer: Answer, method: str) -> http.client.HTTPResponse:
    length = {} if method == "HEAD" else {"content-length": str(len(answer.content))}
    return _response(answer.status, (answer.headers | length).items(), [answer.content], method, lambda: None)


def relayed(
    status: int,
    headers: Iterable[tuple[str, str]],
    chunks: Iterable[bytes],
    close: Callable[[], None],
    tap: Tap,
    method: str,
) -> http.client.HTTPResponse:
    """A response that gives the application the real one's bytes, which the tap sees too."""
    headers = list(headers)
    passing = tap.start(status, header_dict(headers))

    def finish() -> None:
        tap.end()
        close()

    kept = [(name, value) for name, value in headers if name.lower() not in _FRAMING]
    if passing:
        return _response(status, [*kept, ("Transfer-Encoding", "chunked")], _chunked(tee(chunks, tap)), method, finish)
    content = b"".join(tee(chunks, tap))
    close()
    headers = headers if method == "HEAD" else [*kept, ("Content-Length", str(len(content)))]
    return _response(status, headers, [content], method, finish)


def _chunked(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield from (b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks if chunk)
    yield b"0\r\n\r\n"


def _response(
    status: int,
    headers: Iterable[tuple[str, str]],
    body: Iterable[bytes],
    method: str,
    close: Callable[[], None],
) -> http.client.HTTPResponse:
    lines = [
        f"HTTP/1.1 {status} {http.client.responses.get(status, '')}",
        *(f"{k}: {v}" for k, v in headers),
        "",
        "",
    ]
    socket: Any = _Socket("\r\n".join(lines).encode("latin-1", "replace"), iter(body), close)
    response = http.client.HTTPResponse(socket, method=method)
    response.begin()
    return response


class _Socket(io.RawIOBase):
    """Gives http.client a reply to parse, taking each chunk only when it is wanted."""

    def __init__(self, head: bytes, chunks: Iterator[bytes], close: Callable[[], None]) -> None:
        self._rest, self._chunks, self._close = memoryview(head), chunks, close

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._close()
