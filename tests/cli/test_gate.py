"""`diff --gate=statistical` on other people's recordings of real agents."""

import functools
import json
from dataclasses import replace

import pytest

from pytest_replay.cli.common.recordings import read_with_notes
from pytest_replay.cli.main import main
from pytest_replay.engine.recordings import compare_sets
from pytest_replay.judging.gates.suite import outcome_of
from tests.dialects import recorded
from tests.scripts import write_test

RUNS = recorded.FOLDER.with_name("runs")
WRITES = ["book_reservation", "cancel_reservation", "update_reservation_*", "send_certificate"]
REASONING, PLAIN = (RUNS / f"grok-4-1-fast-{kind}-airline" for kind in ("reasoning", "non-reasoning"))


@pytest.fixture(scope="module")
def read_once():
    return functools.cache(read_with_notes)


@pytest.fixture
def diff(tmp_path, monkeypatch, read_once):
    recorded.require()
    monkeypatch.setattr("pytest_replay.cli.diff.read_with_notes", read_once)

    def run(golden, candidate):
        report, commits = tmp_path / "report.json", [f"--commits={name}" for name in WRITES]
        status = main(["diff", str(golden), str(candidate), *commits, "--gate=statistical", f"--report={report}"])
        [figures] = json.loads(report.read_text())["candidates"]
        return status, figures

    return run


def test_a_noisier_model_fails_as_a_suite(diff, capsys):
    status, figures = diff(REASONING, PLAIN)
    assert (status, round(figures["noise"], 3), round(figures["excess"], 3)) == (1, 0.313, 0.142)
    assert figures["p_value"] < 0.001 and figures["interval"][0] > 0
    assert "Do not ship yet" in capsys.readouterr().out


def test_a_steadier_model_passes_and_the_summary_says_what_is_not_ruled_out(diff, capsys):
    status, figures = diff(PLAIN, REASONING)
    assert (status, round(figures["noise"], 3), round(figures["excess"], 3)) == (0, 0.460, -0.004)
    assert figures["p_value"] == pytest.approx(0.55, abs=0.02)
    assert "is not ruled out" in capsys.readouterr().out


def test_a_model_passes_against_itself_where_the_strict_gate_fails_it():
    recorded.require()
    tasks, outcomes = read_with_notes(RUNS / "gpt-4o-airline.json").cassettes, []
    for trial in range(4):
        golden = [replace(task, runs=task.runs[:trial] + task.runs[trial + 1 :]) for task in tasks]
        candidate = [replace(task, runs=(task.runs[trial],)) for task in tasks]
        results = compare_sets(golden, candidate, "again", {"commits": WRITES}, gate="statistical")
        outcomes += outcome_of([*results], ["again"]).candidates
    assert all(each.passed for each in outcomes)
    assert min(each.figures.p_value for each in outcomes) == pytest.approx(0.04, abs=0.01)
    strict = compare_sets(golden, candidate, "again", {"commits": WRITES})
    assert any("add --gate=statistical" in line for result in strict for line in result.advice)


def test_a_function_that_one_side_did_not_watch_is_neither_missing_nor_extra(project):
    write_test(project, "commits=[issue_refund]")
    project.record()
    project.pytest("--replay-live")
    write_test(project)
    project.pytest("--replay-accept").expect("recorded")
    for sides, blind in ((("cassettes", ".replay"), "candidate"), ((".replay", "cassettes"), "golden")):
        assert project.command("diff", *sides).says(f"The {blind} was stored without watching send_email").status == 2
    assert project.command("diff", "cassettes", ".replay", "--commits=issue_refund").status == 0
