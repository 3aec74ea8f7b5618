"""A tool-calling support agent on the openai SDK."""

import json

from openai import OpenAI

ORDERS = {"1042": {"total": 25.0, "charges": 2, "email": "ana@example.com"}}
REFUNDS, OUTBOX = [], []


def get_order(order_id):
    return ORDERS[order_id]


def issue_refund(order_id, amount):
    REFUNDS.append((order_id, amount))
    return "refunded"


def send_email(to, body):
    OUTBOX.append((to, body))
    return "sent"


def _schema(name, **types):
    parameters = {"type": "object", "properties": {key: {"type": kind} for key, kind in types.items()}}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = {"get_order": get_order, "issue_refund": issue_refund, "send_email": send_email}
SCHEMAS = [
    _schema("get_order", order_id="string"),
    _schema("issue_refund", order_id="string", amount="number"),
    _schema("send_email", to="string", body="string"),
]


def support_agent(ticket):
    client = OpenAI()
    messages = [
        {"role": "system", "content": "Refund duplicate charges, and tell the customer by email."},
        {"role": "user", "content": ticket},
    ]
    while True:
        reply = client.chat.completions.create(model="scripted-steady", messages=messages, tools=SCHEMAS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
