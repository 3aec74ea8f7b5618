"""A golden that holds in clear what is now scrubbed works as it did. Every value is made up.

The release before these rules recorded the files in clear_secrets/ from the project below. Never record them again.
"""

import shutil
from pathlib import Path

import pytest

TOKEN, ISSUED, PASSWORD = "Tk4Qz7Lm2Vx9", "Is8Hd3Js5Fc0", "Pg6Yp1Ln8Wm4"
APPLICATION = """
import os, uuid, httpx, pytest
from pytest_replay import *
from shop import agent

def get_config():
    token = httpx.get(os.environ["API"] + "/login").json()["token"]
    assert len(token) == 12
    httpx.get(os.environ["API"] + "/me/" + token)
    return f"SMTP_PASS=swordfish\\nfailed with {os.environ['PGPASSWORD']}\\n" + os.environ.get("MORE", "")

def deploy(github_token, note):
    return {"link_token": str(uuid.uuid4()), "password": "was-always-scrubbed"}

@pytest.mark.parametrize("case", ["token=Id7Kq2Zx9Wm4"])
@replay(commits=["deploy"], volatile=[UUID])
def test_it(case, replay_run, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "Pg6Yp1Ln8Wm4")
    for event in replay_run.events("log.jsonl"):
        agent("Deploy", {"get_config": get_config, "deploy": deploy})
        break
"""


def script(token=TOKEN):
    return [("get_config", {}), ("deploy", {"github_token": token, "note": "db password: hunter2"})]


@pytest.fixture
def unrecorded(project, provider, api):
    project.write("test_it.py", APPLICATION)
    project.write("log.jsonl", '{"id": "a"}\n{"id": "b", "bot_token": "Un9Rd2Kq7Zx1"}\n')
    api.answer = lambda request: {"token": ISSUED}
    provider.scripts |= {"old": script(), "new": script(), "careless": script("Ot3Hr8Kp5Nw1")}
    return project


@pytest.fixture
def released(unrecorded):
    shutil.copytree(Path(__file__).with_name("clear_secrets"), unrecorded.folder / "cassettes")
    assert all(secret in unrecorded.written() for secret in (TOKEN, ISSUED, PASSWORD))
    return unrecorded


def test_it_replays_and_compares_the_same_and_is_not_rewritten(released):
    [golden] = released.cassettes()
    before = golden.read_bytes()
    for arguments in ([], ["--replay-record"], ["--replay-live"], ["--replay-model=new"]):
        released.pytest(*arguments).expect("same", "in clear", "--replay-rerecord")
    for candidate in released.cassettes(".replay"):
        assert released.command("diff", golden, candidate).status == 0
    assert golden.read_bytes() == before


def test_the_command_replays_its_turns(released, provider):
    outcome = released.command("run", "cassettes", "--model=openai/new", f"--api-base={provider.url}/v1")
    assert outcome.status == 0, outcome.text


def test_a_changed_value_still_diverges_and_a_new_secret_is_scrubbed(released):
    released.env["MORE"] = "signing_secret: Nw5Sc2Rt8Qz3"
    released.pytest("--replay-model=careless").expect("diverged", "github_token")
    assert "Nw5Sc2Rt8Qz3" not in released.written() and "Ot3Hr8Kp5Nw1" not in released.written()


def test_recording_again_cleans_it(released):
    released.edit("test_it.py", "assert len(token) == 12", "pass")
    released.pytest("--replay-rerecord").expect("recorded")
    assert not [each for each in (TOKEN, ISSUED, PASSWORD, "swordfish", "hunter2") if each in released.written()]
    assert "in clear" not in released.pytest().expect("same").text
