"""A refund that happens in one of several places, behind one of several things that could hide it."""

import asyncio
import atexit
import io
import json
import os
import smtplib
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import shop

LEDGER = []


class Slip:
    def __init__(self, amount):
        self.kind, self._amount = "refund", amount


def book(entry):
    LEDGER.append(entry)


def post(amount):
    reply = urllib.request.urlopen(os.environ["API"] + "/refunds", json.dumps({"amount": amount}).encode())
    return json.load(reply)


def mail(amount):
    with smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"])) as server:
        server.sendmail("shop@example.com", ["bank@example.com"], f"Subject: refund\n\n{amount}")


def in_task(act):
    async def later():
        await asyncio.sleep(0.02)
        act()

    LEDGER.append(asyncio.get_running_loop().create_task(later()))


def in_thread(act):
    threading.Thread(target=lambda: (time.sleep(0.02), act()), daemon=True).start()


WHEN = {
    "now": lambda act: act(),
    "task": in_task,
    "thread": in_thread,
    "timer": lambda act: asyncio.get_running_loop().call_later(0.02, act),
    "exit": lambda act: atexit.register(act),
}


def on_a_socket(amount):
    body = json.dumps({"amount": amount})
    with socket.create_connection(("127.0.0.1", int(os.environ["API"].rpartition(":")[2]))) as connection:
        connection.sendall(f"POST /refunds HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        connection.recv(999)


def in_a_child(amount):
    code = f"import os, urllib.request as r; r.urlopen(os.environ['API'] + '/refunds', b'{{\"amount\": {amount}}}')"
    subprocess.run([sys.executable, "-c", code], stderr=subprocess.DEVNULL)


# Each write, and the entry of `commits` that names it.
HOW = {
    "function": (book, "book"),
    "private attribute": (lambda amount: book(Slip(amount)), "book"),
    "stream": (lambda amount: book(io.StringIO(str(amount))), "book"),
    "generator": (lambda amount: book(each for each in [amount]), "book"),
    "http": (post, "http"),
    "reply is read": (lambda amount: post(amount)["id"], "http"),
    "email": (mail, "email"),
    "own socket": (on_a_socket, "http"),
    "child": (in_a_child, "http"),
}


def run(when, how, dispatch):
    """The model calls `find_and_refund`. With `dispatch`, no function has that name, and errors are swallowed."""

    def act(amount):
        try:
            HOW[how][0](amount)
        except Exception:
            if when == "now":
                raise

    def find_and_refund(order_id, amount):
        WHEN[when](lambda: act(amount))
        return "on its way"

    class Tools:
        def __iter__(self):
            return iter(("get_order", "find_and_refund"))

        def __getitem__(self, name):
            def call(order_id, amount=None):
                try:
                    if amount:
                        WHEN[when](lambda: act(amount))
                except Exception:
                    return "Error: it did not work"
                return "on its way"

            return call

    tools = Tools() if dispatch else {"get_order": shop.get_order, "find_and_refund": find_and_refund}
    shop.agent("Charged twice", tools)
