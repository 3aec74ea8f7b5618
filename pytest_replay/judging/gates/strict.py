"""The strict gate: a test fails once more of its runs differ than `max_divergence` allows.

It also fails where the candidate settles on what only a few of the golden runs do.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.prose import Prose
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.gates.base import FreshGoldens, Gate, Plan, Suspicion
from pytest_replay.judging.gates.own_check import OwnCheck
from pytest_replay.judging.result import Verdict

_FEWEST_GOLDENS = 4  # among fewer, no outcome is rare


def start(goldens: Sequence[Run], contract: Contract, plan: Plan, fresh: FreshGoldens[Run]) -> Gate:
    if len(goldens) < _FEWEST_GOLDENS or not plan.max_runs:
        return StrictGate(contract, plan)
    measure = Distances(contract.deferring(Prose)).by_fact  # every run that it sees is already allowed
    return StrictGate(contract, plan, own=OwnCheck(goldens, measure, replace(plan, sample=1), fresh))


class StrictGate:
    """`own` follows the runs that match some golden run."""

    least_runs = 1

    def __init__(
        self, contract: Contract, plan: Plan, notes: tuple[str, ...] = (), own: OwnCheck[Run] | None = None
    ) -> None:
        self._contract, self._plan, self.notes, self._own = contract, plan, notes, own
        self._made = self._mismatches = 0

    def add(self, run: Run, matches: bool) -> None:
        self._made += 1
        self._mismatches += not matches
        if self._exceeds(self._mismatches):
            self._own = None
        elif self._own and matches:
            self._own.add(run, matches)

    @property
    def wants_more(self) -> bool:
        left = self._plan.runs - self._made
        could_fail = self._exceeds(self._mismatches + left) or bool(self._contract.rules)
        is_open = could_fail and self.verdict == "same"
        is_due = left > 0 and (is_open or self._made < (self._plan.stops_from or self._plan.runs))
        return is_due or bool(self._own and self._own.runs and self._own.wants_more)

    @property
    def verdict(self) -> Verdict:
        return "diverged" if self._exceeds(self._mismatches) or (self._own and self._own.is_proven) else "same"

    def evidence(self) -> None:
        return None

    def suspicion(self) -> Suspicion:
        return self._own.suspicion() if self._own and self._own.runs else Suspicion()

    def _exceeds(self, mismatches: int) -> bool:
        return mismatches / max(self._plan.runs, self._made) > self._contract.max_divergence
