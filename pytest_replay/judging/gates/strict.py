"""The strict gate: a test fails once more of its runs differ than `max_divergence` allows."""

from collections.abc import Sequence

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.judging.gates.base import Gate, Plan
from pytest_replay.judging.result import Verdict


def start(goldens: Sequence[Run], contract: Contract, plan: Plan) -> Gate:
    return StrictGate(contract, plan)


class StrictGate:
    least_runs = 1

    def __init__(self, contract: Contract, plan: Plan, notes: tuple[str, ...] = ()) -> None:
        self._contract, self._plan, self.notes = contract, plan, notes
        self._left, self._mismatches = plan.runs, 0

    def add(self, run: Run, matches: bool) -> None:
        self._left -= 1
        self._mismatches += not matches

    @property
    def wants_more(self) -> bool:
        could_fail = self._exceeds(self._mismatches + self._left) or bool(self._contract.rules)
        is_open = could_fail and not self._exceeds(self._mismatches)
        return self._left > 0 and (is_open or not self._plan.stops_early)

    @property
    def verdict(self) -> Verdict:
        return "diverged" if self._exceeds(self._mismatches) else "same"

    def evidence(self) -> None:
        return None

    def _exceeds(self, mismatches: int) -> bool:
        return mismatches / self._plan.runs > self._contract.max_divergence
