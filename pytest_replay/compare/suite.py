"""From the results of all tests to a verdict on each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_replay.compare.result import Result


@dataclass(frozen=True)
class CandidateOutcome:
    """`failure` is what is wrong with the suite as a whole, beyond any one test."""

    name: str
    results: tuple[Result, ...]
    failure: str | None = None

    @property
    def passed(self) -> bool:
        return bool(self.results) and not self.failure and all(r.passed or r.expected for r in self.results)


@dataclass(frozen=True)
class Outcome:
    candidates: tuple[CandidateOutcome, ...]

    @property
    def results(self) -> list[Result]:
        return [result for candidate in self.candidates for result in candidate.results]


def outcome_of(results: Sequence[Result], names: Sequence[str]) -> Outcome:
    """The same whatever order the results came in."""
    ordered = sorted(results, key=lambda result: result.id)
    return Outcome(tuple(_candidate(name, [r for r in ordered if r.candidate == name]) for name in names))


def _candidate(name: str, results: list[Result]) -> CandidateOutcome:
    failure = None
    untouched = [result for result in results if result.touched is False]
    if untouched and all(result.passed and not result.touched for result in results):
        models = ", ".join(dict.fromkeys(model for result in untouched for model in result.candidate_models))
        failure = (
            f"The swap {name} touches no request of any test, so it was never tried. "
            f"The tests use {models or 'no model'}; check the old model's name or the old prompt's text."
        )
    return CandidateOutcome(name, tuple(results), failure)
