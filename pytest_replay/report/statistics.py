"""The statistical gate's findings, for a reader who knows no statistics."""

from collections.abc import Iterator, Sequence

from pytest_replay.formats.wording import cut, listed, plural
from pytest_replay.judging.gates.statistical import STEADY_LEVEL, SUITE_LEVEL, Figures
from pytest_replay.judging.gates.suite import CandidateOutcome
from pytest_replay.judging.result import Evidence, Result
from pytest_replay.report.decisions import decided
from pytest_replay.report.text import places_of, short_name

_MOST_TESTS = 5


def gate_lines(candidate: CandidateOutcome) -> Iterator[str]:
    """Whether to ship, the figures, where the difference lies, and what the suite could not have seen."""
    if not (figures := candidate.figures):
        return
    yield str(decided(candidate))
    yield from _figure_lines(figures)
    yield from _worst_test_lines(_measured(candidate))
    yield "What this run could not see:"
    yield from (f"  {line}" for line in blind_spots(candidate, figures))


def _measured(candidate: CandidateOutcome) -> list[tuple[Result, Evidence]]:
    return [(result, result.evidence) for result in candidate.measured if result.evidence]


def beyond_noise_line(result: Result) -> Iterator[str]:
    """Why a test's own check failed it."""
    evidence = result.evidence
    if evidence and evidence.p_value and result.verdict == "diverged":
        noise, runs = evidence.sample.noise, f"its {evidence.sample.goldens} golden runs"
        golden = f"{runs} differ among themselves by {_share(noise)}" if noise else f"{runs} all agree"
        tries = round(1 / evidence.p_value)
        yield f"more than noise: {golden}, and chance alone gives this about once in {tries:,} tries"


def _figure_lines(figures: Figures) -> Iterator[str]:
    low, high = figures.interval
    allowed = f"; {_points(figures.max_excess)} is allowed" if figures.max_excess else ""
    likely = f"{_points(low)} to {_points(high)} (95% interval)"
    rows = [
        ("noise", _share(figures.noise), f"how often two golden runs differ, over {plural(figures.tests, 'test')}"),
        ("candidate", _share(figures.noise + figures.excess), "how often a candidate run differs from a golden run"),
        ("excess", _points(figures.excess), f"the gap{allowed}; on tasks like these, {likely}"),
        ("", "", _chance(figures.p_value, SUITE_LEVEL)),
    ]
    if shows_steady(figures):
        which = f"the excess in the {plural(figures.steady, 'test')} whose golden runs all agree"
        rows += [
            ("steady", _points(figures.steady_excess), which),
            ("", "", _chance(figures.steady_p_value, STEADY_LEVEL)),
        ]
    return (f"  {name:<9} {value:>7}  {meaning}" for name, value, meaning in rows)


def shows_steady(figures: Figures) -> bool:
    """Whether the check on the steady tests adds anything to the check on all tests."""
    return figures.steady > 0 and (figures.steady < figures.tests or figures.steady_fails > figures.suite_fails)


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def _chance(p: float, level: float) -> str:
    finding = "more than chance explains" if p <= level else "overall, this could be chance"
    return f"{finding} ({p_text(p)}; fails at {level} or less)"


def _worst_test_lines(tests: Sequence[tuple[Result, Evidence]]) -> Iterator[str]:
    found = [(result, each) for result, each in tests if each.sample.excess > 0 or result.verdict != "same"]
    found.sort(key=lambda test: (test[0].passed, -test[1].sample.excess))
    if found:
        yield "Tests that carry the difference, with their excess before any rerun:"
    for result, evidence in found[:_MOST_TESTS]:
        places = ", ".join(places_of(result))
        what = f"{result.diverged_runs} of {plural(result.runs, 'run')} matched no golden run: {cut(places)}"
        what = what if result.diverged_runs else "it did what only some golden runs do"
        yield f"  {_points(evidence.sample.excess):>7}  {short_name(result)} {result.verdict}; {what}"
    if rest := found[_MOST_TESTS:]:
        yield f"  and {len(rest)} more; a JSON report lists them all"


def blind_spots(candidate: CandidateOutcome, figures: Figures) -> Iterator[str]:
    """What this run could not see."""
    tests, passes = _measured(candidate), not candidate.fails_gate
    if passes and figures.too_small:
        yield "The suite is too small or too noisy to fail as a whole. More tests, or more runs of each, would help."
    elif passes and figures.interval[1] > 0:
        yield f"An excess of up to {_points(figures.interval[1])} is not ruled out. More tests would narrow that."
    elif passes:
        yield "The candidate keeps to what the golden runs do, but may prefer the worst of that."
    if horizons := sorted({each.horizon for _, each in tests if not each.limit}):
        runs = " to ".join(map(str, dict.fromkeys([horizons[0], horizons[-1]])))
        yield f"A rare fault: a test fails alone only if it differs in nearly all of {runs} runs (the horizon)."
    if names := [short_name(result) for result, each in tests if each.limit == "noise"]:
        yield f"{plural(len(names), 'test')} too noisy to judge alone: {listed(names)}. Tolerances can calm a test."
    if short := [each for _, each in tests if each.limit == "runs"]:
        yield (
            f"{plural(len(short), 'test')} with too few golden runs to judge alone: with {short[0].sample.goldens}, "
            f"the horizon is {short[0].horizon} runs, above replay_max_runs. Raise that, or record more."
        )
    if stored := [(short_name(result), each.horizon) for result, each in tests if each.cut_short]:
        yield (
            f"{plural(len(stored), 'test')} that might fail with {max(runs for _, runs in stored)} runs, "
            f"where fewer are stored: {listed([name for name, _ in stored])}."
        )


def _share(share: float) -> str:
    return f"{share:.1%}"


def _points(excess: float) -> str:
    return f"{excess:+.1%}"
