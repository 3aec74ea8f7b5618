"""Live traffic that is too large or too deep is refused in plain words, and makes no golden."""

import gzip
import itertools
import json
import re

from tests.scripts import refund
from tests.servers import Raw, chat_reply

CLIENTS = """
    import contextlib, json, os, urllib.request
    import aiohttp, httpx, pytest, requests
    from pytest_replay import replay
    from pytest_replay.formats import limits
    from shop import agent

    object.__setattr__(limits.BODY, "most", limits.MEGABYTE)
    pytestmark = replay(commits=["issue_refund"])
    API, CHAT = os.environ["API"], os.environ["OPENAI_BASE_URL"] + "/chat/completions"

    async def post(client, url, body):
        with contextlib.suppress(Exception):
            if client == "aiohttp":
                async with aiohttp.request("POST", url, json=body) as reply:
                    await reply.read()
            elif client == "urllib":
                urllib.request.urlopen(url, json.dumps(body).encode()).read()
            else:
                globals()[client].post(url, json=body)
        agent("Charged twice")
"""


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


def expect_refusals(project, limit):
    for test in project.pytest("--replay-record").expect("error").tests:
        assert f"over the limit of {limit}" in test["message"], test
        assert re.search(r"POST http://|\bold\b", test["message"]), "it names the request or the model"
    assert project.cassettes() == []


def test_a_reply_that_is_huge_endless_or_a_bomb(project, provider, api):
    huge, comment = b" " * 2**21, b":" + b" " * 2**16 + b"\n\n"
    replies = {
        "huge": Raw(200, huge),
        "bomb": Raw(200, gzip.compress(huge), {"content-encoding": "gzip"}),
        "endless": Raw(200, itertools.repeat(comment), {"content-type": "text/event-stream"}),
    }
    api.answer = lambda request: replies[request.json["kind"]]
    tests = f"""
    @pytest.mark.parametrize("client", ["httpx", "requests", "urllib", "aiohttp"])
    @pytest.mark.parametrize("kind", {list(replies)})
    @pytest.mark.parametrize("model_call", [True, False])
    async def test_it(client, kind, model_call):
        path, body = ("/chat/completions", {{"model": "old", "messages": []}}) if model_call else ("/report", {{}})
        await post(client, API + path, {{**body, "kind": kind}})
    """
    project.write("test_it.py", CLIENTS + tests)
    expect_refusals(project, "1 MB")


def test_a_request_that_is_huge_or_too_deep_is_not_sent(project, provider, api):
    tests = """
    @pytest.mark.parametrize("url", [CHAT, API], ids=["model", "other"])
    async def test_it(url):
        await post("httpx", url, {{"model": "old", "messages": [], "extra": {extra}}})
    """
    for extra, limit in [("'x' * 2**21", "1 MB"), (f"json.loads({nested(150)!r})", "100 levels")]:
        project.write("test_it.py", CLIENTS + tests.format(extra=extra))
        expect_refusals(project, limit)
    assert provider.requests == api.requests == []


def test_a_reply_or_arguments_that_are_too_deep(project, provider, api):
    whole = chat_reply("Hello", [], stream=False)[1]

    def script(request):
        where, depth = request.json["messages"][1]["content"].split()
        deep = nested(int(depth))
        return (
            ("issue_refund", deep)
            if where == "arguments"
            else Raw(200, b'{"extra": %s, %s' % (deep.encode(), whole[1:]))
        )

    provider.scripts["old"] = script
    tests = """
    @pytest.mark.parametrize("depth", [101, 100_000])
    @pytest.mark.parametrize("where", ["arguments", "body"])
    def test_it(where, depth):
        agent(f"{where} {depth}")
    """
    project.write("test_it.py", CLIENTS + tests)
    expect_refusals(project, "100 levels")


def test_what_is_as_deep_as_the_limit_allows_replays_and_compares(project, provider, api):
    provider.scripts["old"] = [refund(json.loads(nested(99)))]
    api.answer = lambda request: Raw(200, nested(100_000).encode())  # a reply that only the application parses
    tests = f"""
    async def test_it():
        await post("httpx", API, json.loads({nested(100)!r}))
    """
    project.write("test_it.py", CLIENTS + tests)
    project.record()
    project.pytest().expect("same")
    provider.scripts["old"] = [refund(json.loads(nested(99).replace("1", "2")))]
    project.pytest("--replay-live").expect("diverged", "1 -> 2")
