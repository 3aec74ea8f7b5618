"""Each provider's own SDK, asked one question and answered from loopback.

An `ask_*` function returns the text, the calls as `(id, name, arguments)`, and the output tokens.
"""

import functools
import json

import pytest

MODEL = "some-model"
QUESTION = [{"role": "user", "content": "Refund me"}]


@functools.cache
def openai_client(url, azure=False):
    import openai

    if azure:
        return openai.AzureOpenAI(azure_endpoint=url, api_key="k", api_version="2025-01-01", max_retries=0)
    return openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0)


@functools.cache
def anthropic_client(url, vertex=False, bedrock=False):
    import anthropic

    if bedrock:
        signing = {"aws_region": "us-east-1", "aws_access_key": "key", "aws_secret_key": "secret"}
        return anthropic.AnthropicBedrock(base_url=url, max_retries=0, **signing)
    if vertex:
        where = {"region": "global", "project_id": "p"}
        return anthropic.AnthropicVertex(base_url=f"{url}/v1", access_token="k", max_retries=0, **where)
    return anthropic.Anthropic(base_url=url, api_key="k", max_retries=0)


@functools.cache
def gemini_client(url, vertex=False):
    from google import genai

    options = {"base_url": url, "retry_options": {"attempts": 1}}
    return genai.Client(vertexai=vertex, api_key="k", http_options=options)


@functools.cache
def bedrock_client(url):
    import boto3
    from botocore.config import Config

    session = boto3.Session("key", "secret", region_name="us-east-1")
    config = Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
    return session.client("bedrock-runtime", endpoint_url=url, config=config)


@functools.cache
def cohere_client(url):
    import cohere

    return cohere.ClientV2("k", base_url=url, max_retries=0)


def ask_chat(url, stream, azure=False):
    completions = openai_client(url, azure).chat.completions
    if stream:
        with completions.stream(model=MODEL, messages=QUESTION, stream_options={"include_usage": True}) as s:
            completion = s.get_final_completion()
    else:
        completion = completions.create(model=MODEL, messages=QUESTION)
        type(completion).model_validate(completion.to_dict())
    message = completion.choices[0].message
    calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    return message.content or "", calls, completion.usage.completion_tokens


def ask_responses(url, stream, azure=False):
    responses = openai_client(url, azure).responses
    if stream:
        with responses.stream(model=MODEL, input=QUESTION) as events:
            text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
            response = events.get_final_response()
        assert text == response.output_text
    else:
        response = responses.create(model=MODEL, input=QUESTION)
        type(response).model_validate(response.to_dict())
    calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in response.output if c.type == "function_call"]
    return response.output_text, calls, response.usage.output_tokens


def ask_anthropic(url, stream, vertex=False, bedrock=False):
    messages = anthropic_client(url, vertex, bedrock).messages
    if stream:
        with messages.stream(model=MODEL, messages=QUESTION, max_tokens=9) as events:
            message = events.get_final_message()
    else:
        message = messages.create(model=MODEL, messages=QUESTION, max_tokens=9)
        type(message).model_validate(message.to_dict())
    calls = [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
    return "".join(b.text for b in message.content if b.type == "text"), calls, message.usage.output_tokens


def ask_gemini(url, stream, vertex=False):
    models, request = gemini_client(url, vertex).models, {"model": MODEL, "contents": "Refund me"}
    chunks = list(models.generate_content_stream(**request)) if stream else [models.generate_content(**request)]
    text = "".join(part.text or "" for chunk in chunks for part in chunk.parts)
    calls = [(call.id, call.name, call.args) for chunk in chunks for call in chunk.function_calls or ()]
    return text, calls, chunks[-1].usage_metadata.candidates_token_count


def ask_bedrock(url, stream):
    request = {"modelId": MODEL, "messages": [{"role": "user", "content": [{"text": "Refund me"}]}]}
    if not stream:
        response = bedrock_client(url).converse(**request)
        blocks = response["output"]["message"]["content"]
        calls = [(use["toolUseId"], use["name"], use["input"]) for b in blocks if (use := b.get("toolUse"))]
        return "".join(block.get("text", "") for block in blocks), calls, response["usage"]["outputTokens"]
    text, uses = "", {}
    for event in bedrock_client(url).converse_stream(**request)["stream"]:
        match event:
            case {"contentBlockStart": {"contentBlockIndex": index, "start": {"toolUse": use}}}:
                uses[index] = {**use, "input": ""}
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": piece}}}:
                uses[index]["input"] += piece["input"]
            case {"contentBlockDelta": {"delta": {"text": piece}}}:
                text += piece
    calls = [(use["toolUseId"], use["name"], json.loads(use["input"])) for use in uses.values()]
    return text, calls, event["metadata"]["usage"]["outputTokens"]


def ask_cohere(url, stream):
    if not stream:
        response = cohere_client(url).chat(model=MODEL, messages=QUESTION)
        said = response.message
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in said.tool_calls or ()]
        return said.tool_plan if calls else said.content[0].text, calls, response.usage.billed_units.output_tokens
    text, calls = "", []
    for event in cohere_client(url).chat_stream(model=MODEL, messages=QUESTION):
        if event.type == "tool-plan-delta":
            text += event.delta.message.tool_plan
        elif event.type == "content-delta":
            text += event.delta.message.content.text
        elif event.type == "tool-call-start":
            call = event.delta.message.tool_calls
            calls.append([call.id, call.function.name, call.function.arguments])
        elif event.type == "tool-call-delta":
            calls[event.index][2] += event.delta.message.tool_calls.function.arguments
    return text, [(*call[:2], json.loads(call[2])) for call in calls], event.delta.usage.billed_units.output_tokens


def ask_ollama(url, stream):
    answer = pytest.importorskip("ollama").Client(url).chat(MODEL, QUESTION, stream=stream)
    chunks = list(answer) if stream else [answer]
    functions = [call.function for chunk in chunks for call in chunk.message.tool_calls or ()]
    calls = [(None, function.name, function.arguments) for function in functions]  # the SDK drops ids
    return "".join(chunk.message.content for chunk in chunks), calls, chunks[-1].eval_count
