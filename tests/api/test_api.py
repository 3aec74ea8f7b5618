"""`load`, `compare` and `record`, as a script with no pytest uses them."""

import smtplib
import subprocess
import sys
import threading

import httpx
import pytest

import pytest_replay
from pytest_replay import Http, ReplayError, Within, compare, load, record
from tests import shop
from tests.importers.samples import lines, refunding
from tests.scripts import GOLDEN, refund
from tests.servers import MailServer, Raw, Server


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, provider):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "key-5f2d8a91c7e04b63")


def test_two_recordings_compare_by_the_markers_arguments(provider):
    provider.scripts["new"] = [GOLDEN[0], refund(25.01), GOLDEN[2]]
    for model in ("old", "new"):
        with record(f"{model}.jsonl"):
            assert shop.agent("Charged twice", model=model) == "Done."
    assert [commit.name for commit in load("old.jsonl").runs[0].commits] == ["issue_refund", "send_email"]
    strict = compare("old.jsonl", load("new.jsonl"))
    assert (strict.passed, strict.verdict, [each.path for each in strict.differences]) == (
        False,
        "diverged",
        ["amount"],
    )
    assert "issue_refund.amount   25.0 -> 25.01" in str(strict)
    assert compare("old.jsonl", "new.jsonl", tolerances={"issue_refund.amount": Within(abs=0.01)})
    assert compare("old.jsonl", "new.jsonl", commits=["send_*"]).verdict == "same"
    assert compare("old.jsonl", "new.jsonl", reads=["issue_refund"])


def test_record_sends_everything_and_changes_no_reply(tmp_path):
    with Server() as api, MailServer() as mail, record("run.jsonl"):
        api.answer = lambda request: Raw(201, b'{"id": "re_1"}')
        assert httpx.post(api.url + "/v1/refunds", json={"amount": 5}).json() == {"id": "re_1"}
        with smtplib.SMTP("127.0.0.1", mail.port, local_hostname="localhost") as client:
            client.sendmail("shop@example.com", ["ana@example.com"], "Subject: Hi\n\nRefunded")
        assert httpx.post(api.url + "/v1/traces", json={"resourceSpans": []}).status_code == 201
        assert httpx.post(api.url + "/v1/refunds", headers={"x-api-key": "k3y-0f-the-shop"}, content="k3y-0f-the-shop")
    assert (len(api.writes), len(mail.envelopes)) == (3, 1)
    assert [commit.name for commit in load("run.jsonl").runs[0].commits] == ["http", "email", "http"]
    assert "k3y-0f" not in (tmp_path / "run.jsonl").read_text()
    assert compare("run.jsonl", "run.jsonl", commits=[Http("POST */v1/refunds")])


def test_a_model_call_that_cannot_be_read_still_goes_through_and_is_said():
    with Server() as api, pytest.warns(match="a dialect that we do not know"), record("run.jsonl"):
        assert httpx.post(api.url + "/generate", json={"model": "m", "prompt": "Hi"}).json() == {"ok": True}
    assert "dialect" in load("run.jsonl").runs[0].failure


def test_work_that_outlives_the_block_is_neither_awaited_nor_refused():
    ended, replies = threading.Event(), []
    with Server() as api:
        with record("run.jsonl"):
            httpx.get(api.url)
            late = threading.Thread(target=lambda: [ended.wait(20), replies.append(httpx.post(api.url).status_code)])
            late.start()
        ended.set()
        late.join()
    assert replies == [200]


def test_a_block_that_fails_is_written_and_never_compares_as_the_same(provider):
    with pytest.raises(KeyError), record("run.jsonl"):
        shop.agent("Charged twice")
        raise KeyError("order")
    assert load("run.jsonl").runs[0].failure == "the block raised KeyError: 'order'"
    assert compare("run.jsonl", "run.jsonl").verdict == "error"
    with pytest.warns(match="nothing was recorded"), record("run.jsonl"):
        pass


def test_mistakes_are_named(tmp_path):
    (tmp_path / "chats.jsonl").write_text(lines(refunding(), {}))
    with pytest.warns(match="line 2"):
        found = load("chats.jsonl")
    mistakes = {
        "line 2": lambda: compare("chats.jsonl", found),
        "Did you mean 'tolerances'": lambda: compare(found, found, tolerance={}),
        "Did you mean 'issue_refund'": lambda: compare(found, found, commits=["issue_refnd"]),
        "did not watch issue_refund": lambda: compare(found, found, commits=[shop.issue_refund]),
        "nothing was compared": lambda: compare(found, found, commits=[]),
        "is not a cassette": lambda: record("chats.jsonl").__enter__(),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ReplayError, match=message):
            mistake()


def test_they_need_no_pytest_and_compare_survives_its_namesake_package(tmp_path):
    (tmp_path / "chats.jsonl").write_text(lines(refunding()))
    assert pytest_replay.compare("chats.jsonl", "chats.jsonl")
    script = (
        "import sys; from pytest_replay import load, compare, record\n"
        "assert compare(load('chats.jsonl'), 'chats.jsonl') and 'pytest' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
