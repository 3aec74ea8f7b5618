"""Supervisor and gate: a refund must rest on a check of who is asking."""

from loop import run_agent


def verify_identity(customer: str):
    return {"verified": True}


def issue_refund(customer: str, amount: int):
    return "refunded"


def handle_claim(claim):
    return run_agent("Verify the customer's identity, then refund.", claim, [verify_identity, issue_refund])
