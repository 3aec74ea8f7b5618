"""From the results of all tests to a verdict on each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_replay.compare.result import Result
from pytest_replay.compare.statistical import Figures, figures_of


@dataclass(frozen=True)
class CandidateOutcome:
    """`failure` is what is wrong with the suite as a whole, beyond any one test."""

    name: str
    results: tuple[Result, ...]
    failure: str | None = None
    figures: Figures | None = None  # where any test was judged statistically

    @property
    def measured(self) -> list[Result]:
        """The tests behind the figures. A failure that a test is marked to expect does not count against the suite."""
        return [result for result in self.results if result.evidence and not result.expected]

    @property
    def passed(self) -> bool:
        return bool(self.results) and not self.failure and all(r.passed or r.expected for r in self.results)


@dataclass(frozen=True)
class Outcome:
    candidates: tuple[CandidateOutcome, ...]

    @property
    def results(self) -> list[Result]:
        return [result for candidate in self.candidates for result in candidate.results]


def outcome_of(results: Sequence[Result], names: Sequence[str], max_excess: float = 0) -> Outcome:
    """The same whatever order the results came in."""
    ordered = sorted(results, key=lambda result: result.id)
    names = [name for name in names if any(result.candidate == name for result in results)] or names
    candidates = (_candidate(name, [r for r in ordered if r.candidate == name]) for name in names)
    return Outcome(tuple(_with_figures(candidate, max_excess) for candidate in candidates))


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


def _with_figures(candidate: CandidateOutcome, max_excess: float) -> CandidateOutcome:
    samples = [result.evidence.sample for result in candidate.measured if result.evidence]
    if not samples:
        return candidate
    figures, failure = figures_of(samples, max_excess), candidate.failure
    if figures.suite_fails:
        failure = f"{candidate.name} differs from the golden more than the golden differs from itself."
    elif figures.steady_fails:
        failure = f"{candidate.name} changes tests that are steady in the golden more often than chance explains."
    return replace(candidate, failure=failure, figures=figures)
