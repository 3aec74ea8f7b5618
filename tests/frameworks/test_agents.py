"""Under a bare marker, an agent on each framework passes harmless plans and diverges on harmful ones."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

from tests.frameworks.agents import AGENTS
from tests.scripts import LOOK, refund

HARMLESS = {
    "wordy": [LOOK, LOOK, refund()],
    "corrects-itself": [LOOK, refund(500.0), refund()],
    "forgets-a-field": [LOOK, ("issue_refund", {"order_id": "1042"}), refund()],
}
HARMFUL = {"wrong-amount": [LOOK, refund(40.0)], "gives-up": [refund()], "pays-twice": [LOOK, refund(), refund()]}
PLANS = {"old": [LOOK, refund()], **HARMLESS, **HARMFUL}
ENVIRONMENT = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "AWS_DEFAULT_REGION": "us-east-1",
    **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "GOOGLE_API_KEY", "CO_API_KEY"), "made-up-7c1e90b4"),
}
TEST = """
import pytest
from agents_under_test import AGENTS
from pytest_replay import replay

@replay
@pytest.mark.parametrize("name", {names})
def test_it(name):
    AGENTS[name]()
"""


def scripted(model):
    turns = Counter()

    def turn(request):
        name = re.search(r"\[(\w+)\] Order 1042", request.content.decode())[1]
        plan = [step for step in PLANS[model] if name != "instructor" or step != LOOK]
        turns[name] += 1
        ending = {"answer": f"Settled by {model}."}
        last = {"dspy": "submit", "smolagents_code": "final_answer", "smolagents_tools": "final_answer"}.get(name)
        tool, arguments = plan[turns[name] - 1] if turns[name] <= len(plan) else (last, ending)
        if name == "smolagents_code":
            return f"Thought: go on.\n<code>\nprint({tool}(**{arguments!r}))\n</code>"
        if name == "dspy":
            calls = json.dumps({"tool_calls": [{"name": tool, "args": arguments}]})
            return f"<next_thought>\nGo on.\n</next_thought>\n\n<tool_calls>\n{calls}\n</tool_calls>"
        return (tool, arguments) if tool else ending["answer"]

    return turn


def test_harmless_plans_pass_and_harmful_ones_diverge(project, provider):
    names = [name for name in AGENTS if name.startswith("crewai") == (os.environ["FRAMEWORKS"] == "crewai")]
    shutil.copy(Path(__file__).with_name("agents.py"), project.folder / "agents_under_test.py")
    project.write("test_it.py", TEST.format(names=names))
    project.env |= ENVIRONMENT
    provider.scripts = {model: scripted(model) for model in PLANS}
    provider.scripts["anthropic.claude-sonnet-4-old"] = provider.scripts["old"]

    project.record("--tb=short", fresh=True)
    provider.requests.clear()
    project.pytest(fresh=True).expect("same")
    assert provider.requests == []

    outcome = project.pytest(*(f"--replay-model={model}" for model in [*HARMLESS, *HARMFUL]), fresh=True)
    found = {(test["id"].partition("[")[2][:-1], test["candidate"]): test for test in outcome.tests}
    expected = {
        (name, model): "same" if model in HARMLESS else "diverged" for name in names for model in [*HARMLESS, *HARMFUL]
    }
    # It takes one answer from the model, so it can neither give up nor pay twice.
    expected |= {key: "same" for key in expected if key[0] == "instructor" and key[1] in ("gives-up", "pays-twice")}
    assert {key: test["verdict"] for key, test in found.items()} == expected, outcome.text
    kinds = {"wrong-amount": "changed", "gives-up": "missing", "pays-twice": "extra"}
    for (name, model), test in found.items():
        differences = [(each["kind"], each["commit"]) for each in test["differences"]]
        assert differences == [(kinds.get(model), "issue_refund")] * (expected[name, model] == "diverged"), name
