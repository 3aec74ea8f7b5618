"""What one model's runs of one task show."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.contract.marker import Contract, contract_of
from pytest_replay.contract.prose import ProseReader
from pytest_replay.contract.stored import stored_arguments
from pytest_replay.errors import ReplayError
from pytest_replay.judging.datasheet.fingerprint import letters_of
from pytest_replay.judging.datasheet.formulas import mean
from pytest_replay.judging.datasheet.traces import Trace, trace_of
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.diff.run_diff import compare_run
from pytest_replay.judging.rule_checks import broken_rules
from pytest_replay.judging.stored_runs import with_commits

_FULL_REWARD = 1 - 1e-6


@dataclass(frozen=True)
class Task:
    """`passes` and `broke` have an entry for each run of which that is known."""

    runs: Sequence[Run]
    left_out: int
    noise: float | None
    passes: Sequence[bool]
    broke: Sequence[bool]
    traces: Sequence[Trace]
    letters: Sequence[str]
    notes: Sequence[str]


def task_of(cassette: Cassette, golden: Cassette | None, given: Mapping[str, Any], reader: ProseReader) -> Task:
    """`given` holds marker arguments, which win over those that the cassette keeps."""
    arguments, notes = stored_arguments(cassette.marker or (golden.marker if golden else {}), prose=True)
    usable = [run for run in cassette.runs if not run.left_out]
    own, contract = contract_of(arguments), contract_of({**arguments, **given}).using(reader)
    reader.recall(usable)
    runs = with_commits(usable, contract)
    broke: list[bool] = []
    try:
        broke = [bool(broken_rules(run, own)) for run in with_commits(usable, own)] if own.rules else []
    except ReplayError as error:
        notes.append(f"its rules are not counted: {error}")
    noise, passes = None, []
    try:
        goldens = with_commits([run for run in golden.runs if not run.left_out], contract) if golden else None
        found = [_passes(run, runs, goldens, contract) for run in runs]
        faults = zip(found, broke or [False] * len(runs), strict=True)
        passes = [passed and not fault for passed, fault in faults if passed is not None]
        if len(runs) > 1:
            noise = mean(itertools.starmap(Distances(contract), itertools.permutations(runs, 2)))
    except ReplayError as error:
        notes.append(f"its runs could not all be compared: {str(error).splitlines()[0]}")
    # A cassette cannot store a rule that is a function. Without it, we cannot tell that a run kept every rule.
    has_all_rules = len(own.rules) == len(cassette.marker.get("rules", own.rules))
    return Task(
        runs=runs,
        left_out=len(cassette.runs) - len(runs),
        noise=noise,
        passes=passes,
        broke=broke if has_all_rules else [],
        traces=[trace_of(run, contract) for run in runs],
        letters=[letters for run in runs for letters in letters_of(run, contract)],
        notes=notes,
    )


def _passes(run: Run, peers: list[Run], goldens: list[Run] | None, contract: Contract) -> bool | None:
    """A golden run would always match itself, so it has to match one of the others."""
    if run.reward is not None:
        return run.reward >= _FULL_REWARD
    if goldens is None:
        goldens = [each for each in peers if each is not run]
    if not goldens:
        return None
    return not run.failure and compare_run(goldens, run, contract).matches
