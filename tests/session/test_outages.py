"""A provider's failure is an `error` that names its cause, and never a golden, whatever the application does."""

import re
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from tests import wires
from tests.scripts import refund, write_test
from tests.servers import Provider, Raw, chat_reply

# Each SDK's loop in upstream/agents.py, and how its provider reports an error in the middle of a stream.
ERROR_EVENTS = {
    "openai_chat": b'data: {"error": {"message": "too busy"}}\n\ndata: [DONE]\n\n',
    "openai_responses": b'event: error\ndata: {"type": "error", "code": "server_error", "message": "too busy"}\n\n',
    "anthropic_messages": b'event: error\ndata: {"type": "error", "error": {"message": "too busy"}}\n\n',
    "gemini": b'{\n  "error": {\n    "code": 503,\n    "message": "too busy"\n  }\n}\n',
    "bedrock": wires.bedrock_exception("modelStreamErrorException", "too busy"),
    "ollama_chat": b'{"error": "too busy"}\n',
}
CAUSES = {
    "rate_limit": "answered 429: too busy",
    "error_in_a_200": "holds an error: too busy",
    "error_event": "holds an error: .*too busy",
    "cut_between_frames": "the stream ended before the reply did .the provider cut it",
    "cut_in_a_frame": "the stream ended before the reply did .the provider cut it",
    "dropped_at_the_end": "the connection failed on the way",
}
SWALLOWING = """
    import contextlib, os, pytest, loops
    from pytest_replay import replay

    @replay(commits=["issue_refund"])
    @pytest.mark.parametrize("fault", {faults})
    @pytest.mark.parametrize(("loop", "is_async"), {loops})
    async def test_it(loop, is_async, fault):
        loops.URL = f"{{os.environ['PROVIDER']}}/{{loop}}/{{fault}}"
        with contextlib.suppress(Exception):
            await getattr(loops, loop)(is_async, stream=fault not in ("rate_limit", "error_in_a_200"))
"""


def dropped(content):
    yield content
    raise ConnectionAbortedError


def spoilt(reply, loop, fault):
    error = b'{"error": {"message": "too busy"}}'
    if fault in ("rate_limit", "error_in_a_200"):
        return Raw(429 if fault == "rate_limit" else 200, error, {"x-should-retry": "false"})
    whole = reply.content
    end = int.from_bytes(whole[:4]) if loop == "bedrock" else re.search(rb"}\s+(?=data|event|{)", whole).end()
    contents = {
        "error_event": whole[:end] + ERROR_EVENTS[loop],
        "cut_between_frames": whole[:end],
        "cut_in_a_frame": whole[: end + 60].rstrip(b"0123456789."),
        # After [DONE], OpenAI's client reads no more, and so would not see it.
        "dropped_at_the_end": dropped(whole.removesuffix(b"data: [DONE]\n\n")),
    }
    return replace(reply, content=contents[fault])


def goldens(project):
    return {path: path.read_bytes() for path in project.cassettes()}


def expect_causes(outcome, causes):
    """`causes` maps a part of a test's id to a pattern for its message."""
    for test in outcome.expect("error").tests:
        [cause] = [cause for name, cause in causes.items() if name in test["id"]]
        assert re.search(cause, test["message"]), (test["id"], test["message"])
        assert test["differences"] == []


def test_each_dialects_failures_after_the_commit_in_each_mode(project, provider):
    loops = [
        (loop, is_async) for loop in ERROR_EVENTS for is_async in (False, True) if (loop, is_async) != ("bedrock", True)
    ]
    shutil.copy(Path(__file__).parents[1] / "upstream/agents.py", project.folder / "loops.py")
    project.write("test_it.py", SWALLOWING.format(faults=list(CAUSES), loops=loops))
    project.env["AWS_MAX_ATTEMPTS"] = "1"
    provider.scripts["old"] = [refund()]

    def failing(request):
        reply = Provider.answer(provider, request)
        return spoilt(reply, *request.path.split("/")[1:3]) if b"refunded" in request.content else reply

    provider.answer = failing
    expect_causes(project.pytest("--replay-record"), CAUSES)
    assert project.cassettes() == []

    del provider.answer
    project.record("-k", "openai_chat")
    before, provider.answer = goldens(project), failing
    for mode in (["--replay-rerecord"], ["--replay-live"], ["--replay-live", "--replay-accept"]):
        expect_causes(project.pytest("-k", "openai_chat", *mode), CAUSES)
    assert goldens(project) == before


@pytest.fixture
def over():
    """Set when the test ends, to free the server's threads."""
    yield (event := threading.Event())
    event.set()


IMPATIENT = """
    import asyncio, contextlib, json, os, signal, urllib.request
    import aiohttp, openai, pytest, requests
    from pytest_replay import replay
    from shop import agent

    pytestmark = replay(commits=["issue_refund"])
    URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    WAIT = float(os.environ.get("WAIT", 0.1))
    HANG = {"model": "old", "messages": [{"role": "user", "content": "hang"}]}
    STALL = {"model": "old", "messages": [{"role": "user", "content": "stall"}], "stream": True}

    def chat(client=openai.OpenAI, **options):
        return client(max_retries=0, **options).chat.completions

    @contextlib.contextmanager
    def falling_back():
        with contextlib.suppress(BaseException):
            yield
        agent("Charged twice")

    def test_timeout():
        with falling_back():
            chat(timeout=WAIT).create(**HANG)

    def test_with_requests():
        with falling_back():
            requests.post(URL, json=HANG, timeout=WAIT)

    def test_with_urllib():
        with falling_back():
            urllib.request.urlopen(URL, json.dumps(HANG).encode(), timeout=WAIT)

    async def test_cancelled():
        with falling_back():
            async with asyncio.timeout(None) as deadline:
                async def sending(request):
                    deadline.reschedule(asyncio.get_running_loop().time() + WAIT)

                client = openai.DefaultAsyncHttpxClient(event_hooks={"request": [sending]})
                await chat(openai.AsyncOpenAI, http_client=client).create(**HANG)
"""
STREAMS = """
    def test_stalled():
        with falling_back():
            list(chat(timeout=0.5).create(**STALL))

    def test_abandoned():
        with falling_back(), chat().create(**STALL) as stream:
            next(stream)

    async def test_left_open():
        with falling_back():
            await anext(await chat(openai.AsyncOpenAI).create(**STALL))

    async def test_aiohttp_closed():
        with falling_back():
            async with aiohttp.request("POST", URL, json=STALL) as reply:
                await reply.content.readline()

    async def test_stopped_in_a_stream():
        with falling_back():
            async with asyncio.timeout(None) as deadline:
                async for _ in await chat(openai.AsyncOpenAI).create(**STALL):
                    deadline.reschedule(0)

    def test_no_limit_but_an_alarm():
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("out of time"))
        with falling_back():
            alarm = {"request": [lambda _: signal.setitimer(signal.ITIMER_REAL, 0.5)]}
            chat(timeout=None, http_client=openai.DefaultHttpxClient(event_hooks=alarm)).create(**HANG)
"""


def hanging(over):
    def stalled():
        yield chat_reply("Hello", [], stream=True)[1].partition(b"\n\n")[0] + b"\n\n"
        over.wait(60)

    def script(request):
        last = request.json["messages"][-1]
        if last["content"] == "stall":
            return Raw(200, stalled(), {"content-type": "text/event-stream"})
        if last["content"] == "hang":
            over.wait(60)
        return refund() if last["role"] == "user" else "Done."

    return script


def test_a_hang_or_an_abandoned_stream_is_an_error_though_the_application_falls_back(project, provider, over):
    provider.scripts["old"] = hanging(over)
    project.write("test_it.py", IMPATIENT + STREAMS)
    causes = dict.fromkeys(["timeout", "with_requests", "with_urllib", "stalled"], "Timeout")
    causes |= dict.fromkeys(["abandoned", "left_open", "aiohttp_closed"], "the application stopped reading")
    causes |= {"cancelled": "CancelledError", "stopped_in_a_stream": "CancelledError", "alarm": "out of time"}
    expect_causes(project.pytest("--replay-record"), {f"_{name}": cause for name, cause in causes.items()})
    assert project.cassettes() == []


REROUTED = """
    from pytest_replay.upstream.live import litellm_process

    def asking(word):
        return {"model": "old", "messages": [{"role": "user", "content": word}]}

    def signal_litellm(number):
        for process in litellm_process._processes.values():
            process._child.send_signal(number)

    def test_rate_limit():
        with falling_back():
            chat().create(**asking("limit"))

    def test_error_in_a_200():
        with falling_back():
            chat().create(**asking("disguise"))

    def test_cut():
        with falling_back():
            chat().create(**asking("cut"))

    def test_hung(monkeypatch):
        agent("Charged twice")
        monkeypatch.setattr(litellm_process, "_MOST_SILENCE", 1)
        signal_litellm(signal.SIGSTOP)
        with contextlib.suppress(Exception):
            chat(timeout=None).create(**asking("Hello"))

    async def test_killed_while_starting():
        call = asyncio.create_task(chat(openai.AsyncOpenAI).create(**asking("Hello")))
        while not call.done():
            signal_litellm(signal.SIGKILL)
            await asyncio.sleep(0.01)
        if not call.exception():
            agent("Charged twice")
"""


def test_a_rerouted_calls_failures_and_litellms_own(project, provider, over):
    body = chat_reply("Hello", [], stream=False)[1]
    faults = {
        "limit": Raw(429, b'{"error": {"message": "too busy"}}'),
        "disguise": Raw(200, b'{"error": {"message": "too busy"}}'),
        "cut": Raw(200, dropped(body[:40])),
    }
    provider.scripts |= {
        "old": [refund()],
        "new": lambda request: faults.get(request.json["messages"][-1]["content"]) or hanging(over)(request),
    }
    project.write("test_it.py", IMPATIENT + REROUTED)
    project.env["WAIT"] = "60"
    project.record()
    before = goldens(project)
    del project.env["WAIT"]

    outcome = project.pytest("--replay-model=hosted_vllm/new", f"--replay-api-base={provider.url}", "--replay-accept")

    causes = dict.fromkeys(["timeout", "with_requests", "with_urllib"], "Timeout")
    causes |= dict.fromkeys(["rate_limit", "error_in_a_200"], "through litellm failed: .*too busy")
    causes |= {"cancelled": "the application cancelled it", "cut": "through litellm failed: .*(payload|incomplete)"}
    causes |= {"hung": "litellm's process hung", "killed": "litellm's process ended with status -9"}
    expect_causes(outcome, {f"::test_{name}": cause for name, cause in causes.items()})
    assert goldens(project) == before


def failing_once(provider):
    """The first request fails. After that, a model refunds when it is offered tools."""
    failures = [Raw(503, b"upstream down")]

    def script(request):
        if failures:
            return failures.pop()
        return refund() if "tools" in request.json and len(request.json["messages"]) == 2 else "Yes."

    provider.scripts["old"] = script


ASKED_AGAIN = """for _ in range(3):
    try:
        agent("Is it a duplicate?", tools={{}})
        {after_reply}
    except Exception:
        {after_failure}
agent("Charged twice")"""


@pytest.mark.parametrize(
    ("after_reply", "after_failure"),
    [("pass", "pass"), ("break", "send_email('ops@example.com', 'The model is down')")],
    ids=["a vote is lost", "the failure makes a commit"],
)
def test_a_failure_that_is_asked_again_and_leaves_a_mark_is_an_error(project, provider, after_reply, after_failure):
    write_test(project, body=ASKED_AGAIN.format(after_reply=after_reply, after_failure=after_failure))
    failing_once(provider)
    project.pytest("--replay-record").expect("error", "503: upstream down", "does not replay")
    assert project.cassettes() == []
    project.record()
    failing_once(provider)
    project.pytest("--replay-live").expect("error", "503: upstream down")


def test_a_failure_that_is_asked_again_by_the_applications_own_retry_is_forgotten(project, provider):
    write_test(project, body=ASKED_AGAIN.format(after_reply="break", after_failure="pass"))
    failing_once(provider)
    project.record().says("run once more, offline")
    project.pytest().expect("same")


@pytest.mark.parametrize(
    ("second_time", "reason"),
    [("pytest.skip()", "the test skipped itself"), ("agent('Again')", "Model call 1 is not in"), ("1 / 0", "ZeroDiv")],
)
def test_the_run_that_checks_a_retry_says_how_it_went_otherwise(project, provider, second_time, reason):
    first = f"import os\nif 'SEEN' in os.environ:\n    {second_time}\nos.environ['SEEN'] = '1'\n"
    write_test(project, body=first + ASKED_AGAIN.format(after_reply="break", after_failure="pass"))
    failing_once(provider)
    project.pytest("--replay-record").expect("error", "503: upstream down", f"offline: {reason}")
    assert project.cassettes() == []


def test_a_document_that_is_cut_fails_offline_as_it_did_live(project, api):
    api.answer = lambda request: Raw(200, dropped(b"half"), {"content-type": "text/plain"})
    body = """import os, httpx
with pytest.raises(httpx.RemoteProtocolError):
    httpx.get(os.environ["API"])
agent("Hi")"""
    write_test(project, body=body)
    project.record()
    project.pytest().expect("same")
