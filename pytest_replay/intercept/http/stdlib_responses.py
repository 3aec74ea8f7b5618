"""Replies as http.client objects, which urllib3 builds on too."""

import http.client
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from pytest_replay.intercept.http.adapter import tee
from pytest_replay.upstream.wire import HttpReply, Tap, header_dict

_FRAMING = ("content-length", "transfer-encoding")


def answered(answer: HttpReply, method: str) -> http.client.HTTPResponse:
    length = {} if method == "HEAD" else {"content-length": str(len(answer.content))}
    headers = replace(answer, headers=answer.headers | length).header_lines
    return _response(answer.status, headers, [answer.content], method, lambda: None)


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
    try:
        content = b"".join(tee(chunks, tap))
    finally:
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
