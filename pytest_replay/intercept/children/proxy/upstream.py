"""Sends a child's request on, as the child itself would have: through its company's proxy, and to whom it trusts."""

import functools
import http.client
import socket
import ssl
import urllib.request
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

import httpx

from pytest_replay.intercept.children.proxy.certificates import trusted_by
from pytest_replay.upstream.wire import Request

_CONNECTING = 30  # seconds. How long to wait for a reply is the child's own business


def sent(request: Request, environment: Mapping[str, str]) -> httpx.Response:
    """The reply's body is yet to be read. Raises httpx.HTTPError or httpx.InvalidURL."""
    scheme = urlsplit(request.url).scheme
    trusted = trusted_by(environment) if scheme == "https" else ()
    transport = _transport(_company_proxy(scheme, request.host, environment), trusted)
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in request.headers.items()]
    extensions = {"timeout": {"connect": _CONNECTING}}
    return transport.handle_request(
        httpx.Request(request.method, request.url, headers=headers, content=request.content, extensions=extensions)
    )


def tunnel(host: str, port: int, environment: Mapping[str, str]) -> socket.socket:
    """Raises OSError."""
    if (proxy := _company_proxy("https", host, environment)) is None:
        return socket.create_connection((host, port), _CONNECTING)
    parts = urlsplit(proxy)
    sign_in = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    connection = http.client.HTTPConnection(parts.hostname or "", parts.port or 80, timeout=_CONNECTING)
    connection.set_tunnel(host, port, {"Proxy-Authorization": f"Basic {sign_in}"} if parts.username else {})
    connection.connect()
    opened: socket.socket = connection.sock
    return opened


def _company_proxy(scheme: str, host: str, environment: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environment.get(f"{name}_proxy") or environment.get(f"{name}_proxy".upper()) or ""

    if not (proxy := setting(scheme) or setting("all")):
        return None
    is_direct = urllib.request.proxy_bypass_environment(host, {"no": setting("no")})  # type: ignore[attr-defined]
    return None if is_direct else proxy if "://" in proxy else f"http://{proxy}"


@functools.lru_cache(16)
def _transport(proxy: str | None, trusted: tuple[str, ...]) -> httpx.HTTPTransport:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in trusted:
        context.load_verify_locations(file)
    return httpx.HTTPTransport(context, proxy=proxy, limits=httpx.Limits(max_connections=None))
