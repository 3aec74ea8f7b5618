"""HTTP/2, for clients that speak nothing else. One thread has the socket, and another answers each stream."""

import itertools
import selectors
import socket
import ssl
import threading
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error, StreamClosedError

from pytest_replay.formats import limits
from pytest_replay.intercept.children.proxy import exchange
from pytest_replay.intercept.children.proxy.exchange import Head
from pytest_replay.intercept.children.tickets import Ticket
from pytest_replay.session.scope import sending
from pytest_replay.upstream.wire import header_dict

_Part: TypeAlias = Head | bytes | Literal["end", "cut"]


@dataclass
class _Stream:
    headers: dict[str, str]
    content: bytearray = field(default_factory=bytearray)
    waiting: deque[_Part] = field(default_factory=deque)
    is_open: bool = True


def serve(sock: socket.socket, ticket: Ticket | None, origin: str | None) -> None:
    with suppress(H2Error):
        _Http2(sock, ticket, origin).serve()


class _Http2:
    def __init__(self, sock: socket.socket, ticket: Ticket | None, origin: str | None) -> None:
        self._sock, self._ticket, self._origin = sock, ticket, origin
        self._http = H2Connection(H2Configuration(client_side=False))
        self._streams: dict[int, _Stream] = {}
        self._bell, self._ring = socket.socketpair()

    def serve(self) -> None:
        self._http.initiate_connection()
        with self._bell, self._ring, selectors.DefaultSelector() as selector:
            for each in (self._sock, self._bell):
                selector.register(each, selectors.EVENT_READ)
            try:
                while self._turn(selector):
                    for number in list(self._streams):
                        self._flush(number)
            finally:
                for stream in self._streams.values():
                    stream.is_open = False

    def _turn(self, selector: selectors.BaseSelector) -> bool:
        """False once the client has gone."""
        self._sock.sendall(self._http.data_to_send())
        has_more = isinstance(self._sock, ssl.SSLSocket) and self._sock.pending()
        ready = [self._sock] if has_more else [key.fileobj for key, _ in selector.select()]
        if self._bell in ready:
            self._bell.recv(4096)
        if self._sock in ready:
            if not (data := self._sock.recv(65_536)):
                return False
            for event in self._http.receive_data(data):
                self._take(event)
        return True

    def _take(self, event: events.Event) -> None:
        if isinstance(event, events.RequestReceived):
            self._streams[event.stream_id] = _Stream(header_dict(event.headers))
        elif isinstance(event, events.DataReceived):
            self._http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            if (stream := self._streams.get(event.stream_id)) and len(stream.content) <= limits.BODY.most:
                stream.content += event.data
        elif isinstance(event, events.StreamEnded) and (stream := self._streams.get(event.stream_id)):
            threading.Thread(target=sending()(self._answer), args=[stream], name="pytest-replay", daemon=True).start()
        elif isinstance(event, events.StreamReset) and (stream := self._streams.pop(event.stream_id, None)):
            stream.is_open = False

    def _answer(self, stream: _Stream) -> None:
        method, target = stream.headers[":method"], stream.headers.get(":path", "")
        headers = {name: value for name, value in stream.headers.items() if not name.startswith(":")}
        last: _Part = "cut"
        with suppress(exchange.Cut, OSError):
            answering = exchange.answering(self._ticket, self._origin, method, target, headers, bytes(stream.content))
            with closing(answering):
                for part in itertools.takewhile(lambda _: stream.is_open, answering):
                    self._hand_over(stream, part)
            last = "end"
        with suppress(OSError):
            self._hand_over(stream, last)

    def _hand_over(self, stream: _Stream, part: _Part) -> None:
        stream.waiting.append(part)
        self._ring.send(b".")

    def _flush(self, number: int) -> None:
        """Sends as much of a reply as the client has room for."""
        http, waiting = self._http, self._streams[number].waiting
        with suppress(StreamClosedError):
            while waiting:
                if isinstance(part := waiting.popleft(), Head):
                    http.send_headers(number, [(":status", str(part.status)), *part.headers])
                elif isinstance(part, str):
                    (http.end_stream if part == "end" else http.reset_stream)(number)
                    del self._streams[number]
                elif room := min(http.local_flow_control_window(number), http.max_outbound_frame_size):
                    http.send_data(number, part[:room])
                    waiting.extendleft([part[room:]] * (len(part) > room))
                else:
                    waiting.appendleft(part)
                    return
