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


HEAD = TEST.partition("@pytest.fixture")[0]
ASKS = "@replay\ndef test_it(plan):\n    shop.agent('Hi', {})\n"


def test_setup_class(project, provider, write):
    body = "def setup_class(cls):\n        cls.amount = int(shop.agent('How much?', {}))\n"
    test = (
        "@replay(commits=[shop.issue_refund])\n    def test_it(self):\n        shop.issue_refund('1042', self.amount)"
    )
    write(text=f"{HEAD}class TestIt:\n    {body}    {test}")
    project.record()
    project.pytest("--replay-model=bad").expect("diverged", "25 -> 250")


DEPENDENT = """
@pytest.fixture(scope="session")
def token():
    return httpx.get(API + "/token").json()["access_token"]

@pytest.fixture(scope="module", params=["en", "de"])
def language(request):
    return request.param

@pytest.fixture(scope="module")
def customer(token, language):
    httpx.post(f"{API}/customers/{token}/{language}")

@pytest.fixture(scope="module")
def plan(customer):
    yield httpx.get(API + "/plan")
    httpx.delete(API + "/customers/1")
"""


def test_fixtures_that_depend_on_each_other(project, api, write):
    api.answer = lambda request: {"access_token": "canary-4417-abcdef"} if request.path == "/token" else {}
    write(text=HEAD + DEPENDENT + ASKS)
    project.record()
    assert "canary" not in project.written()
    api.requests.clear()
    project.pytest().expect("same")
    project.pytest("-k", "de").expect("same")
    assert {each.path for each in api.requests} == {"/token"}


OWN_SERVER = """
import http.server, threading, unittest.mock

@pytest.fixture(scope="session")
def rows():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(204), self.end_headers(), found.append("row")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server, unittest.mock.patch("smtplib.SMTP"):
        found = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        httpx.post(f"http://127.0.0.1:{server.server_port}")
        yield found
        server.shutdown()

@pytest.mark.parametrize("n", [0, pytest.param(1, marks=replay), 2, pytest.param(3, marks=replay)])
def test_it(rows, n):
    assert shop.agent("Hi", {}) and rows == ["row"]
"""


def test_a_server_that_the_suite_starts_is_really_filled_and_only_once(project, write):
    write(text=HEAD + OWN_SERVER)
    project.record().says("4 passed")
    project.pytest().expect("same", "4 passed")


def test_an_estimate_counts_it_once_and_runs_no_test(project, provider, write):
    write(text=TEST + UNMARKED)
    project.record()
    provider.requests.clear()
    estimate = project.pytest("--replay-model=new", "--replay-estimate").report["candidates"][0]["estimate"]
    assert provider.requests == []
    project.pytest("--replay-model=new", "-k", "not unmarked").expect("same")
    assert estimate["calls"] == len(provider.requests) == 3
