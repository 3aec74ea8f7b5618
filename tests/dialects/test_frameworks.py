"""Frameworks accept our replies, and what they send back can be re-routed."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.dialects.frameworks import CASES

OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "key",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_REGION": "us-east-1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "no_proxy": "127.0.0.1",
}


def _outcomes(cases):
    command, root = [sys.executable, "-m", "tests.dialects.frameworks", *cases], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=os.environ | OFFLINE, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


# One test, so that xdist does not pay for these imports once in each worker.
def test_a_two_turn_tool_loop_works_in_each_framework():
    in_pydantic_ai = [case for case in CASES if case.startswith("pydantic_ai")]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(_outcomes, [in_pydantic_ai, [case for case in CASES if case not in in_pydantic_ai]])
    roles = ["system", "user", "assistant", "tool", "tool"]
    assert first | second == {
        case: {"text": "Both done", "streamed": [stream, stream], "roles": roles, "untranslatable": []}
        for case, (_, _, stream) in CASES.items()
    }
