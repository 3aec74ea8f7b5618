"""Which fields count as different."""

import decimal
from datetime import timedelta

import pytest

from pytest_replay import TIMESTAMP, UUID, Ignore, Normalized, Unordered, Within
from pytest_replay.cassette.events import Commit, Run, ToolResult
from pytest_replay.contract.marker import Contract, contract_of
from pytest_replay.contract.tools import is_look_up
from pytest_replay.judging.diff.run_diff import compare_run
from pytest_replay.judging.tool_calls import is_rejected


def changed(golden, candidate, tolerances=None, source="function"):
    old, new = (Run((Commit(name="c", fields=fields, source=source),)) for fields in (golden, candidate))
    return [each.path for each in compare_run([old], new, contract_of({"tolerances": tolerances or {}})).differences]


@pytest.mark.parametrize(
    ("golden", "candidate", "tolerance", "same"),
    [
        (25, 25.0, None, True),
        ("25", 25, None, False),
        (True, 1, None, False),
        ([0], [False], None, False),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1.0}, None, True),
        ({}, [], None, False),
        (2**53 + 1, float(2**53), None, False),
        ({"__private": 1}, {"__private": 2}, None, False),
        (20.00, 20.01, Within(abs=0.01), True),
        ("20.00", 20.01, Within(abs=0.01), True),
        (20.00, 20.011, Within(abs=0.01), False),
        (100, 105, Within(rel=0.05), True),
        (100, 94.9, Within(rel=0.05), False),
        (1, True, Within(abs=5), False),
        (1, "NaN", Within(abs=5), False),
        (1, "1e999999999", Within(abs=5), False),
        (1, None, Within(abs=5), False),
        ("2026-01-01T10:00:00Z", "2026-01-01T11:00:30+01:00", Within(abs=timedelta(minutes=1)), True),
        ("2026-01-01T10:00:00", "2026-01-01T10:02:00", Within(abs=timedelta(minutes=1)), False),
        ("2026-01-01T10:00:00Z", "2026-01-01T10:00:00", Within(abs=timedelta(minutes=1)), False),
        ("20260101", "20261231", Within(abs=timedelta(days=1)), False),
        ("20260131", "2026-02-01", Within(abs=timedelta(days=1)), True),
        ("1767261600", 1767261630, Within(abs=timedelta(minutes=1)), True),
        ("Straße  é", " STRASSE e\u0301\n", Normalized(), True),
        ("ab", "a b", Normalized(), False),
        ([1, 2, 2], [2, 1, 2], Unordered(), True),
        ([1, 2, 2], [2, 1, 1], Unordered(), False),
        ([1], {"a": 2}, Ignore(), True),
        ([1, 2], [3], lambda old, new: sum(old) == sum(new), True),
    ],
)
def test_a_value_against_its_tolerance(golden, candidate, tolerance, same):
    assert (not changed({"x": golden}, {"x": candidate}, tolerance and {"c.x": tolerance})) == same


def test_the_applications_decimal_context_does_not_widen_a_tolerance():
    with decimal.localcontext(prec=2):
        assert changed({"x": 100}, {"x": 204}, {"c.x": Within(abs=100)}) == ["x"]


def test_every_differing_field_is_named():
    golden, candidate = {"a": {"b": [1, 2, 3], "c": 1}, "d": 1}, {"a": {"b": [1, 9], "c": 1.0}, "e": 1}
    assert changed(golden, candidate) == ["a.b.1", "a.b.2", "d", "e"]
    assert sorted(changed(golden, candidate, {"c.a.*.5": Ignore()})) == ["a.b.1", "a.b.2", "d", "e"]


def test_null_equals_absent_only_in_what_a_model_wrote():
    assert changed({"a": {"b": None}}, {"a": {}}, source="tool") == []
    assert changed({"a": {"b": None}}, {"a": {}}) == ["a.b"]


def test_the_longer_path_wins_and_then_the_one_with_fewer_wildcards():
    golden, candidate = {"items": [{"price": 1, "note": "a"}], "a.b": 1}, {"items": [{"price": 3, "note": "b"}]}
    assert changed(golden, candidate, {"c": Ignore(), "c.items.*.price": Within(abs=1)}) == ["items.0.price"]
    assert changed(golden, {}, {"c": Ignore(), "c.items.*.price": Within(abs=1)}) == ["items.0.price"]
    tolerances = {"c.items.*.*": Ignore(), "c.items.*.price": Within(abs=1), ("c", "a.b"): Ignore()}
    assert changed(golden, candidate, tolerances) == ["items.0.price"]


def test_tolerances_below_an_unordered_list_still_apply():
    golden, candidate = {"x": [{"p": 1}, {"p": 2}]}, {"x": [{"p": 3}, {"p": 2}]}
    assert changed(golden, candidate, {"c.x": Unordered(), "c.x.*.p": Within(abs=1)}) == []


@pytest.mark.parametrize("arguments", [{}, {"abs": -1}, {"abs": "1"}, {"abs": timedelta(1), "rel": 1}])
def test_a_within_that_means_nothing_is_refused(arguments):
    with pytest.raises((TypeError, ValueError), match="Within"):
        Within(**arguments)


def test_volatile_values_map_one_to_one_and_clock_readings_freely():
    a, b, c, d = (f"{n}" * 8 + "-0000-4000-8000-" + "0" * 12 for n in range(1, 5))

    def run(ids):
        commits = (Commit(name=name, fields={"id": value}) for name, value in zip("xy", ids, strict=True))
        return Run(tuple(commits), minted={value.replace("-", ""): "" for value in ids})

    def same(golden, candidate):
        old, new = map(run, (golden, candidate))
        return compare_run([old], new, contract_of({"volatile": [UUID, TIMESTAMP]})).matches

    assert same([a, a], [c, c])
    assert same([a, b], [c, d])
    assert not same([a, a], [c, d])
    assert not same([a, b], [c, c])
    assert not same([a, b], [b, a])
    assert same(["2026-01-01 10:00:00"] * 2, ["2026-01-01 10:00:00", "2026-01-01 10:00:01"])


@pytest.mark.parametrize(
    ("content", "rejected"),
    [
        ("Error: no such order", True),
        ('{"error": "no"}', True),
        ("An error occurred while running the tool. Please try again.", True),
        ("amount: too high\n\nFix the errors and try again.", True),
        ('{"error": null, "id": 1}', False),
        ("Errors found: 0", False),
        ("Refunded after an error in billing", False),
    ],
)
def test_which_tool_results_are_rejects(content, rejected):
    assert is_rejected(ToolResult(name="t", content=content, call=0, position=0), Contract()) == rejected


def test_a_look_up_is_told_by_its_first_word():
    look_ups = ["get_order", "getOrder", "ListOrders", "mcp__shop__search-items", "shop.find"]
    writes = ["getaway_booking", "check_in", "update_list", "listen"]
    assert [name for name in look_ups + writes if is_look_up(name, Contract())] == look_ups


def test_a_function_sees_its_whole_value_even_where_a_longer_path_has_a_tolerance():
    tolerances = {"c": lambda old, new: abs(old["n"] - new["n"]) < 5 and old["m"] == new["m"], "c.m": Within(abs=1)}
    assert changed({"n": 1, "m": 1}, {"n": 2, "m": 2}, tolerances) == []
    assert changed({"n": 1, "m": 1}, {"n": 9, "m": 9}, tolerances) == ["m", ""]
