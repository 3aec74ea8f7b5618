"""An application on the Anthropic SDK. `make live` records and compares it on local models, through litellm."""

import json

import pytest
from anthropic import Anthropic

from pytest_replay import replay

MOOD = {
    "type": "object",
    "properties": {"mood": {"enum": ["happy", "angry"]}},
    "required": ["mood"],
    "additionalProperties": False,
}


def mood_of(review):
    with Anthropic().messages.stream(
        model="the-hosted-model",
        system="Say whether the customer is happy or angry.",
        messages=[{"role": "user", "content": review}],
        output_config={"format": {"type": "json_schema", "schema": MOOD}},
        extra_body={"temperature": 0},
        max_tokens=40,
    ) as stream:
        return json.loads(stream.get_final_text())["mood"]


@replay
@pytest.mark.parametrize("review", ["I love these boots!", "This is broken and I hate it."], ids=["boots", "broken"])
def test_mood(review):
    assert mood_of(review) in ("happy", "angry")
