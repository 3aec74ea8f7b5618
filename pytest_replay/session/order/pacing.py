"""Holds recorded replies back, so that requests which overlapped finish in the order in which they did."""

import contextvars
import itertools
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pytest_replay.cassette.events import Event, ModelCall, Run
from pytest_replay.session.order.settling import Settling
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.scope import Strand, sending, strand_in
from pytest_replay.upstream.playback.order import requests_of
from pytest_replay.upstream.wire import Action, HttpReply, refusal

Deliver: TypeAlias = Callable[[Any], tuple[int, HttpReply]]  # logs an answer, and gives its slot and the reply
_PATIENCE = 2.0  # seconds with no new request, after which the code no longer overlaps them as it did


@dataclass
class _Asker:
    strand: Strand
    deliver: Deliver
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    future: Future[HttpReply] = field(default_factory=Future)


class Pacer:
    """The recorder's lock is held for every public method."""

    def __init__(self, recorded: Run, recorder: Recorder) -> None:
        self._recorder, self._overlaps = recorder, recorded.overlaps
        overlapping = set(recorded.overlaps)
        requests = enumerate(requests_of(recorded) if overlapping else (), 1)
        self._numbers = {id(each): number for number, each in requests if number in overlapping}
        self._steps = deque(recorded.overlaps)
        self._held: dict[int, tuple[Event, _Asker]] = {}
        self._slots: dict[int, int] = {}
        self._has_news = threading.Condition(recorder.lock)
        self._is_pacing = False

    def reply(self, matched: Event | None, answer: Event, deliver: Deliver) -> Action:
        """`answer` is made from the recorded event that was `matched`."""
        if (number := self._numbers.pop(id(matched), None)) is None:
            return deliver(answer)[1]
        self._held[number] = answer, (asker := _Asker(strand_in(self._recorder), deliver))
        if not self._steps or self._recorder.is_void:
            self.let_go()
        elif not self._is_pacing:
            self._is_pacing = True
            threading.Thread(target=sending()(self._pace), name="pytest-replay order", daemon=True).start()
        self._has_news.notify()
        return asker.future

    def forget(self, matched: Event | None) -> None:
        """It will not be asked for."""
        if number := self._numbers.pop(id(matched), None):
            self._steps = deque(step for step in self._steps if abs(step) != number)

    def let_go(self) -> None:
        """From now on each request is answered at once."""
        self._steps.clear()
        for number in list(self._held):
            self._release(number)
        self._has_news.notify()

    def overlaps(self, numbers: dict[int, int]) -> tuple[int, ...]:
        """The recorded order, for this run's own events. `numbers` has those of its requests, by slot."""
        played = (step for step in self._overlaps if abs(step) in self._slots)
        return tuple(numbers[self._slots[abs(step)]] * (1 if step > 0 else -1) for step in played)

    def _pace(self) -> None:
        settling, is_first = Settling(), True
        while True:
            if not is_first:
                settling.wait()
            with self._has_news:
                if not (self._held and self._await_asks()):
                    self._is_pacing = False
                    return
                self._release(-self._steps.popleft())
            is_first = False

    def _await_asks(self) -> bool:
        """Those that came before the next answer. False if there is none to give."""
        asks = list(itertools.takewhile(lambda step: step > 0, self._steps))
        while self._steps and not self._held.keys() >= {*asks}:
            if not self._has_news.wait(_PATIENCE):
                self.let_go()
        self._pair(asks if self._steps else [])
        while self._steps and self._steps[0] > 0:
            self._steps.popleft()
        if not (self._steps and -self._steps[0] in self._held):
            self.let_go()
        return bool(self._steps)

    def _pair(self, asks: list[int]) -> None:
        """Of equal model calls that were asked together, the first strand gets what the first strand got."""
        groups: list[list[int]] = []
        for number in (each for each in asks if isinstance(self._held[each][0], ModelCall)):
            if group := next((g for g in groups if _are_equal(self._held[g[0]][0], self._held[number][0])), None):
                group.append(number)
            else:
                groups.append([number])
        for group in groups:
            askers = sorted((self._held[number][1] for number in group), key=lambda asker: asker.strand)
            self._held.update({n: (self._held[n][0], asker) for n, asker in zip(group, askers, strict=True)})

    def _release(self, number: int) -> None:
        answer, asker = self._held.pop(number)
        try:
            self._slots[number], reply = asker.context.run(asker.deliver, answer)
        except Exception as error:  # which nobody would see in this thread
            reply = refusal(self._recorder.report(Problem("error", f"a recorded reply cannot be replayed: {error}")))
        if asker.future.set_running_or_notify_cancel():
            asker.future.set_result(reply)


def _are_equal(one: Any, other: Any) -> bool:
    return bool((one.event, one.phase, one.url, one.request) == (other.event, other.phase, other.url, other.request))
