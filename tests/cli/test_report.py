"""`pytest-replay report`: shards merged give the serial run's verdicts."""

import json
from dataclasses import replace

import pytest

from pytest_replay import Never
from pytest_replay.cli.main import main
from pytest_replay.judging.gates.suite import Shard
from tests.engine.test_gate import STATISTICAL, amounts, judged, record
from tests.report.samples import compared, data_of, support

FIGURES = ("passed", "noise", "excess", "p_value", "steady_p_value", "horizon", "message", "decision")


def figures(outcome):
    return [{key: each[key] for key in FIGURES} for each in outcome.report["candidates"]]


def shards(project, *arguments, parts=(["--replay-shard=1/2"], ["--replay-shard=2/2"])):
    return [project.pytest(*arguments, *part, f"--replay-report=shards/{n}.json") for n, part in enumerate(parts, 1)]


def merge(project, *paths):
    outcome = project.command("report", *(paths or ["shards"]), "--report=all.json")
    if (path := project.folder / "all.json").exists():
        outcome.report = json.loads(path.read_text())
    return outcome


@pytest.mark.parametrize(
    "drift",
    [{"a": [99], "b": [99, 99, 25]}, {"a": [99, 25], "b": [99, 25], "c": [99, 25]}, {}],
    ids=["one test", "the suite alone", "nothing"],
)
def test_two_shards_merged_are_the_serial_run(project, provider, drift):
    record(project, provider, "abcde", e=[25, 25, 25, 25, 30])
    provider.scripts["new"] = amounts(**drift)
    serial = project.pytest("--replay-model=new", STATISTICAL)
    provider.scripts["new"] = amounts(**drift)
    parts = shards(project, "--replay-model=new", STATISTICAL)

    whole = merge(project)

    assert sorted(len(part.says("pytest-replay report").tests) for part in parts) == [2, 3]
    assert (whole.status, judged(whole), figures(whole)) == (serial.status, judged(serial), figures(serial))
    assert whole.status == bool(drift)
    if "c" in drift:
        assert [part.status for part in parts] == [0, 0]
        whole.says("more than the golden differs from itself")
    assert merge(project, "all.json").report == whole.report


def test_parts_split_another_way_keep_their_failures_and_say_what_that_costs(project, provider):
    record(project, provider, "abcdef")
    provider.scripts["new"] = amounts(a=[99])
    shards(project, "--replay-model=new", STATISTICAL, parts=(["-k", "[a]"], ["-k", "not [a]"]))
    whole = merge(project).says("on fewer runs than the whole asks for", "--replay-shard")
    assert (whole.status, whole.verdicts["test_ticket[a]"], len(whole.tests)) == (1, "diverged", 6)


def test_a_swap_must_touch_the_suite_and_need_not_touch_each_shard(project, provider):
    provider.scripts["new"] = amounts()
    record(project, provider, "ab")
    shards(project, "--replay-model=absent=new")
    assert merge(project).says("touches no request of any test").status == 2


def test_what_is_not_the_whole_suite_is_no_pass(project, provider):
    record(project, provider, "abc")
    shards(project)
    assert merge(project).says("offline: passed: 3 same").status == 0

    lone = merge(project, "shards/1.json").says("no report for shard 2 of 2")
    assert (lone.status, lone.report["candidates"][0]["passed"]) == (2, False)
    assert project.command("report", "all.json", "--report=r.md").status == 2  # and it stays so
    assert "no answer" in (project.folder / "r.md").read_text()
    assert project.command("report", "all.json", "shards/1.json").says("both hold test_suite.py::").status == 2

    project.pytest("--replay-shard=2/2", "-k", "not [a]", "--replay-report=shards/2.json")
    assert project.command("report", "shards").says("not shards of one suite").status == 2
    project.ini("replay_max_excess = 0.1")
    project.pytest("--replay-shard=2/2", "--replay-report=shards/2.json")
    assert project.command("report", "shards").says("different values of replay_max_excess").status == 2


BAD = {
    "": "bad.json:1: this is not a whole JSON report",
    '{"format": 1,\n "tests": [': "bad.json:2: this is not a whole JSON report",
    "[]": "bad.json: this is not a report",
    "[" * 100_000: "bad.json: this is not a JSON report",
    '{"format": 2, "candidates": [], "tests": []}': "reads format 1, not 2",
    '{"format": 1, "candidates": [], "tests": [{"id": "t"}]}': "damaged: Result lacks 'candidate'",
    '{"format": 1, "candidates": [], "tests": [{"id": "t", "candidate": "c", "verdict": "failed"}]}': "not among",
}


def test_a_file_that_is_no_report_is_named(project):
    for text, message in BAD.items():
        (project.folder / "bad.json").write_text(text)
        assert project.command("report", "bad.json").says(message).status == 2
    assert project.command("report", "absent.json").says("absent.json: cannot be read").status == 2


def test_a_report_as_windows_saves_it(project, provider):
    record(project, provider, "a")
    text = json.dumps(project.pytest().report, indent=1).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        (project.folder / "saved.json").write_bytes(text.encode(encoding))
        merge(project, "saved.json").expect("same")


def damaged(data):
    """Copies of it, each with one value replaced. Of a list, only the first item is."""
    yield from (None, 0, -1, 10**12, float("nan"), "missing", "order", {}, [1])
    if isinstance(data, dict):
        yield from ({**data, key: each} for key, value in data.items() for each in damaged(value))
    elif isinstance(data, list) and data:
        yield from ([each, *data[1:]] for each in damaged(data[0]))


def test_no_value_edited_by_hand_gives_a_traceback(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda file: None)
    result = compared([support()] * 2, [support(1)], gate="statistical", rules=[Never("send_email")])
    data = data_of([replace(result, alignment=replace(result.alignment, rows=result.alignment.rows[:1]))])
    [test] = data["tests"]
    reports = [{**data, "max_excess": each} for each in damaged(0)]
    reports += [{**data, "shard": each} for each in damaged({"number": 1, "count": 2, "suite": ""})]
    for key in ("differences", "evidence", "alignment"):
        reports += [{**data, "tests": [{**test, key: each}]} for each in damaged(test[key])]
    for report in reports:
        (tmp_path / "r.json").write_text(json.dumps(report))
        assert main(["report", "r.json", "--report=r.html", "--report=r.md"]) in (1, 2)
    assert "r.json: the report is damaged: test_shop.py::test_refund: 'sample' does not" in capsys.readouterr().err


def test_what_shards_left_out_adds_up_and_their_advice_is_given(project):
    unproven = compared([support()] * 3, [support(1)] * 2, gate="statistical")
    more = {"skipped": {"new": 2}, "other_failures": 1, "advice": {"new": ["To look: pytest"]}}
    for number in (1, 2):
        results = [replace(unproven, id=f"{number}{n}") for n in range(5)]
        project.write(f"shards/{number}.json", json.dumps(data_of(results, shard=Shard(number, 2, ""), **more)))
    [candidate] = merge(project).says("To look: pytest").report["candidates"]
    assert (candidate["skipped"], candidate["other_failures"]) == (4, 2)
