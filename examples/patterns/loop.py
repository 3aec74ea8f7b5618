"""The tool loop that the six agents share. The calls of one reply run at the same time."""

import inspect
import json
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI


def run_agent(prompt, task, tools, model="scripted-steady"):
    by_name = {tool.__name__: tool for tool in tools}
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": task}]
    with OpenAI() as client, ThreadPoolExecutor() as pool:
        while True:
            reply = client.chat.completions.create(model=model, messages=messages, tools=[*map(_schema, tools)])
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            results = [pool.submit(_call, by_name, call.function) for call in message.tool_calls]
            for call, result in zip(message.tool_calls, results, strict=True):
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.result()})


def _call(tools, function):
    try:
        return json.dumps(tools[function.name](**json.loads(function.arguments)))
    except ValueError as error:
        return f"Error: {error}"


def _schema(tool):
    kinds = {str: "string", int: "integer"}
    fields = {name: {"type": kinds[each.annotation]} for name, each in inspect.signature(tool).parameters.items()}
    return {
        "type": "function",
        "function": {"name": tool.__name__, "parameters": {"type": "object", "properties": fields}},
    }
