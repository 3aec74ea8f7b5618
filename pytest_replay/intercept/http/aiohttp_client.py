"""aiohttp, as the innermost middleware, where a request is complete and no connection is open yet."""

from __future__ import annotations

import asyncio
import http.client
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import aiohttp
import multidict
import yarl

from pytest_replay.intercept.http.adapter import decide_async, tapped
from pytest_replay.intercept.http.aws import signed_again
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.upstream.wire import HttpReply, Request, Tap, header_dict

if TYPE_CHECKING:
    from pytest_replay.session.session import Session

_pumps: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly


def patches(package: Any) -> Iterator[Patch]:
    yield wrap(package.ClientSession, "_request", _request)


async def _request(original: Callable[..., Any], client: Any, *args: Any, **kwargs: Any) -> Any:
    if session := RUNS.current():
        own, decompress = kwargs.get("middlewares"), kwargs.get("auto_decompress")
        decompress = client.auto_decompress if decompress is None else decompress

        async def intercept(request: Any, send: Callable[..., Any]) -> Any:
            return await _intercept(session, request, send, decompress)

        kwargs["middlewares"] = (*((client._middlewares or ()) if own is None else own), intercept)
    return await original(client, *args, **kwargs)


async def _intercept(session: Session, request: Any, send: Callable[..., Any], decompressed: bool) -> Any:
    body = request.body
    content = body if isinstance(body, bytes) else await body.as_bytes()
    headers = header_dict(request.headers.items())
    if request.compress:  # it is compressed only on the way out
        headers.pop("content-encoding", None)
    action = await decide_async(session, Request(request.method, str(request.url), headers, content))
    if isinstance(action, HttpReply):
        return _answered(action, request)
    if action.changed:
        new = signed_again(action.changed)
        request.url = yarl.URL(new.url, encoded=True)
        await request.update_body(new.content)
        request.headers.update(new.headers)
    with tapped(tap := action.tap):
        response = await send(request)
        if tap:
            seen = header_dict(response.raw_headers)
            if decompressed:
                seen.pop("content-encoding", None)
            real, response.content = response.content, _reader()
            if tap.start(response.status, seen):
                pump = asyncio.Task(_pump(real, response.content, tap))
                _pumps.add(pump)
                pump.add_done_callback(_pumps.discard)
            else:
                await _pump(real, response.content, tap)
    return response


async def _pump(real: aiohttp.StreamReader, copy: aiohttp.StreamReader, tap: Tap) -> None:
    try:
        async for chunk in real.iter_any():
            tap.feed(chunk)
            copy.feed_data(chunk)
        tap.finish()
    except Exception as error:
        tap.end(None if copy.exception() else error)  # closing a response marks its content
        copy.set_exception(error)
    else:
        copy.feed_eof()


class _NoFlowControl:
    """All that a StreamReader asks of its connection."""

    connected = True
    _reading_paused = False

    def pause_reading(self, *args: Any, **kwargs: Any) -> None: ...

    def resume_reading(self, *args: Any, **kwargs: Any) -> None: ...


def _reader() -> aiohttp.StreamReader:
    protocol: Any = _NoFlowControl()
    return aiohttp.StreamReader(protocol, 2**24, loop=asyncio.get_running_loop())


def _answered(answer: HttpReply, request: Any) -> Any:
    if not answer.status and answer.failed_with("Timeout", "CancelledError"):
        raise aiohttp.ServerTimeoutError(answer.content.decode())
    if not answer.status:
        raise aiohttp.ClientConnectorError(request.connection_key, ConnectionRefusedError(111, answer.content.decode()))
    response = request.response_class(
        request.method,
        request.original_url,
        writer=None,
        continue100=None,
        timer=None,
        request_info=request.request_info,
        traces=[],
        loop=asyncio.get_running_loop(),
        session=request.session,
        stream_writer=SimpleNamespace(output_size=0),
    )
    response.version, response.status = aiohttp.HttpVersion11, answer.status
    response.reason = http.client.responses.get(answer.status, "")
    response._headers = multidict.CIMultiDictProxy(multidict.CIMultiDict(answer.header_lines))
    response._raw_headers = tuple((name.encode(), value.encode()) for name, value in answer.header_lines)
    response._raw_cookie_headers = tuple(response.headers.getall("set-cookie", ())) or None
    response.content = _reader()
    response.content.feed_data(answer.content)
    response.content.feed_eof()
    return response
