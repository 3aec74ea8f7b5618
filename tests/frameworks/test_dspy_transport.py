"""DSPy with its own HTTP client and its cache, both of which it uses by default."""

import gzip
import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.servers import Provider, Raw

APP = """
import asyncio, os, dspy

def issue_refund(amount: float):
    pass

def program():
    return dspy.Predict(dspy.Signature("ticket -> amount: float", "Refund double charges."))

def lm(model="openai/old", path="/v1"):
    return dspy.LM(model, api_base=os.environ["PROVIDER"] + path, num_retries=0)

def decide(how="sync", **which):
    async def streamed():
        return [each async for each in dspy.streamify(program(), is_async_program=True)(ticket=how)][-1]

    with dspy.context(lm=lm(**which)):
        if how == "sync":
            return program()(ticket=how).amount
        if how == "sync stream":
            return list(dspy.streamify(program(), async_streaming=False)(ticket=how))[-1].amount
        return asyncio.run(streamed() if how == "async stream" else program().acall(ticket=how)).amount
"""
HEAD = """
import dspy, pytest
from app import decide, issue_refund
from pytest_replay import replay

marked = replay(commits=[issue_refund])
"""
EVERY_WAY = """
@marked
@pytest.mark.parametrize("how", ["sync", "async", "sync stream", "async stream"])
def test_it(how):
    issue_refund(decide(how))
"""
ONE_WAY = "@marked\ndef test_it():\n    issue_refund(decide({}))\n"


def says(amount):
    def turn(request):
        return f"<amount>\n{250 if b'Be generous.' in request.content else amount}\n</amount>"

    return turn


class Shop:
    """A project whose every pytest run is a new process, with one DSPy cache on disk for them all."""

    def __init__(self, folder, provider):
        self.folder, self.provider = folder, provider
        self.env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        self.env |= {"HOME": str(folder), "DSPY_CACHEDIR": str(folder / "dspy"), "PROVIDER": provider.url}
        self.env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "AWS_EC2_METADATA_DISABLED": "true"}
        self.env |= {"OTEL_SDK_DISABLED": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.env["OPENAI_API_KEY"] = "made-up-5f2d8a91c7e0"
        (folder / "app.py").write_text(APP)

    def write(self, tests, head=HEAD):
        (self.folder / "test_it.py").write_text(head + tests)

    def expect(self, verdict, *arguments):
        """Returns what pytest printed. The provider is left with the requests of this run alone."""
        self.provider.requests.clear()
        command = [sys.executable, "-m", "pytest", "-p", "replay_divergence", "--replay-report=report.json", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=150)
        text = done.stdout + done.stderr
        tests = json.loads((self.folder / "report.json").read_text())["tests"]
        assert {test["verdict"] for test in tests} == {verdict}, text
        assert done.returncode == (verdict not in ("recorded", "same")), text
        return text


@pytest.fixture
def shop(tmp_path):
    with Provider() as provider:
        provider.scripts |= {"old": says(25), "new": says(40)}
        yield Shop(tmp_path, provider)


def test_it_records_replays_and_swaps_in_every_way_of_calling(shop):
    shop.write(EVERY_WAY)
    shop.expect("recorded", "--replay-record")
    assert [bool(request.json.get("stream")) for request in shop.provider.requests] == [False, False, True, True]
    assert all("lm15" in request.headers["user-agent"] for request in shop.provider.requests)
    shop.expect("same")
    assert shop.provider.requests == []
    assert "25.0 -> 40.0" in shop.expect("diverged", "--replay-model=new")
    assert shop.provider.models == ["new"] * 4
    (shop.folder / "old.txt").write_text("Refund double charges.")
    (shop.folder / "new.txt").write_text("Be generous.")
    assert "25.0 -> 250.0" in shop.expect("diverged", "--replay-prompt=old.txt=new.txt")
    shop.env["HOSTED_VLLM_API_BASE"] = shop.provider.url + "/v1"
    assert "25.0 -> 40.0" in shop.expect("diverged", "--replay-model=hosted_vllm/new")


def test_the_cache_is_neither_read_nor_written_in_a_run_and_works_around_it(shop):
    shop.write(
        """
def test_before():
    assert decide() == 25

@marked
def test_it():
    issue_refund([decide(), decide("async")])

def test_after():
    assert decide() == decide("async") == 25
"""
    )
    shop.expect("recorded", "--replay-record", "-k", "not after")
    assert shop.provider.models == ["old"] * 3
    shop.expect("diverged", "--replay-model=new")
    # The first unmarked call is on disk. The last is not, as only runs have made it.
    assert shop.provider.models == ["new", "new", "old"]
    assert "3 passed" in shop.expect("same")
    assert shop.provider.requests == []


def test_a_users_own_cache_is_off_too_though_dspy_is_first_imported_in_the_run(shop):
    shop.write(
        """
def issue_refund(amount):
    pass

@replay(commits=[issue_refund])
def test_it():
    import app, dspy.clients

    class Own(dspy.clients.Cache):
        def get(self, *args, **kwargs):
            raise AssertionError("the cache was used")

        put = get

    dspy.cache = Own(False, True, None)
    issue_refund(app.decide())
""",
        head="from pytest_replay import replay\n",
    )
    shop.expect("recorded", "--replay-record")
    shop.expect("same")


def test_a_compressed_reply_is_recorded(shop):
    def answer(request):
        reply = Provider.answer(shop.provider, request)
        return replace(
            reply, content=gzip.compress(reply.content), headers=reply.headers | {"content-encoding": "gzip"}
        )

    shop.provider.answer = answer
    shop.write(EVERY_WAY)
    shop.expect("recorded", "--replay-record")
    shop.expect("same")


def test_an_outage_or_a_cut_stream_makes_no_golden(shop):
    cut = Raw(200, b'data: {"choices": [{"delta": {"content": "<amo"}}]}\n\n', {"content-type": "text/event-stream"})
    shop.provider.scripts["old"] = lambda request: cut if request.json.get("stream") else Raw(503)
    shop.write(EVERY_WAY)
    text = shop.expect("error", "--replay-record")
    assert "answered 503" in text and "no whole reply" in text
    assert not list(shop.folder.rglob("*.jsonl"))


def test_a_swapped_bedrock_request_is_signed_again(shop):
    from dspy._vendor.lm15.cloud import sigv4
    from dspy._vendor.lm15.credentials import AwsCredentials

    shop.env |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "us-east-1"}
    shop.write(ONE_WAY.format('model="bedrock-chat:old", path="/openai/v1"'))
    shop.expect("recorded", "--replay-record")
    shop.expect("same")
    shop.expect("diverged", "--replay-model=new")
    [request] = shop.provider.requests
    names = request.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    signature = sigv4.sign(
        method="POST",
        url=shop.provider.url + request.path,
        headers={name: request.headers[name] for name in names},
        payload=request.content,
        credentials=AwsCredentials("id", "made-up"),
        region="us-east-1",
        service="bedrock",
        now=datetime.strptime(request.headers["x-amz-date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC),
    )
    assert request.headers["authorization"] == signature.authorization
