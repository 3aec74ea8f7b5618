"""The statistical gate's findings, for a reader who knows no statistics."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_replay.formats.wording import cut, listed, plural
from pytest_replay.judging.gates.figures import Figures
from pytest_replay.judging.gates.looks import STEADY_LEVEL, SUITE_LEVEL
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
    yield from suspect_lines(candidate)
    yield from _worst_test_lines(_measured(candidate))
    yield "What this run could not see:"
    yield from (f"  {line}" for line in blind_spots(candidate, figures))


def _measured(candidate: CandidateOutcome) -> list[tuple[Result, Evidence]]:
    return [(result, result.evidence) for result in candidate.measured if result.evidence]


def beyond_noise_line(result: Result) -> Iterator[str]:
    """Why a test's own check failed it."""
    evidence, facts = result.evidence, listed([str(each.fact) for each in result.suspects])
    runs = f"its {result.golden_runs or (evidence and evidence.sample.goldens)} golden runs"
    fresh = f" (with {plural(result.fresh_goldens, 'fresh golden run')})" if result.fresh_goldens else ""
    if result.verdict != "diverged" or not (facts or (evidence and evidence.p_value)):
        return
    if facts:
        golden = f"{runs} {'all' if all(each.steady for each in result.suspects) else 'mostly'} agree on {facts}"
    else:
        noise = evidence.sample.noise if evidence else 0
        golden = f"{runs} differ among themselves by {_share(noise)}" if noise else f"{runs} all agree"
    if not evidence:
        yield f"more than noise{fresh}: {golden}, and the candidate has settled on what only the others do"
    elif evidence.p_value:
        tries = round(1 / evidence.p_value)
        yield f"more than noise: {golden}, and chance alone gives this about once in {tries:,} tries{fresh}"


def suspect_lines(candidate: CandidateOutcome) -> Iterator[str]:
    """The tests that passed though a fact seems to have changed, and those facts."""
    if tests := candidate.suspects:
        yield "Suspects, which more runs could settle, the strongest first:"
    for result in tests[: 2 * _MOST_TESTS]:
        yield f"  {short_name(result)}: {suspects_text(result)}"
    if rest := tests[2 * _MOST_TESTS :]:
        yield f"  and {len(rest)} more; a JSON report lists them all"
    facts = Counter(str(each.fact) for result in tests for each in result.suspects)
    if shared := [f"{fact} in {count} tests" for fact, count in facts.most_common() if count > 1]:
        yield f"  most often: {listed(shared)}"


def suspects_text(result: Result) -> str:
    first = result.suspects[0]
    facts = listed([str(each.fact) for each in result.suspects], 2)
    golden = "every golden run" if first.steady else "most golden runs"
    return f"{first.runs} of {plural(result.runs, 'run')} left {golden}, in {facts}"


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
        which = f"how often a run breaks a fact that the golden runs agree on, over {plural(figures.steady, 'test')}"
        rows += [
            ("steady", _share(figures.steady_broken), which),
            ("", "", _chance(figures.steady_p_value, STEADY_LEVEL)),
        ]
    return (f"  {name:<9} {value:>7}  {meaning}" for name, value, meaning in rows)


def shows_steady(figures: Figures) -> bool:
    """Whether the check on steady facts adds anything to the check on all tests."""
    return figures.steady > 0 and (figures.noise > 0 or figures.steady_fails > figures.suite_fails)


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def _chance(p: float, level: float) -> str:
    finding = "more than chance explains" if p <= level else "overall, this could be chance"
    return f"{finding} ({p_text(p)}; fails at {level} or less)"


def _worst_test_lines(tests: Sequence[tuple[Result, Evidence]]) -> Iterator[str]:
    found = [(result, each) for result, each in tests if each.sample.excess > 0 or not result.passed]
    found.sort(key=lambda test: (test[0].passed, -test[1].sample.excess))
    if found:
        yield "Tests that carry the difference, with their excess before any rerun:"
    for result, evidence in found[:_MOST_TESTS]:
        places = ", ".join(places_of(result))
        how = "left most golden runs" if result.suspects and not result.suspects[0].steady else "matched no golden run"
        what = f"{result.diverged_runs} of {plural(result.runs, 'run')} {how}: {cut(places)}"
        what = what if result.diverged_runs else "it did what only some golden runs do"
        yield f"  {_points(evidence.sample.excess):>7}  {short_name(result)} {result.verdict}; {what}"
    if rest := found[_MOST_TESTS:]:
        yield f"  and {len(rest)} more; a JSON report lists them all"


def blind_spots(candidate: CandidateOutcome, figures: Figures) -> Iterator[str]:
    """What this run could not see."""
    tests, passes = _measured(candidate), not candidate.fails_gate
    if passes and figures.too_small:
        yield "The suite is too small or too noisy to fail as a whole. More tests, or more runs of each, would help."
    elif passes and figures.bound > 0:
        yield f"An excess of up to {_points(figures.bound)} is not ruled out. More tests would narrow that."
    elif passes:
        yield "The candidate keeps to what the golden runs do, but may prefer the worst of that."
    if any(each.limit != "runs" for _, each in tests):
        yield "A rare fault: a test fails alone only if one of its facts changes in nearly all of its runs."
    if names := [short_name(result) for result, each in tests if each.limit == "noise"]:
        yield f"{plural(len(names), 'test')} too noisy to judge alone: {listed(names)}. Only steadier facts count."
    if facts := Counter(str(fact) for _, each in tests for fact in each.noisy).most_common():
        yield f"Any change in what always varies: {listed([fact for fact, _ in facts])}. A tolerance can calm a field."
    if short := [each for _, each in tests if each.limit == "runs"]:
        yield (
            f"{plural(len(short), 'test')} with too few golden runs to judge alone: with {short[0].sample.goldens}, "
            f"the horizon is {short[0].horizon} runs, above replay_max_runs. Raise that, or record more."
        )


def _share(share: float) -> str:
    return f"{share:.1%}"


def _points(excess: float) -> str:
    return f"{excess:+.1%}"
