"""How far one run is from another in each fact: how many commits of a name it made, and each field's values."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from pytest_replay.cassette.events import Run
from pytest_replay.judging.diff.run_diff import RunDiff
from pytest_replay.judging.result import Difference, Fact

WHOLE = Fact("run")


def fact_distances(golden: Run, candidate: Run, diff: RunDiff) -> dict[Fact, float]:
    """It has a count for each name that either run made. Use `distance_in` to read it."""
    made = [Counter((commit.event, commit.name) for commit in run.commits) for run in (golden, candidate)]
    events: dict[Fact, set[str | None]] = defaultdict(set, {Fact("count", name): set() for s in made for _, name in s})
    events[WHOLE] = set()
    for each in () if diff.matches else diff.differences:
        for fact in (WHOLE, *_facts_of(each, [side[each.event, each.commit] for side in made])):
            events[fact].add(each.event)
    return {fact: 1.0 if None in found else len(found) / max(diff.events, 1) for fact, found in events.items()}


def _facts_of(difference: Difference, counts: list[int]) -> list[Fact]:
    if difference.kind == "changed":
        return [Fact("field", difference.commit, difference.path)]
    if difference.kind == "order":
        return [Fact("order")]
    if counts[0] == counts[1]:
        return [Fact("rows", difference.commit)]
    # A run that made no such commit differs in each of its fields, whichever those turn out to be.
    return [Fact("count", difference.commit), *[Fact("field", difference.commit)] * (not all(counts))]


def is_fact(key: Fact) -> bool:
    """False for the key that stands for all of a commit's fields."""
    return key.kind != "field" or key.path is not None


def distance_in(fact: Fact, distances: Mapping[Fact, float]) -> float:
    shared = distances.get(Fact("field", fact.commit), 0) if fact.kind == "field" else 0
    return min(distances.get(fact, 0.0) + shared, 1.0)
