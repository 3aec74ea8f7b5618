"""A support application: a model reads a ticket, and the code refunds or cancels the order."""

import json
import os
import sqlite3

from openai import OpenAI

MODEL = "smollm2-360m"
PROMPT = """You sort support tickets for an online shop. Choose one action.
refund: the customer wants money back.
cancel: the customer wants to stop an order.
reply: the customer asks a question or says thanks."""
EXAMPLES = [
    ("Does this kettle come in red?", "reply"),
    ("The mug came broken, give me my money back.", "refund"),
    ("I no longer need this, please do not ship it.", "cancel"),
]
DECISION = {
    "type": "object",
    "properties": {"action": {"enum": ["refund", "cancel", "reply"]}},
    "required": ["action"],
    "additionalProperties": False,
}
SCHEMA = """
create table orders (id text primary key, total real, status text);
create table refunds (order_id text primary key, amount real);
create table cancellations (order_id text primary key);
"""


class NotAllowed(Exception):
    pass


class Shop:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.executescript(SCHEMA)

    def add_order(self, order_id, total, status):
        with self.db:
            self.db.execute("insert into orders values (?, ?, ?)", (order_id, total, status))

    def order(self, order_id):
        return self.db.execute("select total, status from orders where id = ?", (order_id,)).fetchone()

    def refund(self, order_id, amount):
        with self.db:
            self.db.execute("insert into refunds values (?, ?)", (order_id, amount))

    def cancel(self, order_id):
        _, status = self.order(order_id)
        if status != "processing":
            raise NotAllowed(f"order {order_id} is already {status}")
        with self.db:
            self.db.execute("insert into cancellations values (?)", (order_id,))


def decide(ticket):
    messages = [{"role": "system", "content": PROMPT}]
    for text, action in EXAMPLES:
        messages += [
            {"role": "user", "content": text},
            {"role": "assistant", "content": json.dumps({"action": action})},
        ]
    reply = OpenAI().chat.completions.create(
        model=MODEL,
        messages=[*messages, {"role": "user", "content": ticket}],
        response_format={"type": "json_schema", "json_schema": {"name": "decision", "schema": DECISION}},
        temperature=float(os.environ.get("TRIAGE_TEMPERATURE", "0")),
        max_tokens=40,
    )
    return json.loads(reply.choices[0].message.content)["action"]


def handle(shop, order_id, ticket):
    """Returns what was done: refund, cancel or reply."""
    action = decide(ticket)
    try:
        if action == "refund":
            shop.refund(order_id, amount=shop.order(order_id)[0])
        elif action == "cancel":
            shop.cancel(order_id)
    except NotAllowed:
        return "reply"
    return action
