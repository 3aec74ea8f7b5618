"""Model calls under concurrency, and as streams."""

import json
import threading

from tests.scripts import refund, write_test
from tests.servers import Raw, chat_reply

CONCURRENT = """
    import asyncio, os, threading
    from concurrent.futures import ThreadPoolExecutor
    import pytest, requests
    from openai import AsyncOpenAI, OpenAI
    from pytest_replay import replay

    pytestmark = replay(commits=[])
    CLIENT = OpenAI(api_key="built-before-the-test")

    def asking(n):
        return {"model": "old", "messages": [{"role": "user", "content": str(n)}], "stream": n % 2 == 0}

    def joined(chunks):
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    @pytest.fixture(autouse=True)
    def heartbeat():
        stop = threading.Event()
        def beat():
            while requests.post(os.environ["API"] + "/beat", json={"alive": True}).ok and not stop.wait(0.005):
                pass
        thread = threading.Thread(target=beat)
        thread.start()
        yield
        stop.set()
        thread.join()

    def test_threads(replay_run):
        def ask(n):
            reply = CLIENT.chat.completions.create(**asking(n))
            text = reply.choices[0].message.content if n % 2 else joined(reply)
            replay_run.commit("reply", n=n, text=text)
            return text
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(ask, range(96))) == [f"The answer to {n}" for n in range(96)]

    async def test_tasks(replay_run):
        client = AsyncOpenAI()
        async def ask(n):
            reply = await client.chat.completions.create(**asking(n))
            text = reply.choices[0].message.content if n % 2 else joined([chunk async for chunk in reply])
            replay_run.commit("reply", n=n, text=text)
            return text
        assert await asyncio.gather(*map(ask, range(100))) == [f"The answer to {n}" for n in range(100)]
"""


def test_no_call_is_lost_leaked_or_mixed_up_under_threads_and_tasks(project, provider, api):
    provider.scripts["old"] = lambda request: "The answer to " + request.json["messages"][0]["content"]
    project.write("test_many.py", CONCURRENT)
    project.record()
    assert [path.read_text().count('"type": "model_call"') for path in project.cassettes()] == [100, 96]
    assert len(provider.requests) == 196
    assert api.requests
    provider.requests.clear()
    api.requests.clear()
    del project.env["OPENAI_API_KEY"]

    project.pytest().expect("same")

    assert provider.requests == api.requests == []


def test_equal_requests_are_answered_in_recorded_order_and_no_more_often(project, provider):
    words = iter(["one", "two", "three"])
    provider.scripts["old"] = lambda request: next(words)
    body = 'assert [agent("Count", tools={}) for _ in range(3)][:3] == ["one", "two", "three"]'
    write_test(project, "", body)
    project.record()
    project.pytest().expect("same")
    write_test(project, "", body.replace("range(3)", "range(4)"))
    project.pytest().expect("stale", "this same request, but fewer times")


FIRST_CHUNK = {
    "httpx": "next(stream := httpx.Client().send(httpx.Request('POST', URL, json=BODY), stream=True).iter_lines())",
    "requests": "next(stream := requests.post(URL, json=BODY, stream=True).iter_lines())",
    "urllib": "next(stream := urllib.request.urlopen(URL, json.dumps(BODY).encode()))",
}


def test_chunks_pass_through_as_they_arrive(project, provider):
    """The server sends the rest only once the application has told it of the first chunk."""
    told = threading.Semaphore(0)
    head, _, rest = chat_reply("Hello there", [], stream=True)[1].partition(b"\n\n")

    def chunks():
        yield head + b"\n\n"
        yield rest if told.acquire(timeout=10) else b""

    provider.answer = lambda request: (
        told.release() or {} if request.method == "GET" else Raw(200, chunks(), {"content-type": "text/event-stream"})
    )
    tests = [f"def test_{name}():\n    {first}\n    tell()\n    list(stream)" for name, first in FIRST_CHUNK.items()]
    project.write(
        "test_streams.py",
        """
import json, os, urllib.request, aiohttp, httpx, openai, requests
from pytest_replay import replay

pytestmark = replay
URL = os.environ["PROVIDER"] + "/v1/chat/completions"
BODY = {"model": "old", "messages": [], "stream": True}

def tell():
    httpx.get(os.environ["PROVIDER"])

async def test_aiohttp():
    async with aiohttp.request("POST", URL, json=BODY) as reply:
        await reply.content.readline()
        tell()
        assert b"[DONE]" in await reply.content.read()

async def test_openai():
    stream = await openai.AsyncOpenAI().chat.completions.create(**BODY)
    await anext(stream)
    tell()
    assert [chunk async for chunk in stream]

"""
        + "\n".join(tests),
    )
    project.record().says("5 passed")
    project.pytest().expect("same")


def test_a_reject_is_seen_when_the_application_answers_before_the_stream_ends(project, provider):
    content = chat_reply("", [("id", *refund())], stream=True)[1]
    provider.scripts["old"] = [Raw(200, content, {"content-type": "text/event-stream"})]
    body = f"""create = OpenAI().chat.completions.create
stream = create(model="old", messages=[], stream=True)
while not next(stream).choices[0].finish_reason:
    pass
call = {{"id": "id", "function": {{"name": "issue_refund", "arguments": {json.dumps(refund()[1])!r}}}}}
said = [{{"role": "assistant", "tool_calls": [call]}}, {{"role": "tool", "tool_call_id": "id", "content": "Error: no"}}]
create(model="old", messages=said)"""
    write_test(project, "allow_empty=True", body)
    project.record().says("Error: no")
    project.pytest().expect("same")


def test_a_long_conversation_stores_each_message_once(project, provider):
    provider.scripts["old"] = [("get_order", {"order_id": f"order-{n}"}) for n in range(60)] + [refund()]
    write_test(project, "", 'agent("My one question", prompt="A long prompt. " * 50)')
    project.record()
    text = project.cassettes()[0].read_text()
    assert (text.count("My one question"), text.count("A long prompt. " * 50), text.count('"parameters"')) == (1, 1, 3)
    model_calls = [line for line in text.splitlines() if '"type": "model_call"' in line]
    assert len(model_calls[59]) < len(model_calls[1]) + 20
