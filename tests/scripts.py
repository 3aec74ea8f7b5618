"""Scripted turns for the agent in shop.py."""

LOOK = ("get_order", {"order_id": "1042"})


def refund(amount=25.0, order_id="1042"):
    return "issue_refund", {"order_id": order_id, "amount": amount}


def email(to="ana@example.com", body="We have refunded you."):
    return "send_email", {"to": to, "body": body}


GOLDEN = [LOOK, refund(), email()]
NO_MODEL = "allow_no_model=True"
TOLERANCES = '{"issue_refund.amount": Within(abs=0.01), "send_email.body": Ignore()}'


def write_test(project, marker="commits=[issue_refund, send_email]", body='agent("Charged twice")', fixtures=""):
    lines = ["from pytest_replay import *", "from shop import *", "import shop, pytest", "", f"@replay({marker})"]
    lines += [f"def test_refund({fixtures}):", *(f"    {line}" for line in body.split("\n")), ""]
    project.write("test_shop.py", "\n".join(lines))
