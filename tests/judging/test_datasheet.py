"""The datasheet's statistics against their definitions, and its reading of a run's steps."""

import itertools
import math
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay import UUID
from pytest_replay.cassette.events import Cassette, Commit, ModelCall, Response, Run, ToolCall, ToolResult
from pytest_replay.contract.marker import Contract, contract_of
from pytest_replay.contract.prose import ProseReader
from pytest_replay.judging.commits import classified
from pytest_replay.judging.datasheet.fingerprint import fingerprint_of, letters_of
from pytest_replay.judging.datasheet.formulas import likeness, pass_k, percentile, rate_of
from pytest_replay.judging.datasheet.sheet import datasheet_of
from pytest_replay.judging.datasheet.tasks import task_of
from pytest_replay.judging.datasheet.traces import trace_of

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)
LOOK, OTHER, REFUND = ("get_order", {"order_id": "7"}), ("get_order", {"order_id": "8"}), ("refund", {"order_id": "7"})


def run(*turns, result="ok"):
    """Each turn is text, or a list of tool calls."""
    events = []
    for number, turn in enumerate(turns):
        text, calls = (turn, ()) if isinstance(turn, str) else ("", tuple(ToolCall(*call) for call in turn))
        wire = {"dialect": "", "url": "", "request": {}, "response": Response(200)}
        events.append(ModelCall(model="scripted", text=text, tool_calls=calls, offered=("refund",), **wire))
        events += [ToolResult(name=c.name, content=result, call=number, position=i) for i, c in enumerate(calls)]
    return classified(Run(tuple(events)), Contract())


def sheet(*runs):
    return datasheet_of("scripted", [task_of(Cassette("task", runs), None, {}, ProseReader())], lambda call: None)


def test_none_of_140_may_still_be_2_67_percent():
    rate = rate_of(0, 140)
    assert (rate.low, round(rate.high, 4), rate_of(0, 0)) == (0, 0.0267, None)


@quick
@given(st.integers(0, 500), st.integers(1, 500))
def test_wilsons_bounds_are_where_the_score_test_turns(count, others):
    rate, mirrored = rate_of(count, count + others), rate_of(others, count + others)
    assert 0 <= rate.low <= rate.rate < rate.high < 1
    assert mirrored.high == pytest.approx(1 - rate.low)
    for bound in filter(None, (rate.low, rate.high)):
        assert abs(rate.rate - bound) / math.sqrt(bound * (1 - bound) / rate.total) == pytest.approx(1.959964)


@quick
@given(st.lists(st.lists(st.booleans(), max_size=6), min_size=1, max_size=5))
def test_pass_k_is_the_share_of_draws_that_all_pass(tasks):
    found = pass_k(tasks)
    assert len(found) == max(map(len, tasks))
    for k, (chance, count) in enumerate(found, 1):
        shares = [fmean(map(all, itertools.combinations(runs, k))) for runs in tasks if len(runs) >= k]
        assert (chance, count) == (pytest.approx(fmean(shares)), len(shares))


def edits(a, b):
    if not (a and b):
        return len(a) + len(b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


@quick
@given(st.lists(st.lists(st.sampled_from([-1, -2, "a", 97]), max_size=4), min_size=2, max_size=4))
def test_likeness_is_one_minus_the_normalized_edit_distance(runs):
    pairs = itertools.combinations(runs, 2)
    assert likeness(runs) == pytest.approx(fmean(1 - edits(a, b) / max(len(a), len(b), 1) for a, b in pairs))


@quick
@given(st.lists(st.floats(0, 100), min_size=1, max_size=40), st.sampled_from([50, 95]))
def test_a_percentile_is_the_least_value_that_covers_its_share(values, percent):
    covering = [each for each in values if 100 * sum(v <= each for v in values) >= percent * len(values)]
    assert percentile(values, percent) == min(covering)


def test_another_amount_lowers_determinism_though_the_tool_path_is_the_same():
    found = sheet(*(run([LOOK], [("refund", {"order_id": "7", "amount": amount})]) for amount in (25, 25.0, 250)))
    assert found.determinism_parts == {"plan": None, "tool_path": 1, "states": None, "output": pytest.approx(2 / 3)}
    assert (found.determinism, found.reproducibility, found.noise) == pytest.approx((5 / 6, 2 / 3, 2 / 3))
    assert found.pass_k == pytest.approx([2 / 3, 1 / 3, 0])


def test_a_detour_lowers_reproducibility_and_makes_no_noise():
    found = sheet(run([REFUND]), run([LOOK], [REFUND]))
    assert (found.reproducibility, found.commit_reproducibility, found.noise) == (0.5, 1, 0)


def test_plans_and_states_count_where_the_log_has_them():
    def planned(last):
        return run(f'{{"plan": ["look", "{last}"]}}', [("move", {"state": "open"})], [("move", {"state": last})])

    parts = sheet(planned("paid"), planned("void")).determinism_parts
    assert (parts["plan"], parts["states"]) == (0.5, 0.5)


def test_one_run_shows_no_steadiness():
    found = sheet(run([REFUND]))
    assert (found.noise, found.reproducibility, found.determinism, found.broken_rules) == (None,) * 4
    assert (found.pass_k, found.usd, found.input_tokens) == ([], None, None)


def test_volatile_values_and_free_order_do_not_count():
    ids = [digit * 8 + "-0000-4000-8000-" + "0" * 12 for digit in "12"]
    a, b = ((Commit(name="open", fields={"id": each}), Commit(name="close", fields={})) for each in ids)
    for marker, equal in (({"volatile": [UUID]}, True), ({}, False), ({"volatile": [UUID], "order": "strict"}, False)):
        assert (trace_of(Run(a), contract_of(marker)) == trace_of(Run(b[::-1]), contract_of(marker))) is equal


@pytest.mark.parametrize(
    ("turns", "result", "letters"),
    [
        (["Let me see.", [LOOK], "Found it.", [REFUND], [LOOK], "Done."], "ok", "PEPXV"),
        ([[REFUND], [OTHER], [LOOK]], "ok", "XEE"),
        ([[REFUND, LOOK], [LOOK]], "ok", "XEV"),
        ([[REFUND], [LOOK]], "Error: too late", "XE"),
        ([[("place_order", {"item": "boots"})], [OTHER]], '{"id": 8}', "XV"),
        ([[("add_to_cart", {"item": "boots"})], [("get_cart", {})], [("get_time", {})]], "ok", "XVE"),
    ],
)
def test_each_step_gets_its_letter(turns, result, letters):
    assert letters_of(run(*turns, result=result), Contract()) == [letters]


def test_patterns_overlap_and_never_span_two_runs():
    found = fingerprint_of(["PEPEPX", "VPE", "PXV"])
    assert (found.plan_explore_plan, found.execute_to_verify, found.plan_share) == (2, 0.5, 5 / 12)
