"""The one path from a candidate's runs to a verdict. pytest, the command and the Python API all take it."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.prose import Prose
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.explain.distinct import distinct
from pytest_replay.judging.gates.base import FreshGoldens, Gate, GateSettings, Plan, StoredGoldens, start_gate
from pytest_replay.judging.gates.strict import StrictGate
from pytest_replay.judging.gates.suspects import with_suspicion
from pytest_replay.judging.result import Result
from pytest_replay.judging.rule_checks import broken_rules
from pytest_replay.judging.stored_runs import as_watched
from pytest_replay.judging.verdict import Checked, check_run, explained, scored


def feed(gate: Gate, runs: Iterable[Checked], *, are_stored: bool) -> list[Checked]:
    """Gives the gate runs until it has decided, and returns them. One that failed is the last.

    No live run is asked for that is not needed. Stored ones were made all the same, so each of them counts.
    """
    counted: list[Checked] = []
    for each in runs:
        counted.append(each)
        if each.run.failure:
            break
        gate.add(each.run, each.diff.matches)
        is_lost = len(counted) >= gate.least_runs and any(c.broken or c.run.doubts for c in counted)
        if not are_stored and (is_lost or not gate.wants_more):
            break
    return counted


def exact_contract(contract: Contract) -> Contract:
    """For a replay. The model's replies are the same, so only tolerances apply."""
    return replace(contract, order="any", max_missing=0, max_extra=0, max_divergence=0, max_event_divergence=0)


@dataclass(frozen=True)
class Goldens:
    """A test's classified golden runs, and the contract that holds a candidate to them."""

    runs: Sequence[Run]
    contract: Contract

    def at_fault(self, result: Result) -> Result | None:
        """What takes the place of `result` where a golden run breaks a rule, and the candidate's runs do no worse."""
        for number, run in enumerate(() if result.broken_rule or result.verdict == "failed" else self.runs, 1):
            if broken := broken_rules(run, self.contract):
                which = f"Run {number} of the golden" if len(self.runs) > 1 else "The golden itself"
                blank = Result(result.id, result.candidate, "diverged", result.runs, notes=result.notes)
                found = tuple(replace(each, runs=0, first_run=number) for each in broken)
                return replace(blank, message=f"{which} breaks a rule.", differences=found)
        return None

    def judge(
        self, blank: Result, runs: Iterable[Run], gate: str, plan: Plan, fresh: FreshGoldens[Run], *, are_stored: bool
    ) -> Result:
        """`blank` with the verdict on these classified runs. They are taken one by one, as the gate wants them."""
        first = next(runs := iter(runs))
        started = start_gate(gate, as_watched(self.runs, first, self.contract), self.contract, plan, fresh)
        checked = (check_run(self.runs, run, self.contract) for run in itertools.chain([first], runs))
        counted, suspicion = feed(started, checked, are_stored=are_stored), started.suspicion()
        if suspicion.unlike:  # the nearest golden run may be the very one that is as wrong as the candidate
            usual = [self.runs[place] for place in suspicion.unlike]
            counted = [check_run(usual, each.run, self.contract) for each in counted]
        result = scored(blank, started, counted)
        if result.verdict != "failed":
            result = with_suspicion(result, suspicion, len(self.runs), fresh.lack, must_settle=plan.must_settle)
        return explained(result, self.runs, counted, self.contract, noisy=suspicion.noisy)

    def judge_replays(self, blank: Result, replay: Callable[[Run], Run], *, stops_early: bool) -> Result:
        """Each golden run against its own `replay`."""
        exact = exact_contract(self.contract)
        gate = StrictGate(exact, Plan(len(self.runs), len(self.runs), stops_from=1 if stops_early else None))
        counted = feed(gate, (check_run([golden], replay(golden), exact) for golden in self.runs), are_stored=False)
        return explained(scored(blank, gate, counted), self.runs, counted, exact, replayed=True)

    def with_losses(self, result: Result, runs: Sequence[Run]) -> Result:
        """For runs that are accepted. Each may match a golden run, and most golden runs still have no match left."""
        quiet = self.contract.deferring(Prose)
        lost = [golden for golden in self.runs if not any(check_run([golden], run, quiet).diff.matches for run in runs)]
        if result.differences or 2 * len(lost) <= len(self.runs):
            return result
        return replace(result, differences=distinct([check_run(lost, run, quiet).diff.differences for run in runs]))

    def noise_hint(self, result: Result, option: str) -> tuple[str, ...]:
        """For a strict failure on a golden that differs from itself, unless the marker asks for the strict gate."""
        if (
            result.verdict != "diverged"
            or result.evidence
            or self.contract.gate
            or result.broken_rule
            or result.suspects
        ):
            return ()
        distance = Distances(self.contract.deferring(Prose))
        apart = [distance(a, b) > 0 for a, b in itertools.combinations(self.runs, 2)]
        hint = f"The golden's own runs differ in {sum(apart)} of {len(apart)} pairs. To allow for such noise, add "
        return (hint + option,) if any(apart) else ()


def stored_plan(candidate: Cassette, runs: int, peers: int) -> Plan:
    """For the first `runs` of a stored candidate. They are paid for, so a gate may use them all."""
    origin = candidate.candidate
    sample = min(runs, (origin and origin.planned) or runs)
    max_runs = (origin and origin.max_runs) or max(GateSettings.max_runs, runs)
    peers = (origin and origin.peers) or peers  # which decided how many runs were made
    # No more can be bought, so that is an error only where the comparison itself could not settle them.
    return Plan(runs, sample, max_runs, peers, must_settle=bool(origin and origin.unsettled))


def stored_goldens(candidate: Cassette, golden: Cassette, runs: Iterable[Run]) -> FreshGoldens[Run]:
    """`runs` are the candidate's fresh goldens, classified. They speak only for the golden that it met."""
    if not (candidate.candidate and candidate.was_compared_with(golden)):
        return StoredGoldens()
    return StoredGoldens(runs, candidate.candidate.golden_replays)
