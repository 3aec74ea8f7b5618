"""A small support agent that tests copy into their projects. It knows nothing of the plugin."""

import json
import os

from openai import OpenAI

PROMPT = "You are a support agent.\nRefund duplicate charges."
CALLS = []


def get_order(order_id):
    return {"order_id": order_id, "total": 25.0}


def issue_refund(order_id, amount):
    if order_id != "1042":
        raise ValueError(f"no order {order_id}")
    CALLS.append(("issue_refund", amount))
    return "refunded"


def send_email(to, body):
    CALLS.append(("send_email", to))
    return "sent"


TOOLS = {tool.__name__: tool for tool in (get_order, issue_refund, send_email)}


def agent(text, tools=TOOLS, model="old", prompt=None):
    client = OpenAI(max_retries=int(os.environ.get("RETRIES", "0")))
    messages = [{"role": "system", "content": prompt or PROMPT}, {"role": "user", "content": text}]
    schemas = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in tools]
    while True:
        offered = {"tools": schemas} if schemas else {}
        message = client.chat.completions.create(model=model, messages=messages, **offered).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            try:
                result = json.dumps(tools[call.function.name](**json.loads(call.function.arguments)))
            except Exception as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def careless_agent(text):
    try:
        return agent(text)
    except BaseException:
        return "Sorry."
