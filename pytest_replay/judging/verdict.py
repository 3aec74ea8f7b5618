"""From a candidate's runs, each checked against the golden, and their gate to the test's result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_replay.cassette.events import Reject, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.prose import Prose
from pytest_replay.judging.diff.run_diff import RunDiff, compare_run
from pytest_replay.judging.effort import effort, more_effort
from pytest_replay.judging.explain.alignment import aligned
from pytest_replay.judging.explain.departure import call_text, departure
from pytest_replay.judging.gates.base import Gate
from pytest_replay.judging.notes import marker_notes
from pytest_replay.judging.result import RUNAWAY, Alignment, Difference, Result
from pytest_replay.judging.rule_checks import broken_rules, by_event
from pytest_replay.judging.stored_runs import as_watched


@dataclass(frozen=True)
class Checked:
    """A classified run, how its commits differ from the golden's, and the rules that it broke."""

    run: Run
    diff: RunDiff
    broken: Sequence[Difference] = ()

    @property
    def departs(self) -> bool:
        return bool(self.broken) or not self.diff.matches


def check_run(goldens: Sequence[Run], run: Run, contract: Contract) -> Checked:
    return Checked(run, compare_run(as_watched(goldens, run, contract), run, contract), broken_rules(run, contract))


def scored(blank: Result, gate: Gate, counted: Sequence[Checked]) -> Result:
    """`blank` with the verdict on the runs that the gate was fed. No gate excuses a failure or a broken rule."""
    result = replace(
        blank,
        runs=len(counted),
        diverged_runs=sum(each.departs for each in counted),
        differences=next((tuple(each.broken) for each in counted if each.broken), ()),
        notes=(*blank.notes, *gate.notes),
    )
    runs = [each.run for each in counted]
    if failure := runs[-1].failure:
        return _earned(replace(result, verdict="failed", message=failure), runs)
    evidence = gate.evidence()
    verdict = gate.verdict
    if result.differences and verdict != "diverged":
        # The gate's own check is not why it fails, and no more runs could change that.
        verdict, evidence = "diverged", evidence and replace(evidence, p_value=None, cut_short=False)
    return _earned(replace(result, verdict=verdict, evidence=evidence), runs)


def _earned(result: Result, runs: Sequence[Run]) -> Result:
    """A pass over doubt is an error. Beside any other verdict, doubt is a note."""
    doubts = doubts_in(runs)
    if doubts and result.passed:
        return replace(result, verdict="error", message="\n".join(doubts), evidence=None)
    return replace(result, notes=(*result.notes, *doubts))


def doubts_in(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(doubt.message for run in runs for doubt in run.doubts))


def explained(
    result: Result, goldens: Sequence[Run], counted: Sequence[Checked], contract: Contract, *, replayed: bool = False
) -> Result:
    """`result` with the evidence for its verdict. Runs `replayed` from the goldens are shown only if they fail."""
    candidates, shown = [each.run for each in counted], _most_telling(counted)
    run, diff = shown.run, shown.diff
    result = replace(
        result,
        golden_models=models_of(goldens),
        candidate_models=models_of(candidates),
        golden_effort=effort(goldens),
        candidate_effort=effort(candidates),
        more_effort=more_effort(goldens, candidates) if result.verdict == "same" else (),
        events=diff.events,
        rejects=reject_lines(run),
        notes=(*result.notes, *marker_notes([*goldens, *candidates], contract)),
    )
    if run.failure and not run.events:  # it never began, so it left the golden nowhere
        return replace(result, differences=())
    if diff.differing:
        result = replace(
            result,
            differences=by_event([*result.differences, *diff.differences]),
            differing_events=tuple(event for event in diff.differing if event is not None),
            departure=departure(diff.nearest, run, contract, next(iter(diff.differing)), apart=True),
        )
    if replayed and result.passed:
        return result
    golden = diff.nearest if diff.differing else _matched(goldens, run, contract)
    numbers = _number(golden, goldens), len(goldens), _number(run, candidates)
    result = replace(result, alignment=Alignment(aligned(golden, run, result), *numbers))
    return stopped(result, goldens, run, contract) if (run.failure or "").startswith(RUNAWAY) else result


def _most_telling(counted: Sequence[Checked]) -> Checked:
    """The first run that failed, else that broke a rule, else that differs beyond what is allowed, else at all."""
    return min(counted, key=lambda c: (not c.run.failure, not c.broken, not c.departs, not c.diff.differing))


def stopped(result: Result, goldens: Sequence[Run], run: Run, contract: Contract) -> Result:
    """`result` as a divergence, for a `run` that was stopped for not ending, perhaps after all the right commits."""
    result, shown = replace(result, verdict="diverged", diverged_runs=max(result.diverged_runs, 1)), result.alignment
    if result.departure or not shown:
        return result
    golden, event = goldens[shown.golden_run - 1], run.chats[-1].event if run.chats else None
    result = replace(result, departure=departure(golden, run, contract, event))
    return replace(result, alignment=replace(shown, rows=aligned(golden, run, result)))


def _matched(goldens: Sequence[Run], run: Run, contract: Contract) -> Run:
    """The golden run nearest to one that differs in nothing. No model is consulted."""
    commits, quiet = run.commits, contract.deferring(Prose)
    equal = (golden for golden in goldens if len(goldens) == 1 or golden.commits == commits)
    return next(equal, None) or min(goldens, key=lambda golden: len(compare_run([golden], run, quiet).differences))


def _number(run: Run, runs: Sequence[Run]) -> int:
    """A golden run may be a copy that lacks the rows of a table which is no longer watched."""
    for number, each in enumerate(runs, 1):
        if each is run or (each.events and run.events and each.events[0] is run.events[0]):
            return number
    return 1


def models_of(runs: Sequence[Run]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(model for run in runs for model in run.models))


def reject_lines(run: Run) -> tuple[str, ...]:
    return tuple(f"{call_text(reject.name, reject.fields)}: {reject.reason}" for reject in run.of(Reject))
