"""Gets the candidate's replies: from the journal, or by calls that are retried and kept within a budget."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import aiohttp

from pytest_replay.dialects.base import reading_reply
from pytest_replay.dialects.neutral import BadReply, Reply
from pytest_replay.dialects.openai_chat import read_completion
from pytest_replay.engine.turns.endpoint import Endpoint
from pytest_replay.engine.turns.journal import Journal
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json, canonical, digest
from pytest_replay.importers.source import RunScrubber
from pytest_replay.upstream.live.budget import Charge, Meter
from pytest_replay.upstream.live.client import Attempt

_RETRIES = 5
_RETRIES_FOR = {429: 10}
_FIRST_CONTACT_RETRIES = 2
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 120
_MOST_FAILURES_IN_A_ROW = 3
_HOPELESS = (401, 402, 403, 404)


class Halted(Exception):
    """No further call is made. `TurnCaller.halted` says why."""


@dataclass(frozen=True)
class Answered:
    """`message` is the reply as its provider wrote it, with any thinking and signatures."""

    reply: Reply
    message: dict[str, Json]
    seconds: float
    usd: float | None
    notes: Sequence[str]


class TurnCaller:
    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        session: aiohttp.ClientSession,
        journal: Journal,
        meter: Meter,
        scrubber: RunScrubber,
    ) -> None:
        self._name, self._endpoint, self._session, self._journal = name, endpoint, session, journal
        self._meter = meter
        self._scrubber = scrubber
        self._labels: dict[Hashable, str] = {}
        self._repeats: Counter[str] = Counter()
        self._quiet_until = 0.0
        self._failures = self._running = 0
        self._settled = asyncio.Event()
        self.halted: str | None = None
        self.sent = self.reused = 0

    async def ask(self, turn: Hashable, arguments: dict[str, Json], may_drop: Sequence[str]) -> Answered:
        """Raises ReplayError where this call failed, and Halted where all have stopped."""
        request = canonical(arguments)
        key = digest(f"{self._label(turn, request)} {self._endpoint} {request}")
        if (entry := self._journal.get(key)) and (answered := self._read(entry)):
            self.reused += 1
            return answered
        tries = 0
        while True:
            found = await self._try(key, request.encode(), arguments, may_drop)
            if isinstance(found, Answered):
                return found
            tries += 1
            pause = self._pause(found, tries)
            if found.status == 429 or found.wait is not None:  # the limit is on all of our calls
                self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
            else:
                await asyncio.sleep(pause)

    async def _try(
        self, key: str, request: bytes, arguments: dict[str, Json], may_drop: Sequence[str]
    ) -> Answered | Attempt:
        """One attempt, within the budget. A whole reply goes into the journal under `key`."""
        charge = await self._begin(request)
        self._running += 1
        try:
            attempt, entry = await self._send(arguments, may_drop)
        except BaseException:
            charge.failed()
            raise
        finally:
            self._running -= 1
            self._settled.set()  # those who wait wake only after the charge has ended, as nothing below awaits
        if attempt.completion and (answered := self._read(entry)):
            charge.answered(answered.reply)
            self._journal.add(key, entry)
            self._failures, self.sent = 0, self.sent + 1
            return answered
        charge.failed(billed=attempt.status == 200, reply=attempt.error or canonical(attempt.completion))
        return attempt

    def _label(self, turn: Hashable, request: str) -> str:
        """A turn is known by its first request, so that renaming or adding runs loses no reply.

        Turns that ask the same are numbered, as each is a sample of its own.
        """
        if turn not in self._labels:
            asked = digest(request)
            self._repeats[asked] += 1
            self._labels[turn] = f"{asked} {self._repeats[asked]}"
        return self._labels[turn]

    def _read(self, entry: dict[str, Json]) -> Answered | None:
        try:
            with reading_reply():
                reply = read_completion(entry["completion"])
                message, seconds = entry["completion"]["choices"][0]["message"], float(entry["seconds"])
        except BadReply:
            return None
        usd = self._meter.prices.cost(self._name, reply.usage)
        return Answered(reply, message, seconds, usd, entry.get("notes", ()))

    async def _begin(self, request: bytes) -> Charge:
        """Under a budget the first call goes alone, as only a reply shows what a call costs."""
        while not self.halted:
            if self._meter.budget is None or self.sent or not self._running:
                try:
                    return self._meter.begin(self._name, request)
                except ReplayError:
                    if not self._running:
                        self.halted = f"the budget of ${self._meter.budget:g} does not cover another call"
                        self._settled.set()
                        break
            self._settled.clear()
            await self._settled.wait()
        raise Halted

    async def _send(self, arguments: dict[str, Json], may_drop: Sequence[str]) -> tuple[Attempt, dict[str, Json]]:
        """The attempt, and its entry for the journal."""
        while (quiet := self._quiet_until - time.monotonic()) > 0 and not self.halted:
            await asyncio.sleep(quiet)
        if self.halted:
            raise Halted
        started = time.monotonic()
        attempt = await self._endpoint.attempt(self._session, arguments, may_drop)
        return attempt, {
            "completion": self._scrubber.value(attempt.completion),
            "seconds": round(time.monotonic() - started, 3),
            "notes": [*map(self._scrubber.text, attempt.notes)],
        }

    def _pause(self, attempt: Attempt, tries: int) -> float:
        """How long to wait before trying again. Raises where there is to be no further try."""
        status, wait = attempt.status, attempt.wait
        how = {0: "could not be reached", 200: "gave no whole reply"}.get(status, f"answered {status}")
        said = " ".join(self._scrubber.text(attempt.error or canonical(attempt.completion)).split())[:400]
        failure = f"{self._endpoint} {how}: {said}"
        is_transient = attempt.is_transient
        never_reached = not (status or self.sent)
        most = _FIRST_CONTACT_RETRIES if never_reached else _RETRIES_FOR.get(status, _RETRIES)
        if wait is not None and wait > _LONGEST_PAUSE:
            self.halted = f"{failure} (it asks us to wait {wait:.0f} s)"
        elif is_transient and tries <= most:
            backoff = min(_FIRST_PAUSE * 2.0 ** (tries - 1), _LONGEST_PAUSE / 4) * random.uniform(1, 1.5)
            return wait if wait is not None and wait >= 0 else backoff
        self._failures += is_transient
        if status in _HOPELESS or self._failures >= _MOST_FAILURES_IN_A_ROW or never_reached:
            self.halted = self.halted or failure
        raise Halted if self.halted else ReplayError(failure)
