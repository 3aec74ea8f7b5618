"""`Call(replay=True)` and `watch_files`: an agent with a shell and a workspace."""

import json

import pytest

APP = """
import os, subprocess, shop

def shell(command, folder):
    open(os.environ["RAN"], "a").write(".")
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, check=True)

def agent(folder):
    return shop.agent("Fix it", {"run_shell": lambda command: shell(command, folder).stdout})
"""
TEST = """
import app
from pytest_replay import *

@replay(commits=["files"], reads=[Call(app.shell, replay=True)])
def test_it(tmp_path, replay_run):
    (tmp_path / "sum.py").write_text("def add(a, b):\\n    return a - b\\n")
    (tmp_path / "old.txt").write_text("old")
    replay_run.watch_files(tmp_path, ignore=["*.log"])
    app.agent(tmp_path)
    assert "-" not in (tmp_path / "sum.py").read_text() and (tmp_path / "bin/go").stat().st_mode & 0o100
"""


def shell(command):
    return "run_shell", {"command": command}


LOOK, FAILS, FIX = shell("pwd; date +%N; cat sum.py"), shell("cat absent"), shell("sed -i s/-/+/ sum.py")
TIDY = shell(r"rm old.txt; mkdir bin; printf '\377\0' > bin/go; chmod +x bin/go; date +%N > run.log")


@pytest.fixture(autouse=True)
def ran(project, provider):
    provider.scripts["old"] = [LOOK, FAILS, FIX, TIDY]
    project.env["RAN"] = str(path := project.folder / "ran")
    project.write("app.py", APP)
    project.write("test_it.py", TEST)
    project.record()
    path.unlink()
    return path


def test_offline_the_shell_does_not_run_and_its_files_are_put_back(project, provider, ran):
    provider.requests.clear()
    assert project.pytest().expect("same").only["seen"]["commits"] == 3
    assert not ran.exists() and provider.requests == []
    lines = map(json.loads, project.cassettes()[0].read_text().splitlines())
    left = [line["fields"] for line in lines if line.get("name") == "files"]
    assert [(each["op"], each["path"]) for each in left] == [
        ("create", "bin/go"),
        ("delete", "old.txt"),
        ("change", "sum.py"),
    ]
    assert "sha256" in str(left[0]["content"])


def test_other_commands_that_leave_the_same_files_pass(project, provider):
    provider.scripts["new"] = [TIDY, shell(r"printf 'def add(a, b):\n    return a + b\n' > sum.py")]
    project.pytest("--replay-model=new").expect("same")


def test_another_edit_is_shown_as_a_diff(project, provider):
    provider.scripts["new"] = [shell("sed -i 's/-/*/' sum.py"), TIDY]
    project.pytest("--replay-model=new").expect("diverged", "sum.py", "-    return a + b", "+    return a * b")


@pytest.mark.parametrize("command", ["touch stray.txt", "echo > old.txt", "printf '\\376' > bin/go"])
def test_a_file_more_or_other_bytes_diverge(project, provider, command):
    provider.scripts["new"] = [FIX, TIDY, shell(command)]
    project.pytest("--replay-model=new").expect("diverged")


def test_a_call_that_the_cassette_lacks_is_stale_and_does_not_run(project, ran):
    project.edit("app.py", "shell(command, folder).stdout", "shell('set -e; ' + command, folder).stdout")
    project.pytest().expect("stale", "This call of shell is not in the cassette")
    assert not ran.exists()


def test_a_cassette_cannot_write_outside_the_folder(project):
    [path] = project.cassettes()
    path.write_text(path.read_text().replace('"sum.py": {', '"../escaped.py": {'))
    project.pytest().expect("error", "outside the folder")
    assert not list(project.folder.parent.rglob("escaped.py"))


def test_a_result_that_cannot_be_stored_is_an_error(project):
    project.edit("app.py", "    return subprocess", "    return open(os.devnull) or subprocess")
    project.cassettes()[0].unlink()
    project.pytest("--replay-record").expect("error", "shell cannot be replayed", "cannot be stored")


def test_a_change_of_mode_alone_is_put_back(project, provider):
    provider.scripts["old"] = [FIX, shell("mkdir bin; touch bin/go"), shell("chmod +x bin/go")]
    project.pytest("--replay-rerecord").expect("recorded")
    project.pytest().expect("same")
