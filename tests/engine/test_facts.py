"""The gates look at each fact, and buy golden runs where those that are stored are too few."""

import itertools
import json

import pytest

from tests.scripts import email, refund

STATISTICAL = "--replay-gate=statistical"
SUITE = """
    import os, pytest, requests
    from pytest_replay import *

    @replay({marker})
    @pytest.mark.parametrize("ticket", {tickets!r})
    def test_ticket(ticket, replay_run):
        body = dict(model="old", messages=[dict(role="user", content=ticket)])
        requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).raise_for_status()
        replay_run.commit("fee", amount=1)
"""
WORDS = itertools.count()


def worded(*amounts):
    """A scripted model whose email is in new words each time, and comes before each ticket's next refund."""
    cycles = {}

    def reply(request):
        amount = next(cycles.setdefault(request.json["messages"][0]["content"], itertools.cycle(amounts)))
        return [email(body=f"Sorry {next(WORDS)}"), *[refund(amount)] * (amount is not None)]

    return reply


def plain(*amounts):
    turns = itertools.cycle(amounts)
    return lambda request: "No refund." if (amount := next(turns)) is None else refund(amount)


def record(project, provider, script, tickets="a", runs=5, marker=""):
    provider.scripts["old"] = script
    project.write("test_suite.py", SUITE.format(tickets=list(tickets), marker=marker))
    project.record(f"--replay-runs={runs}")
    provider.requests.clear()


def calls_to(provider, model):
    return sum(request.json["model"] == model for request in provider.requests)


def facts(test):
    return [tuple(each["fact"].values())[:3] for each in test["suspects"]]


def test_a_field_that_always_varies_hides_no_other(project, provider):
    record(project, provider, worded(25), "ab")
    provider.scripts.update(tenfold=worded(250), idle=lambda request: "Done.", good=worded(25))

    tenfold = project.pytest("--replay-model=tenfold", STATISTICAL).expect(
        "diverged", "all agree on issue_refund.amount"
    )
    first = tenfold.tests[0]
    assert (facts(first), first["differences"][0]["path"]) == ([("field", "issue_refund", "amount")], "amount")
    assert "250" in first["departure"]["candidate"]
    idle = project.pytest("--replay-model=idle", STATISTICAL).expect("diverged")
    assert ("count", "issue_refund", None) in facts(idle.tests[0])
    good = project.pytest("--replay-model=good", STATISTICAL).expect("unproven", "what always varies: send_email.body")
    assert [test["runs"] for test in good.tests] == [1, 1]
    assert calls_to(provider, "old") == 0


def test_a_candidate_that_keeps_to_one_wording_has_changed_nothing(project, provider):
    record(project, provider, worded(25))
    provider.scripts["new"] = lambda request: [email(), refund(25)]
    assert project.pytest("--replay-model=new", STATISTICAL).expect("unproven").only["runs"] == 1


@pytest.mark.parametrize("gate", ["strict", "statistical"])
def test_settling_on_a_rare_outcome_is_a_change_and_meeting_it_once_is_not(project, provider, gate):
    record(project, provider, plain(25, 25, None, 25, 25))
    provider.scripts.update(never=plain(None), once=plain(None, 25), usual=plain(25))

    for model, runs in (("once", 2), ("usual", 1)):
        assert project.pytest(f"--replay-model={model}", f"--replay-gate={gate}").expect("same").only["runs"] == runs
    never = project.pytest("--replay-model=never", f"--replay-gate={gate}").expect("diverged", "mostly agree")
    assert never.differences == [("missing", "issue_refund", None)]
    project.pytest("--replay-from=.replay/never", f"--replay-gate={gate}").expect("diverged")
    assert project.command("diff", "cassettes", ".replay/never", f"--gate={gate}").status == 1


def test_fresh_golden_runs_are_bought_for_the_one_test_and_stored_with_the_candidate(project, provider):
    record(project, provider, plain(25), "abc", runs=2)
    before = [path.read_bytes() for path in project.cassettes()]
    provider.scripts["new"] = lambda request: refund(250 if "b" in request.json["messages"][0]["content"] else 25)

    for workers in (["-p", "xdist", "-n", "2"], []):
        provider.requests.clear()
        live = project.pytest("--replay-model=new", STATISTICAL, *workers).says("fresh golden runs")
        assert [(test["verdict"], test["runs"], test["fresh_goldens"]) for test in live.tests] == [
            ("same", 1, 0),
            ("diverged", 7, 2),
            ("same", 1, 0),
        ]
        assert (calls_to(provider, "old"), calls_to(provider, "new"), live.tests[1]["seen"]["swapped"]) == (2, 9, 7)
    assert before == [path.read_bytes() for path in project.cassettes()]
    assert project.pytest("--replay-from=.replay", STATISTICAL).verdicts == live.verdicts
    project.command("diff", "cassettes", ".replay", "--gate=statistical", "--report=r.json")
    assert json.loads((project.folder / "r.json").read_text())["tests"][1]["verdict"] == "diverged"
    assert project.follow(live).status == 0
    assert '"amount": 25}' not in project.cassettes()[1].read_text()


def test_two_golden_runs_that_agree_by_chance_raise_no_alarm(project, provider):
    record(project, provider, plain(25), "abc", runs=2)
    amounts = itertools.count(100)
    varied = lambda request: refund(next(amounts) if "b" in request.json["messages"][0]["content"] else 25)  # noqa: E731
    provider.scripts.update(old=varied, new=varied)
    outcome = project.pytest("--replay-model=new", STATISTICAL)
    assert (outcome.status, outcome.tests[1]["runs"], outcome.tests[1]["fresh_goldens"]) == (0, 3, 1)


def test_a_golden_model_that_is_gone_leaves_an_error_and_fails_no_passing_test(project, provider):
    record(project, provider, plain(25), "abc", runs=2)
    del provider.scripts["old"]
    provider.scripts["new"] = plain(250)
    project.pytest("--replay-model=new", STATISTICAL).expect(
        "error", "No more runs could be had from the golden's model"
    )
    provider.scripts["new"] = plain(250, 250, 250, 25, 25)
    outcome = project.pytest("--replay-model=new", STATISTICAL)
    assert "error" not in outcome.verdicts.values() and "FAILED test_suite" not in outcome.text


@pytest.mark.parametrize("swap", ["--replay-model=new", "--replay-live"])
def test_a_change_in_the_code_is_not_excused_by_fresh_runs_that_have_it_too(project, provider, swap):
    record(project, provider, plain(25), "abc", runs=2)
    provider.scripts["new"] = plain(25)
    project.edit("test_suite.py", "amount=1", "amount=os.urandom(8).hex() if ticket == 'b' else 1")
    outcome = project.pytest(swap, STATISTICAL).says("Every run changed fee.amount")
    assert (outcome.status, outcome.tests[1]["verdict"]) == (1, "error")


def beside(steady):
    return lambda request: [refund(steady, order_id="1"), refund(next(WORDS), order_id="goodwill")]


def letters(*others):
    counts = itertools.cycle([1, 2, 3])
    return lambda request: [email(to, f"Hi {next(WORDS)}") for to in [*["ana"] * next(counts), *others]]


@pytest.mark.parametrize(
    ("old", "worse", "fact"),
    [(beside(25), beside(2500), "issue_refund.amount = 25"), (letters(), letters("stranger"), "send_email.to")],
    ids=["beside a refund that varies", "in a number that varies"],
)
def test_one_of_several_commits_of_a_name_is_seen(project, provider, old, worse, fact):
    record(project, provider, old, runs=6)
    provider.scripts.update(new=worse, same=old)
    project.pytest("--replay-model=new", STATISTICAL).expect("diverged", f"agree on {fact}")
    assert project.pytest("--replay-model=same", STATISTICAL).expect("unproven").only["runs"] == 1


def test_a_row_whose_key_is_new_each_time_still_has_fields(project, provider):
    provider.scripts["old"] = plain(25)
    project.write("test_suite.py", SUITE.format(tickets=["a"], marker="record_runs=5"))
    row = "dict(id=os.urandom(4).hex(), amount=os.environ.get('AMOUNT', 25), note=os.urandom(4).hex())"
    project.edit(
        "test_suite.py", 'replay_run.commit("fee", amount=1)', f"replay_run.watch('t', (t := []).copy); t.append({row})"
    )
    project.record()
    project.env["AMOUNT"] = "2500"
    project.pytest("--replay-live", STATISTICAL).expect("diverged", "agree on t.row.amount")


def test_a_run_that_the_marker_allows_to_differ_does_not_hide_a_candidate_that_settled(project, provider):
    record(project, provider, plain(25, 25, None, 25, 25), marker="runs=10, max_divergence=0.2")
    provider.scripts["new"] = plain(*[None] * 5, 2500, *[None] * 30)
    project.pytest("--replay-model=new").expect("diverged", "2500", "missing")
    provider.scripts["new"] = plain(None)
    project.pytest("--replay-model=new", "--replay-accept").expect("recorded", "missing  issue_refund")


def test_the_goldens_own_model_shows_by_itself_that_two_runs_agreed_by_chance(project, provider):
    record(project, provider, plain(25), "abc", runs=2)
    provider.scripts["old"] = lambda request: refund(
        100 + next(WORDS) if "b" in request.json["messages"][0]["content"] else 25
    )
    outcome = project.pytest("--replay-live", STATISTICAL)
    assert (outcome.status, outcome.tests[1]["runs"]) == (0, 3)
    assert project.pytest("--replay-from=.replay", STATISTICAL).verdicts == outcome.verdicts


def test_a_test_that_was_compared_alone_keeps_its_verdict_among_the_others(project, provider):
    record(project, provider, plain(25), "abc")
    provider.scripts["new"] = plain(25)
    project.pytest("--replay-model=new", STATISTICAL)
    provider.scripts["new"] = plain(250)
    project.pytest("--replay-model=new", STATISTICAL, "-k", "b]").expect("diverged")
    assert project.command("diff", "cassettes", ".replay", "--gate=statistical").status == 1
