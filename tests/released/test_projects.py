"""A project as each release left it still replays, judges and accepts. Its model's replies are scripted.

Each folder is named for the release that wrote its `cassettes/` and `candidates/`. Never edit or record one again.
"""

import shutil
from pathlib import Path

import pytest

import pytest_replay
from tests.scripts import LOOK, email, refund

RELEASES = ["a9190ff"]
TESTS = 7


@pytest.fixture(params=RELEASES)
def released(request, project, api, mail):
    shutil.copytree(Path(__file__).with_name(request.param), project.folder, dirs_exist_ok=True)
    return project


def contents(project):
    return {path: path.read_bytes() for name in ("cassettes", "candidates") for path in project.cassettes(name)}


def test_it_replays_and_is_judged_with_no_call_and_no_file_rewritten(released, provider, api, mail):
    before = contents(released)
    for arguments in ([], ["--replay-record"], ["--replay-from=candidates/wordy"]):
        assert len(released.pytest(*arguments).expect("same").tests) == TESTS
    careless = released.pytest("--replay-from=candidates/careless").expect("diverged")
    assert all("250.0" in str(test["differences"][0]["candidate"]) for test in careless.tests)
    assert contents(released) == before
    assert (provider.requests, api.requests, mail.envelopes) == ([], [], [])


def test_the_command_and_the_api_judge_its_stored_candidates(released):
    assert released.command("diff", "cassettes", "candidates/careless").says(f"{TESTS} diverged").status == 1
    found = pytest_replay.compare(released.folder / "cassettes", released.folder / "candidates/wordy")
    # That test's tolerance is a function, which no file holds.
    assert [each.id for each in found.results if not each.passed] == ["test_app.py::test_functions"]


def test_its_goldens_judge_a_live_candidate_and_hold_its_writes_back(released, provider, api, mail):
    provider.scripts.update(new=[LOOK, refund(), email()], careless=[LOOK, refund(250.0), email()])
    released.pytest("--replay-model=new").expect("same")
    released.pytest("--replay-model=careless").expect("diverged")
    assert (api.requests, mail.envelopes) == ([], [])


@pytest.mark.parametrize("by", ["command", "pytest"])
def test_its_stored_candidates_are_accepted(released, by):
    if by == "command":
        assert released.command("accept", "--all", "--from=candidates/careless").status == 0
    else:
        released.pytest("--replay-from=candidates/careless", "--replay-accept").expect("recorded")
    released.pytest().expect("same")
    released.pytest("--replay-from=candidates/wordy").expect("diverged", "250.0 -> 25.0")
