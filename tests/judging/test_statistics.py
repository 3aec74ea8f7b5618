"""The gate's arithmetic, against plain enumeration."""

import itertools
import math
import random
from fractions import Fraction

import pytest

from pytest_replay.judging.diff.facts import WHOLE
from pytest_replay.judging.gates.base import Plan, StoredGoldens
from pytest_replay.judging.gates.figures import figures_of
from pytest_replay.judging.gates.looks import SECOND_LEVEL, STEADY_LEVEL, SUITE_LEVEL, TESTS_LEVEL, horizon, looks
from pytest_replay.judging.gates.permutation import interval, p_value, suite_p_value
from pytest_replay.judging.gates.statistical import Tally
from pytest_replay.judging.gates.suite import outcome_of
from pytest_replay.judging.result import Result
from pytest_replay.judging.sample import Sample


def differ(a, b):
    return float(a != b)


def sample(golden, candidate, distance=differ):
    runs = [*golden, *candidate]
    return Sample(len(golden), tuple(tuple(distance(a, b) for b in runs) for a in runs))


def random_sample(rng, goldens, runs):
    """Outcomes that repeat, shares of a log's events, or a distance that depends on which side is golden."""
    distance = rng.choice([differ, lambda a, b: abs(a - b) / 4, lambda a, b: float(b > a)])
    return sample(rng.choices(range(3), k=goldens), rng.choices(range(4), k=runs), distance)


def enumerated(each, steady=False, steadier_side=False):
    """The excess under every labelling, the true one first."""
    size, d = len(each.distances), [[*map(Fraction, row)] for row in each.distances]
    for golden in itertools.combinations(range(size), each.goldens):
        noise = sum(d[i][j] for i in golden for j in golden) / math.perm(each.goldens, 2)
        apart = sum(d[i][j] for i in golden for j in range(size) if j not in golden) / (each.goldens * each.runs)
        if steadier_side and each.runs > 1:
            rest = set(range(size)) - set(golden)
            noise = min(noise, sum(d[i][j] for i in rest for j in rest) / math.perm(each.runs, 2))
        yield 0 if steady and noise else apart - noise


def share_at_least(values, bar):
    return pytest.approx(sum(value >= bar for value in values) / len(values))


def run_to_end(golden, candidate, tests=1, max_runs=20, fresh=""):
    plan, runs = Plan(1, 1, max_runs, tests), iter(candidate)
    tally = Tally(golden, lambda a, b: {WHOLE: differ(a, b)}, plan, StoredGoldens(fresh, are_like_stored=True))
    made = 0
    while tally.wants_more:
        tally.add(run := next(runs), run in golden)
        made += 1
    return tally, made


def test_a_tests_p_value_is_that_of_every_labelling():
    rng = random.Random(1)
    for _ in range(80):
        each = random_sample(rng, rng.randint(2, 5), rng.randint(1, 4))
        assert each.excess == pytest.approx(float(next(enumerated(each))))
        values = [*enumerated(each, steadier_side=True)]
        assert p_value(each, most=1000) == share_at_least(values, values[0])


@pytest.mark.parametrize(("steady", "allowed"), [(False, 0), (True, 0), (False, 0.125)])
def test_a_suites_p_value_is_that_of_every_joint_labelling(steady, allowed):
    rng = random.Random(2)
    for _ in range(15):
        samples = [random_sample(rng, rng.randint(2, 3), rng.randint(1, 2)) for _ in range(3)]
        sums = [*map(sum, itertools.product(*(enumerated(each, steady) for each in samples)))]
        expected = share_at_least(sums, sums[0] - Fraction(allowed) * 3)
        assert suite_p_value(samples, steady=steady, allowed=allowed) == expected


def test_drawn_labellings_and_rounded_sums_stay_close_to_exact():
    rng = random.Random(3)

    def log(goldens, runs):
        places = [rng.random() for _ in range(goldens + runs)]
        return sample(places[:goldens], places[goldens:], lambda a, b: abs(a - b))

    large = log(6, 6)
    assert p_value(large, most=900) == pytest.approx(p_value(large, most=1000), abs=0.05)
    samples = [log(3, 2) for _ in range(4)]
    sums = [*map(sum, itertools.product(*([*map(float, enumerated(each))] for each in samples)))]
    assert suite_p_value(samples) == pytest.approx(sum(each >= sums[0] for each in sums) / len(sums), abs=0.005)


def facts_sample(rng, goldens, runs):
    """Three facts, any of which makes two runs differ."""
    facts = [sample(rng.choices(range(n), k=goldens), rng.choices(range(n + 1), k=runs)).distances for n in (1, 2, 3)]
    whole = tuple(tuple(map(max, *rows)) for rows in zip(*facts, strict=True))
    return Sample(goldens, whole, tuple(facts))


def by_fact(each, **how):
    """Each fact's excess under every labelling."""
    return zip(*(enumerated(Sample(each.goldens, matrix), **how) for matrix in each.matrices), strict=True)


def test_a_p_value_over_several_facts_is_never_below_that_of_every_labelling():
    rng, exact = random.Random(6), 0
    for _ in range(60):
        each = facts_sample(rng, rng.randint(2, 5), rng.randint(1, 4))
        values = [*map(max, by_fact(each, steadier_side=True))]
        true = sum(value >= values[0] for value in values) / len(values)
        assert true - 1e-9 <= p_value(each, most=1000) <= len(each.matrices) * true + 1e-9
        exact += p_value(each, most=1000) == pytest.approx(true)
    assert exact >= 20


def test_the_check_on_steady_facts_takes_each_tests_worst_under_every_labelling():
    rng = random.Random(7)
    for _ in range(10):
        samples = [facts_sample(rng, rng.randint(2, 3), rng.randint(1, 2)) for _ in range(3)]
        sums = [*map(sum, itertools.product(*([*map(max, by_fact(each, steady=True))] for each in samples)))]
        assert suite_p_value(samples, steady=True) == share_at_least(sums, sums[0])


@pytest.mark.parametrize("goldens", [2, 3, 5, 10])
@pytest.mark.parametrize("tests", [1, 50, 1000, 20_000])
def test_no_suite_is_too_large_to_name_a_steady_test(goldens, tests):
    tally, made = run_to_end("a" * goldens, itertools.repeat("b"), tests, fresh=itertools.repeat("a"))
    first, _ = looks(goldens, 1, tests, 20)
    assert (tally.verdict, made, goldens + tally.suspicion().fresh_goldens) == ("diverged", first.runs, first.goldens)
    assert (first.goldens > goldens) == (horizon(goldens, tests) > 20)


@pytest.mark.parametrize(
    ("golden", "fresh", "candidate", "is_unsettled"),
    [
        ("aa", "", "b", True),
        ("aa", "ab", "b", False),  # half of the golden model's runs are like the candidate's
        ("aa", "cdefghij", "klmnopqrstuvwxyz", False),
        ("aaaaa", "b", "b", True),  # too many in a row for the stored ones to be chance
    ],
)
def test_fresh_golden_runs_clear_a_suspect_only_where_chance_could_explain_it(golden, fresh, candidate, is_unsettled):
    tally, _ = run_to_end(golden, itertools.cycle(candidate), tests=1000, fresh=itertools.cycle(fresh))
    assert (tally.verdict, tally.suspicion().is_unsettled) == ("unproven", is_unsettled)


def test_the_order_of_the_tests_changes_no_figure():
    rng = random.Random(4)
    samples = [random_sample(rng, rng.randint(2, 5), rng.randint(1, 3)) for _ in range(30)]
    assert figures_of(samples, 0) == figures_of(rng.sample(samples, 30), 0)


@pytest.mark.parametrize(("goldens", "tests"), [(5, 50), (5, 1), (5, 3), (10, 50), (3, 5), (2, 1)])
def test_a_steady_test_that_always_differs_is_named_at_the_horizon_and_no_sooner(goldens, tests):
    needed = horizon(goldens, tests)
    for candidate in (itertools.repeat("new"), itertools.count()):
        tally, made = run_to_end(["a"] * goldens, candidate, tests=tests)
        assert (tally.verdict, made) == ("diverged", needed)
    assert p_value(sample("a" * goldens, "b" * (needed - 1)), most=1000) > TESTS_LEVEL / tests


@pytest.mark.parametrize("golden", ["aaaab", "aaabb", "aaabc"])
def test_odd_golden_runs_do_not_hide_a_mistake_that_is_now_always_made(golden):
    assert run_to_end(golden, itertools.repeat("new"), tests=8)[0].verdict == "diverged"


@pytest.mark.parametrize(("golden", "runs"), [("aaaab", 2), ("aabbc", 1)])
def test_a_test_that_passes_though_every_run_differed_is_called_too_noisy(golden, runs):
    tally, made = run_to_end(golden, "stuvwxyz", tests=50)
    assert (tally.verdict, tally.evidence().limit, made) == ("unproven", "noise", runs)


def test_the_published_horizon_and_chance_of_a_false_alarm():
    assert (horizon(5, 50), SUITE_LEVEL + STEADY_LEVEL + TESTS_LEVEL + SECOND_LEVEL) == (11, pytest.approx(0.05))


@pytest.mark.parametrize("runs", ["aaaaabbbb", "aaaaabcde", "aaaabbbbb", "aaaabcccc", "aaabbbccc", "aaaaaabbb"])
def test_stopping_early_keeps_false_alarms_within_the_level_and_loses_no_clear_case(runs):
    """With nothing changed, each way of picking the golden runs is as likely as any other."""
    named = []
    for chosen in itertools.combinations(range(9), 5):
        golden, candidate = [runs[i] for i in chosen], [runs[i] for i in range(9) if i not in chosen]
        named.append(run_to_end(golden, candidate, max_runs=4)[0].verdict == "diverged")
        whole = sample(golden, candidate)
        is_rerun = golden.count(candidate[0]) <= 1 and whole.noise < 0.75
        assert named[-1] == (is_rerun and p_value(whole, 1000) <= TESTS_LEVEL)
    assert sum(named) / len(named) <= TESTS_LEVEL


def test_noisy_tests_that_settle_cannot_hide_steady_ones_that_changed():
    runs = [("aaaaa", "b")] * 4 + [("aabcd", "a")] * 20
    tallies = [run_to_end(golden, candidate, max_runs=1)[0] for golden, candidate in runs]
    results = [Result(str(i), "new", each.verdict, evidence=each.evidence()) for i, each in enumerate(tallies)]
    [candidate] = outcome_of(results, ["new"]).candidates
    assert (candidate.passed, candidate.figures.suite_fails, candidate.figures.steady_fails) == (False, False, True)
    assert all(result.passed for result in results)


def test_the_interval_is_never_a_point_and_holds_the_mean_about_as_often_as_it_says():
    assert interval([0] * 50)[1] > 0.05
    rng = random.Random(5)
    found = [interval(rng.choices([1, 0, -0.2], [2, 3, 5], k=30)) for _ in range(400)]
    assert 0.93 <= sum(low <= 0.1 <= high for low, high in found) / len(found) < 1
