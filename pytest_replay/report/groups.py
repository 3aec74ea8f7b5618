"""Differences gathered by commit and field, so that one cause behind many failures reads as one."""

from dataclasses import dataclass

from pytest_replay.judging.gates.suite import CandidateOutcome
from pytest_replay.judging.result import Difference, Result
from pytest_replay.report.text import place_text


@dataclass(frozen=True)
class Group:
    """The tests that differ in one place, each with its first difference there. Failing tests come first."""

    place: str
    found: tuple[tuple[Result, Difference], ...]

    @property
    def failing(self) -> int:
        return sum(result.fails for result, _ in self.found)


def groups_of(candidate: CandidateOutcome) -> list[Group]:
    """Sorted by failing tests, most first. Differences that the marker allows, or that were accepted, are left out."""
    places: dict[str, dict[str, tuple[Result, Difference]]] = {}
    for result in sorted(candidate.results, key=lambda result: not result.fails):
        for each in result.differences if not result.passed or result.verdict == "unproven" else ():
            places.setdefault(place_text(each), {}).setdefault(result.id, (result, each))
    groups = [Group(place, tuple(found.values())) for place, found in places.items()]
    return sorted(groups, key=lambda group: (-group.failing, -len(group.found)))
