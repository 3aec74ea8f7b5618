"""One conversation, in each dialect's words, reads as the same neutral messages and tools."""

from dataclasses import replace

import pytest

from pytest_replay.dialects import Media, Message, Tool, ToolCall
from tests.dialects.samples import SCHEMA, read

DATA = "iVBOR<scrubbed>"
IMAGE, PDF = (
    Media("image", f"data:image/png;base64,{DATA}"),
    Media("file", f"data:application/pdf;base64,{DATA}", "bill"),
)
FAILURE = '{"error": "trop t\u00f4t"}'
SYSTEM = Message("system", ("One.", "Two."))
USER = Message("user", ("Refund", IMAGE))
SAID = Message("assistant", ("On it",), (ToolCall("refund", {"order_id": "1"}, "a"), ToolCall("refund", {}, "b")))
FAILED, DONE = (
    Message("tool", (FAILURE,), call_id="a", is_error=True),
    Message("tool", ("ok", PDF), call_id="b"),
)
THANKS = Message("user", ("Thanks",))
TOOL = Tool("refund", "Pays back", SCHEMA)
NAMED = {"name": "refund", "description": "Pays back"}


def check(chat, *messages):
    assert chat.messages == messages
    assert chat.tools == (TOOL,)
    assert chat.untranslatable == ()
    assert "thinking of earlier turns" in chat.ignored


def texts(kind, *values):
    return [{"text": value} | ({"type": kind} if kind else {}) for value in values]


def test_openai_chat():
    calls = [
        {"id": "a", "type": "function", "function": {"name": "refund", "arguments": '{"order_id": "1"}'}},
        {"id": "b", "type": "function", "function": {"name": "refund", "arguments": ""}},
    ]
    image = {"type": "image_url", "image_url": {"url": IMAGE.url}}
    file = {"type": "file", "file": {"file_data": PDF.url, "filename": "bill"}}
    messages = [
        {"role": "developer", "content": texts("text", "One.", "Two.")},
        {"role": "user", "content": [*texts("text", "Refund"), image]},
        {"role": "assistant", "content": "On it", "tool_calls": calls, "reasoning_content": "Hm"},
        {"role": "tool", "tool_call_id": "a", "content": FAILURE},
        {"role": "tool", "tool_call_id": "b", "content": [*texts("text", "ok"), file]},
    ]
    chat = read(
        "openai-chat",
        messages=messages,
        tools=[{"type": "function", "function": {**NAMED, "parameters": SCHEMA}}],
    )
    check(chat, SYSTEM, USER, SAID, replace(FAILED, is_error=False), DONE)


def test_responses():
    file = {"type": "input_file", "file_data": PDF.url, "filename": "bill"}
    items = [
        {"role": "system", "content": "Two."},
        {
            "role": "user",
            "content": [*texts("input_text", "Refund"), {"type": "input_image", "image_url": IMAGE.url}],
        },
        {"type": "message", "id": "m", "role": "assistant", "content": texts("output_text", "On it")},
        {
            "type": "function_call",
            "id": "f",
            "call_id": "a",
            "name": "refund",
            "arguments": '{"order_id": "1"}',
        },
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "function_call", "call_id": "b", "name": "refund", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": FAILURE},
        {"type": "function_call_output", "call_id": "b", "output": [*texts("input_text", "ok"), file]},
    ]
    tools = [{"type": "function", **NAMED, "parameters": SCHEMA}]
    chat = read("openai-responses", instructions="One.", input=items, tools=tools)
    prompts = (Message("system", (text,)) for text in SYSTEM.parts)
    check(chat, *prompts, USER, SAID, replace(FAILED, is_error=False), DONE)
    assert chat.transient == 1


@pytest.mark.parametrize("conversation", ["conv_1", {"id": "conv_1"}])
def test_responses_history_that_the_provider_keeps_is_named(conversation):
    chat = read("openai-responses", input="Thanks", previous_response_id="resp_1", conversation=conversation)
    assert (chat.messages, chat.previous, chat.conversation, chat.transient) == (
        (THANKS,),
        "resp_1",
        "conv_1",
        0,
    )


def test_anthropic():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}
    file = {
        "type": "document",
        "title": "bill",
        "source": {**image["source"], "media_type": "application/pdf"},
    }
    said = [{"type": "thinking", "thinking": "Hm", "signature": "s"}, *texts("text", "On it")]
    said += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in SAID.tool_calls]
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": FAILURE, "is_error": True},
        {"type": "tool_result", "tool_use_id": "b", "content": [*texts("text", "ok"), file]},
    ]
    messages = [
        {"role": "user", "content": [*texts("text", "Refund"), image]},
        {"role": "assistant", "content": said},
        {"role": "user", "content": [*results, *texts("text", "Thanks")]},
    ]
    tools = [{**NAMED, "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}}]
    chat = read("anthropic", system=texts("text", "One.", "Two."), messages=messages, tools=tools)
    check(chat, SYSTEM, USER, SAID, FAILED, DONE, THANKS)
    assert "tools.cache_control" in chat.ignored


@pytest.mark.parametrize("case", ["camel", "snake"])
def test_gemini(case):
    def key(name):
        first, *rest = name.split("_")
        return name if case == "snake" else first + "".join(map(str.title, rest))

    image = {key("inline_data"): {key("mime_type"): "image/png", "data": DATA}}
    file = {key("inline_data"): {key("mime_type"): "application/pdf", "data": DATA, key("display_name"): "bill"}}
    said = [{"text": "Hm", "thought": True}, {"text": "On it", key("thought_signature"): "s"}]
    said += [{key("function_call"): {"id": c.id, "name": c.name, "args": c.arguments}} for c in SAID.tool_calls]
    results = [
        {"id": "a", "name": "refund", "response": {"error": "trop t\u00f4t"}},
        {"name": "refund", "response": {"paid_back": 1, "error": None}, "parts": [file]},
    ]
    contents = [
        {"parts": [{"text": "Refund"}, image]},
        {"role": "model", "parts": said},
        {"role": "user", "parts": [{key("function_response"): result} for result in results]},
    ]
    tools = [{key("function_declarations"): [{**NAMED, key("parameters_json_schema"): SCHEMA}]}]
    system = {key("system_instruction"): {"parts": texts(None, "One.", "Two.")}}
    done = Message("tool", ('{"paid_back": 1, "error": null}', PDF), name="refund")
    chat = read("gemini", contents=contents, tools=tools, **system)
    check(chat, SYSTEM, USER, SAID, replace(FAILED, name="refund"), done)


def test_bedrock():
    image = {"image": {"format": "png", "source": {"bytes": DATA}}}
    file = {"document": {"format": "pdf", "name": "bill", "source": {"bytes": DATA}}}
    said = [{"reasoningContent": {"reasoningText": {"text": "Hm"}}}, {"text": "On it"}]
    said += [{"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.arguments}} for c in SAID.tool_calls]
    results = [
        {"toolResult": {"toolUseId": "a", "content": [{"json": {"error": "trop t\u00f4t"}}]}},
        {"toolResult": {"toolUseId": "b", "content": [{"text": "ok"}, file], "status": "error"}},
    ]
    messages = [
        {"role": "user", "content": [{"text": "Refund"}, image]},
        {"role": "assistant", "content": said},
        {"role": "user", "content": [*results, {"text": "Thanks"}, {"cachePoint": {"type": "default"}}]},
    ]
    config = {"tools": [{"toolSpec": {**NAMED, "inputSchema": {"json": SCHEMA}}}]}
    chat = read("bedrock-converse", system=texts(None, "One.", "Two."), messages=messages, toolConfig=config)
    check(chat, SYSTEM, USER, SAID, FAILED, replace(DONE, is_error=True), THANKS)


def test_ollama():
    calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in SAID.tool_calls]
    messages = [
        {"role": "user", "content": "Refund", "images": [DATA]},
        {"role": "assistant", "content": "On it", "thinking": "Hm", "tool_calls": calls},
        {"role": "tool", "tool_name": "refund", "content": FAILURE},
    ]
    chat = read(
        "ollama-chat",
        messages=messages,
        tools=[{"type": "function", "function": {**NAMED, "parameters": SCHEMA}}],
    )
    check(chat, USER, SAID, Message("tool", (FAILURE,), name="refund"))


def test_a_gemini_schema_becomes_standard_json_schema():
    given = {
        "type": "OBJECT",
        "property_ordering": ["type", "line_items"],
        "properties": {
            "line_items": {
                "type": 5,
                "min_items": "1",
                "items": {"ref": "#/defs/Line_item", "nullable": True},
            },
            "type": {"type": "STRING", "format": "enum", "enum": ["A"], "nullable": True},
            "nullable": {"any_of": [{"type": "INTEGER", "enum": ["1", "-2"]}], "default": {"a_b": 1}},
        },
        "defs": {"Line_item": {"type": "NUMBER", "example": 1.5, "nullable": False}},
    }
    line = {"anyOf": [{"$ref": "#/$defs/Line_item"}, {"type": "null"}]}
    (tool,) = read("gemini", tools=[{"functionDeclarations": [{"name": "f", "parameters": given}]}]).tools
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "enum": ["A", None]},
            "line_items": {"type": "array", "minItems": 1, "items": line},
            "nullable": {"anyOf": [{"type": "integer", "enum": [1, -2]}], "default": {"a_b": 1}},
        },
        "$defs": {"Line_item": {"type": "number", "examples": [1.5]}},
    }
    assert next(iter(tool.parameters["properties"])) == "type"
