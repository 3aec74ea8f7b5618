"""A support agent that acts in every way that the release could record."""

import json
import os
import smtplib
import uuid
from urllib.request import Request, urlopen

PROMPT = "You are a support agent."
TICKETS = {}


def fetch(url, body=None):
    content = body and json.dumps(body).encode()
    with urlopen(Request(url, content, {"content-type": "application/json"})) as reply:
        return json.load(reply)


def get_order(order_id):
    return fetch(f"{os.environ['API']}/orders/{order_id}")


def issue_refund(order_id, amount):
    if order_id != "1042":
        raise ValueError(f"no order {order_id}")
    TICKETS[order_id] = {"id": order_id, "refunded": amount}
    return fetch(f"{os.environ['API']}/refunds", {"amount": amount, "key": str(uuid.uuid4())})


def send_email(to, body):
    with smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"])) as server:
        server.sendmail("shop@example.com", [to], f"Subject: Your order\r\n\r\n{body}")
    return "sent"


TOOLS = {tool.__name__: tool for tool in (get_order, issue_refund, send_email)}


def agent(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in TOOLS]
    while True:
        request = {"model": "old", "messages": messages, "tools": tools}
        message = fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request)["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            try:
                result = json.dumps(TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"])))
            except ValueError as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
