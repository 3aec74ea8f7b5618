"""What a run does with InvokeModel calls that cannot be sent as they are, and with secrets in their streams."""

import base64
import json

from pytest_replay.cassette import format
from pytest_replay.dialects.bedrock import eventstream
from tests.project import KEY
from tests.scripts import refund

CLAUDE = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}


def write_test(project, model, body, marker='commits=["issue_refund"]'):
    project.write(
        "test_it.py",
        f"""
        import os, boto3
        from pytest_replay import replay

        @replay({marker})
        def test_it():
            signing = dict(aws_access_key_id="id", aws_secret_access_key="made-up")
            client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=os.environ["PROVIDER"], **signing)
            list(client.invoke_model_with_response_stream(modelId={model!r}, body={json.dumps(body)!r})["body"])
        """,
    )


def test_a_swap_to_another_family_is_an_error_and_is_not_sent(project, provider):
    provider.scripts |= dict.fromkeys(["anthropic.claude-a-v1:0", "us.anthropic.claude-b-v1:0"], (refund(),))
    write_test(project, "anthropic.claude-a-v1:0", CLAUDE)
    project.record()
    provider.requests.clear()
    project.pytest("--replay-model=amazon.nova-pro-v1:0").expect("error", "Amazon Nova", "litellm:bedrock/amazon.nova")
    assert provider.requests == []
    project.pytest("--replay-model=us.anthropic.claude-b-v1:0").expect("same")


def test_a_body_of_another_format_is_an_error_and_is_not_sent(project, provider):
    write_test(project, "meta.llama3", {"prompt": "Hi"})
    project.pytest("--replay-record").expect("error", "a dialect that we do not know")
    assert provider.requests == []


def test_a_secret_is_scrubbed_from_within_a_streams_base64(project, provider):
    provider.scripts["old"] = [refund(order_id=KEY)]
    write_test(project, "old", CLAUDE)
    project.record()
    [call] = format.loads(project.cassettes()[0].read_bytes(), "golden").runs[0].chats
    chunks = [base64.b64decode(event["bytes"]) for _, event in eventstream.read(call.response.body.content())]
    arguments = "".join(json.loads(chunk).get("delta", {}).get("partial_json", "") for chunk in chunks)
    assert "order_id" in arguments and KEY not in arguments
