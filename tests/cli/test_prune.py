"""prune deletes a cassette only where its test is known to be gone."""

import shutil
from dataclasses import replace

import pytest

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette, Origin, Run
from pytest_replay.engine.store.test_source import ModuleSource
from tests.cli.terminal import Terminal
from tests.scripts import write_test

TEST = "import pytest\n\n@pytest.mark.replay\ndef test_a(): ...\n"


def golden(project, test, folder=None, **fields):
    """A cassette where the test would have it. The first test below shows that pytest agrees."""
    module = project.folder / test.partition("::")[0]
    path = (project.folder / folder if folder else module.parent / "cassettes" / module.stem) / files.name_for(test)
    files.write(path, replace(Cassette(test, (Run(),)), **fields))
    return path


def deleted(project, *arguments):
    before = set(project.folder.rglob("*.jsonl"))
    outcome = project.command("prune", "--delete", *arguments)
    assert outcome.status == 0, outcome.text
    return before - set(project.folder.rglob("*.jsonl")), outcome


@pytest.mark.parametrize("folder", ["cassettes", "goldens"])
def test_it_lists_first_and_deletes_when_told(project, folder):
    project.ini(*["replay_dir = goldens"] * (folder == "goldens"))
    write_test(project)
    with (project.folder / "test_shop.py").open("a") as file:
        file.write('@replay\nclass TestMore:\n    @pytest.mark.parametrize("n", ["a/b::c", "D"])\n')
        file.write('    def test_case(self, n): agent("Hi")\n')
    shutil.copy(project.folder / "test_shop.py", project.folder / "test_copy.py")
    project.record()
    (project.folder / "test_copy.py").unlink()
    project.edit("test_shop.py", '"a/b::c", ', "")
    outcome = project.command("prune").says("No test is left for 4 cassettes", f"{folder}/test_copy/test_refund.jsonl")
    assert (outcome.status, len(project.cassettes(folder))) == (0, 6)
    assert project.command(*outcome.text.rpartition(": pytest-replay ")[2].split()).says("Deleted 4").status == 0
    assert len(project.cassettes(folder)) == 2 and not (project.folder / folder / "test_copy").exists()
    project.pytest().expect("same")


def test_at_a_terminal_it_asks(project):
    project.write("test_x.py", TEST)
    path = golden(project, "test_x.py::test_gone")
    for key, is_kept in (("n", True), ("y", False)):
        terminal = Terminal(project, "prune")
        terminal.process.send("y")  # before the list is there
        assert "test_gone.jsonl" in terminal.asked()
        assert (terminal.finish(key), path.exists()) == (0, is_kept)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_y.py", "import absent"),
        ("test_y.py", 'import pytest\n@pytest.mark.replay(corpus="absent.csv")\ndef test_b(replay_case): ...'),
        ("conftest.py", 'import pytest\ndef pytest_collection_modifyitems(): pytest.exit("enough", 0)'),
    ],
    ids=["import error", "missing corpus", "early exit"],
)
def test_a_collection_that_fails_deletes_nothing(project, name, text):
    project.env["PYTEST_ADDOPTS"] = "--continue-on-collection-errors"
    project.write("test_x.py", TEST)
    project.write(name, text)
    path = golden(project, "test_x.py::test_gone")
    assert project.command("prune", "--delete").says("nothing was deleted").status == 2
    assert path.exists()


def test_no_way_of_leaving_a_test_out_loses_its_cassette(project):
    modules = ["filtered", "deselected", "ignored", "listed", "skipped", "hooked", "unmarked"]
    for name in modules:
        project.write(f"tests/test_{name}.py", TEST)
    project.write("tests/test_skipped.py", TEST + 'pytest.importorskip("absent")')
    project.write("tests/test_unmarked.py", "def test_a(): ...")
    project.write("tests/test_branch.py", "import sys\nif sys.platform == 'other':\n    def test_a(): ...")
    project.write("elsewhere/test_beyond.py", TEST)
    project.write("tests/moved/test_moved.py", TEST)
    project.write("tests/nested/pytest.ini", "[pytest]\nreplay_dir = data/cassettes")
    project.write("tests/nested/test_inner.py", TEST)
    project.write(
        "tests/conftest.py",
        """
        collect_ignore = ["test_listed.py"]

        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if "hooked" not in item.nodeid]
            for item in items:
                item.add_marker("replay")
        """,
    )
    project.ini("testpaths = tests", "addopts = -k 'not filtered' -m absent --ignore=tests/test_ignored.py")
    project.env["PYTEST_ADDOPTS"] = "--deselect=tests/test_deselected.py"
    for name in [*modules, "branch", "moved"]:
        golden(project, f"tests/test_{name}.py::test_a")
    golden(project, "elsewhere/test_beyond.py::test_a")
    golden(project, "test_inner.py::test_a", "tests/nested/data/cassettes/test_inner")
    gone = {golden(project, "tests/test_filtered.py::test_gone"), golden(project, "tests/test_removed.py::test_a")}
    removed, outcome = deleted(project)
    assert removed == gone
    outcome.says(
        "left out some or all of tests/test_skipped.py",
        "tests/test_branch.py may define the test",
        "may have moved to tests/moved/test_moved.py",
        "tests/nested is a project of its own",
    )


def test_paths_node_ids_and_last_failed_narrow_what_is_judged(project):
    cases = 'import pytest\n@pytest.mark.parametrize("n", [1, 2])\ndef test_a(n): assert n == 1\n'
    for folder in ("one", "two"):
        project.write(f"{folder}/test_{folder}.py", cases + "class TestB:\n    def test_b(self): ...")
        for name in ("test_a[1]", "test_a[2]", "TestB::test_b"):
            golden(project, f"{folder}/test_{folder}.py::{name}")
    first, second = (golden(project, f"{folder}/test_gone.py::test_a") for folder in ("one", "two"))
    project.write(".pytest_cache/v/cache/lastfailed", '{"one/test_one.py::test_a[2]": true}')
    assert deleted(project, "one/test_one.py::test_a[1]")[0] == set()
    assert deleted(project, "one")[0] == {first}
    assert deleted(project, "--", "--lf")[0] == {second}


def test_a_case_goes_only_if_the_tests_cases_are_the_same_everywhere(project):
    project.write("cases.csv", "id,text\nkept,Hi\n")
    project.write(
        "test_x.py",
        """
        import os, pytest

        @pytest.mark.replay(corpus="cases.csv")
        def test_corpus(replay_case): ...

        @pytest.mark.parametrize("model", os.environ.get("MODELS", "small").split())
        def test_computed(model): ...
        """,
    )
    golden(project, "test_x.py::test_corpus[kept]")
    row, case = golden(project, "test_x.py::test_corpus[gone]"), golden(project, "test_x.py::test_computed[large]")
    project.write("sub/conftest.py", "def pytest_generate_tests(metafunc): ...")
    project.write("sub/test_y.py", TEST)
    hooked = golden(project, "sub/test_y.py::test_a[nightly]")
    removed, outcome = deleted(project)
    assert removed == {row} and outcome.says("add --cases")
    assert deleted(project, "--cases")[0] == {case, hooked}


def test_only_a_tests_own_golden_is_ever_deleted(project):
    project.write("test_x.py", TEST)
    project.write("cassettes/test_x/test_log.jsonl", '{"format": 1}\n')
    golden(project, "test_x.py::test_candidate", candidate=Origin("new", "x", "0", "same"))
    golden(project, "test_x.py::test_stored", ".replay/new/cassettes/test_x")
    golden(project, "test_x.py::test_copy", "backup/cassettes/test_x")
    files.write(project.folder / "cassettes/tau/task-1.jsonl", Cassette("task-1", (Run(source="tau"),)))
    cut = golden(project, "test_x.py::test_cut")
    cut.write_bytes(cut.read_bytes()[:-10])
    project.write("test_skipped.py", 'import pytest\npytest.importorskip("absent")')
    golden(project, "test_lender.py::test_a")
    (project.folder / "cassettes/test_skipped").symlink_to("test_lender")
    removed, outcome = deleted(project)
    assert not removed and outcome.says("not recorded here by a test", "cut short", "a link leads to it")


def test_a_replay_dir_that_other_projects_may_share_keeps_their_cassettes(project):
    project.ini("replay_dir = ../shared")
    project.write("test_x.py", TEST)
    ours = golden(project, "test_x.py::test_gone", "../shared/test_x")
    theirs = golden(project, "test_y.py::test_a", "../shared/test_y")
    deleted(project)
    assert (ours.exists(), theirs.exists()) == (False, True)


@pytest.mark.parametrize(
    ("text", "test", "may_exist"),
    [
        ("def test_b(): test_a = 1", "test_a", False),
        ("class TestA: ...\nclass TestB:\n def test_a(self): ...", "TestA.test_a", False),
        ("class TestA(unittest.TestCase): ...", "TestA.test_a", False),
        ("class Base: ...\nclass TestA(Base): ...", "TestA.test_a", False),
        ("from shop import *", "test_a", False),
        ("try:\n from gpu import *\nexcept ImportError: ...", "test_a", True),
        ("try:\n from gpu import test_a\nexcept ImportError: ...", "test_a", True),
        ("class TestA:\n if GPU:\n  async def test_a(self): ...", "TestA.test_a", True),
        ("class Base:\n if GPU:\n  def test_a(self): ...\nclass TestA(Base): ...", "TestA.test_a", True),
        ("from base import Base\nclass TestA(Base): ...", "TestA.test_a", True),
        ("for name in NAMES: globals()[name] = make(name)", "test_a", True),
    ],
)
def test_the_source_shows_tests_that_another_machine_may_have(tmp_path, text, test, may_exist):
    (path := tmp_path / "test_x.py").write_text(text)
    assert ModuleSource(path).may_define(test.split(".")) == may_exist


@pytest.mark.parametrize(
    ("before", "cases", "is_fixed"),
    [
        ("", "range(3), ids=str", True),
        ("CASES: list = [1, pytest.param(2)]", "CASES", True),
        ("CASES = [1]\nif GPU: CASES.append(2)", "CASES", False),
        ("CASES = [1]\nif GPU: CASES += [2]", "CASES", False),
        ("CASES = [1]\nif GPU:\n from gpu import CASES", "CASES", False),
        ("CASES = [1]\nfrom gpu import *", "CASES", False),
        ("if GPU: CASES = [1]", "CASES", False),
        ("CASES = os.listdir()", "CASES", False),
        ("from gpu import range", "range(3)", False),
    ],
)
def test_cases_from_a_constant_are_the_same_everywhere(tmp_path, before, cases, is_fixed):
    path = tmp_path / "test_x.py"
    path.write_text(f'{before}\n@pytest.mark.parametrize("n", {cases})\ndef test_a(n): ...')
    assert ModuleSource(path).spells_out(["test_a"], ["n"]) == is_fixed
