"""What every gate is given, and what it must answer.

A gate is a module of this folder with a function `start(goldens, contract, plan) -> Gate`, named in `hookspecs.GATES`.
"""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.judging.result import Evidence, Verdict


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
    max_runs: int = sys.maxsize
    peers: int = 1  # the suite's tests under this gate, which share its chance of a false alarm
    stops_early: bool = False  # whether to leave out runs that could no longer change the verdict


class Gate(Protocol):
    """Judges one test. It is told of each of the candidate's runs in turn, for as long as it `wants_more`.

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


def start_gate(name: str, goldens: Sequence[Run], contract: Contract, plan: Plan) -> Gate:
    gate: Gate = importlib.import_module(f"{__package__}.{name}").start(goldens, contract, plan)
    return gate
