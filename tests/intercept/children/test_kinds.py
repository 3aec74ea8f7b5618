"""Whatever process the agent is in, it records, replays with no request, and is compared with no write sent."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from pytest_replay.intercept.children.mcp_stdio import _name_of
from tests.intercept.children.agents import CURL, ON_FETCH, ON_SDK
from tests.needs import need

NODE_MODULES = Path(sys.prefix, "node", "node_modules")
LATER = """
import json, os, sys, time, urllib.request

def refund(amount):
    time.sleep(0.3)
    body, kind = json.dumps({"amount": amount}).encode(), {"content-type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(os.environ["API"] + "/refunds", body, kind))

if __name__ == "__main__":
    refund(float(sys.argv[1]))
"""
STARTS = {
    **{method: f"in_pool({method!r})" for method in ("fork", "spawn", "forkserver")},
    "process": "(child := multiprocessing.get_context('spawn').Process(target=work.agent)).start(); child.join()",
    "subprocess": "run(sys.executable, 'work.py')",
    "env": "run(sys.executable, 'work.py', env={k: v for k, v in os.environ.items() if 'AI_' in k or k == 'API'})",
    "os.system": "assert not os.system(f'{sys.executable} -m work 2>&1 | cat')",
    "asyncio": "async def main(): await (await asyncio.create_subprocess_exec(sys.executable, 'work.py')).wait()\n"
    "asyncio.run(main())",
    "a grandchild through sh": "run('sh', '-c', f'(cd . && {sys.executable} work.py) > out.txt')",
    "isolated": "run(sys.executable, '-E', 'work.py')",
    "its own PYTHONPATH": "assert not os.system(f'PYTHONPATH=. {sys.executable} work.py')",
    "execv": "assert not os.spawnv(os.P_WAIT, sys.executable, [sys.executable, '-E', 'work.py'])",
    "a worker by name": "multiprocessing.get_context('fork').Process(target=work.worker).start()",
    "imap": "pool = work.pool = multiprocessing.get_context('fork').Pool(1)\n"
    "import later\nagent(lambda tool, f: 'amount' in f and bool(pool.imap_unordered(later.refund, [f['amount']])))",
    "fed on stdin": "start = lambda n: subprocess.Popen([sys.executable, 'later.py', str(n)], stdin=-1)\n"
    "agent(lambda tool, f: 'amount' in f and start(f['amount']).stdin.close())",
    "curl": CURL,
    "curl from a child": f"run(sys.executable, '-c', {'from test_it import *; ' + CURL!r})",
    "curl_cffi": "import curl_cffi as c\n"
    "by_url(lambda url: c.get(url).text, lambda url, body: c.post(url, json=body).text)",
}


@pytest.mark.parametrize("start", STARTS)
def test_a_child(project, write, judged_right, start):
    project.write("later.py", LATER)
    write(STARTS[start])
    judged_right(fresh=start == "forkserver")


@pytest.mark.parametrize("start", ["fork", "spawn", "forkserver", "subprocess", "os.system", "its own PYTHONPATH"])
def test_a_function_in_a_child_is_a_commit(project, write, judged_right, start):
    write(STARTS[start], "commits=[work.issue_refund]")
    assert judged_right(fresh=start == "forkserver").only["seen"]["commits"] == 1
    assert '"source": "function"' in project.cassettes()[0].read_text()


@pytest.mark.parametrize("start", ["fork", "spawn", "subprocess"])
def test_a_function_that_is_never_to_run_does_not_run_in_a_child(project, write, api, start):
    write(STARTS[start], 'commits=[Call(work.issue_refund, run=False, returns="held")]')
    project.record()
    project.pytest("--replay-model=harmful").expect("diverged", "issue_refund.amount")
    assert api.writes == [] and "held" in project.cassettes()[0].read_text()


@pytest.mark.parametrize("source", [ON_FETCH, ON_SDK], ids=["fetch", "the OpenAI SDK"])
def test_a_node_agent(project, write, judged_right, source):
    need(shutil.which("node") and NODE_MODULES.is_dir(), f"needs node, and what `make test` installs in {NODE_MODULES}")
    os.symlink(NODE_MODULES, project.folder / "node_modules")
    project.write("agent.mjs", source)
    write("run('node', 'agent.mjs')")
    assert judged_right().only["seen"] == {
        "model_calls": 3,
        "swapped": 0,
        "commits": 2,
        "writes_held": 1,
        "processes": 1,
    }


def test_a_child_of_node_with_an_environment_of_its_own(project, write, judged_right):
    need(shutil.which("node"), "needs node")
    project.write("agent.mjs", ON_FETCH)
    env = "{ API: process.env.API, PROVIDER: process.env.PROVIDER }"
    project.write("a.cjs", f"require('child_process').execFileSync(process.execPath, ['agent.mjs'], {{ env: {env} }})")
    write("run('node', 'a.cjs')")
    judged_right()


def test_a_function_in_a_script_that_is_run_under_another_tracer(project, write, api):
    traced = "import runpy, sys; sys.settrace(lambda *_: None); runpy.run_path(sys.argv[1], run_name='__main__')"
    write(f"run(sys.executable, '-c', {traced!r}, 'work.py')", "commits=[Call(work.issue_refund, run=False)]")
    project.record()
    project.pytest("--replay-model=harmful").expect("diverged", "issue_refund.amount")
    assert api.writes == []


@pytest.mark.parametrize("how", ["", "os.environ['BOT_TOKEN'] = sys.argv[1];"], ids=["given", "loaded"])
def test_a_secret_in_a_childs_environment_is_scrubbed(project, write, api, how):
    code = f"import os, sys, work; {how} work.get_order(os.environ['BOT_TOKEN']); work.agent()"
    given = "{}" if how else "{'BOT_TOKEN': token}"
    write(f"token = 'canary' + '4417abc9'\nrun(sys.executable, '-c', {code!r}, token, env=os.environ | {given})")
    project.record()
    assert "canary4417abc9" in api.requests[0].path and "canary4417abc9" not in project.written()


SERVICE = """
import fastapi, work
app = fastapi.FastAPI()

@app.post("/v1/chat/completions")
def chat():
    return work.agent()

@app.post("/later")
def later(tasks: fastapi.BackgroundTasks):
    tasks.add_task(work.agent)

@app.get("/order")
def order():
    return work.get_order("1")
"""
STARTED = """
import requests, socket

@pytest.fixture(scope="session")
def url(replay_proxy):
    with socket.create_server(("127.0.0.1", 0)) as sock:
        command = [sys.executable, "-m", "uvicorn", "service:app", "--fd", str(sock.fileno())]
        server = subprocess.Popen(command, env=replay_proxy.env, pass_fds=[sock.fileno()])
        replay_proxy.service(url := f"http://127.0.0.1:{sock.getsockname()[1]}")
        yield url
    server.terminate()
    server.wait()
"""


@pytest.mark.parametrize(("path", "marker"), [("/v1/chat/completions", ""), ("/later", "commits=[work.issue_refund]")])
def test_a_service_under_uvicorn(project, write, judged_right, api, path, marker):
    project.write("service.py", SERVICE)
    write(f"assert requests.post(url + {path!r}, json=dict(model='m', messages=[])).ok", marker, STARTED, "url")
    judged_right()
    with (project.folder / "test_it.py").open("a") as file:
        file.write("def test_unmarked(url):\n    assert requests.get(url + '/order').ok\n")
    api.requests.clear()
    del project.env["OPENAI_API_KEY"]
    project.pytest().expect("same", "2 passed")
    assert [request.path for request in api.requests] == ["/orders/1"]


def test_a_server_that_the_test_starts_must_be_named_as_the_application(project, write):
    project.write("service.py", SERVICE)
    started = STARTED.replace('scope="session"', "").replace("env=replay_proxy.env, ", "")
    write("requests.post(url + '/later'); time.sleep(3)", "", started.replace("replay_proxy.service", "str"), "url")
    project.pytest("--replay-record").expect(
        "error", "which calls the model", 'replay_proxy.service("http://127.0.0.1:'
    )


MCP_SERVER = """
import work
from mcp.server.mcpserver import MCPServer
open("started", "w").close()
server = MCPServer("shop")

@server.tool()
def get_order(order_id: str) -> str:
    return work.get_order(order_id)

@server.tool()
def issue_refund(order_id: str, amount: float) -> str:
    return work.issue_refund(order_id, amount)

server.run()
"""
MCP_CLIENT = """
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

async def over_mcp():
    server = StdioServerParameters(command=sys.executable, args=["server.py"], env={"API": API})
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await session.list_tools()
        loop = asyncio.get_running_loop()
        def call(tool, fields):
            asked = asyncio.run_coroutine_threadsafe(session.call_tool(tool.__name__, fields), loop)
            return asked.result().content[0].text
        await asyncio.to_thread(agent, call)
"""


def test_an_mcp_server_over_stdio(project, write, judged_right):
    project.write("server.py", MCP_SERVER)
    write("asyncio.run(over_mcp())", before=MCP_CLIENT)
    judged_right()
    (project.folder / "started").unlink()
    project.pytest().expect("same")
    assert not (project.folder / "started").exists()
    assert "stdio://localhost/server.py" in project.cassettes()[0].read_text()


def test_a_pattern_under_reads_never_lets_a_listed_tool_run(project, provider, write, api):
    project.write("server.py", MCP_SERVER)
    write("asyncio.run(over_mcp())", 'commits=["issue_refund"], reads=[Http("POST */server.py")]', MCP_CLIENT)
    project.record()
    project.pytest("--replay-model=harmful").expect("diverged")
    assert len(api.writes) == 1


def test_the_files_that_an_mcp_server_wrote_are_put_back(project, write):
    writing = MCP_SERVER.replace(
        "    return work.issue", "    open('out/r.txt', 'w').write(str(amount))\n    return work.issue"
    )
    project.write("server.py", writing)
    body = "os.mkdir('out'); replay_run.watch_files('out')\nasyncio.run(over_mcp())\nassert open('out/r.txt').read()"
    write(body, "", MCP_CLIENT, "replay_run")
    project.record()
    shutil.rmtree(project.folder / "out")
    project.pytest().expect("same")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("docker run --rm -i -e DB_PASS=a1b2c3 -v /tmp/x:/data acme/files", "files"),
        ("npx -y @acme/server-git@1.2 /tmp/x", "server-git"),
        ("uv run --with httpx python -m shop_server", "shop_server"),
    ],
)
def test_an_mcp_servers_name_is_never_an_options_value(command, name):
    assert _name_of(command.split()) == name


MANY = (
    """
CHILD = """
    + repr("""
import json, os, sys, urllib.request
from concurrent.futures import ThreadPoolExecutor
def ask(n):
    body = json.dumps(dict(model="old", messages=[dict(role="user", content=f"{sys.argv[1]}-{n}")])).encode()
    reply = json.load(urllib.request.urlopen(os.environ["PROVIDER"] + "/v1/chat/completions", body))
    assert reply["choices"][0]["message"]["content"] == f"To {sys.argv[1]}-{n}"
list(ThreadPoolExecutor(4).map(ask, range(12)))
""")
    + """

@pytest.mark.parametrize("flags", [[], ["-E"]], ids=["joined", "proxied"])"""
)


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "2"]], ids=["alone", "xdist"])
def test_96_calls_from_8_children_at_once(project, provider, write, workers):
    provider.scripts["old"] = lambda request: "To " + request.json["messages"][0]["content"]
    start = "children = [subprocess.Popen([sys.executable, *flags, '-c', CHILD, f'{flags}{n}']) for n in range(8)]"
    write(
        f"{start}\nassert [child.wait() for child in children] == [0] * 8",
        "commits=[], allow_empty=True",
        MANY,
        "flags",
    )
    project.record(*workers)
    for path in project.cassettes():
        calls = [line for line in map(json.loads, path.read_text().splitlines()) if line.get("type") == "model_call"]
        assert len({call["text"] for call in calls}) == len(calls) == 96
        assert len({call["text"][:5] for call in calls}) == 1
    provider.requests.clear()
    assert [test["seen"]["model_calls"] for test in project.pytest(*workers).expect("same").tests] == [96, 96]
    assert provider.requests == []
