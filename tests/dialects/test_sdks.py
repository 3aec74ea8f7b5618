"""What we write, and what the scripted wires write, as each provider's own SDK sees it."""

from functools import partial

import pytest

from pytest_replay.dialects import Media, Message, Reply, Tool, Usage
from tests import wires
from tests.dialects import clients
from tests.dialects.samples import CALLS, TEXT, TOOL_CALLS, WIRES

ASK = {
    "openai-chat": clients.ask_chat,
    "openai-chat azure": partial(clients.ask_chat, azure=True),
    "openai-responses": clients.ask_responses,
    "openai-responses azure": partial(clients.ask_responses, azure=True),
    "anthropic": clients.ask_anthropic,
    "anthropic vertex": partial(clients.ask_anthropic, vertex=True),
    "gemini": clients.ask_gemini,
    "gemini vertex": partial(clients.ask_gemini, vertex=True),
    "bedrock-converse": clients.ask_bedrock,
    "ollama-chat": clients.ask_ollama,
    "cohere-chat": clients.ask_cohere,
    "bedrock-invoke-anthropic": partial(clients.ask_anthropic, bedrock=True),
}
ERRORS = {
    "openai-chat": ["BadRequestError", "RateLimitError", "InternalServerError"],
    "openai-responses": ["BadRequestError", "RateLimitError", "InternalServerError"],
    "anthropic": ["BadRequestError", "RateLimitError", "InternalServerError"],
    "gemini": ["ClientError", "ClientError", "ServerError"],
    "bedrock-converse": ["ValidationException", "ThrottlingException", "InternalServerException"],
    "ollama-chat": ["ResponseError"] * 3,
    "cohere-chat": ["BadRequestError", "TooManyRequestsError", "InternalServerError"],
    "bedrock-invoke-anthropic": ["BadRequestError", "RateLimitError", "InternalServerError"],
}
CONTENTS = [(TEXT, 3), (TEXT, 0), ("", 3), ("", 0)]
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def _as_seen_by(client, calls):
    return [(None, *call[1:]) for call in calls] if client == "ollama-chat" else calls


@both_ways
@pytest.mark.parametrize("client", ASK)
def test_the_sdk_reads_what_we_write(provider, client, stream):
    for text, count in CONTENTS:
        finish = "tool_calls" if count else "stop"
        reply = Reply(text, TOOL_CALLS[:count], finish, Usage(30, 7, 5, 2), "candidate", "resp_1")
        provider.answer = lambda chat, reply=reply: reply
        assert ASK[client](provider.url, stream) == (text, _as_seen_by(client, CALLS[:count]), 7)
    name, chat = provider.seen[0]
    assert (name, chat.model, chat.stream) == (client.split()[0], clients.MODEL, stream)
    assert chat.messages == (Message("user", ("Refund me",)),)
    assert chat.untranslatable == chat.ignored == ()


@both_ways
@pytest.mark.parametrize("client", [name for name in WIRES if name in ASK])
def test_the_sdk_reads_the_scripted_wire(provider, client, stream):
    for text, count in CONTENTS:
        provider.answer = lambda chat, text=text, count=count: WIRES[client](text, CALLS[:count], stream)
        expected = (text, _as_seen_by(client, CALLS[:count]), wires.OUTPUT_TOKENS)
        assert ASK[client](provider.url, stream) == expected


@both_ways
@pytest.mark.parametrize("client", ERRORS)
def test_the_sdk_raises_its_own_error(provider, client, stream):
    for status, kind in zip((400, 429, 500), ERRORS[client], strict=True):
        provider.answer = lambda chat, status=status: (status, "no such luck")
        with pytest.raises(Exception, match="no such luck") as raised:
            ASK[client](provider.url, stream)
        assert raised.typename == kind


def test_counting_tokens_is_not_a_model_call(provider):
    question = {"model": "m", "messages": clients.QUESTION}
    for count in [
        lambda: clients.anthropic_client(provider.url).messages.count_tokens(**question),
        lambda: clients.anthropic_client(provider.url, vertex=True).messages.count_tokens(**question),
        lambda: clients.openai_client(provider.url).responses.input_tokens.count(model="m", input="hi"),
        lambda: clients.gemini_client(provider.url).models.count_tokens(model="m", contents="hi"),
        lambda: clients.bedrock_client(provider.url).count_tokens(modelId="m", input={"converse": {}}),
    ]:
        with pytest.raises(Exception, match="404"):
            count()
    assert provider.seen == [(None, None)] * 5


def test_each_sdk_shows_why_an_embedding_call_failed(provider):
    provider.answer = lambda chat: (400, "not recorded")
    for embed in [
        lambda: clients.openai_client(provider.url).embeddings.create(model="embed-1", input="hi"),
        lambda: clients.openai_client(provider.url, azure=True).embeddings.create(model="embed-1", input="hi"),
        lambda: clients.gemini_client(provider.url).models.embed_content(model="embed-1", contents="hi"),
        lambda: clients.gemini_client(provider.url, True).models.embed_content(model="embed-1", contents="hi"),
        lambda: clients.bedrock_client(provider.url).invoke_model(modelId="embed-1", body='{"inputText": "hi"}'),
        lambda: clients.cohere_client(provider.url).embed(model="embed-1", texts=["hi"], input_type="search_query"),
    ]:
        with pytest.raises(Exception, match="not recorded"):
            embed()
    assert [(name, chat.model) for name, chat in provider.seen] == [("embeddings", "embed-1")] * 6


@pytest.mark.parametrize("vertex", [False, True])
def test_geminis_automatic_function_calling_keeps_its_tool_results_and_image(provider, vertex):
    from google.genai import types

    def refund(order: str) -> str:
        """Refund an order."""
        raise ValueError("too late")

    turns = iter([Reply(tool_calls=TOOL_CALLS[1:2], finish="tool_calls"), Reply("Sorry")])
    provider.answer = lambda chat: next(turns)
    image = types.Part.from_bytes(data=b"\xfb\xff\xfe", mime_type="image/png")
    config = {"tools": [refund], "system_instruction": ["One.", "Two."]}
    client = clients.gemini_client(provider.url, vertex)
    assert client.models.generate_content(model="m", contents=image, config=config).text == "Sorry"
    chat = provider.seen[-1][1]
    system, user, said, result = chat.messages
    assert (system.parts, user.parts) == (("One.", "Two."), (Media("image", "data:image/png;base64,+//+"),))
    assert [call.arguments for call in said.tool_calls] == [{"order": "7"}]
    assert (result.name, result.is_error) == ("refund", True)
    schema = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
    assert chat.tools == (Tool("refund", "Refund an order.", schema),)
    assert chat.untranslatable == ()
