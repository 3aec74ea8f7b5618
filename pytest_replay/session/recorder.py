"""The log of one run: its events, scrubbed, and whatever kept it from being a fair run."""

import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, cast

from pytest_replay.cassette.effects import effect_of
from pytest_replay.cassette.events import Doubt, E, Effect, Event, Exchange, Phase, Run
from pytest_replay.cassette.redaction.scrubber import MARK, Scrubber
from pytest_replay.cassette.redaction.secrets import cookies, credentials, in_environment
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.paths import FieldPath, spelled
from pytest_replay.contract.reads import is_read, route_name
from pytest_replay.contract.volatile import Patterns
from pytest_replay.formats.limits import OverLimit
from pytest_replay.formats.python.objects import read_fields
from pytest_replay.formats.python.plain import plain
from pytest_replay.formats.values import Json
from pytest_replay.judging.diff.volatile import Sightings
from pytest_replay.session.scope import SCOPE, Strand, scope_in, strand_in
from pytest_replay.upstream.playback.clear_values import ClearValues
from pytest_replay.upstream.rewriting import scrubbed
from pytest_replay.upstream.wire import HttpReply, Request

FILL_IN = "Bring the golden up to date, offline, with pytest --replay-accept"
_MOST_REFUSALS = 200
_DEEPEST_STRAND = 16


@dataclass(frozen=True)
class Problem:
    """`volatile` names patterns that would cure a stale request. Going live does not cure what is `outdated`.

    A call that failed and was `retried` does no harm if the run replays without it.
    """

    kind: Literal["error", "stale", "outdated", "runaway", "retried"]
    message: str
    volatile: str | None = None
    request: str | None = None  # a digest of the one that was missed


class Stopped(BaseException):
    """Ends an application whose request is not in the cassette, or that goes on after many refusals."""


class Position(TypedDict):
    event: str | None
    phase: Phase


def credentials_in(request: Request) -> list[str]:
    """The secrets in its headers and query."""
    found = credentials(request.headers, request.query)
    return found + cookies(request.headers["cookie"].split(";")) if "cookie" in request.headers else found


class Recorder:
    """Hold `lock` to use `scrubber` or `sightings`."""

    def __init__(self, contract: Contract, recorded: Sequence[Run] = (), thorough: bool = True) -> None:
        self.read_only: dict[str, bool] = {}
        self.contract = contract = contract.with_hints(self.read_only)
        self.thorough = thorough
        self.lock = threading.RLock()
        self.phase: Phase = "setup"
        self.scrubber = Scrubber(os.environ, ClearValues(recorded, contract.volatile) if recorded else None)
        self.sightings = Sightings(Patterns(contract.volatile), contract)
        self.problems: list[Problem] = []
        self.doubts: dict[Doubt, None] = {}
        self.programs: list[str] = []
        self.upkeep: set[str] = set()  # the routes that were asked for by work which a fixture started
        self.strands: dict[int, Strand] = {}  # by slot, of the requests that a thread or task made
        self._begun: Counter[Strand] = Counter()
        self.shared_fixture: str | None = None  # the one that is being set up
        self.notes: dict[str, None] = {}
        self._slots: list[tuple[Event, int]] = []  # each with the version of the scrubber that cleaned it
        self.setting_up = True  # until a model or a log is first heard from, every run does the same
        self.uuids: dict[str, str] = {}
        self._uuid_counts: Counter[str] = Counter()
        self._refusals = 0
        self.is_void = False  # once a request was not in the cassette, nothing that follows counts
        self.on_void: Callable[[], None] = lambda: None
        self._guesses: set[str] = set()

    @property
    def size(self) -> int:
        return len(self._slots)

    def place(self) -> Position:
        scope = SCOPE.get()
        if scope.run is not self:
            return {"event": None, "phase": self.phase}
        return {"event": scope.event, "phase": "call" if scope.from_body else self.phase}

    def new_strand(self) -> Strand:
        self._begun[parent := strand_in(self)[:_DEEPEST_STRAND]] += 1
        return *parent, self._begun[parent]

    def note_uuid(self, value: str, maker: str) -> None:
        """One that is made while setting up is labelled by its maker, as every run makes it at the same point."""
        self.uuids[value] = ""
        if self.setting_up and not scope_in(self).spawned:
            self._uuid_counts[maker] += 1
            self.uuids[value] = f"{maker} {self._uuid_counts[maker]}"

    def use_folder(self, path: str, stand_in: str) -> None:
        with self.lock:
            self.scrubber.use_folder(path, stand_in)

    def with_folders(self, value: Json) -> Json:
        return self.scrubber.folders.restored(value)

    def fields(
        self, values: dict[str, Any], commit: str, what: str, earlier: dict[str, Any] | None = None
    ) -> dict[str, Json]:
        """The application's values as a commit's fields. Where they are over a limit, the run is an error.

        `earlier` holds the values that the first release took, where it took fewer.
        """
        try:
            fields, unread = read_fields(values)
            kept: dict[str, Json] = fields if self.thorough else plain(values if earlier is None else earlier)
        except OverLimit as error:
            self.report(Problem("error", f"{what} cannot be recorded: {error}"))
            return {}
        self.doubt_unread(commit, unread)
        for key in (key for key in fields if fields[key] != kept.get(key) and (key,) not in unread):
            self._doubt_value((commit, key), "is not all in the golden, which is older", FILL_IN)
        return kept

    def doubt_unread(self, commit: str, unread: dict[tuple[str, ...], str]) -> None:
        for path, kind in unread.items():
            self._doubt_value((commit, *path), f"is {kind}, whose contents we cannot read", "Pass plain data instead")

    def _doubt_value(self, path: FieldPath, problem: str, cure: str) -> None:
        shown = json.dumps(name) if isinstance(name := spelled(path), str) else repr(name)
        message = f"{'.'.join(path)} {problem}, so a change in it would pass. {cure}, or if it does not matter, "
        self.doubt(Doubt(f"{message}add to the marker: tolerances={{{shown}: Ignore()}}", "value", path))

    def doubt(self, doubt: Doubt) -> None:
        """The run goes on. engine/doubts.py decides whether it may still pass."""
        with self.lock:
            self.doubts[doubt] = None

    def learn_credentials(self, request: Request) -> None:
        with self.lock:
            self.scrubber.learn(credentials_in(request))

    def learn_cookies(self, answer: HttpReply) -> None:
        lines = answer.headers.get("set-cookie", "").split("\n")
        with self.lock:
            self.scrubber.learn(cookies(line.partition(";")[0] for line in lines))

    def learn_environment(self, environment: Mapping[str, str] = os.environ) -> None:
        """Fixtures and tests set variables too."""
        with self.lock:
            self.scrubber.learn(in_environment(environment))

    def take_for_secrets(self, words: Sequence[str]) -> bool:
        """Scrub words that stand where the golden had a secret. Returns whether there are any."""
        with self.lock:
            self._guesses.update(words)
            for word in words:
                self.scrubber.alias(word, MARK)
            return bool(words)

    def note_guesses(self) -> None:
        """At the run's end, by when a true secret has usually shown itself as one."""
        with self.lock:
            if not all(map(self.scrubber.has_learnt, self._guesses)):
                self.note(f"a request has a word where the golden's has {MARK}, and it was taken for that secret")

    def note_secrets_in_clear(self) -> None:
        with self.lock:
            if self.scrubber.left:
                self.note(
                    "the golden holds what looks like a secret, in clear. Revoke it and clean the file with "
                    "--replay-rerecord, or if it is none, list it in the hook pytest_replay_not_secrets"
                )

    def scrubbed(self, event: E) -> E:
        with self.lock:
            clean = scrubbed(event, self.scrubber)
            return cast(E, scrubbed(event, self.scrubber) if self.scrubber.learn_from_fields() else clean)

    def add(self, event: Event, *, clean: bool = False) -> int:
        """Returns the event's slot. Pass `clean` for one that is scrubbed already."""
        with self.lock:
            event = event if clean else self.scrubbed(event)
            if isinstance(event, Exchange | Effect):
                self._note_origin(event)
            self._slots.append((event, self.scrubber.version))
            self.sightings.add([event])
            for activity in SCOPE.get().within:
                if activity.slots is not None and not activity.is_over:
                    activity.slots.append(len(self._slots) - 1)
            return len(self._slots) - 1

    def _note_origin(self, event: Exchange | Effect) -> None:
        scope = scope_in(self)
        name = route_name(event) if isinstance(event, Exchange) else event.name
        if strand := strand_in(self):
            self.strands[len(self._slots)] = strand
        if not scope.from_body and scope.spawned:
            self.upkeep.add(name)
        if scope.within and self.thorough and not (isinstance(event, Exchange) and is_read(event, self.contract)):
            for activity in scope.within:
                activity.last_write = None if (effect := effect_of(event)) and effect.refusal else name

    def amend(self, slot: int, event: Event) -> None:
        with self.lock:
            event = self.scrubbed(event)
            self._slots[slot] = (event, self.scrubber.version)
            self.sightings.add([event])

    def events(self) -> tuple[Event, ...]:
        """An event is scrubbed again if a secret came to light after it."""
        with self.lock:
            now = self.scrubber.version
            self._slots = [(event if version == now else self.scrubbed(event), now) for event, version in self._slots]
            return tuple(event for event, _ in self._slots)

    def note(self, text: str) -> None:
        with self.lock:
            self.notes[self.scrubber.text(text)] = None

    def report(self, problem: Problem) -> str:
        """Log a problem, which decides the verdict whatever the application then does. Returns its message."""
        with self.lock:
            problem = replace(problem, message=self.scrubber.text(problem.message))
            if problem not in self.problems:
                self.problems.append(problem)
            return f"pytest-replay: {problem.message}"

    def refuse(self, problem: Problem) -> str:
        """`report`, for a request that the application is waiting on."""
        message = self.report(problem)
        self._refusals += 1
        is_first_miss = problem.kind == "stale" and not self.is_void
        if is_first_miss:
            self.is_void = True
            self.on_void()
        # A task or thread that we ended might leave another waiting for it, and a fixture would not be torn down.
        is_body = self.phase == "call" and not scope_in(self).spawned
        is_over = (is_first_miss and is_body) or self._refusals > _MOST_REFUSALS
        if is_over and threading.current_thread() is threading.main_thread():
            raise Stopped(message)
        return message
