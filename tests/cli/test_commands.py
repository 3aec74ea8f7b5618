"""show, diff and accept on our own cassettes."""

import json

import pytest

from tests.scripts import LOOK, TOLERANCES, email, refund, write_test

GOLDEN = "cassettes/test_shop/test_refund.jsonl"


@pytest.fixture
def compared(project, provider):
    provider.scripts |= {"near": [refund(25.01), email(body="Hi")], "far": [refund(250.0), email()]}
    write_test(project, f"commits=[issue_refund, send_email], tolerances={TOLERANCES}")
    project.record()
    project.pytest("--replay-model=near", "--replay-model=far")
    return project


def test_show_prints_a_timeline_or_json(compared):
    compared.command("show", GOLDEN).says("Charged twice", 'COMMIT   issue_refund(order_id="1042", amount=25.0)')
    [run] = json.loads(compared.command("show", "--json", GOLDEN).text)["runs"]
    assert run["model_calls"][0] == {
        "model": "old",
        "text": "",
        "tool_calls": [{"name": LOOK[0], "arguments": LOOK[1]}],
    }
    assert run["commits"][0] == {"name": "issue_refund", "fields": refund()[1]}


def test_diff_judges_as_the_test_does_and_its_status_says_how(compared):
    assert compared.command("diff", "cassettes", ".replay/near").status == 0
    assert compared.command("diff", "cassettes", ".replay/far", "--commits", "send_*").status == 0
    outcome = compared.command("diff", GOLDEN, ".replay/far/test_shop/test_refund.jsonl", "--report", "r.json")
    assert outcome.says("issue_refund.amount   25.0 -> 250.0   allowed: ±0.01").status == 1
    assert json.loads((compared.folder / "r.json").read_text())["tests"][0]["verdict"] == "diverged"
    assert compared.command("diff", "cassettes", ".replay/far", "--commits", "issue_refnd").status == 2
    assert compared.command("diff", "cassettes", "absent").says("absent").status == 2


def test_accept_needs_one_candidate_and_a_golden_that_has_not_changed(compared):
    test = "test_shop.py::test_refund"
    assert compared.command("accept").status == 2
    assert compared.command("accept", test).says("has runs of far, near").status == 2
    assert compared.command("accept", test + "s").says(f"Did you mean '{test}'").status == 2
    assert compared.command("accept", test, "--candidate", "far").says(GOLDEN).status == 0
    assert compared.command("accept", test).says("its golden has changed").status == 2
    assert '"amount": 250.0' in (compared.folder / GOLDEN).read_text()
