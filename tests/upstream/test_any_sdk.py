"""Each SDK and framework records, replays, swaps in place, and is re-routed to each kind of provider."""

import json
import shutil
import socket
import threading
from pathlib import Path

import pytest
import uvicorn
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from mcp.server.mcpserver import MCPServer

from tests.project import KEY
from tests.scripts import refund
from tests.servers import Provider

BOTH = [(is_async, stream) for is_async in (False, True) for stream in (False, True)]
SDKS = dict.fromkeys(["openai_chat", "openai_responses", "anthropic_messages", "gemini", "ollama_chat"], BOTH)
SDKS |= {"litellm_chat": BOTH, "bedrock": BOTH[:2]}
COHERE_AND_INVOKE = {"cohere_chat": BOTH, "anthropic_bedrock": BOTH, "invoke_chat": BOTH[:2], "invoke_nova": BOTH[:2]}
FRAMEWORKS = {"langgraph": BOTH, "pydantic_ai": BOTH[2:], "openai_agents": BOTH[2:], "mcp_tools": BOTH[2:]}
TWO_CALLS = [[refund(25), refund(5, "1043")]]
TESTS = """
    import pytest, loops
    from pytest_replay import replay

    @replay(commits=["issue_refund"])
    @pytest.mark.parametrize(("loop", "is_async", "stream"), {cases})
    async def test_loop(loop, is_async, stream):
        assert await getattr(loops, loop)(is_async, stream) == "Done."
"""


@pytest.fixture
def mcp_refunds(project):
    refunds, tools = [], MCPServer("shop", log_level="ERROR")

    @tools.tool()
    def issue_refund(order_id: str, amount: float) -> str:
        refunds.append(amount)
        return f"refunded {order_id}"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        project.env["MCP_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = uvicorn.Server(uvicorn.Config(tools.streamable_http_app(), log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield refunds
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("loops", [SDKS, COHERE_AND_INVOKE, FRAMEWORKS], ids=["sdks", "cohere-invoke", "frameworks"])
def test_a_tool_loop_records_replays_swaps_and_is_rerouted(project, provider, mcp_refunds, loops):
    cases = [(name, *variant) for name, variants in loops.items() for variant in variants]
    over_mcp = len(loops.get("mcp_tools", ()))
    shutil.copy(Path(__file__).with_name("agents.py"), project.folder / "loops.py")
    project.write("test_loops.py", TESTS.format(cases=cases))
    provider.scripts |= {"old": TWO_CALLS, "new": [[refund(250), refund(5, "1043")]]}
    project.env["APP_KEY"] = KEY
    project.record().says(f"{len(cases)} passed")
    provider.requests.clear()

    del project.env["APP_KEY"]
    project.pytest().expect("same")
    assert provider.requests == []

    project.env["APP_KEY"] = KEY
    with Provider() as elsewhere:
        elsewhere.scripts = dict.fromkeys(["chat", "claude", "gem"], TWO_CALLS)
        candidates = ["new", "hosted_vllm/chat", "anthropic/claude", "gemini/gem"]
        project.env |= {"HOSTED_VLLM_API_BASE": elsewhere.url + "/v1", "ANTHROPIC_API_BASE": elsewhere.url}
        project.env |= {"GEMINI_API_BASE": elsewhere.url, "GEMINI_API_KEY": "its-own", "ANTHROPIC_API_KEY": "its-own"}
        outcome = project.pytest(*(f"--replay-model={name}" for name in candidates))

    found = {(t["candidate"], t["verdict"], *(each["path"] for each in t["differences"])) for t in outcome.tests}
    assert found == {("new", "diverged", "amount"), *((name, "same") for name in candidates[1:])}, outcome.text
    assert provider.models == ["new"] * 2 * len(cases)
    assert len(elsewhere.requests) == 2 * 3 * len(cases)
    assert KEY not in repr(elsewhere.requests)
    for request in elsewhere.requests:
        assert all(text in request.content for text in (b"Refund duplicate charges.", b"charged twice", b"order_id"))
    assert sum(b"refunded 1043" in request.content for request in elsewhere.requests) >= 3 * (len(cases) - over_mcp)
    assert sorted(mcp_refunds) == [5] * over_mcp + [25] * over_mcp
    for request in (each for each in provider.requests if each.path.startswith("/model/")):
        assert request.headers["authorization"].endswith(aws_signature(request, provider))
    assert {json.dumps(test["candidate_effort"]["tokens"]) for test in outcome.tests} == {"36.0"}


def test_a_new_prompt_reaches_cohere_and_invoke_model(project, provider):
    cases = [(name, *variant) for name, variants in COHERE_AND_INVOKE.items() for variant in variants]
    shutil.copy(Path(__file__).with_name("agents.py"), project.folder / "loops.py")
    project.write("test_loops.py", TESTS.format(cases=cases))
    project.write("prompt.txt", "Be generous.")
    project.env["APP_KEY"] = KEY
    provider.scripts["old"] = lambda request: (
        "Done." if b"refunded" in request.content else refund(250 if b"Be generous." in request.content else 25)
    )
    project.record()
    provider.requests.clear()
    project.pytest("--replay-prompt=prompt.txt").expect("diverged", "25 -> 250")
    assert not any(b"Refund duplicate charges." in request.content for request in provider.requests)
    for request in (each for each in provider.requests if each.path.startswith("/model/")):
        assert request.headers["authorization"].endswith(aws_signature(request, provider))


def aws_signature(request, provider):
    names = request.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    again = AWSRequest("POST", provider.url + request.path, {n: request.headers[n] for n in names}, request.content)
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials("id", KEY), "bedrock", "us-east-1")
    return signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
