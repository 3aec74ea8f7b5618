"""Rules on imported runs, through `compare`."""

import sys
from dataclasses import replace

import pytest

import pytest_replay
from pytest_replay import Before, Compensated, Limit, Never, Once, ReplayError, Transitions, compare
from pytest_replay.cassette.events import Cassette, ModelCall, Origin, ToolResult, Usage
from pytest_replay.importers.reading import read_recordings
from tests.contract.rules.cases import CASES, DECLINED, EMAIL, FLIGHT, LOOK_UPS, LOOSE, REFUND, TOOLS, VERIFY
from tests.importers.samples import chat, lines

NAMES = {name: getattr(pytest_replay, name) for name in pytest_replay.__all__}


@pytest.fixture
def imported(tmp_path):
    def answered(step):
        return [*map(answered, step)] if isinstance(step, list) else (*step, "Error: no" if "fail" in step[1] else "ok")

    def run_of(*script):
        tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
        (tmp_path / "run.jsonl").write_text(lines(chat(*answered(list(script)), tools=tools)))
        return read_recordings(tmp_path / "run.jsonl").runs[0]

    return run_of


def judged(golden, candidate, *rules, **more):
    return compare(golden, candidate, rules=list(rules), reads=list(LOOK_UPS), **eval(f"dict({LOOSE})", NAMES), **more)


def with_calls(run, **changes):
    return replace(run, events=tuple(replace(e, **changes) if isinstance(e, ModelCall) else e for e in run.events))


@pytest.mark.parametrize(("rule", "script", "reason"), CASES)
def test_each_rule_is_kept_and_broken(imported, rule, script, reason):
    found = judged(imported(), imported(*script), eval(rule, NAMES))
    assert found.verdict == ("diverged" if reason else "same"), found
    assert all(each.kind == "rule" and each.steps for each in found.differences)
    assert not reason or reason in str(found)


def test_the_golden_must_keep_the_rules_too(imported):
    found = judged(imported(REFUND), imported(VERIFY, REFUND), Before("verify", "refund"))
    assert not found
    assert "The golden itself breaks a rule" in str(found)


def test_a_run_that_the_statistical_gate_had_no_need_of_is_checked(imported):
    good, bad = imported(VERIFY, REFUND), imported(REFUND)
    golden, origin = Cassette("t", (good,) * 5), Origin("new", "", "", "same", planned=1)
    for last, verdict in ((good, "same"), (bad, "diverged")):
        candidate = Cassette("t", (good, last), candidate=origin)
        assert judged(golden, candidate, Before("verify", "refund"), gate="statistical").verdict == verdict


def test_a_step_that_is_tried_again_unchanged_needs_no_undo(imported):
    retried = imported(FLIGHT, DECLINED, DECLINED)
    last = retried.of(ToolResult)[-1]
    cured = replace(retried, events=tuple(replace(e, content="ok") if e is last else e for e in retried.events))
    rule = Compensated({"book_flight": "cancel_flight"})
    assert (judged(imported(), retried, rule).verdict, judged(imported(), cured, rule).verdict) == ("diverged", "same")


def test_tokens_and_cost_are_bounded_and_an_unknown_figure_is_not_nothing(imported):
    bare = imported(REFUND)
    counted = with_calls(bare, usage=Usage(40, 10))
    priced = with_calls(counted, usd=0.05)
    assert judged(priced, priced, Limit(tokens=100, usd=0.1))
    assert "took 100 tokens" in str(judged(priced, priced, Limit(tokens=99)))
    assert "cost $0.1 " in str(judged(priced, priced, Limit(usd=0.09)))
    for run, limit, words in (
        (bare, Limit(tokens=9), ": the model reported no"),
        (counted, Limit(usd=9), "replay_prices"),
    ):
        found = judged(run, run, limit)
        assert found.verdict == "error"
        assert words in str(found)
    assert judged(counted, counted, Limit(usd=9), Never("refund")).verdict == "diverged"


def test_a_function_sees_a_copy_of_the_steps_and_their_order(imported):
    def rule(run):
        verify, refund, email = run.steps
        assert [(step.kind, step.result) for step in run.steps] == [("tool", "ok"), ("commit", "ok"), ("commit", "ok")]
        assert (run.commits, run.answer) == ([refund, email], "Done.")
        assert refund.follows(verify)
        assert email.fields.pop("order") and email.follows(refund), "the email did not wait"

    run = imported(VERIFY, REFUND, EMAIL)
    assert judged(run, run, rule, rule)
    assert "rule: the email did not wait" in str(judged(run, imported(VERIFY, [REFUND, EMAIL]), rule))


@pytest.mark.parametrize(
    ("rule", "words"),
    [(lambda run: None, "returned None"), (lambda run: "too much", "True or False"), (lambda run: 1 / 0, "Zero")],
)
def test_a_function_that_does_not_judge_is_an_error(imported, rule, words):
    found = judged(imported(REFUND), imported(REFUND), rule)
    assert found.verdict == "error"
    assert words in str(found)


def test_pytests_own_outcomes_do_not_escape_from_a_function(imported):
    def at_most_one(run):
        if run.commits[1:]:
            pytest.fail("one too many")

    run = imported(REFUND)
    assert judged(run, run, at_most_one)
    assert "at_most_one: one too many" in str(judged(run, imported(REFUND, EMAIL), at_most_one))
    for rule in (lambda run: sys.exit(), Never("refund", where=lambda fields: pytest.fail("no"))):
        assert judged(run, run, rule).verdict == "error"


def test_a_name_or_a_field_that_nothing_could_match_is_said(imported):
    run = imported(VERIFY, REFUND)
    for rule in (
        Never("refnd"),
        Before("verify", "refnd"),
        Never("email", after="refnd"),
        Compensated({"email": "refnd"}),
    ):
        with pytest.raises(ReplayError, match="Did you mean 'refund'"):
            judged(run, run, rule)
    for rule in (Once("refund", key="ordr"), Before("verify", "refund", "ordr"), Transitions("refund.ordr", {1: [2]})):
        with pytest.raises(ReplayError, match="Did you mean 'order'"):
            judged(run, run, rule)
    assert "Did you mean 'amount'" in str(judged(run, run, Never("refund", where={"amont": 250})))


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ('Once("refund")', "takes a list"),
        ("[Once]", "functions of the run"),
        ("[lambda: True]", "one argument"),
        ("[Once(5)]", "takes the name of"),
        ('[Once("refund", key=5)]', "a field's name"),
        ('[Never("refund", where=5)]', "a function of the fields"),
        ('[Never("refund", same="order")]', "there is none"),
        ("[Compensated({})]", "takes a dict"),
        ('[Transitions("status", {"a": ["b"]})]', "takes a path"),
        ('[Transitions("a.b", {"a": "b"})]', "a dict of lists"),
        ("[Limit()]", "needs calls="),
        ("[Limit(calls=1.5)]", "a whole number"),
        ('[Limit(usd=float("nan"))]', "at least 0"),
    ],
)
def test_a_malformed_rule_says_what_it_takes(rules, words):
    with pytest.raises((ReplayError, TypeError, ValueError), match=words):
        compare("golden", "candidate", rules=eval(rules, NAMES))
