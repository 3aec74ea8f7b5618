"""Model calls and writes in class, module and session fixtures."""

import pytest

TEST = """
import os, httpx, pytest, shop
from pytest_replay import *

API = os.environ["API"]

@pytest.fixture(scope=SCOPE)
def amount():
    httpx.get(API + "/health")
    httpx.post(API + "/customers", json={})
    yield int(shop.agent("How much?", {}))
    httpx.delete(API + "/customers/1")

class TestIt:
    @replay(commits=[shop.issue_refund])
    @pytest.mark.parametrize("n", [1, 2])
    def test_marked(self, amount, n):
        shop.agent(f"Anything else, {n}?", {})
        shop.issue_refund("1042", amount)
"""
UNMARKED = """
    def test_unmarked(self, amount):
        assert amount == int(os.environ.get("REAL", 25))
"""


@pytest.fixture
def write(project, provider, api):
    provider.scripts.update(old=["25"], new=["25"], bad=["250"])
    return lambda scope="module", text=TEST: project.write("test_it.py", text.replace("SCOPE", repr(scope)))


def asked(provider):
    found = [each.json["model"] for each in provider.requests if b"How much" in each.content]
    provider.requests.clear()
    return found


@pytest.mark.parametrize("scope", ["class", "module", "session"])
def test_it_is_recorded_replayed_swapped_and_held_back(project, provider, api, write, scope):
    write(scope)
    project.record()
    assert asked(provider) == ["old"] and [each.method for each in api.writes] == ["POST", "DELETE"]
    api.requests.clear()
    project.pytest().expect("same")
    assert len(api.requests) == 1  # it was set up once
    project.pytest("-k", "2").expect("same")
    assert provider.requests == []
    project.pytest("--replay-model=bad").expect("diverged", "25 -> 250")
    assert asked(provider) == ["bad"]
    both = project.pytest("--replay-model=new", "--replay-model=bad").tests
    assert {(test["candidate"], test["verdict"]) for test in both} == {("new", "same"), ("bad", "diverged")}
    assert api.writes == []


def test_each_run_of_a_test_asks_anew(project, provider, write):
    write()
    project.record("-k", "1", "--replay-runs=3")
    assert asked(provider) == ["old"] * 3


def test_tests_that_were_recorded_apart_each_get_their_own(project, provider, write):
    write()
    project.record("-k", "1")
    provider.scripts["old"] = ["30"]
    project.record("-k", "2")
    project.pytest().expect("same")


@pytest.mark.parametrize("is_first", [False, True])
def test_an_unmarked_test_gets_the_real_thing_and_gives_it_to_no_marked_one(project, provider, write, is_first):
    write(text=TEST.replace("class TestIt:", "class TestIt:" + UNMARKED) if is_first else TEST + UNMARKED)
    project.record()
    provider.scripts["old"], project.env["REAL"] = ["30"], "30"
    project.pytest().expect("same", "3 passed")
    project.pytest("--replay-model=bad").expect("diverged", "2 failed, 1 passed")


def test_an_older_golden_goes_on_offline_and_is_not_swapped(project, provider, api, write):
    write(text=TEST.replace("    httpx.", "    str or httpx.").replace('shop.agent("How much?", {})', "25"))
    project.record()
    for path in project.cassettes():
        path.write_text(path.read_text().replace(', "thorough": true', ""))
    write()
    tests = project.pytest().expect("same").tests
    assert all("shared fixture amount" in test["notes"][0] for test in tests)
    api.requests.clear()
    project.pytest("--replay-model=bad").expect("error", "--replay-rerecord")
    assert api.writes == []
    project.pytest("--replay-rerecord").expect("recorded")
    project.pytest("--replay-model=bad").expect("diverged")
