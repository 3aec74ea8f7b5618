"""Beside other plugins: each keeps its promise, and our verdicts stay as they are."""

import json
import socket
import threading

import pytest

from tests.engine.test_gate import STATISTICAL, amounts, figures, judged, record
from tests.scripts import GOLDEN, LOOK, email, refund, write_test

BOTH = ["--replay-model=good", "--replay-model=bad"]
HEAD = """
        import os, random, socket, pytest
        from pytest_replay import *
        from shop import *
"""


@pytest.fixture(autouse=True)
def neighbours(project, provider):
    project.install_neighbours()
    provider.scripts |= {"good": GOLDEN, "bad": [LOOK, refund(250), email()]}


def by_candidate(outcome):
    return {(test["id"].partition("::")[2], test["candidate"]): test["verdict"] for test in outcome.tests}


def through_every_mode(project, *options):
    """Yields after recording, after replaying and after comparing the project's marked tests."""
    yield project.record("--replay-runs=2", *options)
    yield project.pytest(*options).expect("same")
    compared = project.pytest(*BOTH, "--replay-runs=2", *options)
    assert {(each["candidate"], each["verdict"]) for each in compared.tests} == {("good", "same"), ("bad", "diverged")}
    yield compared


def test_coverage_counts_the_lines_of_a_commit_function_that_ran_and_no_others(project):
    write_test(project, 'commits=[issue_refund, Call(send_email, run=False, returns="sent")]')
    lines = (project.folder / "shop.py").read_text().split("\n")
    for _ in through_every_mode(project, "-p", "pytest_cov", "--cov=.", "--cov-branch", "--cov-report=json"):
        shop = json.loads((project.folder / "coverage.json").read_text())["files"]["shop.py"]["functions"]
        missed = {name: [lines[n - 1].split()[0] for n in shop[name]["missing_lines"]] for name in shop}
        assert missed["issue_refund"] == ["raise"]
        assert len(missed["send_email"]) == 2 and not shop["send_email"]["executed_lines"]
        assert len(shop["issue_refund"]["executed_branches"]) == 1


@pytest.fixture
def hang():
    """A scripted model's last turn, which never comes."""
    over = threading.Event()
    yield lambda request: over.wait(100) and "Done." if len(request.json["messages"]) > 2 else refund()
    over.set()


TIMEOUT = ["-p", "timeout", "--timeout=1.5"]


@pytest.mark.parametrize(
    ("method", "agent"), [("signal", "agent"), ("signal", "careless_agent"), ("thread", "careless_agent")]
)
def test_a_timeout_ends_a_recording_that_hangs_and_leaves_no_golden(project, provider, hang, method, agent):
    write_test(project, body=f'{agent}("Hi")')
    provider.scripts["old"] = hang
    outcome = project.pytest("--replay-record", *TIMEOUT, f"--timeout-method={method}").says("Timeout")
    assert (outcome.status, project.cassettes()) == (1, [])
    assert method == "thread" or outcome.only["verdict"] == "error"


def test_a_timeout_still_fires_in_the_live_run_that_follows_a_stale_one(project, provider, hang):
    """pytest-timeout stops its clock when a run raises."""
    write_test(project)
    project.record()
    project.edit("test_shop.py", "Charged twice", "Charged again")
    provider.scripts["old"] = hang
    project.pytest("--replay-changed", *TIMEOUT).expect("error", "Timeout")


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_each_run_has_the_whole_timeout(project, method):
    project.write(
        "conftest.py",
        """
        import pytest

        @pytest.hookimpl(tryfirst=True)
        def pytest_timeout_set_timer():
            open("log", "a").write("timer ")
        """,
    )
    write_test(project, body='open("log", "a").write("run ")\nagent("Hi")')
    for outcome in through_every_mode(project, "-p", "timeout", "--timeout=100", f"--timeout-method={method}"):
        log = (project.folder / "log").read_text()
        assert log.count("timer run") == log.count("run") > 1 and "left a thread" not in outcome.text


def test_a_timeout_while_runs_are_judged_fails_only_that_test(project):
    write_test(project, 'tolerances={"issue_refund.amount": lambda a, b: __import__("time").sleep(100)}')
    project.record()
    project.write("test_then.py", "def test_plain(): pass")
    project.pytest("--replay-model=bad", *TIMEOUT).expect("error", "Timeout", "1 failed, 1 passed")


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "1"]])
def test_only_tests_without_the_marker_are_rerun(project, provider, workers):
    reruns = ["-p", "rerunfailures", "--reruns=2", *workers]
    record(project, provider, "a")
    project.write("test_plain.py", "tries = []\ndef test_flaky():\n    tries.append(1)\n    assert len(tries) > 1")
    provider.scripts["new"] = amounts(a=[99, 25])
    provider.requests.clear()
    outcome = project.pytest("--replay-model=new", *reruns)
    outcome.expect("diverged", "1 failed, 1 passed, 1 rerun", "pytest-rerunfailures does not rerun")
    assert (len(provider.requests), outcome.report["candidates"][0]["other_failures"]) == (1, 0)


def test_the_order_of_tests_changes_no_verdict_and_no_figure(project, provider):
    record(project, provider, "abcde", d=[1, 2, 3, 4, 5], e=[25, 7])
    outcomes, orders = [], set()
    for seed in (1, 2):
        provider.scripts["new"] = amounts(a=[99], b=[99, 25], d=[6])
        provider.requests.clear()
        outcomes.append(project.pytest("--replay-model=new", STATISTICAL, "-p", "randomly", f"--randomly-seed={seed}"))
        orders.add(tuple(request.json["messages"][0]["content"] for request in provider.requests))
    assert len(orders) == 2 and judged(outcomes[0]) == judged(outcomes[1])
    assert figures(outcomes[0].report) == figures(outcomes[1].report)


def test_a_fixed_seed_gives_every_run_and_candidate_the_same_random_values(project):
    """pytest-randomly seeds from the test's id, to which a candidate's name is added."""
    project.write(
        "test_it.py",
        HEAD
        + """
        @pytest.fixture
        def customer():
            return random.random()

        @replay(commits=[issue_refund])
        def test_it(customer, replay_run, request):
            replay_run.commit("ticket", customer=customer, number=random.random(), thread=request.node.nodeid)
            agent(f"I am {customer}")
        """,
    )
    *_, compared = through_every_mode(project, "-p", "randomly", "--randomly-seed=7")
    compared.says("FAILED test_it.py::test_it[bad]")


CLIENTS = (
    HEAD
    + """
        import aiohttp, httpx, requests, smtplib, urllib.request

        @replay(commits=[issue_refund])
        async def test_it():
            agent("Hi")
            url = os.environ["API"]
            requests.get(url + "/1"), httpx.get(url + "/2"), urllib.request.urlopen(url + "/3").read()
            async with aiohttp.ClientSession() as client, httpx.AsyncClient() as other:
                await client.get(url + "/4"), await other.get(url + "/5")
            with smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"]), "localhost") as mail:
                mail.sendmail("a@example.com", "b@example.com", "Subject: Hi")

        def test_plain():
            with pytest.raises(RuntimeError), pytest.warns(UserWarning):
                socket.create_connection(("127.0.0.1", int(os.environ["SMTP_PORT"])))
        """
)


@pytest.mark.parametrize("option", ["--disable-socket", "--allow-hosts=127.0.0.2"])
def test_offline_needs_no_socket_and_a_live_run_without_one_is_no_pass(project, provider, api, mail, option):
    project.write("test_it.py", CLIENTS)
    project.record("-k", "not plain")
    provider.requests.clear()
    blocking = ["-p", "socket", option, "--allow-unix-socket"]
    project.pytest(*blocking).expect("same", "2 passed")
    project.pytest(*blocking, before=["-p", "socket"]).expect("same", "2 passed")
    project.pytest("--replay-rerecord", *blocking).expect("error", "1 failed, 1 passed")
    assert provider.requests == []


@pytest.mark.parametrize(
    "options",
    [
        ["-p", "socket"],
        ["-p", "socket", "--allow-hosts=127.0.0.1,127.0.0.2"],
        ["-p", "recording", "--block-network", "--allowed-hosts=127.*"],
    ],
)
def test_a_plugin_that_patches_sockets_too_does_not_lift_our_guard(project, options):
    project.write(
        "test_it.py",
        HEAD
        + """
        from pytest_replay.session import session

        session.is_loopback = lambda host: host != "127.0.0.2"  # which stands for a host elsewhere

        def connect(phase):
            with socket.socket() as client:
                if phase == os.environ.get("PHASE"):
                    client.connect(("127.0.0.2", int(os.environ["PORT"])))

        @pytest.fixture
        def resource():
            connect("setup")
            yield
            connect("teardown")

        @replay
        def test_it(resource):
            agent("Hi")
            connect("call")
        """,
    )
    project.write(
        "conftest.py",
        """
        import socket

        BEFORE = socket.socket.connect, socket.getaddrinfo

        def pytest_runtest_logfinish():
            print("restored:", (socket.socket.connect, socket.getaddrinfo) == BEFORE)
        """,
    )
    project.record()
    with socket.create_server(("127.0.0.2", 0)) as server:
        server.setblocking(False)
        project.env["PORT"] = str(server.getsockname()[1])
        for project.env["PHASE"] in ("setup", "call", "teardown"):
            project.pytest("-s", *options).expect("error", "a connection to 127.0.0.2", "restored: True")
        with pytest.raises(BlockingIOError):
            server.accept()


def test_pytest_recording_keeps_the_cassettes_of_other_tests_in_the_same_folder(project, api):
    project.write(
        "test_it.py",
        HEAD
        + """
        import requests

        @pytest.mark.vcr
        def test_before(): assert requests.get(os.environ["API"]).json() == {"ok": True}

        @replay(commits=[issue_refund])
        def test_it(): agent("Hi")

        @pytest.mark.vcr
        def test_after(): assert requests.get(os.environ["API"]).json() == {"ok": True}
        """,
    )
    summaries = ["3 passed", "3 passed", "1 failed, 3 passed"]
    for outcome, summary in zip(
        through_every_mode(project, "-p", "recording", "--record-mode=once"), summaries, strict=True
    ):
        outcome.says(summary)
    names = sorted(path.name for path in (project.folder / "cassettes/test_it").iterdir())
    assert (names, len(api.requests)) == (["test_after.yaml", "test_before.yaml", "test_it.jsonl"], 2)


ASYNC = {
    "asyncio": ("pytest.mark.asyncio", "pytest_asyncio.fixture"),
    "anyio": ("pytest.mark.anyio", "pytest.fixture"),
}


@pytest.mark.parametrize("plugin", ASYNC)
def test_async_fixtures_are_fresh_for_each_run_and_guarded_through_teardown(project, api, plugin):
    mark, fixture = ASYNC[plugin]
    project.write(
        "test_it.py",
        HEAD
        + f"""
        import asyncio, httpx, pytest_asyncio

        @pytest.fixture
        def anyio_backend(): return "asyncio"

        @{fixture}
        async def basket():
            async with httpx.AsyncClient() as client:
                yield [asyncio.get_running_loop()]
                await client.delete(os.environ["API"] + "/basket")

        @{mark}
        @replay(commits=[issue_refund])
        async def test_it(basket):
            assert basket.pop() is asyncio.get_running_loop()
            await asyncio.to_thread(agent, "Hi")
        """,
    )
    for _ in through_every_mode(project, "-p", "anyio", "--asyncio-mode=strict"):
        assert len(api.writes) == 1


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "1"]])
def test_a_failed_subtest_fails_its_candidate_alone(project, workers):
    body = 'CALLS.clear()\nagent("Hi")\nwith subtests.test("amount"):\n    assert CALLS[0][1] == 25'
    write_test(project, body=body, fixtures="subtests")
    project.record("--replay-runs=2", "-p", "subtests")
    outcome = project.pytest(*BOTH, "-p", "subtests", *workers).says("assert 250 == 25", "25.0 -> 250")
    assert by_candidate(outcome) == {("test_refund", "good"): "same", ("test_refund", "bad"): "failed"}
    assert (outcome.status, outcome.report["candidates"][0]["other_failures"]) == (1, 0)
