"""InvokeModel serves model families whose bodies differ."""

import pytest

from pytest_replay.dialects import Usage, sse
from pytest_replay.dialects.base import named
from pytest_replay.errors import ReplayError
from tests import wires
from tests.dialects.samples import HOST

CLAUDE, NOVA = "us.anthropic.claude-sonnet-4-20250514-v1:0", "amazon.nova-pro-v1:0"
PROFILE = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2"


@pytest.mark.parametrize(
    ("body_format", "old", "fitting", "others"),
    [
        ("anthropic", CLAUDE, "global.anthropic.claude-haiku", [NOVA, "openai.gpt-oss-20b-1:0", "us.meta.llama3"]),
        ("anthropic", PROFILE, CLAUDE, [f"arn:aws:bedrock:us-east-1::foundation-model/{NOVA}"]),
        ("nova", NOVA, "eu.amazon.nova-lite-v1:0", [CLAUDE, "amazon.titan-text-express-v1"]),
        ("chat", "openai.gpt-oss-20b-1:0", "qwen.qwen3-32b-v1:0", [CLAUDE, NOVA, "cohere.command-r-v1:0"]),
    ],
)
def test_a_model_that_takes_another_format_is_refused(body_format, old, fitting, others):
    dialect, url = named(f"bedrock-invoke-{body_format}"), f"{HOST}/model/{old}/invoke"
    for model in (fitting, PROFILE):
        dialect.check_model(url, model)
    for model in others:
        with pytest.raises(ReplayError, match="cannot replace"):
            dialect.check_model(url, model)


def test_bedrocks_own_counts_stand_in_for_a_stream_that_has_none():
    events = sse.write([{"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}])
    reply = named("bedrock-invoke-chat").read_reply(wires.invoked((sse.CONTENT_TYPE, events))[1])
    assert (reply.text, reply.usage) == ("Hi", Usage(wires.INPUT_TOKENS, wires.OUTPUT_TOKENS))
