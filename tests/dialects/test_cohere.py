"""What Cohere's chat has that the other dialects lack."""

import json

import pytest

from pytest_replay.dialects import BadReply, Media, Message, ToolCall
from pytest_replay.dialects.base import named
from tests.dialects.samples import SCHEMA, read


def test_a_conversation_keeps_its_plan_documents_and_images():
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": "7"}'}}
    document = {"type": "document", "document": {"id": "d", "data": {"error": "too late"}}}
    messages = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://shop.test/a.png"}}]},
        {"role": "assistant", "tool_plan": "I will refund.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": [document, {"type": "text", "text": "Sorry"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}], "citations": [{"start": 0}]},
    ]
    tools = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
    chat = read("cohere-chat", messages=messages, tools=tools, strict_tools=True)
    assert chat.messages == (
        Message("user", (Media("image", "https://shop.test/a.png"),)),
        Message("assistant", ("I will refund.",), (ToolCall("refund", {"order": "7"}, "c"),)),
        Message("tool", ('{"error": "too late"}', "Sorry"), call_id="c", is_error=True),
        Message("assistant"),
    )
    assert (chat.tools[0].strict, chat.untranslatable) == (True, ())
    assert chat.ignored == ("document.id", "messages.citations", "thinking of earlier turns")


@pytest.mark.parametrize("reason", ["ERROR", "TIMEOUT"])
def test_a_reply_that_ended_in_an_error_is_refused(reason):
    reply = {"message": {"content": [{"type": "text", "text": "I wi"}]}, "finish_reason": reason}
    with pytest.raises(BadReply, match=reason):
        named("cohere-chat").read_reply(json.dumps(reply).encode())
