"""The same two-turn tool loop on each provider's SDK. Tests copy this file into their projects."""

import json
import os

URL, KEY = os.environ["PROVIDER"], os.environ.get("APP_KEY", "none")
SYSTEM, TICKET = "Refund duplicate charges.", "I was charged twice"
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}, "amount": {"type": "number"}}}
CHAT_TOOLS = [{"type": "function", "function": {"name": "issue_refund", "parameters": SCHEMA}}]
START = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": TICKET}]


def issue_refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    return f"refunded {order_id}"


async def done(value):
    return await value if hasattr(value, "__await__") else value


async def collected(chunks):
    return [chunk async for chunk in chunks] if hasattr(chunks, "__aiter__") else list(chunks)


async def final(manager, method):
    """What the SDK's own accumulator makes of a stream."""
    if hasattr(manager, "__aenter__"):
        async with manager as stream:
            return await getattr(stream, method)()
    with manager as stream:
        return getattr(stream, method)()


async def _chat_loop(ask):
    message = (await ask(model="old", messages=START, tools=CHAT_TOOLS)).choices[0].message
    calls = [(call.id, call.function.name, call.function.arguments) for call in message.tool_calls]
    listed = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls]
    results = [{"role": "tool", "tool_call_id": i, "content": issue_refund(**json.loads(a))} for i, _, a in calls]
    messages = [*START, {"role": "assistant", "tool_calls": listed}, *results]
    return (await ask(model="old", messages=messages, tools=CHAT_TOOLS)).choices[0].message.content


async def openai_chat(is_async, stream):
    import openai

    api = (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=URL + "/v1", api_key=KEY).chat.completions
    return await _chat_loop(
        lambda **a: final(api.stream(**a), "get_final_completion") if stream else done(api.create(**a))
    )


async def litellm_chat(is_async, stream):
    import litellm

    async def ask(model, **arguments):
        call = litellm.acompletion if is_async else litellm.completion
        reply = await done(call(f"hosted_vllm/{model}", api_base=URL + "/v1", api_key=KEY, stream=stream, **arguments))
        return litellm.stream_chunk_builder(await collected(reply if is_async else list(reply))) if stream else reply

    return await _chat_loop(ask)


async def openai_responses(is_async, stream):
    import openai

    api = (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=URL + "/v1", api_key=KEY).responses
    tools = [{"type": "function", "name": "issue_refund", "parameters": SCHEMA, "strict": False}]

    def ask(**arguments):
        arguments |= {"model": "old", "instructions": SYSTEM, "tools": tools}
        return final(api.stream(**arguments), "get_final_response") if stream else done(api.create(**arguments))

    first = await ask(input=TICKET)
    results = [
        {"type": "function_call_output", "call_id": call.call_id, "output": issue_refund(**json.loads(call.arguments))}
        for call in first.output
    ]
    return (await ask(input=results, previous_response_id=first.id)).output_text


async def anthropic_messages(is_async, stream):
    import anthropic

    client = (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(base_url=URL, api_key=KEY)
    return await _anthropic_loop(client.messages, stream)


async def anthropic_bedrock(is_async, stream):
    import anthropic

    signing = {"aws_region": "us-east-1", "aws_access_key": "id", "aws_secret_key": KEY}
    client = (anthropic.AsyncAnthropicBedrock if is_async else anthropic.AnthropicBedrock)(base_url=URL, **signing)
    return await _anthropic_loop(client.messages, stream)


async def _anthropic_loop(api, stream):
    messages, tools = START[1:], [{"name": "issue_refund", "input_schema": SCHEMA}]

    def ask():
        arguments = {"model": "old", "system": SYSTEM, "messages": messages, "tools": tools, "max_tokens": 99}
        return final(api.stream(**arguments), "get_final_message") if stream else done(api.create(**arguments))

    calls = (await ask()).content
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": issue_refund(**c.input)} for c in calls]
    messages += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    return (await ask()).content[0].text


async def gemini(is_async, stream):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": URL})
    api = client.aio.models if is_async else client.models
    tools = [{"function_declarations": [{"name": "issue_refund", "parameters_json_schema": SCHEMA}]}]
    contents = [{"role": "user", "parts": [{"text": TICKET}]}]

    async def ask():
        call = api.generate_content_stream if stream else api.generate_content
        reply = await done(call(model="old", contents=contents, config={"system_instruction": SYSTEM, "tools": tools}))
        chunks = await collected(reply) if stream else [reply]
        return [part for chunk in chunks for part in chunk.parts or ()]

    parts = await ask()
    results = [
        {"function_response": {"name": "issue_refund", "response": {"output": issue_refund(**p.function_call.args)}}}
        for p in parts
    ]
    contents += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]
    text = "".join(part.text for part in await ask())
    await client.aio.aclose()
    return text


def _bedrock_client():
    import boto3

    signing = {"region_name": "us-east-1", "aws_access_key_id": "id", "aws_secret_access_key": KEY}
    return boto3.client("bedrock-runtime", endpoint_url=URL, **signing)


def _invoke(body, stream):
    """The reply, or its events."""
    if not stream:
        return json.load(_bedrock_client().invoke_model(modelId="old", body=json.dumps(body))["body"])
    events = _bedrock_client().invoke_model_with_response_stream(modelId="old", body=json.dumps(body))["body"]
    return [json.loads(event["chunk"]["bytes"]) for event in events]


async def invoke_chat(is_async, stream):
    from openai.lib.streaming.chat import ChatCompletionStreamState
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    async def ask(model, **body):
        reply = _invoke(body, stream)
        if not stream:
            return ChatCompletion(**reply)
        state = ChatCompletionStreamState()
        for chunk in reply:
            state.handle_chunk(ChatCompletionChunk(**chunk))
        return state.get_final_completion()

    return await _chat_loop(ask)


async def invoke_nova(is_async, stream):
    return _converse_loop(lambda body: _invoke({"schemaVersion": "messages-v1", **body}, stream), stream)


async def bedrock(is_async, stream):
    client = _bedrock_client()
    if stream:
        return _converse_loop(lambda body: client.converse_stream(modelId="old", **body)["stream"], stream)
    return _converse_loop(lambda body: client.converse(modelId="old", **body), stream)


def _converse_loop(send, stream):
    tools = {"tools": [{"toolSpec": {"name": "issue_refund", "inputSchema": {"json": SCHEMA}}}]}
    messages = [{"role": "user", "content": [{"text": TICKET}]}]

    def ask():
        reply = send({"system": [{"text": SYSTEM}], "messages": messages, "toolConfig": tools})
        if not stream:
            return reply["output"]["message"]["content"]
        calls, text = [], ""
        for event in reply:
            if "contentBlockStart" in event:
                calls.append({**event["contentBlockStart"]["start"]["toolUse"], "input": ""})
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            text += delta.get("text", "")
            if "toolUse" in delta:
                calls[-1]["input"] += delta["toolUse"]["input"]
        return [{"toolUse": {**call, "input": json.loads(call["input"])}} for call in calls] or [{"text": text}]

    calls = [block["toolUse"] for block in ask()]
    results = [{"toolUseId": c["toolUseId"], "content": [{"text": issue_refund(**c["input"])}]} for c in calls]
    messages.append({"role": "assistant", "content": [{"toolUse": call} for call in calls]})
    messages.append({"role": "user", "content": [{"toolResult": result} for result in results]})
    return ask()[0]["text"]


async def ollama_chat(is_async, stream):
    import ollama

    client = (ollama.AsyncClient if is_async else ollama.Client)(URL)

    async def ask(messages):
        reply = await done(client.chat("old", messages, tools=CHAT_TOOLS, stream=stream))
        return [chunk.message for chunk in (await collected(reply) if stream else [reply])]

    calls = [call for message in await ask(START) for call in message.tool_calls or ()]
    results = [{"role": "tool", "content": issue_refund(**call.function.arguments)} for call in calls]
    return "".join(m.content or "" for m in await ask([*START, {"role": "assistant", "tool_calls": calls}, *results]))


async def cohere_chat(is_async, stream):
    import cohere

    client = (cohere.AsyncClientV2 if is_async else cohere.ClientV2)(KEY, base_url=URL)

    async def ask(messages):
        arguments = {"model": "old", "messages": messages, "tools": CHAT_TOOLS}
        if not stream:
            said = (await done(client.chat(**arguments))).message
            return said.tool_plan if said.tool_calls else said.content[0].text, [
                c.dict() for c in said.tool_calls or ()
            ]
        text, calls = "", []
        for event in await collected(client.chat_stream(**arguments)):
            if event.type == "content-delta":
                text += event.delta.message.content.text
            elif event.type == "tool-call-start":
                calls.append(event.delta.message.tool_calls.dict())
            elif event.type == "tool-call-delta":
                calls[-1]["function"]["arguments"] += event.delta.message.tool_calls.function.arguments
        return text, calls

    plan, calls = await ask(START)
    messages = [*START, {"role": "assistant", "tool_plan": plan, "tool_calls": calls}]
    for call in calls:
        document = {"data": {"output": issue_refund(**json.loads(call["function"]["arguments"]))}}
        content = [{"type": "document", "document": document}]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return (await ask(messages))[0]


async def langgraph(is_async, stream):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="old", base_url=URL + "/v1", api_key=KEY, streaming=stream)
    agent = create_agent(model, [issue_refund], system_prompt=SYSTEM)
    return (await done((agent.ainvoke if is_async else agent.invoke)({"messages": START[1:]})))["messages"][-1].text


async def pydantic_ai(is_async, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("old", provider=OpenAIProvider(base_url=URL + "/v1", api_key=KEY))
    agent = Agent(model, instructions=SYSTEM, tools=[issue_refund])
    return await final(agent.run_stream(TICKET), "get_output") if stream else (await agent.run(TICKET)).output


async def _openai_agents(stream, **tools):
    import agents
    import openai

    model = agents.OpenAIResponsesModel("old", openai.AsyncOpenAI(base_url=URL + "/v1", api_key=KEY))
    agent = agents.Agent("support", instructions=SYSTEM, model=model, **tools)
    if not stream:
        return (await agents.Runner.run(agent, TICKET)).final_output
    result = agents.Runner.run_streamed(agent, TICKET)
    await collected(result.stream_events())
    return result.final_output


async def openai_agents(is_async, stream):
    from agents import function_tool

    return await _openai_agents(stream, tools=[function_tool(issue_refund)])


async def mcp_tools(is_async, stream):
    from agents.mcp import MCPServerStreamableHttp

    async with MCPServerStreamableHttp({"url": os.environ["MCP_URL"]}) as server:
        return await _openai_agents(stream, mcp_servers=[server])
