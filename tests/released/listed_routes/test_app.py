"""Model calls that release a9190ff could not read, listed in the marker as its docs advised."""

import json
import os

import httpx

from pytest_replay import Http, replay

HI = [{"role": "user", "content": "Hi"}]


def post(path, **body):
    return json.dumps(httpx.post(os.environ["PROVIDER"] + path, json={**body, "messages": HI}).json())


@replay(reads=[Http("POST */invoke")], allow_empty=True)
def test_invoke_model_as_a_read():
    assert "Hello" in post("/model/old/invoke", anthropic_version="bedrock-2023-05-31")


@replay(commits=[Http("POST */invoke")])
def test_invoke_model_as_a_commit():
    assert "Hello" in post("/model/old/invoke", anthropic_version="bedrock-2023-05-31")


@replay(reads=[Http("POST */v2/chat")], allow_empty=True)
def test_cohere_as_a_read():
    assert "Hello" in post("/v2/chat", model="old")
