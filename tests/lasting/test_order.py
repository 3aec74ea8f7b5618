"""Requests that overlapped finish offline as they did, and a miss ends a test at once."""

import itertools
import json
import time

import pytest

HEAD = """
import asyncio, os, random, time, httpx, openai, pytest
from concurrent.futures import ThreadPoolExecutor, as_completed
from pytest_replay import *

CLIENT = openai.OpenAI()

def asking(text):
    return dict(model="old", messages=[{"role": "user", "content": text}])

def say(text):
    return CLIENT.chat.completions.create(**asking(text)).choices[0].message.content

async def asay(client, text, stream=False):
    reply = await client.chat.completions.create(**asking(text), stream=stream)
    if stream:
        return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
    return reply.choices[0].message.content

def finishing(work, items):
    with ThreadPoolExecutor(int(os.environ.get("THREADS", 4))) as pool:
        return [each.result() for each in as_completed([pool.submit(work, item) for item in items])]

DELAYS = [2, 0, 3, 1]
"""
OVERLAPPING = """
@replay
def test_threads():
    say(str(finishing(say, [f"wait {n}" for n in DELAYS])))

@replay
def test_threads_that_finish_together():
    say(str(finishing(say, [f"at once {n}" for n in DELAYS])))

@replay
def test_reads():
    client = httpx.Client()
    say(str(finishing(lambda n: client.get(f"{os.environ['API']}/{n}").text, DELAYS)))

@replay
def test_best_of_three_in_threads():
    with ThreadPoolExecutor(3) as pool:
        say(str(list(pool.map(say, ["draft"] * 3))))

@replay
def test_best_of_eight_in_copied_contexts():
    from langchain_core.runnables import RunnableLambda
    say(str(RunnableLambda(say).batch(["sample"] * 8, {"max_concurrency": 3})))

@replay
@pytest.mark.parametrize("stream", [False, True])
async def test_tasks(stream):
    async with openai.AsyncOpenAI() as client:
        tasks = [asyncio.create_task(asay(client, f"wait {n}", stream)) for n in DELAYS]
        await asay(client, str([await each for each in asyncio.as_completed(tasks)]))

@replay
async def test_best_of_three_gathered():
    async with openai.AsyncOpenAI() as client:
        await asay(client, str(await asyncio.gather(*(asay(client, "draft") for _ in range(3)))))
"""


@pytest.fixture(autouse=True)
def uneven(provider, api):
    def answer(request):
        text = request.json["messages"][0]["content"]
        number = next(count) % 3 if text == "draft" else len(provider.requests)
        time.sleep(0.3 - 0.1 * number if text == "draft" else 0.08 * int(text[-1]) if text.startswith("wait") else 0)
        return f"Number {number} on {text[:9]}"

    count, provider.scripts["old"] = itertools.count(), answer
    api.answer = lambda request: time.sleep(0.08 * int(request.path[1:])) or request.path


def test_a_golden_that_was_just_recorded_replays_every_time_and_after_it_is_accepted(project):
    project.write("test_it.py", HEAD + OVERLAPPING)
    project.record()
    for _ in range(5):
        project.pytest().expect("same")
    project.pytest("--replay-accept").expect("recorded")
    for _ in range(3):
        project.pytest().expect("same")


def test_code_that_no_longer_overlaps_its_calls_does_not_hang(project):
    body = "say(str(sorted(finishing(say, [f'wait {n}' for n in DELAYS]))))"
    project.write("test_it.py", f"{HEAD}@replay\ndef test_it():\n    {body}\n")
    project.record()
    project.env["THREADS"] = "1"
    project.pytest().expect("same")


def test_reads_from_threads_are_stored_in_the_order_of_their_jobs(project, api):
    api.answer = lambda request: {}
    read = "lambda n: time.sleep(random.random() / 20) or httpx.get(os.environ['API'] + f'/{n}')"
    project.write("test_it.py", f"{HEAD}@replay\ndef test_it():\n    finishing({read}, range(8)); say('Hi')\n")
    project.record()
    lines = map(json.loads, project.cassettes()[0].read_text().splitlines())
    assert [line["url"][-1] for line in lines if "method" in line] == list("01234567")


RETRIES = """
def patient():
    for _ in range(3):
        try:
            return say(os.environ.get("TEXT", "Hi"))
        except Exception:
            time.sleep(3600)

@replay
def test_plain():
    patient()

@replay
def test_in_a_pool():
    finishing(lambda _: patient(), [1])

@replay
async def test_in_a_task():
    async def patient():
        for _ in range(3):
            try:
                return await asay(openai.AsyncOpenAI(), os.environ.get("TEXT", "Hi"))
            except Exception:
                await asyncio.sleep(3600)
    await asyncio.create_task(patient())

def test_unmarked():
    assert type(time.sleep) is type(len)
"""


def test_a_miss_waits_out_no_back_off(project):
    project.write("test_it.py", HEAD + RETRIES)
    project.record()
    project.env["TEXT"] = "Hello"
    project.pytest().expect("stale", "3 failed, 1 passed")
