"""A coding agent whose one tool is a shell."""

import json
import subprocess

from openai import OpenAI

SHELL = {"name": "shell", "parameters": {"type": "object", "properties": {"command": {"type": "string"}}}}


def shell(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr


def fix(task, folder):
    client, tools = OpenAI(), [{"type": "function", "function": SHELL}]
    messages = [
        {"role": "system", "content": "Change the code as little as you can."},
        {"role": "user", "content": task},
    ]
    while True:
        reply = client.chat.completions.create(model="scripted-steady", messages=messages, tools=tools)
        if not (said := reply.choices[0].message).tool_calls:
            return said.content
        messages.append(said.model_dump(exclude_none=True))
        for call in said.tool_calls:
            output = shell(json.loads(call.function.arguments)["command"], folder)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
