"""Reads only the end of a conversation. Every request repeats all the turns before it, and few readers need those."""

import itertools

from pytest_replay.dialects.base import Dialect, read_request
from pytest_replay.dialects.neutral import Message
from pytest_replay.formats.values import Json

# The list that holds the turns, in the dialects where what a turn says does not depend on those before it.
_TURNS = {
    "openai-chat": "messages",
    "openai-responses": "input",
    "anthropic": "messages",
    "gemini": "contents",
    "bedrock-converse": "messages",
    "bedrock-invoke-anthropic": "messages",
    "bedrock-invoke-chat": "messages",
    "bedrock-invoke-nova": "messages",
    "ollama-chat": "messages",
    "cohere-chat": "messages",
}


def last_messages(dialect: Dialect, url: str, body: dict[str, Json]) -> tuple[Message, ...]:
    """The request's last messages, reaching back at least to the start of the model's last turn."""
    name, count = _TURNS.get(dialect.name, ""), 4
    turns = body.get(name)
    while isinstance(turns, list) and count < len(turns):
        messages = read_request(dialect, url, {**body, name: turns[-count:]}).messages
        roles = [message.role for message in messages if message.role != "system"]
        # An assistant turn may span several items, so it is known to be whole only after another role's message.
        if any(before != role == "assistant" for before, role in itertools.pairwise(roles)):
            return messages
        count *= 4
    return read_request(dialect, url, body).messages
