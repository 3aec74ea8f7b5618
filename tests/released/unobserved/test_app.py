"""Tests whose goldens the first release recorded, against scripted replies. Never record them again."""

import sqlite3
import subprocess
import threading
import time

import shop

from pytest_replay import replay


def issue_refund(order_id, amount):
    if amount > 100:
        raise ValueError("too much")
    return "ok"


def quietly(**fields):
    try:
        return issue_refund(**fields)
    except ValueError:
        return "Hmm."


class Slip:
    def __init__(self, amount):
        self.kind, self._amount = "refund", amount


def book(connection, entry):
    pass


def agent(name, **tools):
    shop.agent(name, {"get_order": shop.get_order, **tools})


@replay
def test_a_failure_in_unknown_words():
    agent("failure", issue_refund=lambda order_id, amount: quietly(order_id=order_id, amount=amount))


@replay
def test_only_a_hand_off():
    agent("hand-off", transfer_to_billing=lambda: "ok", transfer_to_sales=lambda: "ok")


@replay(commits=[book])
def test_a_connection():
    agent("refund", issue_refund=lambda order_id, amount: book(sqlite3.connect(":memory:"), amount))


@replay
def test_a_program_that_looks():
    agent("refund", issue_refund=lambda **_: subprocess.check_output(["echo", "ok"]).decode())


@replay(commits=[book])
def test_unearned_private_attribute():
    agent("refund", issue_refund=lambda order_id, amount: book(None, Slip(amount)))


@replay
def test_unearned_program():
    agent("refund", issue_refund=lambda **_: subprocess.call(["mkdir", "-p", "made"]))


@replay
def test_unearned_thread():
    agent("refund", issue_refund=lambda **_: threading.Thread(target=time.sleep, args=[60], daemon=True).start())


@replay
def test_unearned_call_from_text():
    eval(shop.agent("text: call issue_refund(order_id, amount)", {}).partition("Code: ")[2])
