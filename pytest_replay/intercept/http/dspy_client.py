"""The HTTP client that DSPy ships, lm15, which speaks to sockets itself."""

import functools
import http.client
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from typing import Any

from pytest_replay.intercept.http.adapter import decide, decide_async, reading, seconds, sized, tapped, tee
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.upstream.wire import HttpReply, Request, Send, Tap, header_dict

_NEEDED = ("TransportResponse", "AsyncTransportResponse", "TransportError", "ConnectError")
_Signer = Callable[..., Any]
_signers: dict[str, _Signer] = {}  # by the signature that each made, until its request is sent


def patches(lm15: Any) -> Iterator[Patch]:
    """These are DSPy's internals, so any may be absent. The guard on sockets then stands, as for any unknown client."""
    if not all(hasattr(lm15, name) for name in _NEEDED):
        return
    if hasattr(getattr(lm15, "StdlibTransport", None), "stream"):
        yield wrap(lm15.StdlibTransport, "stream", _stream, lm15)
    if hasattr(getattr(lm15, "StdlibAsyncTransport", None), "_do_stream"):
        yield wrap(lm15.StdlibAsyncTransport, "_do_stream", _stream_async, lm15)


def signing(sigv4: Any) -> Iterator[Patch]:
    """DSPy signs AWS requests without botocore, and a swapped request must be signed again."""
    if hasattr(sigv4, "sign"):
        yield wrap(sigv4, "sign", _remember)


def _remember(original: _Signer, *args: Any, **kwargs: Any) -> Any:
    signature = original(*args, **kwargs)
    if not args and hasattr(signature, "authorization"):
        _signers[signature.authorization] = functools.partial(original, **kwargs)
    return signature


def _stream(lm15: Any, original: Callable[..., Any], transport: Any, request: Any) -> Any:
    session = RUNS.current()
    if session is None:
        return original(transport, request)
    ours, signer = _ours(transport, request)
    action = decide(session, ours)
    if isinstance(action, HttpReply):
        head = _head(lm15, action)
        return lm15.TransportResponse(**head, chunks=iter([action.content]), release=lambda consumed: None)
    with tapped(tap := action.tap):
        real = original(transport, _outgoing(request, action, signer))
    if tap is None:
        return real

    def release(consumed: bool) -> None:
        tap.end()
        real.close()

    return lm15.TransportResponse(**_started(real, tap), chunks=tee(real, tap), release=release)


async def _stream_async(lm15: Any, original: Callable[..., Any], transport: Any, request: Any) -> Any:
    session = RUNS.current()
    if session is None:
        return await original(transport, request)
    ours, signer = _ours(transport, request)
    action = await decide_async(session, ours)
    if isinstance(action, HttpReply):
        return lm15.AsyncTransportResponse(**_head(lm15, action), chunks=_whole(action.content), release=_keep)
    with tapped(tap := action.tap):
        real = await original(transport, _outgoing(request, action, signer))
    if tap is None:
        return real

    async def release(consumed: bool) -> None:
        tap.end()
        await real.aclose()

    return lm15.AsyncTransportResponse(**_started(real, tap), chunks=_tee_async(real, tap), release=release)


def _ours(transport: Any, request: Any) -> tuple[Request, _Signer | None]:
    headers = header_dict(request.headers)
    timeout = seconds(getattr(request, "read_timeout", None) or getattr(transport, "_read_timeout", None))
    signer = _signers.pop(headers.get("authorization", ""), None)
    return Request(request.method, request.url, headers, request.body or b"", timeout), signer


def _outgoing(request: Any, action: Send, signer: _Signer | None) -> Any:
    if (new := action.changed) is None:
        return request
    headers = signer(url=new.url, payload=new.content).headers if signer else new.headers
    return replace(request, url=new.url, headers=list(sized(headers, new.content).items()), body=new.content)


def _head(lm15: Any, answer: HttpReply) -> dict[str, Any]:
    """Raises the client's own error for a connection that failed."""
    if not answer.status:
        text = answer.content.decode()
        kind = getattr(lm15, text.partition(":")[0], None)
        raise (kind if isinstance(kind, type) and issubclass(kind, lm15.TransportError) else lm15.ConnectError)(text)
    reason = http.client.responses.get(answer.status, "")
    return {"status": answer.status, "reason": reason, "headers": answer.header_lines, "http_version": "HTTP/1.1"}


def _started(real: Any, tap: Tap) -> dict[str, Any]:
    seen = header_dict(real.headers)
    seen.pop("content-encoding", None)  # the client has unpacked the body by the time we see it
    tap.start(real.status, seen)
    return {name: getattr(real, name) for name in ("status", "reason", "headers", "http_version")}


async def _tee_async(real: Any, tap: Tap) -> AsyncIterator[bytes]:
    with reading(tap):
        async for chunk in real:
            tap.feed(chunk)
            yield chunk


async def _whole(content: bytes) -> AsyncIterator[bytes]:
    yield content


async def _keep(consumed: bool) -> None:
    """A reply of ours has no connection to release."""
