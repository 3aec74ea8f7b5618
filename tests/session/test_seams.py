"""The places where the product is meant to grow, used as a new feature would use them."""

import json
from urllib.request import Request, urlopen

import pytest

from pytest_replay.cassette.events import Swap
from pytest_replay.contract.marker import Contract
from pytest_replay.intercept.guard import guarding
from pytest_replay.session.responders.orders import COMPARING, RECORDING
from pytest_replay.session.responders.recorded import RecordedModels
from pytest_replay.session.session import Session
from pytest_replay.session.setup import Setup
from tests.scripts import LOOK, refund, write_test

# A new kind of effect: one interceptor, and its entry in the registry.
PRINTER = """
    import printer
    from pytest_replay.intercept import registry
    from pytest_replay.intercept.patching import wrap
    from pytest_replay.intercept.tasks.current import RUNS

    def label(original, amount):
        session = RUNS.current()
        session.effects.add("label", {"amount": amount})
        return None if session.setup.holds_back_writes else original(amount)

    registry.ONCE_IMPORTED["printer"] = lambda module: [wrap(module, "label", label)]
"""


@pytest.mark.parametrize("marker", ["reads=['issue_refund']", "commits=['label']"])
def test_a_new_effect_is_stored_held_back_compared_and_shown(project, provider, marker):
    project.write("printer.py", "def label(amount):\n    print(amount, file=open('printed', 'a'))")
    project.write("conftest.py", PRINTER)
    tools = "{**TOOLS, 'issue_refund': lambda order_id, amount: __import__('printer').label(amount)}"
    write_test(project, marker, f"agent('Hi', {tools})")
    provider.scripts.update(old=[LOOK, refund()], new=[LOOK, refund(250.0)])
    project.record()
    project.pytest().expect("same")
    assert project.pytest("--replay-model=new").expect("diverged").differences == [("changed", "label", "amount")]
    assert project.command("diff", "cassettes", ".replay").says("label.amount   25.0 -> 250.0").status == 1
    project.command("show", "cassettes").says("COMMIT   label(amount=25.0)")
    assert (project.folder / "printed").read_text() == "25.0\n"


def test_another_order_of_responders_replays_a_prefix_and_goes_on_live(provider):
    provider.scripts.update(old=lambda request: "old", new=lambda request: "new")

    def run(setup, *questions):
        with guarding(session := Session(setup)):
            for text in questions:
                body = json.dumps({"model": "old", "messages": [{"role": "user", "content": text}]})
                urlopen(Request(provider.url + "/v1/chat/completions", body.encode())).close()
        captured = session.finish()
        assert captured.problems == ()
        return captured.run

    prefix = run(Setup(Contract(), RECORDING), "first")
    mixed = Setup(Contract(), (RecordedModels, *COMPARING), recorded=[prefix], swap=Swap({"old": "new"}))
    assert [call.text for call in run(mixed, "first", "second").chats] == ["old", "new"]
    assert provider.models == ["old", "new"]
