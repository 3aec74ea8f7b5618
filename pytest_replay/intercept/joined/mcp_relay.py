"""Stands between an MCP client and its server over stdio, and puts each message to the run as an HTTP request.

The server is started only once a message has to be sent, so offline it never is.
"""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from typing import IO, Any, cast

from pytest_replay.formats.values import parse_object
from pytest_replay.intercept.children.startup import VARIABLE
from pytest_replay.intercept.joined.line import ParentLine
from pytest_replay.intercept.joined.member import Member
from pytest_replay.upstream.wire import JSON_HEADERS, HttpReply, Request, Send, Tap, error_text

_INTERNAL_ERROR = -32603


def main() -> None:
    """Its arguments are the server's name, and then its command."""
    port, credential, _ = json.loads(os.environ.pop(VARIABLE))
    relay = _Relay(Member(ParentLine(port, credential)), f"stdio://localhost/{sys.argv[1]}", sys.argv[2:])
    for line in sys.stdin.buffer:
        relay.from_client(line)
    relay.close()


class _Relay:
    def __init__(self, run: Member, url: str, command: list[str]) -> None:
        self._run, self._url, self._command = run, url, command
        self._server: subprocess.Popen[bytes] | None = None
        self._awaited: dict[Any, Tap] = {}
        self._writing = threading.Lock()

    def from_client(self, line: bytes) -> None:
        message = parse_object(line) or {}
        is_asking = "method" in message  # and not answering the server
        action = self._run.route(Request("POST", self._url, JSON_HEADERS, line)) if is_asking else Send()
        if isinstance(action, Send):
            if action.tap and "id" in message:
                self._awaited[message["id"]] = action.tap
            elif action.tap:
                _show(action.tap, 202, b"")
            self._to_server(line)
        elif "id" in message and isinstance(action, Future):
            action.add_done_callback(lambda done: self._to_client(_answer(done.result(), message["id"])))
        elif "id" in message:
            self._to_client(_answer(cast(HttpReply, action), message["id"]))

    def close(self) -> None:
        if self._server and self._server.stdin:
            self._server.stdin.close()
            self._server.wait()

    def _to_server(self, line: bytes) -> None:
        if self._server is None:
            self._server = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            threading.Thread(target=self._read_server, args=[self._server], daemon=True).start()
        pipe = cast(IO[bytes], self._server.stdin)
        pipe.write(line)
        pipe.flush()

    def _read_server(self, server: subprocess.Popen[bytes]) -> None:
        for line in cast(IO[bytes], server.stdout):
            message = parse_object(line) or {}
            if "method" not in message and (tap := self._awaited.pop(message.get("id"), None)):
                _show(tap, 200, line.strip())
            self._to_client(line)
        os._exit(server.wait())  # so that the client learns of it as it would have

    def _to_client(self, line: bytes) -> None:
        with self._writing:
            sys.stdout.buffer.write(line.rstrip() + b"\n")
            sys.stdout.buffer.flush()


def _show(tap: Tap, status: int, content: bytes) -> None:
    tap.start(status, JSON_HEADERS)
    tap.feed(content)
    tap.finish()


def _answer(reply: HttpReply, number: Any) -> bytes:
    message = parse_object(reply.content) if reply.status == 200 else None
    failure = {"error": {"code": _INTERNAL_ERROR, "message": error_text(reply.content)}}
    return json.dumps({"jsonrpc": "2.0", **(message or failure), "id": number}).encode()
