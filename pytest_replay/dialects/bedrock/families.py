"""Which format of InvokeModel body a Bedrock model takes, as far as its id shows."""

import re

from pytest_replay.formats.values import Json

ANTHROPIC, NOVA, CHAT = "Anthropic Messages", "Amazon Nova", "OpenAI Chat"
_OWN = "a format of its own"
_CHAT_FAMILIES = "openai qwen deepseek mistral ai21 writer google nvidia minimax moonshot moonshotai zai".split()
_FORMATS = {
    "anthropic.": ANTHROPIC,
    "amazon.nova": NOVA,
    **{f"{family}.": CHAT for family in _CHAT_FAMILIES},
    **dict.fromkeys(("amazon.titan", "meta.", "cohere.", "stability."), _OWN),
}
# A region or the rest of an ARN may come first.
_FAMILY = re.compile(rf"(?:^|[./])({'|'.join(map(re.escape, _FORMATS))})")
_NOVA_KEYS = {"schemaVersion", "inferenceConfig", "toolConfig"}


def format_taken_by(model: str) -> str | None:
    """None for an id that names no family we know, such as the ARN of an application's inference profile."""
    found = _FAMILY.search(model)
    return _FORMATS[found[1]] if found else None


def format_of(body: dict[str, Json], model: str) -> str | None:
    """None for a body that holds no conversation."""
    messages = body.get("messages")
    if not isinstance(messages, list):
        return None
    if "anthropic_version" in body:
        return ANTHROPIC
    if not _NOVA_KEYS.isdisjoint(body):
        return NOVA
    match messages:
        case [{"content": [dict(block), *_]}, *_] if "type" not in block:
            return NOVA
    return format_taken_by(model) or CHAT
