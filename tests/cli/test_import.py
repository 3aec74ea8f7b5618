"""import, show and diff on other tools' files, and the move from pytest-recording."""

import json
import subprocess
import sys

from pytest_replay import load
from tests.importers.samples import lines, refunding
from tests.scripts import write_test


def trials(*amounts, task=3):
    runs = [
        {"traj": refunding(amount)["messages"]} if amount else {"traj": [], "info": {"error": "Timeout"}}
        for amount in amounts
    ]
    return json.dumps([{"task_id": task, "trial": 0, "reward": 1, **run} for run in runs])


def test_runs_of_one_task_share_a_cassette_across_files(project):
    project.write("a.json", trials(25, None))
    project.write("b.json", trials(30))
    outcome = project.command("import", "a.json", "b.json", "--out", "out")
    assert outcome.says("imported 3 runs", "wrote 1 cassette in out", "1 of 3 runs met a failure").status == 0
    assert [[c.fields["amount"] for c in run.commits] for run in load(project.folder / "out/3.jsonl").runs] == [
        [25],
        [],
        [30],
    ]
    project.command("import", "b.json", "--out", "out").says("replacing 1 from an earlier import")


def test_broken_records_and_files_are_counted_and_the_rest_is_written(project):
    project.write("logs/chats.jsonl", lines(refunding(), refunding(id="../../up")) + '{"messages": \x1b[2J\n')
    project.write("logs/settings.json", "{}")
    outcome = project.command("import", "logs", "absent.har", "--out", "out")
    outcome.says("imported 2 runs", "2 problems", "chats.jsonl: line 3: it is not JSON", "absent.har: cannot be read")
    assert outcome.says("passed over, as of no known format: logs/settings.json").status == 2
    assert len(project.cassettes("out")) == 2


def test_an_import_replaces_nothing_that_it_did_not_write(project):
    source = project.write("3.jsonl", lines(refunding(task_id=3), refunding(task_id=4)))
    before = source.read_text()
    assert (
        project.command("import", "3.jsonl", "--out", ".").says("3.jsonl: it was not written by an import").status == 2
    )
    assert source.read_text() == before


def test_show_and_diff_take_foreign_files(project):
    for name, amounts in {"old": (25, 25), "same": (None, 25), "wrong": (250,), "down": (None,)}.items():
        project.write(f"{name}.json", trials(*amounts))
    run = json.loads(project.command("show", "--json", "wrong.json").text)["runs"][0]
    assert (run["task"], run["reward"], run["commits"][0]["fields"]["amount"]) == ("3", 1, 250)
    assert project.command("diff", "old.json", "same.json").says("1 of 2 candidate runs left out").status == 0
    assert project.command("diff", "old.json", "wrong.json").says("issue_refund.amount   25 -> 250").status == 1
    assert project.command("diff", "old.json", "down.json").says("No candidate run can be compared").status == 2


RECORD_WITH_VCR = """
import shutil, vcr, requests, os, shop
with vcr.use_cassette("cassettes/test_shop/test_refund.yaml"):
    requests.get(os.environ["API"] + "/orders/1042")
    shop.agent("Charged twice")
shutil.copy("cassettes/test_shop/test_refund.yaml", "cassettes/test_shop/TestShop.test_case[a-b c].yaml")
"""
SUITE = """
import os, pytest, requests, shop

def refund():
    assert requests.get(os.environ["API"] + "/orders/1042").json() == {"ok": True}
    shop.agent("Charged twice")

@pytest.mark.vcr
def test_refund():
    refund()

@pytest.mark.vcr
class TestShop:
    @pytest.mark.parametrize("case", ["a:b c"])
    def test_case(self, case):
        refund()
"""


def test_a_suite_moves_from_pytest_recording_and_replays_offline(project, provider, api):
    subprocess.run([sys.executable, "-c", RECORD_WITH_VCR], cwd=project.folder, env=project.env, check=True)
    project.ini("markers = vcr")
    suite = project.write("test_shop.py", SUITE)
    sent = len(provider.requests), len(api.requests)
    assert project.command("import", "--pytest-recording").says("wrote 2 cassettes where @replay looks").status == 0
    project.write(suite.name, SUITE.replace("mark.vcr", "mark.replay"))
    assert len(project.pytest().expect("same").tests) == 2
    assert (len(provider.requests), len(api.requests)) == sent
    assert [each.test for each in load(project.folder / "cassettes").cassettes] == [
        "test_shop.py::TestShop::test_case[a:b c]",
        "test_shop.py::test_refund",
    ]

    # By path alone, with no collection; a function is then filled in offline.
    (project.folder / "cassettes/test_shop/test_refund.jsonl").unlink()
    project.command("import", "cassettes/test_shop/test_refund.yaml", "--out", "cassettes/test_shop")
    write_test(project, "commits=[issue_refund]")
    project.pytest("--replay-accept").expect("recorded")
    assert len(provider.requests) == sent[0]
