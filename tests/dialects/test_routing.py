"""Which requests are model calls, and how their model and system prompt are swapped."""

import copy

import pytest

from pytest_replay.dialects.base import detect, named
from tests.dialects.samples import HOST, NAMES, request

CHAT = {"model": "old", "messages": []}
VERTEX = "/v1/projects/p/locations/l"
CACHED = {"cache_control": {"type": "ephemeral"}}


@pytest.mark.parametrize(
    ("path", "body", "name"),
    [
        ("/openai/deployments/old/chat/completions?api-version=1", {"messages": []}, "openai-chat"),
        ("/openai/deployments/old/chat/completions", CHAT, "openai-chat"),
        ("/v1/chat/completions/", CHAT, "openai-chat"),
        ("/openai/responses?api-version=1", {"model": "old", "input": "hi"}, "openai-responses"),
        ("/anthropic/v1/messages?beta=true", CHAT, "anthropic"),
        (f"{VERTEX}/publishers/anthropic/models/old:streamRawPredict", {"messages": []}, "anthropic"),
        ("/v1beta/models/old:generateContent?key=k", {"model": "models/old", "contents": []}, "gemini"),
        (f"{VERTEX}/publishers/google/models/old:streamGenerateContent?alt=sse", {"contents": []}, "gemini"),
        (f"{VERTEX}/endpoints/old:generateContent", {"contents": []}, "gemini"),
        ("/model/old/converse-stream", {"messages": []}, "bedrock-converse"),
        ("/api/chat", CHAT, "ollama-chat"),
        ("/v2/chat", CHAT, "cohere-chat"),
        ("/v2/chat/completions", CHAT, "openai-chat"),
        ("/model/old/invoke", {"anthropic_version": "v", "messages": []}, "bedrock-invoke-anthropic"),
        ("/model/old/invoke-with-response-stream", CHAT, "bedrock-invoke-chat"),
        ("/model/old/invoke", {"messages": [{"role": "user", "content": [{"text": "hi"}]}]}, "bedrock-invoke-nova"),
    ],
)
@pytest.mark.parametrize("new", ["new-1", "arn:x/new@1:0"])
def test_the_model_is_found_and_swapped_wherever_it_is_named(path, body, name, new):
    dialect, before = detect(HOST + path, body), copy.deepcopy(body)
    assert (dialect.name, dialect.read_request(HOST + path, body).model) == (name, "old")
    url, swapped = dialect.with_model(HOST + path, body, new)
    assert detect(url, swapped) is dialect
    assert dialect.read_request(url, swapped).model == new
    assert "old" not in f"{url} {swapped}"
    assert url.partition("?")[2] == path.partition("?")[2]
    assert (body, swapped.keys()) == (before, before.keys())


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages/batches", {"requests": []}),
        ("/v1/threads/t/messages", {"role": "user", "content": "hi"}),
        ("/sms/messages", {"messages": [{"to": "1"}]}),
        ("/v1/responses/compact", {"model": "m", "input": []}),
        ("/v1/responses/r/cancel", {}),
        ("/surveys/1/responses", {"input": "yes"}),
        ("/api/chat", {"messages": []}),
        ("/api/generate", {"model": "m", "prompt": "hi"}),
        ("/v1beta/cachedContents", {"model": "m", "contents": []}),
        ("/v1beta/models/embed-1:countTokens", {"contents": []}),
        ("/v1beta/models/embed-1:asyncBatchEmbedContent", {}),
        (f"{VERTEX}/publishers/google/models/painter:predict", {"instances": []}),
        ("/model/writer/invoke", {"inputText": "hi"}),
        ("/model/anthropic.claude-v2/invoke", {"anthropic_version": "v", "prompt": "hi"}),
        ("/model/us.meta.llama3/invoke", {"messages": []}),
        ("/v2/chat", {"messages": [{"role": "user", "content": "hi"}]}),
        ("/v2/chat", {"model": "sedan", "messages": [{"to": "sales", "text": "hi"}]}),
        ("/v2/chat", {"model": "m", "message": "hi"}),
        ("/v1/chat", CHAT),
        ("/videos/embed", {"url": "u"}),
        ("/v1/embed-jobs", {"model": "m", "input": "x"}),
    ],
)
def test_other_requests_are_not_model_calls(path, body):
    assert detect(HOST + path, body) is None


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/api/embed", {"model": "m", "input": "hi"}, "m"),
        ("/v2/embed", {"model": "m", "texts": ["hi"]}, "m"),
        ("/v1/multimodalembeddings", {"model": "m", "inputs": []}, "m"),
        ("/model/x.embed-text%3A0/invoke", {"inputText": "hi"}, "x.embed-text:0"),
        ("/model/arn%3Ax%2Fy/invoke", {"texts": ["hi"], "input_type": "search_query"}, "arn:x/y"),
    ],
)
def test_an_embedding_call_is_recognised_and_never_swapped(path, body, model):
    dialect = detect(HOST + path, body)
    assert dialect.embedding
    assert dialect.read_request(HOST + path, body).model == model
    assert dialect.with_model(HOST + path, body, "new") == (HOST + path, body)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("openai-chat", {"messages": [{"role": "developer", "content": [{"type": "text", "text": "Old"}]}]}),
        ("openai-responses", {"instructions": "Old"}),
        (
            "openai-responses",
            {"input": [{"role": "system", "content": [{"type": "input_text", "text": "Old"}]}]},
        ),
        ("anthropic", {"system": "Old"}),
        (
            "anthropic",
            {"system": [{"type": "text", "text": "Old"}, {"type": "text", "text": "Too", **CACHED}]},
        ),
        ("gemini", {"systemInstruction": {"role": "user", "parts": [{"text": "Old"}, {"text": "Too"}]}}),
        ("gemini", {"system_instruction": {"parts": {"text": "Old"}}}),
        ("bedrock-converse", {"system": [{"text": "Old"}, {"cachePoint": {"type": "default"}}]}),
        ("ollama-chat", {"messages": [{"role": "system", "content": "Old"}]}),
        ("cohere-chat", {"messages": [{"role": "system", "content": [{"type": "text", "text": "Old"}]}]}),
        ("bedrock-invoke-anthropic", {"system": "Old"}),
        ("bedrock-invoke-chat", {"messages": [{"role": "system", "content": "Old"}]}),
        ("bedrock-invoke-nova", {"system": [{"text": "Old"}]}),
    ],
)
def test_the_system_prompt_is_replaced(name, fields):
    dialect, (url, body) = named(name), request(name, **fields)
    before = copy.deepcopy(body)
    old, new = dialect.read_request(url, body), dialect.read_request(url, dialect.with_system(body, "New"))
    assert [(message.role, message.text) for message in new.messages] == [("system", "New")]
    assert (new.ignored, body) == (old.ignored, before)


@pytest.mark.parametrize("name", NAMES)
def test_a_request_with_no_system_prompt_gets_none(name):
    _, body = request(name)
    assert named(name).with_system(body, "New") == body


def test_ollama_streams_unless_told_not_to():
    assert named("ollama-chat").read_request(f"{HOST}/api/chat", CHAT).stream
