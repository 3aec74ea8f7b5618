from shop import issue_refund, send_email, support_agent

from pytest_replay import Ignore, Within, replay


@replay(
    commits=[issue_refund, send_email],
    tolerances={"issue_refund.amount": Within(abs=0.01), "send_email.body": Ignore()},
)
def test_double_charge():
    assert support_agent("I was charged twice for order 1042")
