"""Answers one request that came to the proxy, in any version of HTTP."""

import base64
import re
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import httpx

from pytest_replay.errors import ReplayError
from pytest_replay.intercept.children import tickets
from pytest_replay.intercept.children.proxy import upstream
from pytest_replay.intercept.children.routing import in_scope, report, routed
from pytest_replay.intercept.children.tickets import Ticket, Visit
from pytest_replay.upstream.wire import HttpReply, Request, Send, Tap, header_dict, refusal

_OURS_ALONE = frozenset(
    "connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding content-length host "
    "expect upgrade http2-settings".split()
)
_BASE_URL = re.compile(r"/(\d+)\.(\w+)/(https?)/(.*)", re.DOTALL)
_WHO = HttpReply(
    407, {"proxy-authenticate": 'Basic realm="pytest-replay"'}, b"pytest-replay: this proxy wants its secret"
)


class Head(NamedTuple):
    status: int
    headers: list[tuple[str, str]]


Answering: TypeAlias = Generator[Head | bytes, None, None]


class Cut(Exception):
    """A reply broke off after its head was sent, so the client's connection must too."""


def signed_in(headers: dict[str, str]) -> Ticket | None:
    try:
        return tickets.ticket_of(base64.b64decode(headers.get("proxy-authorization", "").partition(" ")[2]).decode())
    except ValueError:
        return None


def may_ask(target: str, headers: dict[str, str]) -> bool:
    return bool(signed_in(headers) or _in_base_url(target))


def _in_base_url(url: str) -> tuple[Ticket, str] | None:
    """The ticket in an address that `url_through` made, and where that leads."""
    found = _BASE_URL.search(url)
    ticket = tickets.ticket_of(f"{found[1]}:{found[2]}") if found else None
    return (ticket, f"{found[3]}://{found[4]}") if found and ticket else None


def turned_away() -> Answering:
    return _whole(_WHO, "GET")


def answering(
    ticket: Ticket | None, origin: str | None, method: str, target: str, headers: dict[str, str], content: bytes
) -> Answering:
    """The head, and then the body. A connection has a `ticket` and an `origin` where it is a tunnel."""
    asked = (ticket, origin + target) if origin else (signed_in(headers), target)
    ticket, url = _in_base_url(asked[1]) or asked
    if ticket is None or not url.startswith(("http://", "https://")):
        return turned_away()
    visit = tickets.visit(ticket)
    request = Request(method, url, {name: value for name, value in headers.items() if name not in _OURS_ALONE}, content)
    if headers.get("upgrade", "h2c").lower() != "h2c":
        return _whole(refusal(report(visit, unreadable(ticket, request.host, "a WebSocket"))), method)
    action = routed(visit, request)
    if isinstance(action, Send):
        return _sent(visit, action.changed or request, action.tap)
    return _whole(action.result() if isinstance(action, Future) else action, method)


def unreadable(ticket: Ticket, host: str, what: str) -> str:
    return (
        f"{ticket.name} opened {what} to {host}, which can be neither recorded nor held back, so it was refused. Have "
        f"it use plain HTTP in tests, or if that is safe to repeat, put in the ini file: replay_passthrough = {host}"
    )


def _whole(reply: HttpReply, method: str) -> Answering:
    """A connection that failed is a bad gateway."""
    length = reply.headers.get("content-length", "0") if method == "HEAD" else str(len(reply.content))
    has_body = reply.status not in (204, 304)
    kept = [pair for pair in reply.header_lines if pair[0] not in _OURS_ALONE]
    yield Head(reply.status or 502, kept + [("content-length", length)] * has_body)
    if reply.content and has_body and method != "HEAD":
        yield reply.content


def _sent(visit: Visit, request: Request, tap: Tap | None) -> Answering:
    if tap:  # which knows fewer encodings than some clients do
        request = replace(request, headers=request.headers | {"accept-encoding": "identity"})
    has_begun, failure = False, None
    try:
        with closing(upstream.sent(request, visit.ticket.environment)) as reply:
            headers = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in reply.headers.raw]
            is_stream = (
                tap.start(reply.status_code, header_dict(headers)) if tap else "content-length" not in reply.headers
            )
            if has_begun := is_stream and request.method != "HEAD":
                yield Head(reply.status_code, [pair for pair in headers if pair[0] not in _OURS_ALONE])
            chunks = []
            for chunk in reply.iter_raw():
                if tap:
                    tap.feed(chunk)
                if has_begun:
                    yield chunk
                else:
                    chunks.append(chunk)
        if tap:
            in_scope(visit, tap.finish)
        if not has_begun:
            has_begun = True
            yield from _whole(HttpReply(reply.status_code, header_dict(headers), b"".join(chunks)), request.method)
    except (httpx.HTTPError, httpx.InvalidURL, ReplayError) as error:
        failure = error
    finally:
        if tap:
            in_scope(visit, lambda: tap.end(failure))
    if failure and has_begun:
        raise Cut
    if failure:
        yield from _whole(HttpReply(0, content=f"{type(failure).__name__}: {failure}".encode()), request.method)
