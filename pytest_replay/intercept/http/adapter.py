"""What the adapters of all HTTP clients share."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pytest_replay.intercept.tasks.current import route
from pytest_replay.session.scope import sending
from pytest_replay.upstream.wire import HttpReply, Request, Send, Tap

if TYPE_CHECKING:
    from pytest_replay.session.session import Session


def decide(session: Session, request: Request) -> HttpReply | Send:
    action = route(session, request)
    return action.result() if isinstance(action, Future) else action


async def decide_async(session: Session, request: Request) -> HttpReply | Send:
    action = route(session, request)
    if not isinstance(action, Future):
        return action
    try:
        asyncio.get_running_loop()
    except RuntimeError:  # trio
        answer: HttpReply = await importlib.import_module("anyio.to_thread").run_sync(action.result)
        return answer
    return await asyncio.wrap_future(action)


@contextmanager
def tapped(tap: Tap | None) -> Iterator[None]:
    """Really send, and tell the tap if that fails."""
    try:
        with sending():
            yield
    except BaseException as error:
        if tap:
            tap.end(error)
        raise


@contextmanager
def reading(tap: Tap) -> Iterator[None]:
    """Tells the tap how the block, which feeds it a whole body, ends."""
    try:
        yield
    except GeneratorExit:  # an iterator may be dropped, and another read on
        raise
    except BaseException as error:
        tap.end(error)
        raise
    tap.finish()


def tee(chunks: Iterable[bytes], tap: Tap) -> Iterator[bytes]:
    with reading(tap):
        for chunk in chunks:
            tap.feed(chunk)
            yield chunk


def seconds(timeout: object) -> float | None:
    """A client's timeout, which may also be a marker for its default."""
    return timeout if isinstance(timeout, int | float) else None


def content_of(body: Any) -> bytes:
    """A request's body, given in any of the forms that http.client and urllib3 take."""
    if hasattr(body, "read"):
        body = body.read()
    if isinstance(body, str):
        return body.encode()
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    return b"".join(map(content_of, body))


def sized(headers: dict[str, str], content: bytes) -> dict[str, str]:
    """The headers for sending `content` whole."""
    kept = {name: value for name, value in headers.items() if name != "transfer-encoding"}
    return kept | {"content-length": str(len(content))}


def absolute_url(scheme: str, host: str, port: int | None, target: str) -> str:
    if "://" in target.partition("?")[0] and not target.startswith("/"):
        return target  # on its way to a proxy
    netloc = f"[{host}]" if ":" in host else host
    return f"{scheme}://{netloc}:{port}{target}" if port else f"{scheme}://{netloc}{target}"


def target_for(url: str, like: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl() if like.startswith("/") else url
