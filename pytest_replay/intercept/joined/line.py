"""A child's line to pytest's process. `children/serving.py` is the other end."""

import os
import pickle
import socket
from contextvars import ContextVar
from typing import Any

from pytest_replay.session.scope import sending

# The call of a watched function that this code is within, by the number that pytest's process gave it.
CALL: ContextVar[int] = ContextVar("pytest_replay_call", default=0)
_GONE = "pytest-replay: the pytest run that started this process has ended, so nothing more is sent"


class Talk:
    """One connection, which is one caller's until it is handed back. Every method may raise OSError."""

    def __init__(self, port: int, credential: str) -> None:
        self.pid = os.getpid()
        with sending():
            self._sock = socket.create_connection(("127.0.0.1", port), timeout=None)
        self._sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sock.sendall(f"JOIN {credential} {self.pid}\n".encode())
        self._file = self._sock.makefile("rb")

    def say(self, *message: Any) -> Any:
        """Returns the answer, or raises it."""
        self._sock.sendall(pickle.dumps(message))
        return self.hear()

    def hear(self) -> Any:
        try:
            answer = pickle.load(self._file)
        except EOFError:
            raise ConnectionRefusedError(_GONE) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._file.close()
        self._sock.close()


class ParentLine:
    def __init__(self, port: int, credential: str) -> None:
        self._address = port, credential
        self._idle: list[Talk] = []

    def begin(self, name: str, *args: Any) -> tuple[Talk, Any]:
        """The connection, to be handed back once this exchange is over, and the first answer."""
        try:
            talk = self._idle.pop()
        except IndexError:
            talk = Talk(*self._address)
        try:
            return talk, talk.say(name, CALL.get(), args)
        except BaseException:
            talk.close()
            raise

    def hand_back(self, talk: Talk) -> None:
        if talk.pid == os.getpid():
            self._idle.append(talk)

    def ask(self, name: str, *args: Any) -> Any:
        talk, answer = self.begin(name, *args)
        self.hand_back(talk)
        return answer

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
