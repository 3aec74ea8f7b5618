"""The statistical gate of one test: how often to run it, and whether it differs by more than noise."""

from collections.abc import Sequence
from typing import Generic, Literal, TypeVar

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.diff.facts import WHOLE
from pytest_replay.judging.gates.base import FreshGoldens, Gate, Plan, Suspicion
from pytest_replay.judging.gates.fact_table import Measure
from pytest_replay.judging.gates.own_check import OwnCheck
from pytest_replay.judging.gates.strict import StrictGate
from pytest_replay.judging.result import Evidence, Verdict

R = TypeVar("R")

_ONE_RUN = "judged strictly, as a golden of one run shows no noise; record five for the statistical gate"


def start(goldens: Sequence[Run], contract: Contract, plan: Plan, fresh: FreshGoldens[Run]) -> Gate:
    if len(goldens) < 2:
        return StrictGate(contract, plan, notes=(_ONE_RUN,))
    return Tally(goldens, Distances(contract, every_field=True).by_fact, plan, fresh, contract.max_divergence)


class Tally(Generic[R]):
    """The plan's `sample` is made whatever its runs show, and only they count for the suite."""

    notes: tuple[str, ...] = ()

    def __init__(
        self, goldens: Sequence[R], measure: Measure[R], plan: Plan, fresh: FreshGoldens[R], max_divergence: float = 0
    ) -> None:
        self._own, self._plan = OwnCheck(goldens, measure, plan, fresh, max_divergence), plan
        self.least_runs, self._matched = plan.sample, False

    def add(self, run: R, matches: bool) -> None:
        self._own.add(run, matches)
        self._matched |= matches

    @property
    def wants_more(self) -> bool:
        return self._own.wants_more

    @property
    def verdict(self) -> Verdict:
        return "diverged" if self._own.is_proven else "unproven" if self._own.differs else "same"

    def suspicion(self) -> Suspicion:
        return self._own.suspicion()

    def evidence(self) -> Evidence:
        own = self._own
        noisy = own.noisy_facts()
        return Evidence(
            sample=own.table.sample(own.stored, own.runs[: self.least_runs]),
            horizon=own.horizon,
            p_value=own.p_value,
            limit=self._limit(WHOLE in noisy),
            cut_short=self.wants_more,
            noisy=tuple(fact for fact in noisy if fact != WHOLE),
            is_blind=self._plan.must_settle and (not own.looks or noisy == own.table.facts(own.stored)),
        )

    def _limit(self, is_noisy: bool) -> Literal["runs", "noise"] | None:
        if not self._own.looks:
            return "runs"
        # Where even runs that all differ did not fail the test, the golden's noise hid them.
        is_hidden = self.verdict == "unproven" and not (self._matched or self.wants_more or self.suspicion().suspects)
        return "noise" if is_hidden or (is_noisy and self.verdict != "diverged") else None
