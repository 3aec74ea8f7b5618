"""A support desk, as a FastAPI service."""

import json

from fastapi import Body, FastAPI
from openai import OpenAI

app = FastAPI()
FIELDS = {"order_id": {"type": "string"}, "amount": {"type": "number"}}
REFUND = {"name": "issue_refund", "parameters": {"type": "object", "properties": FIELDS}}
LEDGER = []


def issue_refund(order_id, amount):
    LEDGER.append((order_id, amount))


@app.post("/tickets")
def answer(text: str = Body(embed=True)):
    messages = [{"role": "system", "content": "Refund duplicate charges."}, {"role": "user", "content": text}]
    tools = [{"type": "function", "function": REFUND}]
    reply = OpenAI().chat.completions.create(model="scripted-steady", messages=messages, tools=tools)
    calls = reply.choices[0].message.tool_calls or []
    for call in calls:
        issue_refund(**json.loads(call.function.arguments))
    return {"refunds": len(calls)}
