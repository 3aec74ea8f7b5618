"""Whatever process the agent is in, it records, replays with no request, and is compared with no write sent."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.intercept.children.agents import CURL, ON_FETCH, ON_SDK
from tests.needs import need

NODE_MODULES = Path(sys.prefix, "node", "node_modules")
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
    "curl": CURL,
    "curl from a child": f"run(sys.executable, '-c', {'from test_it import *; ' + CURL!r})",
    "curl_cffi": "import curl_cffi as c\n"
    "by_url(lambda url: c.get(url).text, lambda url, body: c.post(url, json=body).text)",
}


@pytest.mark.parametrize("start", STARTS)
def test_a_child(write, judged_right, start):
    write(STARTS[start])
    judged_right(fresh=start == "forkserver")


@pytest.mark.parametrize("start", ["fork", "spawn", "forkserver", "subprocess", "os.system"])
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
