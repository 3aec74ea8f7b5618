"""httpx and httpx2, at their network transports. In-process transports are the test's own code."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from pytest_replay.intercept.http.adapter import decide, decide_async, reading, tapped, tee
from pytest_replay.intercept.http.aws import signed_again
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.upstream.wire import HttpReply, Request, Send, Tap, header_dict


def patches(httpx: Any) -> Iterator[Patch]:
    yield wrap(httpx.HTTPTransport, "handle_request", _handle, httpx)
    yield wrap(httpx.AsyncHTTPTransport, "handle_async_request", _handle_async, httpx)


def _handle(httpx: Any, original: Callable[..., Any], transport: Any, request: Any) -> Any:
    session = RUNS.current()
    if session is None:
        return original(transport, request)
    action = decide(session, _ours(request, request.read()))
    if isinstance(action, HttpReply):
        return _response(httpx, action, request)
    with tapped(tap := action.tap):
        response = original(transport, _outgoing(httpx, request, action))
        if tap and tap.start(response.status_code, header_dict(response.headers.raw)):
            response.stream = _tee_stream(httpx)(response.stream, tap)
        elif tap:
            stream = response.stream
            try:
                response.stream = httpx.ByteStream(b"".join(tee(stream, tap)))
            finally:
                stream.close()
    return response


async def _handle_async(httpx: Any, original: Callable[..., Any], transport: Any, request: Any) -> Any:
    session = RUNS.current()
    if session is None:
        return await original(transport, request)
    action = await decide_async(session, _ours(request, await request.aread()))
    if isinstance(action, HttpReply):
        return _response(httpx, action, request)
    _drop_dead_connections(transport)
    with tapped(tap := action.tap):
        response = await original(transport, _outgoing(httpx, request, action))
        if tap:
            passing = tap.start(response.status_code, header_dict(response.headers.raw))
            response.stream = stream = _tee_stream(httpx)(response.stream, tap)
            if not passing:
                try:
                    response.stream = httpx.ByteStream(b"".join([chunk async for chunk in stream]))
                finally:
                    await stream.aclose()
    return response


def _drop_dead_connections(transport: Any) -> None:
    """We run a test again in one process. A client that outlives its event loop would reuse that loop's connections."""
    earlier, transport._pytest_replay_loop = vars(transport).get("_pytest_replay_loop"), asyncio._get_running_loop()
    if earlier and earlier.is_closed():
        getattr(getattr(transport, "_pool", None), "_connections", []).clear()


def _ours(request: Any, content: bytes) -> Request:
    timeout = request.extensions.get("timeout", {}).get("read")
    return Request(request.method, str(request.url), header_dict(request.headers.raw), content, timeout)


def _outgoing(httpx: Any, request: Any, action: Send) -> Any:
    if action.changed is None:
        return request
    new = signed_again(action.changed)
    return httpx.Request(new.method, new.url, headers=new.headers, content=new.content, extensions=request.extensions)


def _response(httpx: Any, answer: HttpReply, request: Any) -> Any:
    if not answer.status:
        text = answer.content.decode()
        if answer.failed_with("CancelledError"):  # by the application's own deadline
            raise TimeoutError(text)
        kind = getattr(httpx, text.partition(":")[0], None)
        if isinstance(kind, type) and issubclass(kind, httpx.TransportError):
            raise kind(text, request=request)
        raise httpx.ConnectError(text, request=request)
    return httpx.Response(answer.status, headers=answer.header_lines, stream=httpx.ByteStream(answer.content))


class _Tee:
    def __init__(self, stream: Any, tap: Tap) -> None:
        self._stream, self._tap = stream, tap

    def __iter__(self) -> Iterator[bytes]:
        return tee(self._stream, self._tap)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with reading(self._tap):
            async for chunk in self._stream:
                self._tap.feed(chunk)
                yield chunk

    def close(self) -> None:
        self._tap.end()
        self._stream.close()

    async def aclose(self) -> None:
        self._tap.end()
        await self._stream.aclose()


@functools.cache
def _tee_stream(httpx: Any) -> Any:
    return type("Tee", (_Tee, httpx.SyncByteStream, httpx.AsyncByteStream), {})
