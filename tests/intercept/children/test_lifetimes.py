"""A child that is killed, hangs, or is older or younger than its test."""

import pytest

from tests.intercept.children.agents import PYTHON

POOL = 'POOL = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork"))'
IN_POOL = "agent(lambda tool, fields: POOL.submit(tool, **fields).result())"


@pytest.mark.parametrize("marker", ["", "commits=[work.issue_refund]"])
def test_a_killed_child_loses_no_event(write, judged_right, marker):
    write("assert subprocess.call(python('work.agent(); os.kill(os.getpid(), 9)')) == -9", marker, PYTHON)
    judged_right()


LATE = {
    "python": """python('while not os.path.exists("go"): time.sleep(0.05)\\nwork.issue_refund(1, 9)')""",
    "sh": "['sh', '-c', 'until [ -e go ]; do sleep 0.05; done; curl -f -d a=9 $API/refunds']",
}


@pytest.mark.parametrize("name", LATE)
def test_a_child_that_outlives_its_test_is_an_error_and_sends_nothing(project, write, api, name):
    start = f"fields.get('amount') == 250 and CHILDREN.append(subprocess.Popen({LATE[name]})) or 'done'"
    after = "def test_unmarked():\n    open('go', 'w').close()\n    assert all(child.wait() for child in CHILDREN)\n"
    write(
        f"agent(lambda tool, fields: {start})", 'tolerances={"*.amount": Ignore()}', PYTHON + "CHILDREN = []", "", after
    )
    project.record()
    (project.folder / "go").unlink()
    project.pytest("--replay-model=harmful").expect("error", f"The test ended before {name}", "1 failed, 1 passed")
    assert api.writes == []


def test_a_pool_that_outlives_a_marked_test_serves_the_next_and_leaves_an_unmarked_one_alone(project, write, api):
    after = "def test_unmarked():\n    POOL.submit(work.issue_refund, 1, 7).result()\n"
    write(IN_POOL, before=POOL, after=f"{after}@replay\ndef test_next():\n    {IN_POOL}\n")
    project.record(fresh=True)
    api.requests.clear()
    project.pytest(fresh=True).expect("same", "3 passed")
    project.pytest("--replay-model=harmful", fresh=True).expect("diverged", "2 failed, 1 passed")
    assert [each.json["amount"] for each in api.writes] == [7, 7]


def test_a_pool_that_is_older_than_any_marked_test_is_refused(project, write, api):
    write(IN_POOL, before=POOL)
    project.record(fresh=True)
    write(IN_POOL, before=f"{POOL}\nPOOL.submit(int).result()")
    api.requests.clear()
    outcome = project.pytest("--replay-model=harmful", fresh=True)
    outcome.expect("error", "started outside any marked test", "replay_passthrough = multiprocessing")
    assert api.requests == []


def test_a_childs_own_sitecustomize_still_runs(project, write):
    project.write("own/sitecustomize.py", "print('its own')")
    write("assert run(*python('work.agent()'), env=os.environ | {'PYTHONPATH': 'own'}) == 'its own\\n'", before=PYTHON)
    assert project.record().only["seen"]["model_calls"] == 3
