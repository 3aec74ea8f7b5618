"""Runs a two-turn tool loop for each case on the command line, and prints what happened as JSON.

It is a program because these libraries change the process that imports them.
"""

import asyncio
import gc
import json
import os
import sys
import traceback

from pytest_replay.dialects import Reply, ToolCall, Usage
from tests.dialects.clients import bedrock_client
from tests.dialects.server import serving

ASK = "Refund 1 and 2"
SYSTEM = "Be kind."


def refund(order: int) -> str:
    """Refund an order."""
    return f"refunded {order}"


def answer(chat):
    results = [message.text for message in chat.messages if message.role == "tool"]
    if results:
        done = all(f"refunded {order}" in "".join(results) for order in (1, 2))
        return Reply("Both done" if done else str(results), (), "stop", Usage(9, 2), "candidate", "resp_2")
    calls = tuple(ToolCall("refund", {"order": order}, f"call_{order}") for order in (1, 2))
    return Reply("On it", calls, "tool_calls", Usage(9, 2), "candidate", "resp_1")


async def with_langchain(url, wire, stream):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    options = {"base_url": url, "api_key": "k", "max_retries": 0, "streaming": stream}
    model = ChatOpenAI(model="m", use_responses_api=wire == "responses", **options).bind_tools([refund])
    messages = [("system", SYSTEM), ("user", ASK)]
    said = model.invoke(messages)
    return model.invoke([*messages, said, *map(tool(refund).invoke, said.tool_calls)]).text


async def with_pydantic_ai(url, wire, stream):
    from pydantic_ai import Agent

    async def drain(context, events):
        async for _ in events:
            pass

    agent = Agent(_pydantic_ai_model(url, wire), instructions=SYSTEM, tools=[refund])
    return (await agent.run(ASK, event_stream_handler=drain if stream else None)).output


def _pydantic_ai_model(url, wire):
    from pydantic_ai.models import anthropic, bedrock, google, openai
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.bedrock import BedrockProvider
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if wire == "bedrock":
        return bedrock.BedrockConverseModel("m", provider=BedrockProvider(bedrock_client=bedrock_client(url)))
    model, provider = {
        "chat": (openai.OpenAIChatModel, OpenAIProvider),
        "responses": (openai.OpenAIResponsesModel, OpenAIProvider),
        "anthropic": (anthropic.AnthropicModel, AnthropicProvider),
        "gemini": (google.GoogleModel, GoogleProvider),
    }[wire]
    return model("m", provider=provider(base_url=url, api_key="k"))


async def with_openai_agents(url, wire, stream):
    import agents
    import openai

    agents.set_tracing_disabled(True)
    kind = agents.OpenAIResponsesModel if wire == "responses" else agents.OpenAIChatCompletionsModel
    model = kind("m", openai.AsyncOpenAI(base_url=url, api_key="k", max_retries=0))
    agent = agents.Agent("clerk", instructions=SYSTEM, model=model, tools=[agents.function_tool(refund)])
    if not stream:
        return (await agents.Runner.run(agent, ASK)).final_output
    run = agents.Runner.run_streamed(agent, ASK)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def with_litellm(url, wire, stream):
    import litellm

    # Of a model that it does not know, litellm assumes that it takes no system prompt and cannot stream.
    able = {"supports_system_messages": True, "supports_native_streaming": True, "mode": "chat"}
    litellm.register_model({f"{host}/m": {"litellm_provider": host, **able} for host in ("gemini", "openai")})
    schema = {"type": "object", "properties": {"order": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "refund", "parameters": schema}}]
    options = {"model": f"{wire}/m", "api_base": url, "api_key": "k", "allowed_openai_params": ["tools"]}
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": ASK}]
    for _ in range(2):
        got = await litellm.acompletion(messages=messages, tools=tools, stream=stream, **options)
        said = (litellm.stream_chunk_builder([c async for c in got]) if stream else got).choices[0].message
        messages.append(said.model_dump())
        for call in said.tool_calls or ():
            result = refund(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return said.content


CALLERS = {
    with_langchain: ["chat", "responses"],
    with_pydantic_ai: ["chat", "responses", "anthropic", "gemini", "bedrock"],
    with_openai_agents: ["chat", "responses"],
    with_litellm: [
        "hosted_vllm",
        "openai/responses",
        "anthropic",
        "gemini",
        "bedrock/converse",
        "ollama_chat",
    ],
}
CASES = {
    f"{run.__name__.removeprefix('with_')} {wire} {'streamed' if stream else 'whole'}": (run, wire, stream)
    for run, spoken in CALLERS.items()
    for wire in spoken
    for stream in (False, True)
}


async def outcomes(cases):
    found = {}
    with serving() as provider:
        provider.answer = answer
        for case in cases:
            run, wire, stream = CASES[case]
            provider.seen.clear()
            try:
                text = await run(provider.url, wire, stream)
            except Exception:
                text = traceback.format_exc()
            chats = [chat for _, chat in provider.seen if chat]
            found[case] = {
                "text": text,
                "streamed": [chat.stream for chat in chats],
                "roles": [message.role for chat in chats[-1:] for message in chat.messages],
                "untranslatable": [name for chat in chats for name in chat.untranslatable],
            }
    return found


if __name__ == "__main__":
    gc.disable()  # collecting takes a large share of the time that these imports do
    print(json.dumps(asyncio.run(outcomes(sys.argv[1:]))))
    sys.stdout.flush()
    os._exit(0)  # tearing these libraries down takes seconds
