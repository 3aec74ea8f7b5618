"""Estimating a comparison, resuming one, and accepting what was the same."""

import json
import os
import signal

import pytest

from tests.scripts import GOLDEN, LOOK, refund

TEST = """
import os, pytest, shop
from pytest_replay import replay

@replay(commits=[shop.issue_refund])
@pytest.mark.parametrize("n", range(12))
def test_it(n):
    open("pid", "w").write(str(os.getpid()))
    shop.agent(str(n), prompt=os.environ.get("PROMPT"))
"""


def number(request):
    return int(request.json["messages"][1]["content"])


@pytest.fixture(autouse=True)
def recorded(project, provider):
    project.write("test_it.py", TEST)
    project.ini("replay_prices =\n  old 1 2\n  new 3000 9000")
    project.record()
    provider.scripts["new"] = GOLDEN
    provider.requests.clear()


@pytest.fixture
def killed(project, provider):
    def run(*arguments, model="new", at=6, after=0):
        def answer(request):
            if sum(number(each) == at for each in provider.requests) > after:
                os.kill(int((project.folder / "pid").read_text()), signal.SIGKILL)
            return [*GOLDEN, "Done."][sum(each["role"] == "assistant" for each in request.json["messages"])]

        provider.requests.clear()
        provider.scripts[model] = answer
        assert project.pytest(*arguments, fresh=True).status == -9
        provider.scripts[model] = GOLDEN
        provider.requests.clear()

    return run


def paid(provider):
    return sorted(set(map(number, provider.requests)))


def test_resuming_pays_for_the_rest_only_and_never_for_an_earlier_comparison(project, provider, killed):
    project.pytest("--replay-model=new").expect("same")
    killed("--replay-model=new")
    tests = project.pytest("--replay-model=new", "--replay-resume").expect("same").tests
    assert paid(provider) == list(range(6, 12)) and {test["seen"]["swapped"] for test in tests} == {4}
    project.pytest("--replay-from=.replay").expect("same")


def test_the_finished_runs_of_the_test_that_was_cut_short_are_kept(project, provider, killed):
    killed("--replay-model=new", "--replay-runs=3", at=11, after=9)
    outcome = project.pytest("--replay-model=new", "--replay-runs=3", "--replay-resume", "-p", "xdist", "-n", "2")
    assert {test["runs"] for test in outcome.expect("same").tests} == {3} and len(provider.requests) == 4


def test_runs_of_another_prompt_file_or_of_other_code_are_paid_for_again(project, provider, killed):
    project.write("prompt.txt", "Be careful.")
    killed("--replay-prompt=prompt.txt", model="old")
    project.write("prompt.txt", "Be generous.")
    project.pytest("--replay-prompt=prompt.txt", "--replay-resume").expect("same")
    assert paid(provider) == list(range(12))
    killed("--replay-model=new")
    project.env["PROMPT"] = "Another"
    project.pytest("--replay-model=new", "--replay-resume").expect("same", "the code has changed")
    assert paid(provider) == list(range(12))


def test_a_run_that_diverged_still_does_when_resumed(project, provider):
    provider.scripts["new"] = [LOOK, refund(250.0)]
    project.pytest("--replay-model=new").expect("diverged")
    provider.requests.clear()
    project.follow(project.pytest("--replay-model=new", "--replay-resume").expect("diverged", "25.0 -> 250.0"))
    assert provider.requests == []


@pytest.mark.parametrize("options", [[], ["--replay-runs=2", "-p", "xdist", "-n", "2"]])
def test_an_estimate_makes_no_request_and_is_what_the_comparison_costs(project, provider, options):
    outcome = project.pytest("--replay-model=new", "--replay-estimate", *options).says(
        "estimate for new:", "12 skipped"
    )
    estimate = outcome.report["candidates"][0]["estimate"]
    assert (outcome.status, provider.requests) == (0, []) and not (project.folder / ".replay").exists()
    project.pytest("--replay-model=new", *options).expect("same")
    lines = [json.loads(line) for path in project.cassettes(".replay") for line in path.read_text().splitlines()]
    calls = [line for line in lines if line.get("type") == "model_call"]
    assert estimate["calls"] == len(provider.requests) == len(calls)
    assert estimate["input_tokens"] == sum(call["usage"]["input"] for call in calls)
    assert estimate["usd"] == estimate["usd_most"] == pytest.approx(sum(call["usd"] for call in calls))


def test_an_estimate_counts_reruns_and_only_the_tests_that_would_go_live(project, provider):
    def estimate(*options):
        return project.pytest("--replay-estimate", *options).report["candidates"][0]["estimate"]

    noisy = estimate("--replay-model=new", "--replay-gate=statistical")
    assert noisy["usd_most"] > 20 * noisy["usd"]
    assert estimate("--replay-model=unlisted")["usd"] is None
    assert estimate("--replay-changed")["calls"] == estimate("--replay-model=absent=new")["calls"] == 0
    project.env["PROMPT"] = "Another"
    assert estimate("--replay-changed")["calls"] == 48 and provider.requests == []


def test_accept_same_takes_only_the_tests_that_are_the_same(project, provider):
    def answer(request):
        plan = [LOOK, refund(250.0 if number(request) == 3 else 25.0), "Done."]
        return plan[sum(each["role"] == "assistant" for each in request.json["messages"])]

    provider.scripts["old"], project.env["PROMPT"] = answer, "Another"
    verdicts = project.pytest("--replay-changed", "--replay-accept-same").verdicts
    assert verdicts.pop("test_it[3]") == "diverged" and set(verdicts.values()) == {"recorded"}
    verdicts = project.pytest().verdicts
    assert verdicts.pop("test_it[3]") == "stale" and set(verdicts.values()) == {"same"}
    project.pytest("--replay-accept-same", report=False).says("--replay-accept-same is for a comparison")


def test_accept_same_says_what_moved_within_tolerance(project, provider):
    project.edit("test_it.py", "issue_refund]", 'issue_refund], tolerances={"*.amount": lambda old, new: True}')
    provider.scripts["new"] = [LOOK, refund(29.0)]
    project.pytest("--replay-model=new", "--replay-accept-same").expect("recorded", "issue_refund.amount 25")
