"""Changing a request's prompt, and showing it as lines."""

import json
from collections.abc import Container

from pytest_replay.cassette.events import Swap
from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.neutral import Chat, Media
from pytest_replay.formats.values import Json, canonical, digest, map_strings


def with_prompt(dialect: Dialect, body: dict[str, Json], swap: Swap | None) -> dict[str, Json]:
    if swap is None or swap.prompt is None or dialect.embedding:
        return body
    old, new = swap.old_prompt, swap.prompt
    if old is None:
        return dialect.with_system(body, new)

    def change(text: str) -> str:
        # Where the new text extends the old, an application that has adopted it must not get it twice.
        pieces = text.split(new) if old in new else [text]
        return new.join(piece.replace(old, new) for piece in pieces)

    return {key: value if key == "model" else map_strings(value, change) for key, value in body.items()}


def prompt_lines(chat: Chat, roles: Container[str] = ("system", "user", "assistant", "tool")) -> list[str]:
    """What the model is given, in lines that a diff can show."""
    lines = [f"{key}: {canonical(value)}" for key, value in sorted(chat.options.items())]
    for tool in chat.tools:
        lines += [f"tool {tool.name}: {line}" for line in tool.description.split("\n")]
        lines.append(f"tool {tool.name} takes: {canonical(tool.parameters)}")
    for message in chat.messages:
        if message.role not in roles:
            continue
        label = "result" if message.role == "tool" else message.role
        for part in message.parts:
            text = f"<{part.kind} {digest(part.url)}>" if isinstance(part, Media) else part
            lines += [f"{label}: {line}" for line in text.split("\n")]
        lines += [f"{label} calls: {c.name}({json.dumps(c.arguments, ensure_ascii=False)})" for c in message.tool_calls]
    return lines
