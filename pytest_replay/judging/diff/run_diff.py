"""Compares a run with the golden runs, event by event."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from pytest_replay.cassette.events import Commit, Input, Reject, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.formats.gc_pause import gc_paused
from pytest_replay.judging.diff.commit_lists import CommitLists, are_identical
from pytest_replay.judging.diff.fields import Fields
from pytest_replay.judging.diff.volatile import Links
from pytest_replay.judging.result import Difference


@dataclass(frozen=True)
class RunDiff:
    """`differing` maps each event beyond tolerance to its differences. None is outside any event."""

    differing: dict[str | None, list[Difference]]
    events: int
    nearest: Run  # the golden run that the first difference was measured against
    matches: bool

    @property
    def differences(self) -> list[Difference]:
        return [difference for found in self.differing.values() for difference in found]


@dataclass(frozen=True)
class _Golden:
    run: Run
    commits: dict[str | None, list[Commit]]
    fields: Fields


@gc_paused()
def compare_run(goldens: Sequence[Run], candidate: Run, contract: Contract, *, every_field: bool = False) -> RunDiff:
    """The runs must be classified. Each event may match any golden run.

    Unless `every_field`, a field that needs a judge is passed over where another already differs.
    """
    made = _by_event(candidate)
    sides = [
        _Golden(g, _by_event(g), Fields(contract.tolerances, Links(g, candidate, contract), every_field))
        for g in goldens
    ]
    names = dict.fromkeys(chain(*(side.commits for side in sides), made))
    rejects = {(reject.event, reject.name): reject.reason for reject in candidate.of(Reject)}
    differing: dict[str | None, list[Difference]] = {}
    nearest = None
    for event in names:
        if mismatch := _least_mismatch(sides, event, made.get(event, []), contract):
            golden, found = mismatch
            nearest = nearest or golden
            differing[event] = [
                replace(each, rejected=rejects.get((event, each.commit))) if each.kind == "missing" else each
                for each in found
            ]
    events = len(names) - 1  # None is no event
    matches = None not in differing and len(differing) / max(events, 1) <= contract.max_event_divergence
    return RunDiff(differing, events, nearest or goldens[0], matches)


def _least_mismatch(
    goldens: Sequence[_Golden], event: str | None, made: list[Commit], contract: Contract
) -> tuple[Run, list[Difference]] | None:
    """The golden run that differs least in this event, and how. None if any is within tolerance."""
    for golden in goldens:
        if are_identical(golden.commits.get(event, ()), made):
            return None
    attempts = []
    # A golden run with equal commits goes first, as it needs no judge.
    for golden in sorted(goldens, key=lambda golden: golden.commits.get(event) != made):
        found = _differences(golden.commits.get(event, []), made, golden.fields, contract)
        if not found:
            return None
        attempts.append((golden.run, found))
    return min(attempts, key=lambda attempt: len(attempt[1]))


def _differences(old: list[Commit], new: list[Commit], fields: Fields, contract: Contract) -> list[Difference]:
    wrote = any(commit.source != "answer" for commit in chain(old, new))
    if contract.commits is None and wrote and _has_answer(old) != _has_answer(new):
        # The answer stands in only where nothing was written. Here one side wrote: show that.
        old, new = ([], new) if _has_answer(old) else (old, [])
    for stage in fields.stages:
        found = CommitLists(old, new, stage).differences(strict_order=contract.order == "strict")
        if found := _beyond_allowance(found, contract):
            return found
    return []


def _has_answer(commits: list[Commit]) -> bool:
    return any(commit.source == "answer" for commit in commits)


def _by_event(run: Run) -> dict[str | None, list[Commit]]:
    commits: dict[str | None, list[Commit]] = defaultdict(list)
    for event in run.of(Input):
        commits[event.event] = []
    commits[None] = []
    for commit in run.commits:
        commits[commit.event].append(commit)
    return commits


def _beyond_allowance(found: list[Difference], contract: Contract) -> list[Difference]:
    """A changed commit is never excused as one missing and one extra: that would let any amount pass."""
    for kind, most in (("missing", contract.max_missing), ("extra", contract.max_extra)):
        if sum(each.kind == kind for each in found) <= most:
            found = [each for each in found if each.kind != kind]
        elif most:
            found = [replace(each, allowed=f"{most} {kind}") if each.kind == kind else each for each in found]
    return found
