"""One client's connection to the proxy: HTTP/1, and the tunnels that it may ask for."""

import selectors
import socket
import ssl
from contextlib import closing, suppress
from urllib.parse import urlsplit

import h11

from pytest_replay.formats import limits
from pytest_replay.intercept.children import tickets
from pytest_replay.intercept.children.proxy import exchange, http2, upstream
from pytest_replay.intercept.children.proxy.certificates import server_context
from pytest_replay.intercept.children.proxy.exchange import Answering, Head
from pytest_replay.intercept.children.routing import report
from pytest_replay.intercept.children.tickets import Ticket
from pytest_replay.upstream.wire import header_dict

_CHUNK = 65_536
_TLS, _HTTP2 = b"\x16", b"PRI "
_PATIENCE = 5  # seconds, for a client to speak first in a tunnel, as HTTP's and TLS's do


def serve(sock: socket.socket, ticket: Ticket | None = None, origin: str | None = None) -> None:
    """A connection has a `ticket` and an `origin` where it is a tunnel."""
    if isinstance(sock, ssl.SSLSocket):
        is_http2 = sock.selected_alpn_protocol() == "h2"
    else:
        is_http2 = sock.recv(len(_HTTP2), socket.MSG_PEEK) == _HTTP2
    if is_http2:
        http2.serve(sock, ticket, origin)
        return
    try:
        _Http1(sock, ticket, origin).serve()
    except h11.RemoteProtocolError:
        if ticket and origin:
            what = exchange.unreadable(ticket, str(urlsplit(origin).hostname), "a connection that is not HTTP")
            report(tickets.visit(ticket), what)
    except (h11.LocalProtocolError, exchange.Cut):
        pass


class _Http1:
    def __init__(self, sock: socket.socket, ticket: Ticket | None, origin: str | None) -> None:
        self._sock, self._ticket, self._origin = sock, ticket, origin
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=1_000_000)

    def serve(self) -> None:
        while isinstance(request := self._next(), h11.Request):
            method, target, headers = request.method.decode(), request.target.decode(), header_dict(request.headers)
            if not (self._origin or exchange.may_ask(target, headers)):
                self._reply(exchange.turned_away(), is_last=True)
                return
            if (content := self._content()) is None:
                return
            if method == "CONNECT":
                self._connect(exchange.signed_in(headers), target)
                return
            self._reply(exchange.answering(self._ticket, self._origin, method, target, headers, content))
            if self._http.our_state is not h11.DONE:
                return
            self._http.start_next_cycle()

    def _next(self) -> object:
        """None once the client has gone."""
        while (event := self._http.next_event()) is h11.NEED_DATA:
            if self._http.they_are_waiting_for_100_continue:
                self._send(h11.InformationalResponse(status_code=100, headers=[]))
            if not (data := self._sock.recv(_CHUNK)):
                return None
            self._http.receive_data(data)
        return event

    def _content(self) -> bytes | None:
        """Of one over the limit, only enough for its run to refuse it."""
        content = bytearray()
        while isinstance(event := self._next(), h11.Data):
            content += event.data if len(content) <= limits.BODY.most else b""
        return bytes(content) if isinstance(event, h11.EndOfMessage) else None

    def _send(self, *events: h11.Event) -> None:
        self._sock.sendall(b"".join(self._http.send(event) or b"" for event in events))

    def _reply(self, answering: Answering, *, is_last: bool = False) -> None:
        with closing(answering):
            for part in answering:
                if isinstance(part, Head):
                    pairs = [*part.headers, *[("connection", "close")] * is_last]
                    headers = [(name.encode(), value.encode("latin-1", "replace")) for name, value in pairs]
                    self._send(h11.Response(status_code=part.status, headers=headers))
                else:
                    self._send(h11.Data(data=part))
        self._send(h11.EndOfMessage())

    def _connect(self, ticket: Ticket | None, address: str) -> None:
        parts = urlsplit(f"//{address}")
        if not (ticket and parts.hostname and parts.port):
            return
        visit, host = tickets.visit(ticket, is_use=False), parts.hostname
        # A connection may outlast the test, so only a host that always passes is not read.
        if visit.session and visit.session.setup.network.passes(host, parts.port):
            with upstream.tunnel(host, parts.port, ticket.environment) as far:
                self._send(h11.Response(status_code=200, headers=[]))
                _relay(self._sock, far)
            return
        self._send(h11.Response(status_code=200, headers=[]))
        self._sock.settimeout(_PATIENCE)
        try:
            is_tls = self._sock.recv(1, socket.MSG_PEEK) == _TLS
        except TimeoutError:
            report(visit, exchange.unreadable(ticket, host, "a connection that is not HTTP"))
            return
        self._sock.settimeout(None)
        if not is_tls:
            serve(self._sock, ticket, f"http://{address}")
        elif secure := _handshake(self._sock, ticket, host):
            with secure:
                serve(secure, ticket, f"https://{address}")


def _handshake(sock: socket.socket, ticket: Ticket, host: str) -> ssl.SSLSocket | None:
    try:
        return server_context(host).wrap_socket(sock, server_side=True)
    except OSError as error:
        report(
            tickets.visit(ticket),
            f"{ticket.name} refused our certificate for {host} ({getattr(error, 'reason', None) or error}), so its "
            f"requests can be neither recorded nor held back. Have it trust the file in SSL_CERT_FILE, or give it "
            f"replay_proxy.url(...) as its base URL. If that host is safe to call again, put in the ini file: "
            f"replay_passthrough = {host}",
        )
        return None


def _relay(near: socket.socket, far: socket.socket) -> None:
    far.settimeout(None)
    with selectors.DefaultSelector() as selector, suppress(OSError):
        selector.register(near, selectors.EVENT_READ, far)
        selector.register(far, selectors.EVENT_READ, near)
        while True:
            for key, _ in selector.select():
                if not (data := (far if key.data is near else near).recv(_CHUNK)):
                    return
                key.data.sendall(data)
