import app
import pytest

from pytest_replay import UUID, Answer, Before, Call, Email, Http, Ignore, Once, Within, replay

pytestmark = replay(volatile=[UUID])


@pytest.fixture(autouse=True)
def no_tickets():
    app.TICKETS.clear()


@replay(tolerances={"*.body": Ignore()})
def test_bare():
    app.agent("Charged twice")


@replay(
    commits=["issue_refund", "send_email"],
    tolerances={"issue_refund.amount": Within(abs=0.01), "send_email.body": Ignore()},
    rules=[Before("get_order", "issue_refund"), Once("issue_refund")],
    order="strict",
)
def test_tool_names():
    app.agent("Charged twice")


@replay(
    commits=[Call(app.issue_refund, name="refund"), app.send_email],
    tolerances={"send_email.body": lambda golden, candidate: "refund" in candidate},
)
def test_functions():
    app.agent("Charged twice")


@replay(commits=[Http("POST */refunds", name="refund"), Email(), Answer()], tolerances={"email.body": Ignore()})
def test_outside_world():
    app.agent("Charged twice")


@replay(commits=["issue_refund"])
def test_rows_and_declared(replay_run):
    replay_run.watch("tickets", app.TICKETS.values)
    replay_run.commit("close", answer=app.agent("Charged twice"))


@replay(commits=["issue_refund"], gate="statistical", record_runs=5, runs=5)
def test_log(replay_run):
    for event in replay_run.events("tickets.jsonl"):
        app.agent(event["text"])


@replay(commits=["issue_refund"])
def test_accepted_under_a_swap():
    app.agent("Charged twice")
