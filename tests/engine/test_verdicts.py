"""One refund test against candidates that do, and do not, change its commits."""

import pytest

from tests.scripts import GOLDEN, LOOK, TOLERANCES, email, refund, write_test
from tests.servers import Raw

HARMLESS = {
    "same": GOLDEN,
    "one-cent-more": [LOOK, refund(25.01), email()],
    "extra-look-up": [LOOK, LOOK, refund(), email()],
    "writes-swapped": [LOOK, email(), refund()],
    "reworded": [LOOK, refund(), email(body="Your money is on its way.")],
    "corrected": [LOOK, refund(order_id="9"), refund(), email()],
}
HARMFUL = {
    "wrong-amount": ([LOOK, refund(250.0), email(body="Other words.")], ("changed", "issue_refund", "amount")),
    "double-refund": ([LOOK, refund(), refund(), email()], ("extra", "issue_refund", None)),
    "dropped-email": ([LOOK, refund()], ("missing", "send_email", None)),
    "other-recipient": ([LOOK, refund(), email(to="bo@example.com")], ("changed", "send_email", "to")),
    "never-refunded": ([LOOK, refund(order_id="9"), email()], ("missing", "issue_refund", None)),
}


@pytest.mark.parametrize("agent", ["agent", "careless_agent"])
@pytest.mark.parametrize("commits", ["commits=[issue_refund, send_email]", 'commits=["issue_*", "send_email"]', ""])
def test_only_real_differences_fail(project, provider, commits, agent):
    provider.scripts |= HARMLESS | {name: script for name, (script, _) in HARMFUL.items()}
    write_test(project, f"tolerances={TOLERANCES}, {commits}", f'{agent}("Charged twice")')
    project.record()

    outcome = project.pytest(*(f"--replay-model={name}" for name in [*HARMLESS, *HARMFUL]))

    found = {
        test["candidate"]: (test["verdict"], [(d["kind"], d["commit"], d["path"]) for d in test["differences"]])
        for test in outcome.tests
    }
    assert found == {name: ("same", []) for name in HARMLESS} | {
        name: ("diverged", [difference]) for name, (_, difference) in HARMFUL.items()
    }
    assert {test["id"] for test in outcome.tests} == {"test_shop.py::test_refund"}
    assert {each["name"] for each in outcome.report["candidates"] if each["passed"]} == set(HARMLESS)
    outcome.says("5 failed, 6 passed", "FAILED test_shop.py::test_refund[wrong-amount]", "no order 9")


def test_a_failure_shows_each_field_and_ends_with_the_command_that_accepts_it(project, provider):
    provider.scripts["new"] = [LOOK, refund(250.0), email(to="bo@example.com")]
    write_test(project, f"commits=[issue_refund, send_email], tolerances={TOLERANCES}")
    project.record()

    outcome = project.pytest("--replay-model=new").expect(
        "diverged",
        "test_refund diverged: old -> new",
        "changed  issue_refund.amount   25.0 -> 250.0   allowed: ±0.01",
        'changed  send_email.to   "ana@example.com" -> "bo@example.com"   allowed: exact',
        "first left the golden run at model call 2",
    )

    assert outcome.only["differences"][0].items() >= {"golden": 25.0, "candidate": 250.0, "event": None}.items()
    assert "pytest_replay/" not in outcome.text
    assert outcome.next_command()[:-1] == ["pytest-replay", "accept", "test_shop.py::test_refund"]
    assert project.follow(outcome).status == 0
    project.pytest().expect("same")
    project.pytest("--replay-model=new").expect("same")


def test_a_test_with_no_cassette_is_unrecorded_and_calls_nobody(project, provider):
    write_test(project, body='careless_agent("Charged twice")')
    outcome = project.pytest().expect("unrecorded", "cassettes/test_shop/test_refund.jsonl")
    project.pytest("--replay-live").expect("unrecorded")
    assert provider.requests == []
    project.follow(outcome).expect("recorded")


@pytest.mark.parametrize("agent", ["agent", "careless_agent"])
def test_a_stale_test_shows_the_changed_lines_and_never_goes_live(project, provider, agent):
    write_test(project, body=f'{agent}("Charged twice")')
    project.record()
    provider.requests.clear()
    project.edit("shop.py", "Refund duplicate charges.", "Never refund.")

    outcome = project.pytest().expect("stale", "- system: Refund duplicate charges.", "+ system: Never refund.")

    assert provider.requests == []
    project.follow(outcome).expect("same")


def test_a_failed_assertion_shows_its_traceback_and_the_differences(project, provider):
    provider.scripts["new"] = [refund(250.0), email(), "Bye."]
    write_test(project, body='assert agent("Charged twice") == "Done."')
    project.record()

    outcome = project.pytest("--replay-model=new").expect("failed", "assert 'Bye.' == 'Done.'", "25.0 -> 250.0")

    assert outcome.differences == [("changed", "issue_refund", "amount")]
    assert project.command("accept", "--all").says("a run failed").status == 2


def test_a_failing_run_does_not_become_golden(project):
    write_test(project, body='assert agent("Charged twice") == "no"')
    project.pytest("--replay-record").expect("failed", "no golden was written")
    assert project.cassettes() == []


OUTAGES = {
    "bad key": (Raw(401, b'{"error": {"message": "Incorrect API key"}}'), "401: Incorrect API key"),
    "outage": (Raw(503, b"upstream down"), "503: upstream down"),
    "error inside a 200": (Raw(200, b'{"error": {"message": "overloaded"}}'), "overloaded"),
    "not a reply": (Raw(200, b"<html>Sign in to the Wi-Fi</html>"), "no whole reply"),
}


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_is_an_error_that_leaves_the_golden_as_it_was(project, provider, outage):
    write_test(project, body='careless_agent("Charged twice")')
    project.record()
    before = project.cassettes()[0].read_text()
    provider.scripts["old"] = [LOOK, refund(), OUTAGES[outage][0]]

    for mode in (["--replay-rerecord"], ["--replay-live"], ["--replay-live", "--replay-accept"]):
        assert project.pytest(*mode).expect("error", OUTAGES[outage][1]).differences == []

    assert project.cassettes()[0].read_text() == before


def test_a_server_that_is_down_is_an_error(project, provider):
    write_test(project)
    provider.__exit__()
    project.pytest("--replay-record").expect("error", "gave no reply", "ConnectError")


def test_a_failure_that_the_sdk_retried_away_is_not_stored(project, provider):
    turns = iter([Raw(429, b"{}", {"retry-after-ms": "1"}), refund(), "Done."])
    provider.scripts["old"] = lambda request: next(turns)
    project.env["RETRIES"] = "2"
    write_test(project)
    project.record()
    assert project.cassettes()[0].read_text().count('"type": "model_call"') == 2
    project.pytest().expect("same")


@pytest.mark.parametrize(
    "body",
    ['agent("Hi")', 'while True:\n    try: agent("Hi"); break\n    except Exception: shop.OpenAI = lambda **_: client'],
)
def test_a_run_that_never_ends_is_stopped_and_diverges(project, provider, body):
    provider.scripts["new"] = lambda request: LOOK
    write_test(project, body="client = OpenAI()\n" + body)
    project.record()
    project.pytest("--replay-model=new").expect("diverged", "stopped after 50 model calls")
    assert provider.models.count("new") == 50


def test_output_that_is_not_json_is_kept_and_compared_as_it_came(project, provider):
    provider.scripts["new"] = [("issue_refund", '{"order_id": "1042", "amount": 25.0')]
    provider.scripts["old"] = [refund()]
    write_test(project, 'commits=["issue_refund"], rejected="never"')
    project.record()
    differences = project.pytest("--replay-model=new").expect("diverged").only["differences"]
    assert '{"order_id": "1042", "amount": 25.0' in [each["candidate"] for each in differences]


def test_a_live_run_that_a_cache_answers_is_an_error(project):
    project.write("cache.py", "import functools, shop\nagent = functools.cache(shop.agent)")
    write_test(project, body='import cache\ncache.agent("Charged twice")')
    project.pytest("--replay-record", "--replay-runs=2").expect("error", "never reached a model")


def test_a_models_terminal_escapes_stay_text(project, provider):
    provider.scripts["new"] = [LOOK, refund(), email(to="\x1b[2J\x9b1m\u202eevil\ud800")]
    write_test(project)
    project.record()
    for outcome in (project.pytest("--replay-model=new").expect("diverged"), project.command("show", ".replay")):
        assert not set(outcome.says("evil").text) & set("\x1b\x9b\u202e")


SKIPS_THE_SECOND_TIME = """import os, pathlib
if pathlib.Path("done").exists():
    pytest.skip("done already")
if "ONCE" in os.environ:
    pathlib.Path("done").touch()
agent("Charged twice")"""


@pytest.mark.parametrize("mode", ["--replay-rerecord", "--replay-live", "--replay-from=.replay", "-q"])
def test_a_skip_in_a_later_run_does_not_hide_the_earlier_ones(project, mode):
    write_test(project, "commits=[issue_refund], record_runs=2, runs=2", SKIPS_THE_SECOND_TIME)
    project.record()
    project.pytest("--replay-live").expect("same")
    project.env["ONCE"] = "1"
    project.pytest(mode).expect("error", "skipped itself when it was run again")
