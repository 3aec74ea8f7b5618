"""Compares two recordings, with no test to run."""

import fnmatch
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_replay.cassette.events import Cassette, Commit, Reject, Run
from pytest_replay.contract.marker import Contract, contract_of
from pytest_replay.contract.prose import ProseReader
from pytest_replay.contract.stored import stored_arguments
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import did_you_mean
from pytest_replay.judging.diff.run_diff import RunDiff, compare_run
from pytest_replay.judging.gates.statistical import Gate, GateName, Tally
from pytest_replay.judging.result import Result
from pytest_replay.judging.rule_checks import broken_rules, idle_rule
from pytest_replay.judging.stored_runs import with_commits
from pytest_replay.judging.verdict import ONE_RUN, golden_at_fault, judged, noise_hint, stopped, tally_of, unselected


def compare_sets(
    goldens: Sequence[Cassette],
    candidates: Sequence[Cassette],
    name: str,
    given: Mapping[str, Any],
    folders: tuple[bool, bool] = (False, False),
    gate: GateName = "strict",
    reader: ProseReader | None = None,
) -> Iterator[Result]:
    """Pairs by test id. A side that is one cassette, and not a folder, picks its test out of the other side."""
    many_old, many_new = folders[0] or len(goldens) != 1, folders[1] or len(candidates) != 1
    if not (many_old or many_new):
        yield compare_cassettes(goldens[0], candidates[0], name, given, gate, reader=reader)
        return
    old, new = _by_test(goldens, "golden"), _by_test(candidates, "candidate")
    marked = [given.get("gate", (new[test].marker or old[test].marker).get("gate")) for test in old.keys() & new.keys()]
    peers = sum(map(Gate(gate).is_statistical, marked))
    for test in old | new:
        if test in old and test in new:
            yield compare_cassettes(old[test], new[test], name, given, gate, peers, reader)
        elif test in new and (many_old or not old.keys() & new.keys()):
            yield Result(test, name, "unrecorded", message="The golden has no such test.")
        elif test in old and many_new:
            yield Result(test, name, "error", message="The candidate has no run of this test.")


def _by_test(cassettes: Sequence[Cassette], side: str) -> dict[str, Cassette]:
    found: dict[str, Cassette] = {}
    for each in cassettes:
        if found.setdefault(each.test, each) is not each:
            raise ReplayError(f"the {side} holds two recordings of {each.test}; name the folder of one")
    return found


def check_names(globs: Sequence[str], cassettes: Sequence[Cassette], option: str = "--commits") -> None:
    """Raises ReplayError for a glob that could never match."""
    runs = [run for each in cassettes for run in each.runs] if globs else []
    names = {e.name for run in runs for e in run.events if isinstance(e, Commit | Reject)}
    names |= {name for run in runs for name in run.tools}
    for glob in globs:
        if not fnmatch.filter(names, glob):
            raise ReplayError(
                f"{option} {glob!r} matches no commit or tool.{did_you_mean(glob, sorted(names))} "
                f"There are: {', '.join(sorted(names)) or 'none'}"
            )


def check_rules(contract: Contract, cassettes: Sequence[Cassette]) -> None:
    """Raises ReplayError for a rule that names what none of these recordings could produce."""
    runs = [run for each in cassettes for run in each.runs] if contract.rules else []
    if reason := idle_rule(with_commits(runs, contract), contract):
        raise ReplayError(reason)


def has_commits(cassettes: Sequence[Cassette]) -> bool:
    """Whether comparing with these goldens, by their own commits, checks anything."""
    return any(each.marker.get("allow_empty") or any(run.commits for run in each.runs) for each in cassettes)


def usable_runs(cassette: Cassette, side: str) -> tuple[list[Run], list[str]]:
    """The runs that can be compared, and a note that counts the others. Raises ReplayError if there are none."""
    runs = [run for run in cassette.runs if not run.left_out]
    failures = [run.failure for run in cassette.runs if run.left_out]
    if not runs:
        raise ReplayError(f"No {side} run can be compared, as each met a failure: {next(iter(failures), 'no run')}")
    if not failures:
        return runs, []
    return runs, [f"{len(failures)} of {len(cassette.runs)} {side} runs left out after a failure: {failures[0]}"]


def compare_cassettes(
    golden: Cassette,
    candidate: Cassette,
    name: str,
    given: Mapping[str, Any],
    gate: GateName = "strict",
    peers: int = 1,
    reader: ProseReader | None = None,
) -> Result:
    """`given` holds marker arguments, which win over those that the cassettes keep.

    `peers` counts the tests under the statistical gate, which share its chance of a false alarm.
    """
    blank = Result(golden.test, name, "same")
    if candidate.candidate and candidate.candidate.verdict == "unfinished":
        return replace(blank, verdict="error", message="Its comparison was cut short, so these runs cannot be judged.")
    try:
        arguments, notes = stored_arguments(candidate.marker or golden.marker, prose=True)
        if "commits" in given and "rules" not in given and arguments.pop("rules"):
            notes.append("the marker's rules are left out, as they may name commits other than those chosen here")
        contract, reader = contract_of({**arguments, **given}), reader or ProseReader()
        contract = replace(contract, tolerances=contract.tolerances.using(reader))
        reader.recall(candidate.runs)
        (old, old_notes), (new, new_notes) = usable_runs(golden, "golden"), usable_runs(candidate, "candidate")
        notes += old_notes + new_notes
        goldens, candidates = with_commits(old, contract), with_commits(new, contract)
        _check_watched(goldens, candidates, "golden")
        _check_watched(candidates, goldens, "candidate")
        comparisons = [compare_run(goldens, run, contract) for run in candidates]
        tally, used = None, len(candidates)
        # The runs stored for a test that the swap did not touch are the golden's own.
        is_copy = candidate.candidate and candidate.candidate.verdict == "unaffected"
        if Gate(gate).is_statistical(contract.gate) and not (is_copy or any(run.failure for run in candidates)):
            unlimited = Gate(gate, max_runs=sys.maxsize)  # these runs are paid for
            tally = tally_of(goldens, contract, unlimited, unselected(candidate, used), peers)
            if not tally:
                notes.append(ONE_RUN)
        if tally:
            used = _feed(tally, candidates, comparisons, contract)
        blank = replace(blank, notes=tuple(notes))
        result = judged(blank, goldens, candidates[:used], comparisons[:used], contract, used, tally)
        if not result.broken_rule:
            result = golden_at_fault(replace(blank, runs=used), goldens, contract) or result
        result = replace(result, advice=noise_hint(result, goldens, contract, "--gate=statistical"))
    except ReplayError as error:
        return replace(blank, verdict="error", message=str(error))
    if failed := next((run for run in candidates if run.failure), None):
        result = replace(result, verdict="failed", message=str(failed.failure), strain=(), advice=())
        # A run with a failure is stored as diverged only where it was stopped for not ending.
        if candidate.candidate and candidate.candidate.verdict == "diverged":
            return stopped(result, goldens, failed, contract)
    return result


def _feed(tally: Tally[Run], runs: Sequence[Run], comparisons: Sequence[RunDiff], contract: Contract) -> int:
    """Returns how many runs count: those that the gate wanted, or all where one of the rest breaks a rule."""
    used = 0
    while tally.wants_more and used < len(runs):
        tally.add(runs[used], comparisons[used].matches)
        used += 1
    return len(runs) if any(broken_rules(run, contract) for run in runs[used:]) else used


def _check_watched(runs: Sequence[Run], others: Sequence[Run], side: str) -> None:
    """Raises ReplayError where `runs` lack a commit of the `others` only because nothing looked for it."""
    if any(run.source for run in runs):
        return
    watched = {commit.name for run in others for commit in run.commits if commit.source in ("function", "row")}
    seen = {name for run in runs for name in (*run.functions.values(), *run.watches)}
    if not watched <= seen:
        seen |= {each.name for run in runs for each in run.events if isinstance(each, Commit | Reject)}
    if names := ", ".join(sorted(watched - seen)):
        raise ReplayError(
            f"The {side} was stored without watching {names}, so it cannot show whether that happened. "
            "Name the other commits with --commits, or replay the stored runs: pytest --replay-from=DIR"
        )
