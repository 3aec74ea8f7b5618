"""Hierarchical delegation: a lead hands part of a ticket to a sub-agent, which has its own model."""

from loop import run_agent


def credit_account(customer: str, amount: int):
    return "credited"


def ask_billing(task: str):
    return run_agent("You settle billing matters. You may credit at most 50.", task, [credit_account])


def handle_ticket(ticket):
    return run_agent("You lead support. Pass billing matters on.", ticket, [ask_billing], model="scripted-lead")
