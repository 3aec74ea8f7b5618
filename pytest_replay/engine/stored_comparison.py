"""Judges a stored candidate where there is no test to run, and so no marker but the one in a cassette's header."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.contract.marker import contract_of
from pytest_replay.contract.prose import ProseReader
from pytest_replay.contract.stored import left_out_of, stored_arguments, stored_commits
from pytest_replay.engine.comparison import Goldens, stored_goldens, stored_plan
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json
from pytest_replay.judging.commits import classified
from pytest_replay.judging.gates.base import GateSettings
from pytest_replay.judging.hand_edits import unedited
from pytest_replay.judging.result import UNFINISHED, Result
from pytest_replay.judging.seen import seen_in, total
from pytest_replay.judging.stored_runs import check_watched, usable_runs, with_commits

_CHOOSE_COMMITS = ("commits", "reads", "http_reads", "rejected")
_RECLASSIFY = ("reads", "rejected")
_JUDGED = ("same", "unproven", "diverged")
_CAN_TELL = "To judge these runs by the test's own marker, offline: pytest --replay-from=DIR"


def compare_cassettes(
    golden: Cassette,
    candidate: Cassette,
    name: str,
    given: Mapping[str, Any],
    gate: str = "strict",
    peers: int = 1,
    reader: ProseReader | None = None,
) -> Result:
    """`given` holds marker arguments, which win over the stored ones. `peers` is as in a gate's `Plan`."""
    reader = reader or ProseReader()
    result = by_stored_marker(golden, candidate, name, given, gate, peers, reader)
    reason = result.verdict != "error" and _cannot_tell(golden, candidate, given, result)
    is_outdated = candidate.candidate and not candidate.was_compared_with(golden) and not golden.runs[0].source
    if not reason and is_outdated and golden.marker != candidate.marker and not given.keys() - {"gate"}:
        other = by_stored_marker(golden, replace(candidate, marker=golden.marker), name, given, gate, peers, reader)
        if other.passed != result.passed:
            reason = (
                "It cannot be told here whether these runs pass: the golden has changed since they were compared. "
                f"They are {result.verdict} by the marker of that time, and {other.verdict} by the golden's."
            )
    if reason:
        return Result(golden.test, name, "error", message=reason, advice=(_CAN_TELL,), notes=result.notes)
    return result


def stored_marker(golden: Cassette, candidate: Cassette) -> dict[str, Json]:
    """The one that the candidate was compared under. An imported candidate has none."""
    return candidate.marker if candidate.marker or candidate.candidate else golden.marker


def by_stored_marker(
    golden: Cassette,
    candidate: Cassette,
    name: str,
    given: Mapping[str, Any],
    gate: str,
    peers: int,
    reader: ProseReader,
) -> Result:
    """The result by as much of the marker as is stored, even where the rest might change it."""
    blank, pytest_said = Result(golden.test, name, "same"), candidate.candidate and candidate.candidate.verdict
    if pytest_said == UNFINISHED:
        return replace(blank, verdict="error", message="Its comparison was cut short, so these runs cannot be judged.")
    try:
        goldens, runs, fresh, notes = _comparable(golden, candidate, given, reader)
        seen = (seen_in(run, goldens.contract, swapped=True, held=bool(pytest_said)) for run in runs)
        blank = replace(blank, notes=notes, seen=total(seen))
        # The runs stored for a test that the swap did not touch may be the golden's own, which show no noise.
        gate = "strict" if pytest_said == "unaffected" else GateSettings(gate).chosen(goldens.contract.gate)
        plan, bought = stored_plan(candidate, len(runs), peers), stored_goldens(candidate, golden, fresh)
        result = goldens.judge(blank, runs, gate, plan, bought, are_stored=True)
        result = goldens.at_fault(result) or result
        if (pytest_said, result.verdict) == ("unaffected", "same"):
            return replace(result, verdict="unaffected")
        return replace(result, advice=goldens.noise_hint(result, "--gate=statistical"))
    except ReplayError as error:
        return Result(golden.test, name, "error", message=str(error))


def _comparable(
    golden: Cassette, candidate: Cassette, given: Mapping[str, Any], reader: ProseReader
) -> tuple[Goldens, list[Run], list[Run], tuple[str, ...]]:
    """Both sides' runs and the fresh golden ones, with their commits, and notes on what is left out."""
    marker = stored_marker(golden, candidate)
    arguments, notes = stored_arguments(marker, prose=True)
    if "commits" in given and "rules" not in given and arguments.pop("rules"):
        notes.append("the marker's rules are left out, as they may name commits other than those chosen here")
    (old, old_notes), (new, new_notes) = usable_runs(golden, "golden"), usable_runs(candidate, "candidate")
    reader.recall(new)
    # Where pytest compared the candidate with this very golden, the candidate's marker is the one that held for both.
    is_shared = candidate.was_compared_with(golden) and "commits" not in given
    commits = stored_commits(marker) if is_shared else {}
    contract = contract_of({**arguments, **commits, **given}).using(reader)
    fresh = list(candidate.fresh_goldens)
    if commits:
        old, new, fresh = ([classified(run, contract) for run in side] for side in (old, new, fresh))
    elif is_shared:
        old, new, fresh = ([*map(unedited, side)] for side in (old, new, fresh))
        notes += [
            f"{key}= is left out, as the stored marker cannot be applied again" for key in _RECLASSIFY if key in given
        ]
    else:
        old, new, fresh = (with_commits(side, contract) for side in (old, new, fresh))
        check_watched(old, new, "golden")
        check_watched(new, old, "candidate")
    return Goldens(old, contract), new, fresh, (*notes, *old_notes, *new_notes)


def _cannot_tell(golden: Cassette, candidate: Cassette, given: Mapping[str, Any], result: Result) -> str | None:
    """Why pytest, with the whole marker, might not give `result`. A user who gives a marker asks something else."""
    origin = candidate.candidate
    if origin is None:
        return None
    if origin.broken_rule and result.passed and not given.keys() & {"rules", "commits"}:
        return f"It cannot be told here whether these runs keep their rules: pytest found {origin.broken_rule} broken."
    if given.keys() - {"gate"}:
        return None
    if not candidate.was_compared_with(golden):
        return _golden_changed(golden, candidate, result)
    # Under every gate, `same` means that no more runs differed than the marker allows.
    disagrees = origin.verdict in _JUDGED and (origin.verdict == "same") != (result.verdict == "same")
    # Without its function, a tolerance looks like noise, which the statistical gate excuses.
    if disagrees or (origin.verdict == "diverged" and result.passed and _left_out(candidate)):
        return (
            f"It cannot be told here whether these runs pass: pytest found them {origin.verdict}, and by the part of "
            f"the marker that is stored they would be {result.verdict}."
        )
    return None


def _golden_changed(golden: Cassette, candidate: Cassette, result: Result) -> str | None:
    since, left_out = "the golden has changed since the candidate was compared", _left_out(golden, candidate)
    theirs, ours = ([each.marker.get(key) for key in _CHOOSE_COMMITS] for each in (golden, candidate))
    if "commits" in left_out or ("commits" in golden.marker and "commits" in candidate.marker and theirs != ours):
        return (
            f"It cannot be told here which commits count: {since}, and their markers may name different ones. "
            "Choose them with --commits."
        )
    is_unaffected = candidate.candidate and candidate.candidate.verdict == "unaffected"
    if result.verdict not in ("same", "unaffected") and (is_unaffected or "tolerances" in left_out):
        why = "the swap did not touch these runs" if is_unaffected else "a tolerance is a function"
        return f"It cannot be told here whether these runs pass: {since}, and {why}."
    return None


def _left_out(*cassettes: Cassette) -> set[str]:
    return {name for each in cassettes for name in left_out_of(each.marker)}
