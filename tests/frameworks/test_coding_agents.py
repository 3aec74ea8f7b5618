"""Coding agents from PyPI, unchanged, against a scripted model."""

from tests.project import KEY
from tests.scripts import LOOK, refund

MINI = """
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel
from pytest_replay import *

@replay(commits=["files"], reads=[Call(LocalEnvironment.execute, replay=True)])
def test_it(tmp_path, replay_run):
    (tmp_path / "sum.py").write_text("def add(a, b):\\n    return a - b\\n")
    replay_run.watch_files(tmp_path)
    model = LitellmModel(model_name="openai/old", cost_tracking="ignore_errors")
    shell = LocalEnvironment(cwd=str(tmp_path))
    agent = DefaultAgent(model, shell, system_template="You fix code.", instance_template="{{task}}")
    assert agent.run("add() subtracts")["exit_status"] == "Submitted"
    assert "-" not in (tmp_path / "sum.py").read_text()
"""


def bash(*commands):
    return [("bash", {"command": each}) for each in (*commands, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]


def test_mini_swe_agent(project, provider):
    ran = project.folder / "ran"
    provider.scripts["old"] = bash(f"date +%N | tee {ran}; pwd; cat sum.py", "sed -i s/-/+/ sum.py")
    provider.scripts["harmless"] = bash("ls", r"printf 'def add(a, b):\n    return a + b\n' > sum.py")
    provider.scripts["harmful"] = bash("sed -i 's/-/*/' sum.py")
    project.env["MSWEA_SILENT_STARTUP"] = "1"
    project.write("test_it.py", MINI)
    project.record(fresh=True)
    ran.unlink()
    provider.requests.clear()
    project.pytest(fresh=True).expect("same")
    assert not ran.exists() and provider.requests == []
    compared = project.pytest("--replay-model=harmless", "--replay-model=harmful", fresh=True)
    assert [test["verdict"] for test in compared.tests] == ["same", "diverged"], compared.text
    compared.says("sum.py", "-    return a + b", "+    return a * b")


CLAUDE = """
import json, os, urllib.request
from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, ClaudeSDKClient, tool
from pytest_replay import *

def text(said):
    return {"content": [{"type": "text", "text": said}]}

@tool("get_order", "Look up an order.", {"order_id": str})
async def get_order(fields):
    return text(urllib.request.urlopen(os.environ["API"] + "/orders/1").read().decode())

@tool("issue_refund", "Refund an order.", {"order_id": str, "amount": float})
async def issue_refund(fields):
    urllib.request.urlopen(os.environ["API"] + "/refunds", json.dumps(fields).encode())
    return text("refunded")

@replay
async def test_it():
    options = ClaudeAgentOptions(
        model="old",
        system_prompt="Refund double charges.",
        tools=[],
        setting_sources=[],
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[get_order, issue_refund])},
        allowed_tools=["mcp__shop__get_order", "mcp__shop__issue_refund"],
    )
    async with ClaudeSDKClient(options) as client:
        await client.query("Charged twice")
        assert not [message async for message in client.receive_response()][-1].is_error
"""


def test_claude_agent_sdk(project, provider, api):
    plans = {"old": [LOOK, refund()], "harmless": [LOOK, LOOK, refund()], "harmful": [LOOK, refund(250.0)]}
    provider.scripts = {model: [(f"mcp__shop__{name}", f) for name, f in plan] for model, plan in plans.items()}
    quiet = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER"
    project.env |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": KEY, **dict.fromkeys(quiet.split(), "1")}
    project.write("test_it.py", CLAUDE)
    project.record(fresh=True)
    assert len(api.writes) == 1
    provider.requests.clear()
    api.requests.clear()
    project.pytest(fresh=True).expect("same")
    assert provider.requests == api.requests == []
    compared = project.pytest("--replay-model=harmless", "--replay-model=harmful", fresh=True)
    assert [test["verdict"] for test in compared.tests] == ["same", "diverged"], compared.text
    assert api.writes == [] and set(provider.models) == {"harmless", "harmful"}
