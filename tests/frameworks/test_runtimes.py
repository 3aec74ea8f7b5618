"""Event loops, HTTP clients and data types that are not in the main environment."""

import pytest

from tests.scripts import LOOK, refund, write_test

APP = """
import json, os, urllib.request
import shop

def pay(**fields):
    urllib.request.urlopen(os.environ["API"] + "/refunds", json.dumps(fields).encode())

def agent(refund):
    return shop.agent("Charged twice", {**shop.TOOLS, "issue_refund": lambda **fields: refund(fields) and "queued"})
"""
HEAD = 'import app, pytest\nfrom pytest_replay import *\nmarked = replay(commits=[Http("POST */refunds")])\n'
LATE = {
    "uvloop": """
import asyncio, uvloop
LOOP = uvloop.new_event_loop()
async def later(fields):
    await asyncio.sleep(0.1)
    app.pay(**fields)
async def main():
    app.agent(lambda fields: asyncio.create_task(later(fields)))
@marked
def test_marked():
    LOOP.run_until_complete(main())
def test_unmarked():
    LOOP.run_until_complete(asyncio.sleep(0.3))
""",
    "gevent": """
import gevent
@marked
def test_marked():
    app.agent(lambda fields: gevent.spawn_later(0.1, app.pay, **fields))
def test_unmarked():
    gevent.sleep(0.3)
""",
    "trio": """
import anyio
pytestmark = pytest.mark.anyio
@pytest.fixture(scope="module")
def anyio_backend():
    return "trio"
@pytest.fixture(scope="module")
async def group(anyio_backend):
    async with anyio.create_task_group() as group:
        yield group
async def later(fields):
    await anyio.sleep(0.1)
    app.pay(**fields)
@marked
async def test_marked(group):
    app.agent(lambda fields: bool(group.start_soon(later, fields)))
async def test_unmarked(group):
    await anyio.sleep(0.3)
""",
}


@pytest.fixture(autouse=True)
def app(project, provider):
    provider.scripts.update(old=[LOOK, refund()], new=[LOOK, refund(250.0)])
    project.write("app.py", APP)


def records_and_diverges(project, api, *arguments):
    project.record(*arguments, fresh=True)
    assert [each.json["amount"] for each in api.writes] == [25.0]
    project.pytest(*arguments, fresh=True).expect("same")
    outcome = project.pytest("--replay-model=new", *arguments, fresh=True).expect("diverged", "25.0 -> 250.0")
    assert len(api.writes) == 1
    return outcome


@pytest.mark.parametrize("loop", LATE)
def test_a_write_that_is_left_to_another_kind_of_loop_counts_and_is_held_back(project, api, loop):
    project.write("test_it.py", HEAD + LATE[loop])
    records_and_diverges(project, api, "-p", "anyio", "-o", "asyncio_mode=strict")


def test_an_application_that_gevent_has_patched(project, api):
    project.write("conftest.py", "from gevent import monkey\nmonkey.patch_all()")
    body = "gevent.spawn(app.agent, lambda fields: app.pay(**fields)).get()"
    project.write("test_it.py", f"{HEAD}import gevent\n@marked\ndef test_it():\n    {body}\n")
    records_and_diverges(project, api)


@pytest.mark.parametrize(
    "send",
    [
        "import curl_cffi; curl_cffi.post(url, json={})",
        "import asyncio, curl_cffi; asyncio.run((lambda: curl_cffi.AsyncSession().post(url, json={}))())",
        "import pycurl; c = pycurl.Curl(); c.setopt(c.URL, url); c.setopt(c.POSTFIELDS, '{}'); c.perform()",
    ],
    ids=["curl_cffi", "curl_cffi async", "pycurl"],
)
def test_a_client_on_libcurl_goes_through_the_proxy(project, api, send):
    write_test(project, "", f'agent("Charged twice")\nurl = os.environ["API"] + "/refunds"\n{send}')
    project.record(fresh=True)
    assert project.pytest(fresh=True).expect("same").only["seen"]["writes_held"] == len(api.writes) == 1


def test_another_native_client_is_refused_until_its_host_is_passed_through(project, api):
    write_test(project, "", 'agent("Charged twice")\nimport primp; primp.Client().post(os.environ["API"], json={})')
    project.pytest("--replay-record", fresh=True).expect("error", "not one that we", "replay_passthrough = 127.0.0.1")
    assert api.writes == []
    project.ini("replay_passthrough = 127.0.0.1")
    project.record(fresh=True)
    assert len(api.writes) == 1


def test_every_row_of_a_data_frame_is_compared(project):
    project.write("ledger.py", "def post(rows): pass")
    frame = 'pandas.DataFrame({"amount": [1] * 50 + [fields["amount"]] + [1] * 50})'
    body = f"import app, ledger, pandas\napp.agent(lambda fields: ledger.post({frame}))"
    write_test(project, 'commits=[__import__("ledger").post]', body)
    project.record(fresh=True)
    project.pytest("--replay-model=new", fresh=True).expect("diverged", "rows.50.amount")


def test_a_child_that_uvloop_starts(project, api):
    start = (
        "await asyncio.create_subprocess_exec(sys.executable, '-c', 'import app; app.agent(lambda f: app.pay(**f))')"
    )
    main = f"import asyncio, sys, uvloop\nasync def main():\n    await ({start}).wait()\n"
    project.write("test_it.py", f"{HEAD}{main}@marked\ndef test_it():\n    uvloop.run(main())\n")
    records_and_diverges(project, api)
