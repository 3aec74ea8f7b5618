"""Every reply parser, on replies that are whole, cut, damaged or of the wrong shape."""

import base64
import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from pytest_replay.dialects import BadReply, Reply, ToolCall, Usage, sse
from pytest_replay.dialects.base import named
from pytest_replay.dialects.bedrock import eventstream
from tests.dialects.samples import CALLS, NAMES, TEXT, TOOL_CALLS, WIRES, request

quick = settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
FORMS = [*NAMES, "gemini array"]
WRONG = [None, True, -1, 1.5, "", "x", [], [None], {}, {"x": []}]

words = st.text("abc_-", min_size=1, max_size=6)
texts = st.text('a {}[]":,\\\r\n\x00\x85\u00e9\u2028\ufeff\U0001f600', max_size=12)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
arguments = st.dictionaries(texts, scalars | st.lists(scalars, max_size=2), max_size=3)
calls = st.lists(st.builds(ToolCall, words, arguments, words), max_size=3).map(tuple)


def _sample(form, stream=True):
    name = form.split()[0]
    if form == "openai-chat":
        reply = Reply(TEXT, TOOL_CALLS, "tool_calls", Usage(11, 7), "m", "r")
        return named(name), named(name).write_reply(reply, *request(name, stream))[1]
    content = WIRES[name](TEXT, CALLS, stream)[1]
    if form == "gemini array" and stream:
        content = json.dumps(list(sse.read_json(content)), indent=1).encode()
    return named(name), content


def _read_or_refuse(dialect, content):
    with suppress(BadReply):
        reply = dialect.read_reply(content)
        assert all(type(value) is str for value in (reply.text, reply.model, reply.id))
        for call in reply.tool_calls:
            assert (type(call.name), type(call.id)) == (str, str)
            assert type(call.arguments) in (dict, str)


@pytest.mark.parametrize("form", FORMS)
@quick
@given(texts, calls, st.sampled_from([None, "length", "content_filter"]), st.none() | st.integers(0, 9))
def test_a_written_reply_reads_back(form, text, tool_calls, early, cached):
    name, usage = form.split()[0], None if cached is None else Usage(30, 7, cached, 2)
    reply = Reply(text, tool_calls, early or ("tool_calls" if tool_calls else "stop"), usage, "m", "r")
    expected = {
        "gemini": replace(reply, usage=usage and replace(usage, cache_write=0)),
        "bedrock-converse": replace(reply, model="", id=""),
        "bedrock-invoke-nova": replace(reply, model="", id=""),
        "cohere-chat": replace(reply, model="", usage=usage and Usage(30, 7)),
        "ollama-chat": replace(reply, id="", usage=usage and Usage(30, 7)),
    }.get(name, reply)
    for stream in (False, True):
        url, body = request(name, stream)
        url = url.removesuffix("?alt=sse") if form == "gemini array" else url
        assert named(name).read_reply(named(name).write_reply(reply, url, body)[1]) == expected


@pytest.mark.parametrize("name", WIRES)
@quick
@given(texts, calls)
def test_a_scripted_reply_reads_as_scripted(name, text, tool_calls):
    for stream in (False, True):
        _, content = WIRES[name](text, [(c.id, c.name, c.arguments) for c in tool_calls], stream)
        reply = named(name).read_reply(content)
        assert (reply.text, reply.tool_calls, reply.usage) == (text, tool_calls, Usage(11, 7))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_reply_cut_before_its_end_is_refused(form, stream):
    dialect, content = _sample(form, stream)
    end = len(content if eventstream.is_stream(content) else content.rstrip())
    # Only a closing mark, or the counts, follow the last event of these.
    if stream and form in ("openai-chat", "cohere-chat"):
        end = content.index(b"\n\ndata: [DONE]")
    elif stream and form in ("bedrock-converse", "bedrock-invoke-nova"):
        end = content.rindex(b"\x0b:event-type") - 12
    assert dialect.read_reply(content[:end]).tool_calls == TOOL_CALLS
    boundaries = [i + 1 for i in range(end - 1) if content[i] in b"\n\x00}"]
    for cut in {*range(0, end, 23), *boundaries, end - 1}:
        with pytest.raises(BadReply):
            dialect.read_reply(content[:cut])


@pytest.mark.parametrize("form", FORMS)
@quick
@given(st.floats(0, 1), st.integers(0, 300), st.binary(max_size=6) | texts.map(str.encode))
def test_damaged_bytes_raise_nothing_but_bad_reply(form, where, removed, inserted):
    for stream in (False, True):
        dialect, content = _sample(form, stream)
        at = int(where * len(content))
        for damaged in (inserted, content[:at] + inserted + content[at + removed :]):
            _read_or_refuse(dialect, damaged)


def _chunk(event):
    return eventstream.write([("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})])


def _misshapen(value):
    """Copies of `value`, each with one part of it dropped or of another type."""
    yield from WRONG
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from ({**value, key: wrong} for wrong in _misshapen(item))
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield value[:i] + value[i + 1 :]
            yield from ([*value[:i], wrong, *value[i + 1 :]] for wrong in _misshapen(item))


@pytest.mark.parametrize("name", NAMES)
def test_json_of_the_wrong_shape_raises_nothing_but_bad_reply(name):
    dialect, reply = named(name), Reply("a", (ToolCall("f", {}, "c"),), "tool_calls", Usage(2, 1), "m", "r")
    for wrong in _misshapen(json.loads(dialect.write_reply(reply, *request(name))[1])):
        _read_or_refuse(dialect, json.dumps(wrong).encode())
    content = dialect.write_reply(reply, *request(name, stream=True))[1]
    if name == "bedrock-converse":
        pieces = [
            (event, lambda e, kind=kind: eventstream.write([(kind, e)])) for kind, event in eventstream.read(content)
        ]
    elif name.startswith("bedrock-invoke"):
        pieces = [(json.loads(base64.b64decode(event["bytes"])), _chunk) for _, event in eventstream.read(content)]
    elif name == "ollama-chat":
        pieces = [(json.loads(line), lambda e: json.dumps(e).encode() + b"\n") for line in content.splitlines()]
    else:
        pieces = [(event, lambda e: sse.write([e])) for event in sse.read_json(content)]
    written = [write(event) for event, write in pieces]
    for i, (event, write) in enumerate(pieces):
        for wrong in [b"", *map(write, list(_misshapen(event))[:: 7 if name == "openai-responses" else 1])]:
            _read_or_refuse(dialect, b"".join([*written[:i], wrong, *written[i + 1 :]]))


def test_any_flipped_bit_in_a_bedrock_stream_is_caught():
    content = WIRES["bedrock-converse"]("a", [], True)[1]
    for at in range(len(content)):
        with pytest.raises(BadReply):
            named("bedrock-converse").read_reply(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])


@quick
@given(st.lists(st.text("$.[]01a'", max_size=8).map("$".__add__), max_size=4))
def test_any_path_of_streamed_gemini_arguments_raises_nothing_but_bad_reply(paths):
    call = {"name": "f", "partialArgs": [{"jsonPath": path, "stringValue": "x"} for path in paths]}
    candidate = {"content": {"parts": [{"functionCall": call}]}, "finishReason": "STOP"}
    _read_or_refuse(named("gemini"), sse.write([{"candidates": [candidate]}]))


@pytest.mark.parametrize("name", [*NAMES, "embeddings"])
def test_extreme_json_is_refused(name):
    for content in (
        b"[" * 100_000,
        b'{"a": NaN}',
        b'{"a": 1e999}',
        b"9" * 5000,
        b"data: \xff\n\n",
        b"<html>",
    ):
        with pytest.raises(BadReply):
            named(name).read_reply(content)
