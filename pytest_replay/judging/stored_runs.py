"""The commits of runs that are read from a file, where no marker is at hand to work them out."""

import fnmatch
from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Commit, Reject, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.judging.commits import classified


def with_commits(runs: Sequence[Run], contract: Contract) -> list[Run]:
    """The commits as they were stored or, given names, those of the stored commits and tool calls that match."""
    if contract.commits is None:
        # No marker chose the commits of an imported run, so `reads` and `rejected` still can.
        return [classified(run, contract) if run.source else run for run in runs]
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
    # Rules read the order, so each stored commit stays where it was, and each fresh one after its cause.
    places = {id(event): index for index, event in enumerate(run.events)}
    place, ordered = 0, []
    for event in (*fresh, *kept):
        place = places.get(id(event), place)
        ordered.append((place, event))
    return replace(run, events=tuple(event for _, event in sorted(ordered, key=lambda pair: pair[0])))
