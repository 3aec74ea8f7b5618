"""Watches traffic and changes none of it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pytest_replay.cassette.events import Event
from pytest_replay.contract.marker import Contract
from pytest_replay.errors import ReplayError
from pytest_replay.intercept.bystander import Bystander, Onlooker, standing_by
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.responders.orders import RECORDING
from pytest_replay.session.setup import Setup
from pytest_replay.session.side_traffic import kind_of
from pytest_replay.session.taps import Ending
from pytest_replay.upstream.wire import Action, HttpReply, Request, Send


@dataclass
class Passing:
    request: Request
    answer: HttpReply | None = None
    seconds: float | None = None


class Observer(Bystander):
    """`seen` holds requests in the order made, with emails among them. `unseen` names model calls that it missed."""

    def __init__(self) -> None:
        super().__init__(Setup(Contract(), RECORDING))
        self.recorder.phase = "call"
        self.seen: list[Passing | Event] = []
        self.unseen: dict[str, None] = {}
        self._logged = 0
        self._lock = threading.Lock()

    def route(self, request: Request) -> Action:
        if kind_of(request) or request.headers.get("upgrade"):
            return Send()
        seen, started = Passing(request), time.perf_counter()

        def done(ending: Ending) -> None:
            seen.answer = ending.answer if ending.answer.status else HttpReply(0, content=str(ending.cause).encode())
            seen.seconds = round(time.perf_counter() - started, 3)

        self._take(seen)
        timeline = self._run.timeline
        return Send(Onlooker(done, self._run.open_replies, timeline, timeline.ask(), stream=True))

    def _take(self, *more: Passing) -> None:
        with self._lock:
            events = self.recorder.events()
            self.seen += [*events[self._logged :], *more]
            self._logged = len(events)

    def refuse_transport(self, what: str) -> str:
        self.unseen[what] = None
        return ""

    def close(self) -> None:
        for tap in list(self._run.open_replies):
            tap.end()
        self._take()


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    with standing_by(observer):
        try:
            yield
        finally:
            observer.close()


def check_idle() -> None:
    if RUNS.active:
        raise ReplayError("record() sees the whole process, so it cannot be used inside another, or in a @replay test")
