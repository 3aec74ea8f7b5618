"""Compares two recordings, with no test to run."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_replay.cassette.events import Cassette, Commit, Reject, Run
from pytest_replay.compare import judge
from pytest_replay.compare.commits import classified
from pytest_replay.compare.contract import Contract, contract_of
from pytest_replay.compare.result import Result
from pytest_replay.compare.runs import compare_run
from pytest_replay.compare.stored import stored_arguments
from pytest_replay.errors import ReplayError


def compare_cassettes(golden: Cassette, candidate: Cassette, name: str, given: Mapping[str, Any]) -> Result:
    """`given` holds marker arguments, which win over those that the cassettes keep."""
    blank = Result(golden.test, name, "same")
    try:
        arguments, notes = stored_arguments(candidate.marker or golden.marker)
        contract = contract_of({**arguments, **given})
        goldens, candidates = (_with_commits(each.runs, contract) for each in (golden, candidate))
        comparisons = [compare_run(goldens, run, contract) for run in candidates]
        result = judge.judged(
            replace(blank, notes=tuple(notes)), goldens, candidates, comparisons, contract, len(candidates)
        )
    except ReplayError as error:
        return replace(blank, verdict="error", message=str(error))
    if failure := next(filter(None, (run.failure for run in candidates)), None):
        return replace(result, verdict="failed", message=failure)
    return result


def _with_commits(runs: Sequence[Run], contract: Contract) -> list[Run]:
    """The commits as they were stored or, given names, those of the stored commits and tool calls that match."""
    if contract.commits is None:
        return list(runs)
    return [_selected(run, contract) for run in runs]


def _selected(run: Run, contract: Contract) -> Run:
    names = [entry for entry in contract.commits or () if isinstance(entry, str)]
    stored = [e for e in run.events if isinstance(e, Commit | Reject) and e.source != "tool"]
    kept = [e for e in stored if any(fnmatch.fnmatchcase(e.name, name) for name in names)]
    taken = {each.name for each in kept}  # a function and its tool often share a name, and are one commit
    fresh = [
        e
        for e in classified(run, contract).events
        if not isinstance(e, Commit | Reject) or (e.source not in ("declared", "row") and e.name not in taken)
    ]
    return replace(run, events=(*fresh, *kept))
