"""Reading only the end of a conversation finds the tool results that reading all of it does."""

import json

from pytest_replay.dialects.base import detect, named
from pytest_replay.dialects.history import last_messages
from pytest_replay.formats.values import parse_object
from pytest_replay.judging.tool_results import new_results
from tests.dialects import recorded


def test_a_turn_of_many_items_is_read_whole():
    def turn(first):
        ids = [f"call_{n}" for n in range(first, first + 9)]
        calls = [{"type": "function_call", "call_id": i, "name": "pay", "arguments": json.dumps({"n": i})} for i in ids]
        return calls + [{"type": "function_call_output", "call_id": i, "output": "ok"} for i in ids]

    dialect, url = named("openai-responses"), "http://localhost/v1/responses"
    body = {"model": "old", "instructions": "Pay.", "input": [item for n in range(0, 90, 9) for item in turn(n)]}
    last, every = last_messages(dialect, url, body), dialect.read_request(url, body).messages
    assert len(last) < len(every)
    assert new_results(last) == new_results(every) and len(new_results(last)) == 9


def test_real_requests_give_the_same_results():
    recorded.require()
    shortened = 0
    for request in (each for name in recorded.names() for each in recorded.load(name) if each.method == "POST"):
        if (body := parse_object(request.request)) and (dialect := detect(request.url, body)):
            last, every = last_messages(dialect, request.url, body), dialect.read_request(request.url, body).messages
            assert new_results(last) == new_results(every)
            shortened += len(last) < len(every)
    assert shortened
