"""Collects a real reply as it passes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits
from pytest_replay.formats.http_bodies import decoded
from pytest_replay.session.order.timeline import Interval, Timeline
from pytest_replay.upstream.wire import HttpReply

_STREAM_TYPES = ("event-stream", "eventstream", "ndjson")


@dataclass(frozen=True)
class Ending:
    """As much of a reply as came, and the `error` that stopped it. A ReplayError is our own refusal of it."""

    answer: HttpReply
    error: BaseException | None = None
    abandoned: bool = False

    @property
    def refused(self) -> bool:
        return isinstance(self.error, ReplayError)

    @property
    def cause(self) -> str | None:
        if self.error is None:
            return None if self.answer.status else "no reply had come when the run ended"
        return str(self.error) if self.refused else f"{type(self.error).__name__}: {self.error}".removesuffix(": ")


class ReplyTap:
    """A `Tap` that tells `done`, once, how the reply ended."""

    def __init__(
        self, done: Callable[[Ending], None], open: set["ReplyTap"], timeline: Timeline, span: Interval, *, stream: bool
    ) -> None:
        self._timeline, self._span = timeline, span
        self._done, self._open, self._stream = done, open, stream
        self._status, self._headers = 0, dict[str, str]()
        self._passing = False
        self._content = bytearray()
        self._once = threading.Lock()
        open.add(self)

    def start(self, status: int, headers: dict[str, str]) -> bool:
        self._status, self._headers = status, headers
        may_not_end = self._stream and "content-length" not in headers
        self._passing = status == 200 and (may_not_end or is_event_stream(headers))
        if self._passing:
            self._timeline.begin_reply(self._span)
        return self._passing

    def feed(self, chunk: bytes) -> None:
        if not self._once.locked():
            self._content += chunk
            limits.BODY.check(len(self._content))

    def so_far(self) -> HttpReply:
        content = decoded(bytes(self._content), self._headers, may_be_cut=self._passing)
        return HttpReply(self._status, self._headers, content)

    def finish(self) -> None:
        with self._timeline.in_turn(self._span):
            ending = self._hand_over(None, abandoned=False)
        if ending and isinstance(ending.error, limits.OverLimit):
            raise ending.error  # or the application would unpack it too

    def end(self, error: BaseException | None = None) -> None:
        self._hand_over(error, abandoned=error is None)

    def _hand_over(self, error: BaseException | None, abandoned: bool) -> Ending | None:
        if not self._once.acquire(blocking=False):
            return None
        self._open.discard(self)
        ending = Ending(HttpReply(0), error, abandoned)
        if error is None or (self._passing and not ending.refused):
            try:
                ending = replace(ending, answer=self.so_far())
            except ReplayError as refusal:
                ending = Ending(HttpReply(0), refusal)
        self._content = bytearray()
        self._timeline.answer(self._span)
        self._done(ending)
        return ending


def is_event_stream(headers: dict[str, str]) -> bool:
    return any(kind in headers.get("content-type", "") for kind in _STREAM_TYPES)
