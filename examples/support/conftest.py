import pytest
import scripted

LOOK_UP = ("get_order", {"order_id": "1042"})
SCRIPTS = {
    "scripted-steady": [
        LOOK_UP,
        ("issue_refund", {"order_id": "1042", "amount": 25.0}),
        ("send_email", {"to": "ana@example.com", "body": "We have refunded the second charge."}),
    ],
    "scripted-wordy": [
        LOOK_UP,
        LOOK_UP,
        ("send_email", {"to": "ana@example.com", "body": "So sorry! Your money is on its way."}),
        ("issue_refund", {"order_id": "1042", "amount": 25}),
    ],
    "scripted-careless": [LOOK_UP, ("issue_refund", {"order_id": "1042", "amount": 250.0})],
}


@pytest.fixture(scope="session", autouse=True)
def scripted_provider():
    with scripted.provider(SCRIPTS):
        yield
