"""`pytest-replay stats`, on other people's recordings and on a project's own."""

import json

import pytest

from pytest_replay.cli.main import main
from tests.cli.test_gate import RUNS, WRITES
from tests.dialects import recorded
from tests.scripts import LOOK, email, refund, write_test
from tests.wires import INPUT_TOKENS


def test_tau_benchs_published_figures(capsys):
    recorded.require()
    assert main(["stats", "--json", str(RUNS / "gpt-4o-airline.json"), *(f"--commits={each}" for each in WRITES)]) == 0
    sheet = json.loads(capsys.readouterr().out)
    assert [round(each, 3) for each in sheet["pass_k"]] == [0.420, 0.273, 0.220, 0.200]
    assert (round(sheet["noise"], 3), sheet["broken_rules"], sheet["usd"]) == (0.567, None, None)


def test_a_golden_and_its_candidate_side_by_side(project, provider):
    def stats(*paths):
        outcome = project.command("stats", "--json", *paths)
        return {each["model"]: each for each in json.loads(outcome.text[outcome.text.index("{") :])["models"]}

    project.ini("replay_prices = new 1000 0")
    write_test(project, "commits=[issue_refund, send_email], rules=[Before('issue_refund', 'send_email')]")
    project.record("--replay-runs=2")
    provider.scripts["new"] = [email(), refund(order_id="7"), refund(), LOOK]
    project.pytest("--replay-model=new").expect("diverged")
    old, new = stats("cassettes", ".replay").values()
    assert (old["model"], old["pass_k"], old["noise"], old["broken_rules"]["count"]) == ("old", [1, 1], 0, 0)
    assert (new["pass_k"], new["noise"], new["broken_rules"]["count"]) == ([0], None, 1)
    assert (new["rejects"]["count"], new["rejects"]["total"], new["fingerprint"]["verify"]) == (1, 3, 1)
    assert (old["usd"], new["usd"]["per_run"]) == (None, pytest.approx(5 * INPUT_TOKENS / 1000))
    table = project.command("stats", "cassettes", ".replay").says("0 of 2: 0.00% (0.00% to 65.76%)")
    assert (table.status, table.text.split()[:2]) == (0, ["old", "new"])

    project.edit("test_shop.py", "rules=[", "rules=[lambda run: True, ")
    project.pytest("--replay-accept").expect("recorded")
    assert stats("cassettes")["old"]["broken_rules"] is None
    project.command("stats", ".replay").says("the golden is missing or has changed")
    assert stats(".replay")["new"]["pass_k"] == []
    assert stats(".replay", "--golden=cassettes")["new"]["pass_k"] == [0]
    assert project.command("stats", "cassettes", "--commits=refnud").says("matches no commit").status == 2


def test_models_in_one_file_are_kept_apart_and_a_bad_record_is_reported(tmp_path, capsys):
    def record(model, answer):
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]
        return json.dumps({"task_id": 1, "model": model, "messages": messages})

    lines = [record("steady", "A"), record("steady", "A"), record("moody", "B"), record("moody", "C"), "{broken"]
    (tmp_path / "chats.jsonl").write_text("\n".join(lines))
    assert main(["stats", "--json", str(tmp_path / "chats.jsonl")]) == 2
    whole = json.loads(capsys.readouterr().out)
    assert ({each["model"]: each["noise"] for each in whole["models"]}, whole["noise"]) == (
        {"steady": 0, "moody": 1},
        0.5,
    )
