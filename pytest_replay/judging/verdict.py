"""From a test's golden and candidate runs to its result, by either gate."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Cassette, Reject, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.prose import Prose
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.diff.run_diff import RunDiff, compare_run
from pytest_replay.judging.effort import effort, strain
from pytest_replay.judging.explain.alignment import aligned
from pytest_replay.judging.explain.departure import call_text, departure
from pytest_replay.judging.gates.statistical import Gate, Tally
from pytest_replay.judging.notes import marker_notes
from pytest_replay.judging.result import Alignment, Difference, Result
from pytest_replay.judging.rule_checks import broken_rules, by_event

ONE_RUN = "judged strictly, as a golden of one run shows no noise; record five for the statistical gate"


def exceeds(mismatches: int, runs: int, contract: Contract) -> bool:
    return mismatches / runs > contract.max_divergence


def is_decided(comparisons: Sequence[RunDiff], runs: int, contract: Contract) -> bool:
    """Whether the rest of the `runs` can no longer change the verdict."""
    mismatches = sum(not each.matches for each in comparisons)
    remaining = runs - len(comparisons)
    could_fail = exceeds(mismatches + remaining, runs, contract) or bool(contract.rules and remaining)
    return exceeds(mismatches, runs, contract) or not could_fail


def tally_of(goldens: Sequence[Run], contract: Contract, gate: Gate, planned: int, tests: int) -> Tally[Run] | None:
    """None where the test is judged strictly. `tests` counts the suite's tests under the statistical gate."""
    if not gate.is_statistical(contract.gate) or len(goldens) < 2:
        return None
    limits = {"planned": planned, "tests": tests, "max_runs": gate.max_runs}
    return Tally(goldens, Distances(contract), max_divergence=contract.max_divergence, **limits)


def unselected(candidate: Cassette, runs: int) -> int:
    """How many of the first `runs` were made whatever the earlier ones showed: only those are a fair sample."""
    return min(runs, (candidate.candidate and candidate.candidate.planned) or runs)


def noise_hint(result: Result, goldens: Sequence[Run], contract: Contract, option: str) -> tuple[str, ...]:
    """For a strict failure on a golden that differs from itself, unless the marker asks for the strict gate."""
    if result.verdict != "diverged" or result.evidence or contract.gate or result.broken_rule:
        return ()
    distance = Distances(contract.deferring(Prose))
    apart = [distance(a, b) > 0 for a, b in itertools.combinations(goldens, 2)]
    hint = f"The golden's own runs differ in {sum(apart)} of {len(apart)} pairs. To allow for such noise, add {option}"
    return (hint,) if any(apart) else ()


def judged(
    blank: Result,
    goldens: Sequence[Run],
    candidates: Sequence[Run],
    comparisons: Sequence[RunDiff],
    contract: Contract,
    planned_runs: int,
    tally: Tally[Run] | None = None,
    *,
    replayed: bool = False,
) -> Result:
    """`blank` with its verdict and the evidence. The runs are classified, and each candidate has its comparison.

    With a `tally` of the same runs, the verdict is the statistical gate's. A broken rule fails under either.
    Runs `replayed` from the goldens are laid beside them only if something is wrong.
    """
    compared = list(zip(candidates, comparisons, strict=True))
    departed = [(run, comparison) for run, comparison in compared if not comparison.matches]
    result = replace(
        blank,
        verdict="diverged" if exceeds(len(departed), planned_runs, contract) else "same",
        runs=len(candidates),
        diverged_runs=len(departed),
        golden_models=models_of(goldens),
        candidate_models=models_of(candidates),
        golden_effort=effort(goldens),
        candidate_effort=effort(candidates),
        notes=(*blank.notes, *marker_notes([*goldens, *candidates], contract)),
    )
    if tally:
        result = replace(result, verdict=tally.verdict, evidence=tally.evidence())
    broken = [broken_rules(run, contract) for run in candidates]
    if any(broken):
        first = next(index for index, found in enumerate(broken) if found)
        failed = sum(bool(found) or not each.matches for found, each in zip(broken, comparisons, strict=True))
        result = _failed_by_rule(result, broken[first], failed)
        compared, departed = [compared[first]], []
    if result.verdict == "same":
        result = replace(result, strain=strain(goldens, candidates))
    shown = departed or [(run, comparison) for run, comparison in compared if comparison.differing]
    failing = [(run, comparison) for run, comparison in compared if run.failure]
    run, comparison = (shown or failing or compared)[0]
    result = replace(result, events=comparison.events, rejects=reject_lines(run))
    if shown:
        result = replace(
            result,
            differences=by_event([*result.differences, *comparison.differences]),
            differing_events=tuple(event for event in comparison.differing if event is not None),
            departure=departure(comparison.nearest, run, contract, next(iter(comparison.differing)), apart=True),
        )
    if (run.failure and not run.events) or (replayed and result.passed and not run.failure):
        return result
    golden = comparison.nearest if shown else _matched(goldens, run, contract)
    numbers = _number(golden, goldens), len(goldens), _number(run, candidates)
    return replace(result, alignment=Alignment(aligned(golden, run, result), *numbers))


def _failed_by_rule(result: Result, breaches: Sequence[Difference], runs: int) -> Result:
    """The test's own check is not why it fails, unless that failed too, and no more runs could change that."""
    evidence = result.evidence
    if evidence and result.verdict != "diverged":
        evidence = replace(evidence, p_value=None, cut_short=False)
    return replace(result, verdict="diverged", evidence=evidence, diverged_runs=runs, differences=tuple(breaches))


def stopped(result: Result, goldens: Sequence[Run], run: Run, contract: Contract) -> Result:
    """`result` as a divergence, for a `run` that was stopped for not ending, perhaps after all the right commits."""
    result, shown = replace(result, verdict="diverged"), result.alignment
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


def golden_at_fault(blank: Result, goldens: Sequence[Run], contract: Contract) -> Result | None:
    """The result where one of these classified golden runs breaks a rule."""
    for number, run in enumerate(goldens, 1):
        if broken := broken_rules(run, contract):
            which = f"Run {number} of the golden" if len(goldens) > 1 else "The golden itself"
            return replace(blank, verdict="diverged", message=f"{which} breaks a rule.", differences=tuple(broken))
    return None


def models_of(runs: Sequence[Run]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(model for run in runs for model in run.models))


def reject_lines(run: Run) -> tuple[str, ...]:
    return tuple(f"{call_text(reject.name, reject.fields)}: {reject.reason}" for reject in run.of(Reject))
