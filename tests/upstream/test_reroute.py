"""What a re-routed request carries, as the candidate's server receives it through the real litellm."""

import json
import os
import signal
import threading

import anthropic
import httpx2
import pytest

from pytest_replay.dialects.base import detect
from pytest_replay.dialects.edits import ModelRequest
from pytest_replay.errors import ReplayError
from pytest_replay.upstream.live import litellm_process
from pytest_replay.upstream.live.keys import Caller, candidate_environment
from pytest_replay.upstream.live.reroute import Rerouter
from tests.scripts import refund
from tests.servers import Raw

MESSAGES, CHAT = "https://app.invalid/v1/messages", "https://app.invalid/v1/chat/completions"
HI = [{"role": "user", "content": "Hi"}]
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
TOOL = {"name": "issue_refund", "description": "Refund.", "input_schema": SCHEMA}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture(scope="module", autouse=True)
def litellm_stopped():
    yield
    litellm_process.stop()


@pytest.fixture
def notes():
    return []


@pytest.fixture
def send(provider, notes):
    provider.scripts["m"] = lambda request: "Done."
    rerouter = Rerouter(provider.url, ["seed"], notes.append)

    def send(model, url, timeout=None, **body):
        body = {"model": "old", "messages": HI, **body}
        return rerouter.send(
            model, ModelRequest(detect(url, body), url, body), Caller("app.invalid", []), timeout
        ).result(60)

    return send


def test_everything_in_an_anthropic_request_reaches_a_chat_server(send, provider, notes):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    calls = [{"type": "tool_use", "id": i, "name": "issue_refund", "input": {"amount": 1}} for i in "ab"]
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": "paid"},
        {"type": "tool_result", "tool_use_id": "b", "content": "too late", "is_error": True},
    ]
    send(
        "hosted_vllm/m",
        MESSAGES,
        system=[{"type": "text", "text": "One."}, {"type": "text", "text": "Two.", "cache_control": {"type": "x"}}],
        messages=[
            {"role": "user", "content": [image, {"type": "text", "text": "Look"}]},
            {"role": "assistant", "content": calls},
            {"role": "user", "content": results},
        ],
        tools=[TOOL],
        tool_choice={"type": "tool", "name": "issue_refund", "disable_parallel_tool_use": True},
        output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
        max_tokens=50,
        temperature=0,
        stop_sequences=["END"],
    )

    sent = provider.requests[0].json
    system, user, assistant, paid, late = sent["messages"]
    assert (system["content"], user["content"][0]["image_url"]["url"]) == (
        "One.\nTwo.",
        f"data:image/png;base64,{PIXEL}",
    )
    assert [call["id"] for call in assistant["tool_calls"]] == [paid["tool_call_id"], late["tool_call_id"]]
    assert (paid["content"], late["content"]) == ("paid", "Error: too late")
    assert sent["tools"][0]["function"] == {"name": "issue_refund", "description": "Refund.", "parameters": SCHEMA}
    assert (sent["tool_choice"]["function"], sent["parallel_tool_calls"]) == ({"name": "issue_refund"}, False)
    assert sent["response_format"]["json_schema"]["schema"] == SCHEMA
    assert (sent["max_tokens"], sent["temperature"], sent["stop"]) == (50, 0, ["END"])
    assert any("cache_control" in note for note in notes)


THOUGHTS = {
    "anthropic/m": {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [
            {"type": "thinking", "thinking": "Let me see.", "signature": "SIGNED"},
            {"type": "tool_use", "id": "toolu_1", "name": "issue_refund", "input": {"amount": 1}},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
    "gemini/m": {
        "candidates": [
            {
                "content": {
                    "role": "model",
                    "parts": [{"functionCall": {"name": "issue_refund", "args": {}}, "thoughtSignature": "SIGNED"}],
                },
                "finishReason": "STOP",
            }
        ],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    },
}


@pytest.mark.parametrize("model", THOUGHTS)
def test_thinking_and_signatures_go_back_to_the_candidate_that_made_them(send, provider, model):
    provider.scripts["m"] = [Raw(content=json.dumps(THOUGHTS[model]).encode())]
    tools = [{"type": "function", "function": {"name": "issue_refund", "parameters": SCHEMA}}]
    first = send(model, CHAT, tools=tools).answer.content
    said = json.loads(first)["choices"][0]["message"]

    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "paid"}
    assert send(model, CHAT, tools=tools, messages=[*HI, said, result]).reply.text == "Done."

    assert b"SIGNED" not in first
    assert b"SIGNED" in provider.requests[1].content


def test_a_providers_error_reaches_the_caller_as_its_own_sdks(send, provider):
    provider.scripts["m"] = [Raw(429, b'{"error": {"message": "slow down"}}')]
    answer = send("hosted_vllm/m", MESSAGES, max_tokens=9).answer
    reply = httpx2.Response(answer.status, headers=answer.headers, content=answer.content)
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: reply))
    with pytest.raises(anthropic.RateLimitError, match="slow down") as raised:
        anthropic.Anthropic(api_key="k", http_client=http, max_retries=0).messages.create(
            model="m", messages=HI, max_tokens=9
        )
    assert (raised.value.body["error"]["type"], len(provider.requests)) == ("rate_limit_error", 1)


def test_malformed_arguments_are_passed_on_or_named_but_never_repaired(send, provider):
    provider.scripts["m"] = [("issue_refund", '{"amount": 25')]
    assert send("hosted_vllm/m", CHAT).reply.tool_calls[0].arguments == '{"amount": 25'
    assert "cannot be given to a caller of anthropic" in send("hosted_vllm/m", MESSAGES, max_tokens=9).failure


def test_what_cannot_be_carried_is_named_and_nothing_is_sent(send, provider, notes):
    with pytest.raises(ReplayError, match="web_search"):
        send("hosted_vllm/m", MESSAGES, max_tokens=9, tools=[{"type": "web_search_20250305", "name": "web_search"}])
    with pytest.raises(ReplayError, match="mock_response"):
        send("hosted_vllm/m", CHAT, mock_response="Done.")
    with pytest.raises(ReplayError, match="did not see"):
        send("hosted_vllm/m", "https://app.invalid/v1/responses", messages=None, input="Hi", previous_response_id="r")
    assert "replay_drop_params = presence_penalty" in send("anthropic/m", CHAT, presence_penalty=1).failure
    tools = [{"type": "function", "function": {"name": "issue_refund", "parameters": SCHEMA}}]
    assert "tool_choice" in send("ollama_chat/m", CHAT, tools=tools, tool_choice="required").failure
    assert provider.requests == []

    provider.scripts["m"] = [refund()]
    assert send("anthropic/m", CHAT, seed=1, presence_penalty=0, tools=tools).reply.tool_calls
    assert "as replay_drop_params says: seed" in notes[-1]


def test_when_litellms_process_dies_the_call_fails_and_the_next_starts_another(send, provider):
    send("hosted_vllm/m", CHAT)
    [child] = [process._child for process in litellm_process._processes.values()][-1:]
    provider.scripts["m"] = lambda request: os.kill(child.pid, signal.SIGKILL) or "Too late."
    assert "litellm's process ended" in send("hosted_vllm/m", CHAT).failure
    provider.scripts["m"] = ["Back."]
    assert send("hosted_vllm/m", CHAT).reply.text == "Back."
    children = [process._child for process in litellm_process._processes.values()]
    litellm_process.stop()
    assert None not in [each.poll() for each in children]


@pytest.mark.parametrize(
    ("model", "api_base", "host", "variable", "visible"),
    [
        ("openai/new", None, "api.openai.com", "OPENAI_API_KEY", True),
        ("openai/new", "http://other.invalid", "api.openai.com", "OPENAI_API_KEY", False),
        ("openai/new", None, "openrouter.ai", "OPENAI_API_KEY", False),
        ("openai/new", None, "shop.openai.azure.com", "OPENAI_API_KEY", False),
        ("anthropic/new", None, "anthropic-proxy.invalid", "ANTHROPIC_API_KEY", False),
        ("groq/new", None, "api.openai.com", "OPENAI_API_KEY", False),
        ("anthropic/new", None, "api.anthropic.com", "ANTHROPIC_API_KEY", True),
        ("anthropic/new", "http://other.invalid", "api.anthropic.com", "ANTHROPIC_API_KEY", False),
        ("gemini/new", None, "api.anthropic.com", "ANTHROPIC_API_KEY", False),
    ],
)
def test_litellm_sees_the_applications_key_only_for_the_same_provider(
    monkeypatch, model, api_base, host, variable, visible
):
    monkeypatch.setattr(os, "environ", {variable: "the-key", "GROQ_API_KEY": "another"})
    environment = candidate_environment(model, api_base, Caller(host, ["the-key"]))
    assert (variable in environment, environment["GROQ_API_KEY"]) == (visible, "another")


def test_a_key_for_another_of_the_applications_providers_does_not_go_to_an_api_base(monkeypatch):
    monkeypatch.setattr(os, "environ", {"ANTHROPIC_API_KEY": "second"})
    for dialects, visible in (({"openai-chat"}, True), ({"openai-chat", "anthropic"}, False)):
        caller = Caller("api.openai.com", ["first"], frozenset(dialects))
        assert ("ANTHROPIC_API_KEY" in candidate_environment("anthropic/m", "http://other.invalid", caller)) == visible


def chat_tools(schema=SCHEMA, **more):
    return [{"type": "function", "function": {"name": "issue_refund", "parameters": schema, **more}}]


def test_what_litellm_would_drop_while_building_its_request_is_refused(send, provider):
    sound = {"type": "input_audio", "input_audio": {"data": PIXEL, "format": "wav"}}
    spoken = [{"role": "user", "content": [{"type": "text", "text": "Listen"}, sound]}]
    assert "input_audio" in send("anthropic/m", CHAT, messages=spoken).failure
    assert "response_format" in send("anthropic/m", CHAT, response_format={"type": "json_object"}).failure
    sizes = {"type": "object", "properties": {"size": {"oneOf": [{"type": "integer"}, {"type": "string"}]}}}
    assert "cannot carry schema_detail (oneOf)" in send("gemini/m", CHAT, tools=chat_tools(sizes)).failure
    assert provider.requests == []


def test_a_model_that_litellm_does_not_list_can_use_tools_beside_structured_output(send, provider):
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}
    assert send("anthropic/m", CHAT, tools=chat_tools(), response_format=wanted).reply
    assert b"json_tool_call" not in provider.requests[0].content
    assert provider.requests[0].content.count(b'"amount"') == 4


def test_changes_that_cannot_be_helped_are_noted(send, notes):
    assert send("mistral/m", MESSAGES, max_tokens=9, thinking={"type": "disabled"}).reply
    assert send("gemini/m", CHAT, tools=chat_tools(strict=True)).reply
    assert send("anthropic/m", CHAT, messages=[{"role": "user", "content": ""}]).reply
    for words in ("takes no reasoning_effort", "strict tool schema", "words of litellm's own"):
        assert words in " ".join(notes)


def test_an_anthropic_thread_is_expanded_with_its_system_prompt_and_tools(send, provider):
    provider.scripts["m"] = [refund()]
    first = send(
        "hosted_vllm/m", MESSAGES, max_tokens=9, system="Be fair.", tools=[TOOL], thread={"type": "create"}
    ).reply
    result = {"type": "tool_result", "tool_use_id": first.tool_calls[0].id, "content": "paid"}
    thread = {"type": "continue", "previous_message_id": first.id}
    send("hosted_vllm/m", MESSAGES, max_tokens=9, messages=[{"role": "user", "content": [result]}], thread=thread)
    sent = provider.requests[1].json
    assert [message["role"] for message in sent["messages"]] == ["system", "user", "assistant", "tool"]
    assert sent["tools"] == provider.requests[0].json["tools"]


def test_a_refusal_stays_one_and_an_error_in_a_200_or_a_timeout_fails(send, provider):
    def answering(finish, **message):
        choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": None, **message}}
        provider.scripts["m"] = [Raw(content=json.dumps({"id": "1", "model": "m", "choices": [choice]}).encode())]
        return send("hosted_vllm/m", CHAT)

    assert json.loads(answering("stop", refusal="No.").answer.content)["choices"][0]["message"]["refusal"] == "No."
    assert "ended in an error" in answering("error").failure
    over = threading.Event()
    provider.scripts["m"] = lambda request: over.wait(30) and "Too late."
    assert send("hosted_vllm/m", CHAT, timeout=0.1).answer.status == 408
    over.set()
