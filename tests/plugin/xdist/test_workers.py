"""xdist workers: what they make lands in the controller's tree, and nothing else does."""

import json
import os
import re
import shlex
import signal
import xml.etree.ElementTree as ET

import pytest

from tests.engine.test_gate import STATISTICAL, SUITE, amounts, judged, record
from tests.scripts import refund

ONE_WORKER = ["-p", "xdist", "-n", "1"]
# Calls the hub as a faulty worker might, and notes each refusal.
WAYWARD = """
    import json, pathlib
    from pytest_replay import ReplayError
    from pytest_replay.cassette.events import Cassette, Run

    def test_wayward(pytestconfig):
        hub = pytestconfig.pluginmanager.get_plugin("replay_divergence_session").hub
        cassette, refusals = Cassette("test_it.py::test_a", (Run(),)), []
        calls = [
            lambda: hub.store.begin(("test_it.py", "../../conftest.jsonl", "live")),
            lambda: hub.store.begin(("test_it.py", "conftest.py", "live")),
            lambda: hub.store.begin(("test_it.py", "test_a.jsonl", "../other")),
            lambda: hub.store.begin(("absent.py", "test_a.jsonl", "live")),
            lambda: hub.store.begin(("../scratch/trusted.pem", "test_a.jsonl", "live")),
            lambda: hub.store.write_golden(("test_it.py", "test_a.jsonl", "live"), cassette),
            lambda: hub.store.write_candidate(("test_it.py", "test_a.jsonl", "live"), cassette, "no origin"),
            lambda: hub._controller.ask("results.clear", {}),
        ]
        for call in calls:
            try:
                call()
            except ReplayError as error:
                refusals.append(str(error))
        pathlib.Path("refusals.json").write_text(json.dumps(refusals))
"""


def rsynced(project):
    """Options for a worker that gets a copy of the project, in a folder of its own."""
    away = project.folder.parent / "away"
    return ["-p", "xdist", "-d", f"--tx=popen//chdir={away}", f"--rsyncdir={project.folder}", str(project.folder)]


def properties(element):
    return {each.get("name"): each.get("value") for each in element.findall("properties/property")}


def test_a_worker_with_its_own_copy_uses_the_controllers_files_and_settings(project, provider):
    project.ini("replay_dir = tapes", "rsyncignore = tapes runs *.txt")
    provider.scripts["old"] = amounts()
    project.write("test_suite.py", SUITE.format(tickets=["a"], marker=""))
    project.pytest("--replay-record", "--replay-runs=1", *rsynced(project)).expect("recorded")
    assert len(project.cassettes("tapes")) == 1

    for name, text in {"old.txt": "a", "new.txt": "b"}.items():
        project.write(name, text)
    provider.scripts["new"] = lambda request: refund(99)
    swap = ["--replay-model=new", "--replay-prompt=old.txt=new.txt", "--replay-out=runs"]
    outcome = project.pytest(*swap, *rsynced(project)).expect("diverged")
    assert provider.requests[-1].json["messages"][0]["content"] == "b"
    assert outcome.next_command()[:-1] == ["pytest-replay", "accept", "test_suite.py::test_ticket[a]", "--from=runs"]

    provider.requests.clear()
    project.pytest("--replay-from=runs", "--replay-accept", *rsynced(project)).expect("recorded")
    assert '"amount": 99' in project.cassettes("tapes")[0].read_text()
    assert provider.requests == []


@pytest.mark.parametrize("workers", [[], ONE_WORKER])
def test_a_write_that_fails_or_comes_too_late_fails_its_test(project, provider, workers):
    record(project, provider, "ab")
    first, second = project.cassettes()
    first.unlink()
    theirs = second.read_bytes()
    second.unlink()

    def meanwhile(request):
        if request.json["messages"][0]["content"] == "b":
            second.write_bytes(theirs)
        else:
            first.mkdir(exist_ok=True)
        return refund(1)

    provider.scripts["old"] = meanwhile
    outcome = project.pytest("--replay-record", "--replay-runs=1", *workers)
    outcome.expect("error", "cannot be written", "changed while the test ran")
    assert second.read_bytes() == theirs


def test_a_worker_can_have_only_its_tests_cassettes_written(project):
    project.write("test_it.py", WAYWARD)
    before = set(project.folder.rglob("*"))
    project.pytest("--replay-live", *ONE_WORKER)
    reasons = ["no cassette of this suite"] * 3 + ["no test file below"] * 2
    reasons += ["not written in this mode", "the controller failed", "does not know results.clear"]
    refusals = json.loads((project.folder / "refusals.json").read_text())
    assert [reason in refusal for reason, refusal in zip(reasons, refusals, strict=True)] == [True] * 8, refusals
    written = {path.name for path in set(project.folder.rglob("*")) - before if "__pycache__" not in path.parts}
    assert written == {"refusals.json"}


@pytest.mark.parametrize(
    ("conftest", "text"),
    [
        ("config.pluginmanager.set_blocked('replay_divergence')", "has not loaded pytest-replay-divergence"),
        ("importlib.metadata.version = lambda name: '0.0.1'", "has version 0.0.1 of pytest-replay-divergence"),
    ],
)
def test_a_worker_without_our_version_of_the_plugin_gets_no_test(project, provider, conftest, text):
    record(project, provider, "a")
    provider.requests.clear()
    project.write(
        "conftest.py",
        f"""
        import importlib.metadata, pytest

        @pytest.hookimpl(tryfirst=True)
        def pytest_cmdline_main(config):
            if hasattr(config, "workerinput"):
                {conftest}
        """,
    )
    outcome = project.pytest(*ONE_WORKER, report=False).says("worker gw0", text)
    assert (outcome.status, provider.requests) == (pytest.ExitCode.USAGE_ERROR, [])


def test_a_worker_that_does_not_know_our_options_is_not_started_again_and_again(project, provider):
    record(project, provider, "a")
    project.write("unload.py", "import sys\nsys.modules['pytest_replay.plugin.entry'] = type(sys)('empty')")
    project.env["PYTHONPATH"] = os.pathsep.join([str(project.folder), project.env.get("PYTHONPATH", "")])
    worker = ["-p", "xdist", "-d", "--tx=popen//env:PYTEST_ADDOPTS=-punload", "--max-worker-restart=1"]
    outcome = project.pytest("--replay-live", *worker).says("has not loaded pytest-replay-divergence")
    assert outcome.status == pytest.ExitCode.USAGE_ERROR


def test_a_worker_that_dies_keeps_its_runs_and_its_spending(project, provider):
    """Each call costs $0.07. The worker dies in its third, so its successor can pay for one more."""
    project.ini("replay_prices =", "  old 0 10000")
    record(project, provider, "ab")
    project.edit("test_suite.py", "    body =", "    open('pid', 'w').write(str(os.getpid()))\n    body =")
    provider.requests.clear()

    def deadly(request):
        if len(provider.requests) == 3:
            os.kill(int((project.folder / "pid").read_text()), signal.SIGKILL)
        return refund()

    provider.scripts["old"] = deadly
    outcome = project.pytest("--replay-live", "--replay-runs=3", "--replay-budget=0.30", *ONE_WORKER)
    outcome.says("pytest lost a worker", "$0.2800 is spent.", "2 runs in .replay/live/test_suite/test_ticket[a].unf")
    assert (outcome.status, outcome.report["candidates"][0]["passed"], len(provider.requests)) == (1, False, 4)


@pytest.mark.parametrize("workers", [[], ONE_WORKER])
def test_junit_has_the_verdicts_whatever_the_model_wrote(project, provider, workers):
    record(project, provider, "ab")
    odd = '<a b="c">&\x00\x1b\ud800\uffff]]>'
    turns = {"a": refund(), "b": ("issue_refund", {"order_id": "1042", "amount": 25, odd: "in no other file"})}
    provider.scripts["new"] = lambda request: turns[request.json["messages"][0]["content"]]
    project.write(
        "conftest.py",
        """
        def pytest_runtest_logreport(report):
            with open("reports.txt", "a") as file:
                print(ascii({k: v for k, v in vars(report).items() if k != "longrepr"}), file=file)
        """,
    )

    outcome = project.pytest("--replay-model=new", STATISTICAL, "--junitxml=junit.xml", *workers)

    assert judged(outcome) == {"a": ("same", 1), "b": ("diverged", 6)}
    assert outcome.tests[1]["differences"][0]["candidate"] == "in no other file"
    assert "in no other file" not in (project.folder / "reports.txt").read_text()
    suite = ET.parse(project.folder / "junit.xml").find("testsuite")
    same, diverged = map(properties, suite.findall("testcase"))
    assert same == {"replay_verdict": "same", "replay_candidate": "new", "replay_runs": "1"}
    assert (diverged["replay_verdict"], diverged["replay_runs"], diverged["replay_stage"]) == (
        "diverged",
        "6",
        "proposer",
    )
    assert '<a b="c">&' in diverged["replay_differences"]
    whole = properties(suite)
    assert (whole["replay_passed[new]"], whole["replay_noise[new]"], whole["replay_excess[new]"]) == (
        "false",
        "0",
        "0.5",
    )


def test_shards_run_each_test_once_and_an_empty_one_passes(project, provider):
    record(project, provider, "ab")
    project.write("test_plain.py", "def test_plain(): pass")
    provider.scripts["new"] = provider.scripts["newer"] = amounts()
    options = ["--replay-model=new", "--replay-model=newer"]
    parts = [project.pytest(*options, f"--replay-shard={k}/4", *ONE_WORKER * (k % 3 == 1)) for k in (1, 2, 3, 4)]
    assert [each.status for each in parts] == [0] * 4
    assert [[test["id"][-2] for test in each.tests] for each in parts] == [["a", "a"], ["b", "b"], [], []]
    parts[2].says("1 passed, 4 deselected")
    assert parts[0].report["shard"]["suite"] and len({each.report["shard"]["suite"] for each in parts}) == 1


@pytest.mark.parametrize("workers", [[], ONE_WORKER])
def test_the_report_counts_what_was_skipped_or_failed_without_a_verdict(project, provider, workers):
    record(project, provider, "abc")
    project.edit("test_suite.py", "    body =", "    ticket == 'b' and pytest.skip()\n    body =")
    project.write("test_plain.py", "def test_plain(): assert False")
    provider.scripts["new"] = amounts(c=[99])
    [candidate] = project.pytest("--replay-model=new", *workers).report["candidates"]
    assert (candidate["skipped"], candidate["other_failures"]) == (1, 1)


def test_the_report_of_a_suite_that_fails_as_a_whole_says_what_to_type(project, provider):
    record(project, provider, "abcd")
    provider.scripts["new"] = amounts(**dict.fromkeys("abcd", (99, 25)))
    look, _, accept = project.pytest("--replay-model=new", STATISTICAL).report["candidates"][0]["advice"]
    assert look == "To see each difference, offline: pytest --replay-from=.replay/new --replay-gate=strict"
    provider.requests.clear()
    assert project.command(*shlex.split(accept.partition(": pytest-replay ")[2])).status == 0
    shown = project.command("show", "cassettes").text
    assert sorted(re.findall(r"COMMIT .*amount=(\d+)", shown)) == ["25"] * 4 + ["99"] * 4
    assert provider.requests == []
