"""A human in the loop: an operator approves each payment, and can stop them all."""

from loop import run_agent


def send_payment(invoice: str):
    return "sent"


def pay_invoices(inbox):
    seen = []
    for message in inbox:
        seen.append(f"{message['type']} {message.get('invoice', '')}".strip())
        prompt = "Pay an invoice when it is approved. After the kill switch, pay nothing."
        run_agent(prompt, "Inbox: " + ", ".join(seen), [send_payment])
