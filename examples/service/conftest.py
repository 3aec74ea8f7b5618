import pytest
import scripted

SCRIPTS = {
    "scripted-steady": [("issue_refund", {"order_id": "1042", "amount": 25.0})],
    "scripted-careless": [("issue_refund", {"order_id": "1042", "amount": 250.0})],
}


@pytest.fixture(scope="session", autouse=True)
def scripted_provider():
    with scripted.provider(SCRIPTS):
        yield
