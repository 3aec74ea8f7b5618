"""Replies with something unusual in them."""

import json
import zlib

import pytest

from pytest_replay.dialects import BadReply, Reply, ToolCall, Unwritable, Usage, sse
from pytest_replay.dialects.base import named
from pytest_replay.dialects.bedrock import eventstream
from tests.dialects.samples import NAMES, WIRES, request
from tests.wires import bedrock_exception


def read(name, value):
    return named(name).read_reply(value if isinstance(value, bytes) else json.dumps(value).encode())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("arguments", ['{"amount": 2', "[1]", '{"amount": NaN}'])
@pytest.mark.parametrize("name", NAMES)
def test_broken_arguments_are_carried_or_refused_but_never_mended(name, arguments, stream):
    reply = Reply(tool_calls=(ToolCall("refund", arguments, "c"),), finish="tool_calls")
    if name.startswith(("openai", "cohere", "bedrock-invoke-chat")):
        assert read(name, named(name).write_reply(reply, *request(name, stream))[1]) == reply
    else:
        with pytest.raises(Unwritable, match="refund"):
            named(name).write_reply(reply, *request(name, stream))


def test_streamed_arguments_that_ran_out_of_tokens_stay_text():
    events = list(sse.read_json(WIRES["anthropic"]("", [("c", "f", {"a": 1})], True)[1]))
    content = sse.write(event for event in events if event.get("delta", {}).get("partial_json") != "1}")
    assert read("anthropic", content.replace(b'reason": "tool_use', b'reason": "max_tokens')).finish == "length"
    assert read("anthropic", content).tool_calls[0].arguments == '{"a": '
    frames = eventstream.read(WIRES["bedrock-converse"]("", [("c", "f", {"a": 1})], True)[1])
    content = eventstream.write(frame for frame in frames if "'1}'" not in str(frame))
    assert read("bedrock-converse", content).tool_calls[0].arguments == '{"a": '


@pytest.mark.parametrize("name", ["openai-responses", "anthropic", "bedrock-converse"])
def test_calls_get_distinct_ids_where_the_wire_needs_them(name):
    reply = Reply(tool_calls=(ToolCall("f", {}),) * 2, finish="tool_calls")
    first, second = read(name, named(name).write_reply(reply, *request(name))[1]).tool_calls
    assert "" != first.id != second.id


def _frame(headers, payload):
    frame = (16 + len(headers) + len(payload)).to_bytes(4) + len(headers).to_bytes(4)
    frame += zlib.crc32(frame).to_bytes(4) + headers + payload
    return frame + zlib.crc32(frame).to_bytes(4)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("openai-responses", b'data: {"type": "error", "message": "busy"}\n\n'),
        (
            "openai-responses",
            b'data: {"type": "response.failed", "response": {"error": {"message": "busy"}}}',
        ),
        ("anthropic", b'event: error\ndata: {"type": "error", "error": {"message": "busy"}}\n\n'),
        ("gemini", b'data: {"error": {"code": 503, "message": "busy"}}\n\n'),
        ("bedrock-converse", _frame(b"\x01n\x04abcd\x0d:message-type\x07\x00\x09exception", b"busy")),
        ("ollama-chat", b'{"error": "busy"}\n'),
        ("cohere-chat", b'data: {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": "busy"}}'),
        ("bedrock-invoke-anthropic", bedrock_exception("modelStreamErrorException", "busy")),
    ],
)
def test_an_error_in_a_stream_is_shown(name, error):
    with pytest.raises(BadReply, match="holds an error.*busy"):
        read(name, WIRES[name]("Hello", [], True)[1] + error)


@pytest.mark.parametrize("name", [*NAMES, "embeddings"])
def test_an_error_or_an_empty_object_with_status_200_is_refused(name):
    with pytest.raises(BadReply, match="busy"):
        read(name, named(name).write_error(503, "busy")[1])
    with pytest.raises(BadReply):
        read(name, {})


def _chat_stream(*pieces):
    choices = [*({"delta": {"tool_calls": [piece]}} for piece in pieces), {"finish_reason": "stop"}]
    return sse.write({"choices": [choice]} for choice in choices)


@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
def test_chat_calls_that_share_an_index_stay_apart(ids):
    pieces = [{"index": 0, "id": i, "function": {"name": "refund", "arguments": '{"n": 1}'}} for i in ids]
    assert read("openai-chat", _chat_stream(*pieces)).tool_calls == tuple(ToolCall("refund", {"n": 1}, i) for i in ids)


def test_a_chat_call_whose_name_is_repeated_stays_one():
    pieces = [{"index": 0, "function": {"name": "f", "arguments": text}} for text in ('{"a":', "{}", "}", "")]
    assert read("openai-chat", _chat_stream(*pieces)).tool_calls == (ToolCall("f", {"a": {}}),)


def test_a_chat_stream_is_cut_while_any_choice_is_open():
    with pytest.raises(BadReply, match="ended before"):
        read(
            "openai-chat",
            _chat_stream() + sse.write([{"choices": [{"index": 1, "delta": {"content": "a"}}]}]),
        )


def test_a_background_response_is_not_a_reply():
    with pytest.raises(BadReply, match="background"):
        read("openai-responses", {"status": "queued", "output": []})


def test_only_the_calls_that_the_application_runs_are_read_from_a_response():
    output = [
        {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "DELETE FROM t"},
        {"type": "shell_call", "call_id": "b", "action": {"commands": ["ls"]}},
        {"type": "shell_call", "call_id": "c", "action": {}, "environment": {"type": "container_reference"}},
        {"type": "mcp_call", "name": "remote", "arguments": "{}"},
    ]
    events = [{"type": "response.output_item.done", "item": item} for item in output]
    reply = read("openai-responses", sse.write([*events, {"type": "response.completed", "response": {}}]))
    assert reply.tool_calls == (
        ToolCall("sql", "DELETE FROM t", "a"),
        ToolCall("shell", {"commands": ["ls"]}, "b"),
    )


def test_gemini_thinking_is_counted_but_is_not_text():
    candidate = {"content": {"parts": [{"text": "Hm", "thought": True}, {"text": "Yes"}]}, "finishReason": 2}
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 1, "thoughtsTokenCount": 4}
    reply = read("gemini", {"candidates": [candidate], "usageMetadata": usage})
    assert reply == Reply("Yes", finish="length", usage=Usage(9, 5))


def test_a_blocked_gemini_prompt_is_a_filtered_reply():
    assert read("gemini", [{"promptFeedback": {"blockReason": "OTHER"}}]) == Reply(finish="content_filter")


def test_gemini_arguments_that_stream_by_path_are_put_together():
    def piece(path, **value):
        return {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}

    pieces = [
        {"name": "book", "willContinue": True},
        piece("$.legs[0].to", stringValue="Os", willContinue=True),
        piece("$.legs[0].to", stringValue="lo", willContinue=True),
        piece("$.legs[0].to"),
        piece("$.legs[1]['a.b']", numberValue=0),
        piece("$.note", nullValue=None),
        {},
    ]
    chunks = [{"candidates": [{"content": {"parts": [{"functionCall": call}]}}]} for call in pieces]
    end = {"candidates": [{"finishReason": "STOP"}]}
    arguments = {"legs": [{"to": "Oslo"}, {"a.b": 0}], "note": None}
    assert read("gemini", [*chunks, end]).tool_calls == (ToolCall("book", arguments),)
    with pytest.raises(BadReply, match="middle of a call"):
        read("gemini", [*chunks[:-1], end])


@pytest.mark.parametrize(
    "data",
    [
        {"data": [{"embedding": "AAAA"}], "usage": {"prompt_tokens": 4}},
        {"data": [{"embedding": [0.5]}], "usage": {"total_tokens": 4}},
        {"embeddings": {"float": [[0.5]]}, "meta": {"billed_units": {"input_tokens": 4}}},
        {"embeddings": [[0.5]], "prompt_eval_count": 4},
        {"embedding": [0.5], "inputTextTokenCount": 4},
        {"embedding": {"values": [0.5]}, "usageMetadata": {"promptTokenCount": 4}},
        {"predictions": [{"embeddings": {"values": [0.5], "statistics": {"token_count": 2}}}] * 2},
    ],
)
def test_an_embedding_reply_gives_its_tokens_if_it_is_whole(data):
    assert read("embeddings", data) == Reply(usage=Usage(4))
    with pytest.raises(BadReply):
        read("embeddings", json.dumps(data).encode()[:-1])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_server_sent_events_follow_the_standard(end):
    lines = [
        "\ufeff: comment",
        "",
        "event: x",
        "data:a",
        "data:  b\u2028c",
        "id: 1",
        "",
        "data:",
        "",
        "data: d",
    ]
    content = end.join(lines).encode()
    assert sse.is_stream(content)
    assert list(sse.read(content)) == ["a\n b\u2028c", "d"]
