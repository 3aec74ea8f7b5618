"""A request's prompt as lines."""

import json
from collections.abc import Container

from pytest_replay.dialects.neutral import Chat, Media
from pytest_replay.formats.values import canonical, digest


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
