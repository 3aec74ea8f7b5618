"""What every gate is given, and what it must answer.

A gate is a module of this folder with a function `start(goldens, contract, plan, fresh) -> Gate`, named in
`hookspecs.GATES`.
"""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.judging.result import Evidence, Fact, Suspect, Verdict

R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True)
class GateSettings:
    """The suite's."""

    name: str = "strict"
    max_excess: float = 0.0
    max_runs: int = 20

    def chosen(self, marked: str | None) -> str:
        """A marker's own gate wins."""
        return marked or self.name


@dataclass(frozen=True)
class Plan:
    """How many runs a gate may ask for."""

    runs: int  # those that the user asked for
    sample: int  # those that are made whatever the earlier ones show, and so are a fair sample
    max_runs: int = 0  # with reruns
    peers: int = 1  # the suite's tests under this gate, which share its chance of a false alarm
    stops_from: int | None = None  # after so many, runs that could no longer change the verdict are left out
    must_settle: bool = False  # whether it is an error to be left with a fact that every run broke


class FreshGoldens(Protocol[R_co]):
    """More runs on the golden's model and prompt, made with today's code."""

    def take(self) -> R_co | None:
        """None where there are no more to be had."""

    @property
    def are_like_stored(self) -> bool:
        """Whether today's code is known to do what the golden's did. If not, it may be what changed."""

    @property
    def lack(self) -> str | None:
        """Why there were no more."""


class StoredGoldens(Generic[R_co]):
    """`FreshGoldens` that an earlier comparison bought."""

    lack = None

    def __init__(self, runs: Iterable[R_co] = (), are_like_stored: bool = False) -> None:
        self._runs, self.are_like_stored = iter(runs), are_like_stored

    def take(self) -> R_co | None:
        return next(self._runs, None)


@dataclass(frozen=True)
class Suspicion:
    """What a gate found of single facts. The fields that a `Result` has too mean the same."""

    suspects: tuple[Suspect, ...] = ()
    is_unsettled: bool = False  # every run broke one, and no more may be made
    unlike: tuple[int, ...] = ()  # the places of the golden runs that show the first suspect
    noisy: tuple[Fact, ...] = ()
    runs_to_settle: int = 0
    fresh_goldens: int = 0
    fresh_differ: bool = False  # most of those are unlike the stored ones too


class Gate(Protocol):
    """Judges one test. It is told of each of the candidate's runs in turn: live ones for as long as it `wants_more`.

    `same` must mean that no more runs differed than the marker allows. A gate that excuses more says `unproven`.
    """

    notes: tuple[str, ...]
    least_runs: int  # how many it needs even where a broken rule has settled the verdict

    def add(self, run: Run, matches: bool) -> None: ...

    @property
    def wants_more(self) -> bool: ...

    @property
    def verdict(self) -> Verdict: ...

    def evidence(self) -> Evidence | None:
        """What the checks on the whole suite need from this test, if it takes part in them."""

    def suspicion(self) -> Suspicion: ...


def start_gate(name: str, goldens: Sequence[Run], contract: Contract, plan: Plan, fresh: FreshGoldens[Run]) -> Gate:
    gate: Gate = importlib.import_module(f"{__package__}.{name}").start(goldens, contract, plan, fresh)
    return gate
