"""How far one run is from another in each fact: how many commits of a name it made, and each field's values."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from pytest_replay.cassette.events import Run
from pytest_replay.contract.paths import FieldPath, Tolerances
from pytest_replay.contract.tolerances import Ignore
from pytest_replay.formats.values import Json, canonical, exact_key, members
from pytest_replay.formats.wording import cut
from pytest_replay.judging.diff.run_diff import RunDiff
from pytest_replay.judging.result import Difference, Fact

WHOLE = Fact("run")


def fact_distances(golden: Run, candidate: Run, diff: RunDiff, tolerances: Tolerances) -> dict[Fact, float]:
    """It has a count for each name that either run made. A fact that it lacks is the same in both."""
    names = dict.fromkeys(commit.name for run in (golden, candidate) for commit in run.commits)
    events: dict[Fact, set[str | None]] = defaultdict(set, {Fact("count", name): set() for name in names})
    events[WHOLE] = set()
    if not diff.matches:
        sides = _Made(golden), _Made(candidate)
        for each in diff.differences:
            for fact in (WHOLE, *_facts_of(each, *sides, tolerances)):
                events[fact].add(each.event)
    return {fact: 1.0 if None in found else len(found) / max(diff.events, 1) for fact, found in events.items()}


class _Made:
    """A run's commits, by input event and name."""

    def __init__(self, run: Run) -> None:
        self.counts = Counter((commit.event, commit.name) for commit in run.commits)
        self.values: set[Hashable] = {
            (commit.event, path, exact_key(value))
            for commit in run.commits
            for path, value in _leaves(commit.fields, (commit.name,))
        }

    def has(self, event: str | None, path: FieldPath, value: Json) -> bool:
        return (event, path, exact_key(value)) in self.values


def _facts_of(each: Difference, golden: _Made, candidate: _Made, tolerances: Tolerances) -> Iterator[Fact]:
    if each.kind == "order":
        yield Fact("order")
        return
    old, new = golden.counts[each.event, each.commit], candidate.counts[each.event, each.commit]
    if each.kind == "changed":
        yield Fact("field", each.commit, each.path)
    else:
        yield Fact("rows" if old == new else "count", each.commit)
    # Commits that have no partner still have fields, and one of several may be steady where another varies.
    values, other = (each.candidate, golden) if each.kind == "extra" else (each.golden, candidate)
    for path, value in _leaves(values, (each.commit, *(each.path.split(".") if each.path else ()))):
        tolerance, field = tolerances.at(path)[0], ".".join(path[1:])
        if other.has(each.event, path, value) or isinstance(tolerance, Ignore) or (tolerance and old and new):
            continue
        if each.kind != "changed":
            yield Fact("field", each.commit, field)
        if each.kind != "extra" and old > 1 and each.event is None:
            yield Fact("value", each.commit, field, cut(canonical(value), 200))


def _leaves(value: Json, path: FieldPath) -> Iterator[tuple[FieldPath, Json]]:
    if isinstance(value, dict | list):
        for key, item in members(value).items():
            yield from _leaves(item, (*path, key))
    elif value is not None:
        yield path, value
