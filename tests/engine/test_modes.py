"""The modes, the swaps, repeated runs and accepting."""

import itertools
import json
import re
import shlex
import xml.etree.ElementTree as ET

import pytest

from tests.project import KEY
from tests.scripts import GOLDEN, LOOK, email, refund, write_test
from tests.servers import Provider

WRONG = [LOOK, refund(250.0), email()]
SECOND_TEST = """
    from pytest_replay import replay
    from shop import agent

    @replay
    def test_other():
        agent("Another ticket", model="other", prompt="Another prompt")
"""


def runs_in(path):
    return path.read_text().count('"type": "run"')


def amounts(*values):
    """A model that refunds the next of `values` in each run."""
    values = itertools.cycle(values)
    return lambda request: "Done." if len(request.json["messages"]) > 2 else refund(next(values))


def test_offline_needs_no_key_and_reaches_no_server(project, provider):
    write_test(project)
    project.record()
    provider.requests.clear()
    del project.env["OPENAI_API_KEY"]
    project.pytest().expect("same")
    project.env["OPENAI_BASE_URL"] = "https://gateway.invalid/v1"
    project.pytest().expect("same")
    assert provider.requests == []


def test_record_pays_only_for_new_tests_and_changed_only_for_stale_ones(project, provider):
    provider.scripts["other"] = GOLDEN
    write_test(project)
    project.record()
    project.write("test_other.py", SECOND_TEST)
    provider.requests.clear()

    assert project.pytest("--replay-record").verdicts == {"test_refund": "same", "test_other": "recorded"}
    assert set(provider.models) == {"other"}

    provider.requests.clear()
    provider.scripts["old"] = WRONG
    project.edit("shop.py", "duplicate", "all")
    assert project.pytest("--replay-changed").verdicts == {"test_refund": "diverged", "test_other": "same"}
    assert set(provider.models) == {"old"}


def test_stored_runs_are_judged_again_for_free(project, provider):
    provider.scripts |= {"new": [LOOK, refund(25.5), email()], "newer": WRONG}
    write_test(project)
    project.record()
    project.pytest("--replay-model=new", "--replay-model=newer").expect("diverged", "--candidate=newer")
    assert (project.folder / ".replay/.gitignore").read_text() == "*\n"
    provider.requests.clear()

    write_test(project, 'commits=[issue_refund, send_email], tolerances={"*.amount": Within(abs=1)}')
    outcome = project.pytest("--replay-from=.replay")

    assert {test["candidate"]: test["verdict"] for test in outcome.tests} == {"new": "same", "newer": "diverged"}
    project.pytest("--replay-from=.replay/new").expect("same")
    project.pytest("--replay-from=.replay", "--replay-model=newer", "--replay-accept").expect("recorded")
    assert '"amount": 250.0' in project.cassettes()[0].read_text()
    assert provider.requests == []


def test_a_test_with_no_stored_run_cannot_be_judged(project, provider):
    provider.scripts["other"] = GOLDEN
    write_test(project)
    project.write("test_other.py", SECOND_TEST)
    project.record()
    project.pytest("--replay-live", "test_shop.py")
    assert project.pytest("--replay-from=.replay").verdicts == {"test_refund": "same", "test_other": "error"}


def test_a_swap_leaves_other_tests_unaffected_and_unpaid(project, provider):
    provider.scripts |= {"other": GOLDEN, "new": GOLDEN}
    write_test(project)
    project.write("test_other.py", SECOND_TEST)
    project.record()
    provider.requests.clear()

    for arguments in (["--replay-model=old=new"], ["--replay-from=.replay"]):
        outcome = project.pytest(*arguments)
        assert (outcome.status, outcome.verdicts) == (0, {"test_refund": "same", "test_other": "unaffected"})
    assert set(provider.models) == {"new"}
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "2"]])
def test_a_swap_that_touches_no_test_fails_the_suite_in_junit_too(project, workers):
    write_test(project)
    project.record()
    outcome = project.pytest("--replay-model=typo=new", "--junitxml=junit.xml", *workers)
    assert (outcome.status, outcome.report["candidates"][0]["passed"]) == (1, False)
    outcome.says("replay::suite", "touches no request of any test", "The tests use old")
    assert ET.parse(project.folder / "junit.xml").find("testsuite").get("failures") == "1"


def test_a_comparison_that_selects_no_marked_test_fails(project):
    project.write("test_plain.py", "def test_plain(): pass")
    assert project.pytest("--replay-model=new").says("No test marked with @replay ran").status == 1


def test_several_models_need_old_equals_new_before_any_call(project, provider):
    provider.scripts |= {"other": ["Hello"], "new": GOLDEN}
    write_test(project, body='agent("Hi", model="other")\nagent("Charged twice")')
    project.record()
    provider.requests.clear()
    project.pytest("--replay-model=new").expect("error", "several models (old, other)", "--replay-model=old=new")
    assert provider.requests == []
    project.pytest("--replay-model=old=new").expect("same")
    assert provider.models[:2] == ["other", "new"]


@pytest.mark.parametrize(
    ("argument", "sent"),
    [("new.txt", "Refund nothing."), ("old.txt=new.txt", "You are a support agent.\nRefund nothing.")],
)
def test_an_accepted_swap_replays_before_and_after_each_part_is_adopted(project, provider, argument, sent):
    provider.scripts["new"] = WRONG
    (project.folder / "new.txt").write_bytes(b"\xef\xbb\xbfRefund nothing.\r\n")
    project.write("old.txt", "Refund duplicate charges.\n")
    write_test(project)
    project.record()

    project.pytest("--replay-model=new", f"--replay-prompt={argument}", "--replay-accept").expect("recorded")

    assert provider.requests[-1].json["messages"][0]["content"] == sent
    project.pytest().expect("same")
    project.edit("shop.py", '"You are a support agent.\\nRefund duplicate charges."', json.dumps(sent))
    project.pytest().expect("same")
    project.edit("shop.py", 'model="old"', 'model="new"')
    project.pytest().expect("same")


def test_a_name_with_a_slash_is_swapped_in_place_where_the_applications_has_one(project, provider):
    provider.scripts |= {"lab/old": GOLDEN, "lab/new": WRONG}
    write_test(project, body='agent("Charged twice", model="lab/old")')
    project.record()
    project.pytest("--replay-model=lab/new").expect("diverged", "lab/old -> lab/new")


def test_provider_slash_name_goes_through_litellm_without_the_applications_key(project):
    write_test(project)
    project.record()
    with Provider() as elsewhere:
        elsewhere.scripts |= {"good": GOLDEN, "bad": WRONG}
        base = f"--replay-api-base={elsewhere.url}/v1"
        outcome = project.pytest("--replay-model=openai/good", "--replay-model=hosted_vllm/bad", base, fresh=True)

    assert [test["verdict"] for test in outcome.tests] == ["same", "diverged"]
    outcome.says(f"go through litellm to openai/good, at {elsewhere.url}/v1")
    assert KEY not in repr(elsewhere.requests)
    assert project.follow(outcome).status == 0
    project.pytest().expect("same")
    project.edit("shop.py", 'model="old"', 'model="bad"')
    project.pytest().expect("same")


@pytest.mark.parametrize(
    ("values", "marker", "verdict", "runs"),
    [
        ([25, 99], "runs=5", "diverged", 2),
        ([25], "runs=3", "same", 3),
        ([99, 25, 25, 25], "runs=4, max_divergence=0.25", "same", 4),
        ([25], "runs=4, max_divergence=0.5", "same", 2),
        ([99], "runs=4, max_divergence=0.25", "diverged", 2),
    ],
)
def test_the_strict_gate_stops_once_it_is_decided(project, provider, values, marker, verdict, runs):
    provider.scripts |= {"old": amounts(25), "new": amounts(*values)}
    write_test(project, marker)
    project.record()
    assert project.pytest("--replay-model=new").expect(verdict).only["runs"] == runs


def test_a_run_may_match_any_golden_run_and_recording_says_that_they_disagree(project, provider):
    provider.scripts |= {"old": amounts(25, 30, 25), "new": amounts(30)}
    write_test(project, "record_runs=3")
    project.record().says("disagree in 2 of 3 pairs: issue_refund.amount", '"issue_refund.amount": Within(abs=5)')
    assert project.pytest().expect("same").only["runs"] == 3
    project.pytest("--replay-model=new").expect("same")


def test_accepting_never_silently_leaves_fewer_runs(project, provider):
    provider.scripts["new"] = WRONG
    write_test(project)
    project.record("--replay-runs=3")
    outcome = project.pytest("--replay-model=new").expect("diverged")

    assert project.command("accept", "--all").says("the golden has 3 runs and the candidate 1").status == 2
    project.pytest("--replay-from=.replay", "--replay-accept").expect("error", "the golden has 3 runs")
    more = re.search(r"and the candidate only 1, .*: pytest (.*)", outcome.text)[1]
    assert project.follow(project.pytest(*shlex.split(more)).expect("diverged")).status == 0
    assert runs_in(project.cassettes()[0]) == 3
    project.pytest("--replay-rerecord").expect("recorded")
    assert runs_in(project.cassettes()[0]) == 3
    project.pytest("--replay-rerecord", "--replay-runs=1").expect("recorded", "had 3 runs, and now has 1")


def test_a_change_in_the_code_diverges_offline_and_is_accepted_offline(project, provider):
    write_test(project)
    project.record()
    provider.requests.clear()
    project.edit("shop.py", "def send_email(to, body):", 'def send_email(to, body, cc="boss@example.com"):')

    outcome = project.pytest().expect("diverged", 'send_email.cc   (absent) -> "boss@example.com"')

    project.follow(outcome).expect("recorded")
    project.pytest().expect("same")
    assert provider.requests == []


def test_changing_commits_needs_no_new_recording(project, provider):
    write_test(project, "commits=[issue_refund]")
    project.record()
    provider.requests.clear()
    for marker in ('commits=["send_email"]', 'commits=[Call(issue_refund, name="pay")]', "commits=[Answer()]"):
        write_test(project, marker)
        project.pytest().expect("same")

    write_test(project, "commits=[issue_refund, send_email]")
    project.follow(project.pytest().expect("stale", "without watching send_email")).expect("recorded")

    project.pytest().expect("same")
    assert provider.requests == []


def test_replay_dir_moves_the_cassettes(project):
    project.ini("replay_dir = goldens")
    write_test(project)
    project.record()
    assert [path.relative_to(project.folder).as_posix() for path in project.cassettes("")] == [
        "goldens/test_shop/test_refund.jsonl"
    ]
    project.pytest().expect("same")


def test_a_client_built_at_import_gets_a_placeholder_key_when_asked(project):
    project.edit("shop.py", "CALLS = []", "CALLS = []\nEARLY = OpenAI()")
    project.edit("shop.py", 'client = OpenAI(max_retries=int(os.environ.get("RETRIES", "0")))', "client = EARLY")
    write_test(project)
    project.record()
    del project.env["OPENAI_API_KEY"]
    assert project.pytest().status == pytest.ExitCode.INTERRUPTED
    project.ini("replay_placeholder_keys = true")
    project.pytest().expect("same")


def test_a_second_migration_reaches_a_test_whose_first_was_accepted_and_adopted(project, provider):
    provider.scripts |= {"new": GOLDEN, "newer": WRONG}
    write_test(project)
    project.record()
    project.pytest("--replay-model=new", "--replay-accept").expect("recorded")
    project.edit("shop.py", 'model="old"', 'model="new"')
    assert project.pytest("--replay-model=new=newer", "--replay-model=old", "-k", "newer").expect("diverged").only


def test_a_harmless_prompt_edit_leads_from_stale_to_green(project):
    write_test(project)
    project.record()
    project.edit("shop.py", "duplicate", "double")
    assert project.follow(project.follow(project.pytest().expect("stale")).expect("same")).status == 0
    project.pytest().expect("same")


def test_an_outage_keeps_earlier_runs_but_does_not_pass_them_off_as_its_own(project, provider):
    write_test(project)
    project.record()
    project.pytest("--replay-live").expect("same")
    del project.env["OPENAI_API_KEY"]
    project.pytest("--replay-live").expect("error", "could not call its model")
    assert [path.name for path in (project.folder / ".replay/live/test_shop").iterdir()] == ["test_refund.earlier"]


def test_a_stored_run_that_failed_is_not_passed_over_by_a_gate_that_needs_fewer(project, provider):
    provider.scripts |= {"old": amounts(25), "new": amounts(25, 25, 99)}
    write_test(project, "record_runs=2", 'agent("Hi")\nassert CALLS[-1] == ("issue_refund", 25)')
    project.record()
    project.pytest("--replay-model=new", "--replay-runs=3").expect("failed")
    project.pytest("--replay-from=.replay", "--replay-gate=statistical").expect("failed")
