"""When each of a run's requests was asked and answered."""

import asyncio
import itertools
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from pytest_replay.session.order.settling import Settling
from pytest_replay.session.scope import SCOPE, Strand, strand_in


@dataclass(eq=False)
class Interval:
    """Its times are counted, not read. One that never gets a `slot` was not logged."""

    asked: int
    strand: Strand
    answered: int = 0
    slot: int = -1
    asks_before_reply: int | None = None  # how many requests the run had made when the reply began to come


class Timeline:
    def __init__(self, run: object) -> None:
        self._run = run
        self._spans: list[Interval] = []
        self._ticks = itertools.count(1)
        self._turn, self._settling = threading.Lock(), Settling()
        self._last_answer = 0

    def ask(self, slot: int = -1) -> Interval:
        """What a fixture's own thread asks, such as a heartbeat, comes at no fixed point and is left out."""
        span, scope = Interval(next(self._ticks), strand_in(self._run), slot=slot), SCOPE.get()
        self._spans += [span] * (scope.from_body or scope.one_off or not scope.spawned)
        return span

    def begin_reply(self, span: Interval) -> None:
        span.answered, span.asks_before_reply = next(self._ticks), len(self._spans)

    def answer(self, span: Interval) -> None:
        """A stream that may have led to another request counts as answered when it began."""
        self._last_answer = next(self._ticks)
        if span.asks_before_reply in (None, len(self._spans)):
            span.answered = self._last_answer

    @contextmanager
    def in_turn(self, span: Interval) -> Iterator[None]:
        """Threads get their live replies one by one, so that they go on in the order that we note."""
        with self._turn:
            if self._last_answer > span.asked and asyncio._get_running_loop() is None:
                self._settling.wait()
            yield

    def strands(self) -> dict[int, Strand]:
        """By slot."""
        return {span.slot: span.strand for span in self._spans if span.strand}

    def overlaps(self, numbers: Mapping[int, int]) -> tuple[int, ...]:
        """As in `Run.overlaps`. `numbers` has those of the requests, by slot."""
        spans = [(span, numbers[span.slot]) for span in self._spans if span.answered and span.slot in numbers]
        marks = sorted(
            mark for span, n in spans for mark in ((span.asked, span.strand, n), (span.answered, span.strand, -n))
        )
        kept, burst, under_way = list[int](), list[int](), 0
        # Which of several requests in a row came first is chance, and which strand was begun first is not.
        for is_asking, row in itertools.groupby(marks, lambda mark: mark[2] > 0):
            for *_, number in sorted(row, key=lambda mark: mark[1] if is_asking else ()):
                burst.append(number)
                under_way += 1 if is_asking else -1
                if not under_way:
                    kept += burst if len(burst) > 2 else []
                    burst = []
        return tuple(kept)
