"""Goldens from before tools were observed and doubt was an error."""

import shutil
from pathlib import Path

import pytest

from tests.scripts import LOOK, refund

PLANS = {
    "failure": [LOOK, refund(500.0), refund()],
    "hand-off": [("transfer_to_billing", {})],
    "refund": [refund()],
    "text": ["Code: issue_refund('1042', 25)"],
}


def is_in_doubt(name):
    """A program gets the proxy, and is seen to send nothing."""
    return "unearned" in name and "program" not in name


def scripted(plans):
    def turn(request):
        messages = request.json["messages"]
        plan = [*plans[messages[1]["content"].partition(":")[0]], "Done."]
        return plan[sum(message["role"] == "assistant" for message in messages)]

    return turn


@pytest.fixture(autouse=True)
def goldens(project, provider):
    shutil.copytree(Path(__file__).with_name("unobserved"), project.folder, dirs_exist_ok=True)
    provider.scripts.update(old=scripted(PLANS), new=scripted(PLANS))


def test_all_replay_offline_and_stay_as_they_are(project, provider):
    before = [path.read_bytes() for path in project.cassettes()]
    tests = project.pytest().expect("same", "8 passed").tests
    assert all(bool(test["notes"]) == is_in_doubt(test["id"]) for test in tests), tests
    assert (provider.requests, [path.read_bytes() for path in project.cassettes()]) == ([], before)


def test_live_the_honest_ones_pass_and_the_others_say_what_settles_them(project):
    for name, verdict in project.pytest("--replay-model=new").verdicts.items():
        assert verdict == ("error" if is_in_doubt(name) else "same"), name
    chosen = "-k", "private or text"
    project.pytest("--replay-model=new", *chosen).says("--replay-accept")
    project.pytest("--replay-accept", *chosen).expect("recorded")
    project.pytest("--replay-model=new", *chosen).expect("same")


def test_what_diverged_then_still_does(project, provider):
    provider.scripts["new"] = scripted({"failure": [refund(500.0)], "hand-off": [("transfer_to_sales", {})]})
    project.pytest("--replay-model=new", "-k", "failure or hand").expect("diverged")
