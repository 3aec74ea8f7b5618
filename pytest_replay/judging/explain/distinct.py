"""Every distinct difference of every run, so that nobody accepts a run that they were not shown."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from pytest_replay.formats.values import exact_key
from pytest_replay.judging.result import Difference, Fact, Suspect
from pytest_replay.judging.rule_checks import by_event


def distinct(by_run: Sequence[Sequence[Difference]], suspects: Iterable[Suspect] = ()) -> tuple[Difference, ...]:
    """Each with the number of runs that had it. Broken rules come first, and then what bears on the `suspects`."""
    found = by_run[0] if len(by_run) == 1 else _merged(by_run)
    facts = {replace(s.fact, kind="field", value=None) if s.fact.value else s.fact for s in suspects}
    return by_event(sorted(found, key=lambda each: (each.kind != "rule", bool(facts) and fact_of(each) not in facts)))


def fact_of(difference: Difference) -> Fact:
    if difference.kind == "changed":
        return Fact("field", difference.commit, difference.path)
    return Fact("order") if difference.kind == "order" else Fact("count", difference.commit)


def _merged(by_run: Sequence[Sequence[Difference]]) -> list[Difference]:
    first: dict[Hashable, tuple[Difference, int]] = {}
    runs = Counter[Hashable]()
    for number, differences in enumerate(by_run, 1):
        repeats = Counter[Hashable]()  # two equal extra refunds in one run are two differences
        for each in differences:
            place = each.kind, each.commit, each.path, each.event, each.key, each.absent, each.rule, each.reason
            repeats[key := (place, exact_key(each.golden), exact_key(each.candidate))] += 1
            first.setdefault((key, repeats[key]), (each, number))
            runs[key, repeats[key]] += 1
    return [replace(each, runs=runs[key], first_run=number) for key, (each, number) in first.items()]
