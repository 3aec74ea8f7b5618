"""The statistical gate, through real pytest runs."""

import itertools
import json
import xml.etree.ElementTree as ET

import pytest

from tests.scripts import LOOK, refund, write_test

STATISTICAL = "--replay-gate=statistical"
WORKERS = ["-p", "xdist", "-n", "2"]
# One model call a run keeps these many runs quick.
SUITE = """
    import os, pytest, requests
    from pytest_replay import *

    @replay(record_runs=5, {marker})
    @pytest.mark.parametrize("ticket", {tickets!r})
    def test_ticket(ticket):
        body = dict(model="old", messages=[dict(role="user", content=ticket)])
        reply = requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).json()
        assert "crash" not in str(reply)
"""
# What xdist reports for the test that a worker died in.
LOST_WORKER = """
    import pytest

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(item):
        report = pytest.TestReport("lost", ("lost", None, "lost"), {}, "failed", "worker crashed", "???")
        item.config.hook.pytest_runtest_logreport(report=report)
        return (yield)
"""


def amounts(**by_ticket):
    """A scripted model that refunds each ticket's next amount, or 25."""
    cycles = {ticket: itertools.cycle(values) for ticket, values in by_ticket.items()}
    usual = itertools.repeat(25)
    return lambda request: refund(next(cycles.get(request.json["messages"][0]["content"], usual)))


def record(project, provider, tickets, marker="", **goldens):
    provider.scripts["old"] = amounts(**goldens)
    project.write("test_suite.py", SUITE.format(tickets=list(tickets), marker=marker))
    return project.record()


def figures(report):
    """All that a report says of its candidates, but for what holds a time or a folder."""
    return [{**each, "candidate_effort": None, "advice": None} for each in report["candidates"]]


def judged(outcome):
    return {test["id"][-2]: (test["verdict"], test["runs"]) for test in outcome.tests}


def test_noise_fails_the_strict_gate_which_points_to_the_one_that_passes_it(project, provider):
    record(project, provider, "abc", a=[1, 2, 3, 4, 5]).says(STATISTICAL, '"issue_refund.amount": Within(abs=4)')
    provider.scripts["new"] = amounts(a=[6])
    assert (
        project.pytest("--replay-model=new").says(f"10 of 10 pairs. To allow for such noise, add {STATISTICAL}").status
    )

    outcome = project.pytest("--replay-model=new", STATISTICAL)

    assert (outcome.status, judged(outcome)) == (0, {"a": ("unproven", 1), "b": ("same", 1), "c": ("same", 1)})
    assert outcome.report["candidates"][0].items() >= {"noise": 1 / 3, "excess": 0, "p_value": 1, "horizon": 6}.items()
    outcome.says("points of excess, at 95%", "1 test too noisy to judge alone: test_ticket[a]", "issue_refund.amount")


def test_only_a_test_that_keeps_differing_is_named_wherever_it_is_judged(project, provider):
    record(project, provider, "abc")
    outcomes = []
    for workers in ([], WORKERS):
        provider.scripts["new"] = amounts(a=[99], b=[99, 99, 25])
        outcomes.append(project.pytest("--replay-model=new", STATISTICAL, *workers))
    provider.requests.clear()
    outcomes.append(project.pytest("--replay-from=.replay", STATISTICAL))
    assert project.command("diff", "cassettes", ".replay", "--gate=statistical", "--report=r.json").status == 1

    for outcome in outcomes:
        assert (outcome.status, judged(outcome)) == (1, {"a": ("diverged", 6), "b": ("unproven", 3), "c": ("same", 1)})
        outcome.says("diverged in 6 of 6 runs", "about once in 462 tries", "Do not ship yet: see test_ticket[a]")
    reports = [*(outcome.report for outcome in outcomes), json.loads((project.folder / "r.json").read_text())]
    assert all(figures(report) == figures(reports[0]) for report in reports)
    assert reports[0]["candidates"][0]["p_value"] == pytest.approx(1 / 36)  # from the first runs alone
    assert provider.requests == []


def test_a_difference_spread_over_tests_fails_the_suite_as_an_item(project, provider):
    record(project, provider, "abcd")
    provider.scripts["new"] = amounts(a=[99, 25], b=[99, 25], c=[99, 25])

    outcome = project.pytest(
        "--replay-model=new", STATISTICAL, "--junitxml=junit.xml", "--replay-diagnose", "test_suite.py"
    )

    assert (outcome.status, set(outcome.verdicts.values())) == (1, {"unproven", "same"})
    assert outcome.report["candidates"][0].items() >= {"passed": False, "noise": 0, "excess": 0.75}.items()
    [failed] = ET.parse(project.folder / "junit.xml").findall(".//testcase[failure]")
    assert "more than the golden differs from itself" in failed.find("failure").text
    outcome.says("replay::suite", "pytest test_suite.py --replay-from=.replay/new --replay-gate=strict")
    outcome.says("--replay-diagnose reruns only tests that fail alone")
    project.ini("replay_gate = statistical", "replay_max_excess = 0.5")
    assert project.pytest("--replay-from=.replay").says("+50.0% is allowed").status == 0
    assert project.pytest("--replay-from=.replay", "--replay-gate=strict").status == 1
    project.ini()
    project.edit("test_suite.py", "record_runs=5", "record_runs=5, gate='statistical'")
    project.pytest("--replay-from=.replay").says("--replay-from=.replay --replay-report=differences.json")
    assert project.follow(outcome).says("accepted new for test_suite.py::test_ticket[d]").status == 0


def test_a_suite_that_did_not_finish_is_no_pass(project, provider):
    record(project, provider, "ab")
    project.edit("test_suite.py", "    body =", "    ticket == 'b' and pytest.exit('enough')\n    body =")
    interrupted = project.pytest("--replay-live", STATISTICAL)
    project.write("conftest.py", LOST_WORKER)
    for outcome in (interrupted, project.pytest("--replay-live", STATISTICAL, "test_suite.py::test_ticket[a]")):
        outcome.says("No answer yet: The suite is unfinished: pytest ")
        assert (judged(outcome), outcome.report["candidates"][0]["passed"]) == ({"a": ("same", 1)}, False)


@pytest.mark.parametrize(
    ("marker", "options", "expected"),
    [
        ('gate="strict"', [STATISTICAL], ("diverged", 1)),
        ('gate="statistical"', [], ("unproven", 2)),
        ("runs=2, max_divergence=0.5", [STATISTICAL], ("same", 2)),
    ],
)
def test_the_marker_wins(project, provider, marker, options, expected):
    record(project, provider, "a", marker)
    provider.scripts["new"] = amounts(a=[99, 25])
    assert judged(project.pytest("--replay-model=new", *options)) == {"a": expected}


def test_a_steady_fact_that_could_not_be_run_often_enough_is_an_error_unless_nothing_could_be_bought(project, provider):
    record(project, provider, "a")
    provider.scripts["new"] = amounts(a=[99])
    project.pytest("--replay-model=new").expect("diverged")
    stored = project.pytest("--replay-from=.replay", STATISTICAL)
    stored.expect("unproven", "Not settled", "issue_refund.amount in test_ticket[a]", "settle that in 4 runs")
    assert "shipping" not in stored.text

    limited = project.pytest("--replay-model=new", STATISTICAL, "-o", "replay_max_runs=2")
    assert limited.expect("error", "Every run changed issue_refund.amount", "raise replay_max_runs").only["runs"] == 2
    assert project.command("diff", "cassettes", ".replay", "--gate=statistical").says("Every run changed").status == 2
    assert project.follow(limited).status == 0


def test_a_suite_whose_gate_could_not_have_failed_is_no_pass(project, provider):
    record(project, provider, "a", a=[1, 2, 3, 4, 5])
    provider.scripts["new"] = amounts(a=[999])
    outcome = project.pytest("--replay-model=new", STATISTICAL, "-o", "replay_max_runs=1")
    [candidate] = outcome.says("No answer yet", "could not have failed").report["candidates"]
    assert (outcome.status, candidate["passed"], candidate["diverged"]) == (1, False, False)


def test_a_failed_assertion_in_a_rerun_and_a_golden_of_one_run_always_fail(project, provider):
    record(project, provider, "a")
    provider.scripts["new"] = amounts(a=[99, "crash"])
    project.pytest("--replay-model=new", STATISTICAL).expect("failed", "assert 'crash' not in")
    project.pytest("--replay-rerecord", "--replay-runs=1")
    project.pytest("--replay-model=new", STATISTICAL).expect("diverged", "judged strictly")


def test_a_log_is_measured_by_its_share_of_events(project, provider):
    body = "for event in replay_run.events(lambda: [dict(id=n) for n in range(4)]):\n"
    body += '    replay_run.commit("seen", late=event["id"] == 3 and "LATE" in shop.os.environ)'
    write_test(project, "record_runs=5", body, "replay_run")
    project.record()
    project.env["LATE"] = "1"
    assert project.pytest("--replay-live", STATISTICAL).expect("diverged").only["excess"] == 0.25


@pytest.mark.parametrize("setting", ["replay_gate=loose", "replay_max_excess=5%", "replay_max_runs=0"])
def test_a_wrong_setting_is_a_usage_error(project, setting):
    outcome = project.pytest("--replay-live", "-o", setting).says(f"{setting.partition('=')[0]} takes")
    assert outcome.status == pytest.ExitCode.USAGE_ERROR


def test_the_same_commits_reached_with_clearly_more_effort_are_a_warning(project, provider):
    wrong = refund(order_id="9")
    provider.scripts |= {"old": [refund()], "curious": [LOOK, refund()], "dear": [refund()]}
    provider.scripts["clumsy"] = [wrong, wrong, refund()]
    project.ini("replay_prices =", "  old 100 100", "  dear 300 300")
    write_test(project)
    project.record()

    outcome = project.pytest(*(f"--replay-model={name}" for name in ("curious", "clumsy", "dear")))

    outcome.expect("same", "warning: the same commits took clearly more effort")
    assert [test["more_effort"] for test in outcome.tests] == [
        [],
        ["rejects 0 -> 2", "model calls 2 -> 4"],
        ["cost $0.0036 -> $0.0108"],
    ]
