"""A child that may have called a model or written is doubt. One that only computes or looks is not."""

import pytest

from pytest_replay.intercept.children.startup.replay_commands import commands_in, only_looks, takes_witness
from tests.scripts import LOOK, refund

WORK = """
import os, time, urllib.request
def pay(amount=1, wait=0):
    time.sleep(wait)
    urllib.request.urlopen(os.environ["API"] + "/refunds", b"{}")
def book(amount):
    open("booked", "w").close()
def add(amount):
    return amount + 1
"""
HEAD = """
import multiprocessing, os, subprocess, sys, shop, work
from concurrent.futures import ProcessPoolExecutor
from pytest_replay import *

def python(code):
    return [sys.executable, "-c", "import work; " + code]

def in_pool(method, function):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(method)) as pool:
        pool.submit(function, 1).exception()

def in_process(method, function):
    (process := multiprocessing.get_context(method).Process(target=function, args=[1])).start()
    process.join()
"""
STARTS = {
    **{method: f"in_pool({method!r}, work.NAME)" for method in ("fork", "spawn", "forkserver")},
    "process": "in_process('spawn', work.NAME)",
    "subprocess": "subprocess.run(python('work.NAME(1)'), env={'API': os.environ['API']})",
    "system": "os.system(f'{sys.executable} -c \"import work; work.NAME(1)\" 2>&1 | cat')",
    "grandchild": "subprocess.run(python(f'import subprocess; subprocess.run({python(\"work.NAME(1)\")})'))",
}


def write(project, act, marker='commits=["issue_refund"]', before="", after=""):
    """Only a refund above 25 does `act`, so a candidate can do it and its golden not."""
    tools = f'{{**shop.TOOLS, "issue_refund": lambda order_id, amount: str(amount > 25 and ({act}) and "") or "False"}}'
    marker += ', tolerances={"*.amount": Ignore()}'
    project.write("work.py", WORK)
    project.write(
        "test_it.py", f"{HEAD}{before}\n@replay({marker})\ndef test_it():\n    shop.agent('Hi', {tools})\n{after}"
    )


@pytest.fixture(autouse=True)
def scripts(provider):
    provider.scripts.update(old=[LOOK, refund()], new=[LOOK, refund(250.0)])


@pytest.mark.parametrize("start", STARTS)
def test_a_python_child_that_writes_is_refused_and_one_that_computes_is_not(project, api, start):
    write(project, STARTS[start].replace("NAME", "add"))
    project.record(fresh=start == "forkserver")
    assert project.pytest("--replay-model=new", fresh=True).expect("same").only["seen"]["processes"] == 1
    write(project, STARTS[start].replace("NAME", "pay"))
    project.pytest("--replay-model=new", fresh=True).expect(
        "error", "sent POST /refunds to 127.0.0.1, which was refused"
    )
    assert api.requests == []


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_function_that_is_never_to_run_does_not_run_in_a_child(project, method):
    write(project, f"in_pool({method!r}, work.book)", 'commits=["issue_refund", Call(work.book, run=False)]')
    project.pytest("--replay-record", "--replay-model=new", fresh=True).expect("error", "called book")
    assert not (project.folder / "booked").exists()


def test_another_program_is_doubt_and_is_not_started_where_writes_are_held_until_it_is_named(project):
    write(project, "subprocess.run(['touch', 'made'])")
    project.pytest("--replay-record", "--replay-model=new").expect("error", "started touch", "passthrough = touch")
    (project.folder / "made").unlink()
    project.record()
    project.pytest("--replay-model=new").expect("error", "started touch, which was refused")
    assert not (project.folder / "made").exists()
    project.ini("replay_passthrough = touch")
    project.pytest("--replay-model=new").expect("same")


def test_a_child_that_outlives_its_test_is_an_error_and_sends_nothing(project, api):
    wait = "def test_unmarked():\n    for child in CHILDREN:\n        assert child.wait() == 1\n"
    write(project, "CHILDREN.append(subprocess.Popen(python('work.pay(wait=4)')))", before="CHILDREN = []", after=wait)
    project.record()
    project.pytest("--replay-model=new").expect("error", "The test ended before python", "1 failed, 1 passed")
    assert api.requests == []


POOL = 'POOL = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork"))'


def test_a_pool_that_outlives_a_marked_test_leaves_the_next_test_alone(project, api):
    after = "def test_unmarked():\n    POOL.submit(work.pay).result()\n"
    write(project, "POOL.submit(work.add, 1).result()", before=POOL, after=after)
    project.record("-k", "not unmarked")
    assert project.pytest("--replay-model=new", fresh=True).expect("same", "2 passed").only["notes"] == []
    assert len(api.writes) == 1


def test_a_pool_that_is_older_than_the_test_is_doubt(project, api):
    write(project, "POOL.submit(work.pay).result()", before=f"{POOL}\nPOOL.submit(int).result()")
    project.record(fresh=True)
    project.pytest("--replay-model=new", fresh=True).expect("error", "older than it", "passthrough = multiprocessing")
    assert api.requests == []


def test_a_childs_own_sitecustomize_still_runs(project):
    project.write("own/sitecustomize.py", "print('its own')")
    act = "print(subprocess.check_output(python('pass'), env={'PYTHONPATH': 'own'}).decode().upper())"
    write(project, act)
    project.record("--replay-model=new", "-s").says("ITS OWN")


@pytest.mark.parametrize(
    ("line", "is_seen_into"),
    [
        ("git -C repo rev-parse HEAD 2>/dev/null", True),
        ("LANG=C grep -r 'a > b' . | sort | head -3", True),
        ("cd app && python3 -m tool", True),
        ("node --version", True),
        ("git push", False),
        ("echo hi > file", False),
        ("echo $(curl host)", False),
        ("ls\ncurl host", False),
        ("sed -i s/a/b/ file", False),
        ("find . -delete", False),
        ("git -C 'my repo' status; git branch -a; git remote -v; git config user.name", True),
        ("grep -c '>' app.py", True),
        ("git branch -D main", False),
        ("git config user.name Ana", False),
        ("sh -c 'echo a > b'", False),
        ("python -I tool.py", False),
        ("PYTHONPATH=x python tool.py", False),
        ("python tool.py &", False),
        ("echo 'unclosed", False),
    ],
)
def test_a_shell_line(line, is_seen_into):
    for commands in (commands_in(line, shell=True), commands_in(["/bin/bash", "-lc", line])):
        assert all(only_looks(words) or takes_witness(words) for words in commands) == is_seen_into
