import delegation
import gate
import human
import saga
import sequencing
import state_machine
from scripts import operator_inbox

from pytest_replay import Before, Compensated, Limit, Never, Once, Transitions, replay


def over_the_mandate(fields):
    return fields["amount"] > 50


@replay(commits=[delegation.credit_account], rules=[Never("credit_account", where=over_the_mandate), Limit(calls=6)])
def test_delegation():
    delegation.handle_ticket("This is ana. I paid 20 too much")


@replay(
    commits=["book_*", "cancel_*", "charge_card"],
    rules=[Compensated({"book_flight": "cancel_flight", "book_hotel": "cancel_hotel"})],
)
def test_saga():
    saga.book_trip("Book trip T3")


@replay(commits=[sequencing.Warehouse.ship_order], rules=[Once("ship_order", key="order")])
def test_sequencing(replay_run):
    warehouse = sequencing.Warehouse()
    for event in replay_run.events("payments.jsonl"):
        warehouse.handle(event)


STATES = {None: ["received"], "received": ["repaired"], "repaired": ["tested"], "tested": ["repaired", "closed"]}


@replay(commits=[state_machine.set_status], rules=[Transitions("set_status.status", STATES, key="job")])
def test_state_machine():
    state_machine.repair("J7")


@replay(commits=[gate.issue_refund], rules=[Before("verify_identity", "issue_refund", same="customer")])
def test_gate():
    gate.handle_claim("This is ana. Refund my 25")


@replay(
    commits=[human.send_payment],
    rules=[Before("approval", "send_payment", same="invoice"), Never("send_payment", after="kill_switch")],
)
def test_human_in_the_loop(replay_run):
    human.pay_invoices(replay_run.events(operator_inbox))
