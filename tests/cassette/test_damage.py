"""A damaged cassette is an error that says so, is never replaced unasked, and crashes nothing."""

import functools
import random
from pathlib import Path

import pytest

from pytest_replay.cassette import files, format
from pytest_replay.cassette.events import Cassette, Commit, Run
from pytest_replay.cli.main import main
from pytest_replay.errors import ReplayError
from pytest_replay.formats.limits import OverLimit
from pytest_replay.formats.python.plain import plain
from tests.cassette.mutations import mutated, whole
from tests.scripts import write_test

SAMPLES = Path(__file__).parents[1] / "released/format1"
GOLDEN, CANDIDATE = ((SAMPLES / f"{name}.jsonl").read_bytes() for name in ("golden", "candidate"))
HEADER = {"format": 1, "writer": format.WRITER, "test": "t"}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 4096\n"
MODES = ["-q", "--replay-record", "--replay-live", "--replay-changed", "--replay-accept", "--replay-from=.replay"]


@pytest.fixture
def golden(project, provider):
    write_test(project)
    project.record()
    provider.requests.clear()
    return project.cassettes()[0]


def test_every_prefix_of_a_recording_is_said_to_be_cut_short(golden):
    content = golden.read_bytes().replace(b"Charged", "Chargé".encode())
    for size in range(1, len(content) - 1):
        with pytest.raises(ReplayError, match=r"^c:\d+: the file is cut short"):
            format.loads(content[:size], "c")


def test_crlf_and_a_byte_order_mark_replay_and_keep_a_candidate_acceptable(project, golden):
    project.pytest("--replay-live").expect("same")
    for path in (golden, *project.cassettes(".replay")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    project.pytest().expect("same")
    assert project.command("accept", "--all").status == 0


def test_no_mode_but_rerecord_replaces_a_file_that_is_cut_short(project, provider, golden):
    project.pytest("--replay-live").expect("same")
    provider.requests.clear()
    golden.write_bytes(cut := golden.read_bytes()[:1000])
    for mode in reversed(MODES):  # a live mode sets the stored runs aside
        project.pytest(mode).expect("error", "test_refund.jsonl:", "cut short", "Restore the file")
    assert (golden.read_bytes(), provider.requests) == (cut, [])
    project.pytest("--replay-rerecord").expect("recorded")


@pytest.mark.parametrize(
    ("content", "remedy"),
    [(POINTER, "git lfs pull"), (whole([HEADER | {"format": 2}]), f"upgrade {format.WRITER}")],
    ids=["pointer", "newer"],
)
def test_runs_that_are_only_out_of_reach_are_never_recorded_again(project, provider, golden, content, remedy):
    golden.write_bytes(content)
    for mode in MODES[:3]:
        assert "rerecord" not in project.pytest(mode).expect("error", remedy).text
    project.pytest("--replay-rerecord").expect("error", remedy)
    assert (golden.read_bytes(), provider.requests) == (content, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOLDEN.replace(b"\n", b"\r"), "CR alone"),
        (GOLDEN.rstrip() + b",", "not JSON"),
        (GOLDEN.replace(b'"input": 11', b'"input": 1' + b"0" * 400), "'input' is too large"),
        (GOLDEN.replace(b'"kind": "json"', b'"kind": "text"'), "text body is not text"),
        (GOLDEN.replace(b'"event": "e1", "data"', b'"data"'), "lacks 'event'"),
    ],
    ids=range(5),
)
def test_an_edit_that_nothing_could_use_is_refused_with_its_cause(content, cause):
    with pytest.raises(ReplayError, match=rf"^c:\d+: .*{cause}"):
        format.loads(content, "c")


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), "x")


def commit(value):
    return {"type": "commit", "name": "c", "fields": {"value": value}}


def listing(name, after, parts):
    return {"type": "list", "id": name, "after": after, "parts": parts}


TEXT = {"type": "part", "id": "text", "value": "x" * 100_000}
SMALL = {"type": "part", "id": "s", "value": 0}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([commit(nested(120))], "nesting is over the limit of 100 levels"),
        ([commit(float("nan"))], "NaN is not a JSON number"),
        ([TEXT, commit([{"$part": "text"}] * 5000)], "over the limit of 256 MB"),
        ([TEXT, *[commit([{"$part": "text"}] * 100)] * 100], "parts stand for is over the limit"),
        ([TEXT, listing("l", None, ["text"] * 2000)], "parts stand for is over the limit"),
        ([SMALL, listing("l", None, ["s"] * 20_000), *[listing("m", "l", [])] * 2000], "parts stand for is over"),
        ([SMALL, listing("l", None, ["s"]), commit({"$part": "l"})], "not text"),
        ([SMALL, {"type": "part", "id": "p", "value": [{"$part": "s"}]}], "not text"),
    ],
)
def test_a_line_that_stands_for_too_much_is_refused(lines, cause):
    with pytest.raises(ReplayError, match=rf"^c:\d+: .*{cause}"):
        format.loads(whole([HEADER, {"type": "run"}, *lines]), "c")


def test_what_could_not_be_read_back_is_not_written(tmp_path):
    with pytest.raises(ReplayError, match=r"cannot be stored.*nesting"):
        files.write(tmp_path / "c.jsonl", Cassette("t", (Run((Commit(name="c", fields={"x": nested(120)}),)),)))
    assert not [*tmp_path.iterdir()]


def test_values_that_are_small_only_in_memory_are_refused():
    wide = functools.reduce(lambda inner, _: [inner] * 100_000, range(30), 0)
    for value in (wide, range(10**30), ["x" * 2**20] * 300):
        with pytest.raises(OverLimit, match="size is over the limit"):
            plain(value)


VALUES = """
import functools, pytest
from pytest_replay import *

def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), "x")

def act(value):
    pass

ring = []
ring.append(ring)
VALUES = {"fine": [nested(98), ring, 10**5000], "deep": nested(5000)}

@replay(commits=[act])
@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("way", ["argument", "commit", "row"])
def test_it(way, value, replay_run):
    rows = []
    replay_run.watch("table", lambda: rows)
    if way == "argument":
        act(VALUES[value])
    elif way == "commit":
        replay_run.commit("declared", value=VALUES[value])
    else:
        rows.append({"id": 1, "value": VALUES[value]})
"""


def test_values_up_to_the_limit_replay_and_deeper_ones_are_an_error_that_names_them(project):
    project.write("test_it.py", VALUES)
    outcome = project.pytest("--replay-record")
    assert sorted(outcome.verdicts.values()) == ["error"] * 3 + ["recorded"] * 3
    for what in ("the arguments of act", "the commit declared", "('table'): a row"):
        outcome.says(f"{what} cannot be recorded: the nesting is over the limit of 100 levels")
    project.pytest("-k", "fine").expect("same")
    project.edit("test_it.py", '"x"', '"y"')
    project.pytest("-k", "fine", "--replay-report=report.html").expect("diverged")


def test_no_mutation_crashes_a_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()
    golden, candidate = Path("cassettes/test_shop/test_refund.jsonl"), Path(".replay/new/c.jsonl")
    commands = [f"show --full {candidate}", f"stats {candidate}", f"diff {golden} {candidate}", "accept --all"]
    dice, statuses = random.Random(0), set()
    for _ in range(50):
        for path, content in ((golden, GOLDEN), (candidate, mutated(CANDIDATE, dice))):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        statuses |= {(command.split()[0], main(command.split())) for command in commands}
        assert "Traceback" not in capsys.readouterr().err
    assert statuses >= {("show", 0), ("show", 2), ("stats", 0), ("diff", 1), ("accept", 0)}


FUZZED = """
import os, httpx, pytest, requests
from pytest_replay import *
from shop import agent, issue_refund

@replay(commits=[issue_refund, "send_email", Http("POST *")], volatile=[UUID])
@pytest.mark.parametrize("number", range(int(os.environ["COUNT"])))
def test_it(number, replay_run):
    for event in replay_run.events(lambda: [{"id": "e1"}]):
        httpx.get(os.environ["API"] + "/orders?page=1").json()
        requests.post(os.environ["API"] + "/notes", json={"order": 1042}).json()
        agent("Charged twice")
"""


def replay_mutations(project, seed, count):
    project.write("test_it.py", FUZZED)
    project.env["COUNT"] = "1"
    project.record()
    [path], dice = project.cassettes(), random.Random(seed)
    content = path.read_bytes()
    for number in range(count):
        path.with_name(f"test_it[{number}].jsonl").write_bytes(mutated(content, dice))
    project.env["COUNT"] = str(count)
    return project.pytest("--tb=line")


def test_no_mutation_crashes_a_replay(project, api):
    outcome = replay_mutations(project, seed=0, count=40)
    assert "could not judge this test" not in outcome.text and "INTERNALERROR" not in outcome.text, outcome.text
    assert set(outcome.verdicts.values()) >= {"same", "stale", "error"}


@pytest.mark.parametrize("steps_up", [0, 1, 2])
def test_a_broken_link_is_not_taken_for_a_test_that_was_never_recorded(project, provider, golden, steps_up):
    link = (golden, *golden.parents)[steps_up]
    link.rename(project.folder / "unmounted")
    link.symlink_to(project.folder / "disk/goldens")
    for mode in ("-q", "--replay-record", "--replay-rerecord"):
        project.pytest(mode).expect("error", f"{link.name} is a link to", "which is not there")
    assert (provider.requests, (project.folder / "disk").exists()) == ([], False)


def test_nothing_is_paid_for_where_the_golden_could_not_be_written(project, provider, golden):
    golden.unlink()
    golden.mkdir()
    project.pytest("--replay-rerecord").expect("error", "cannot be written: it is not a regular file")
    project.ini("replay_dir = shop.py")
    project.pytest("--replay-record").expect("error", "cannot be written: shop.py is not a folder")
    project.ini("replay_dir = locked")
    # Permissions do not bind root, as which these tests may run.
    project.write("conftest.py", "import os\nos.access = lambda path, mode: not mode & os.W_OK")
    project.pytest("--replay-record").expect("error", "is read-only")
    assert provider.requests == []


def test_nothing_is_paid_for_where_a_candidates_runs_could_not_be_stored(project, provider, golden):
    project.write(".replay/new", "")
    project.pytest("--replay-model=new").expect("error", ".replay/new is not a folder")
    assert provider.requests == []
