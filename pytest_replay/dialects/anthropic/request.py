"""Reads an Anthropic Messages request."""

from collections.abc import Iterator

from pytest_replay.cassette.events import ToolCall
from pytest_replay.dialects.neutral import Chat, Media, Message, Part, Tool
from pytest_replay.dialects.notes import (
    THINKING,
    Notes,
    forced,
    inline,
    role_of,
    schema_format,
    system_message,
)
from pytest_replay.dialects.replies import as_text, call_of
from pytest_replay.formats.values import Json

_HARMLESS = {"cache_control", "metadata", "service_tier", "inference_geo", "speed", "diagnostics", "display"}
_HARMLESS |= {"anthropic_beta", "billing_policy", "eager_input_streaming", "citations", "parsed_output"}
_HARMLESS |= {"block_binding"}
_DEFAULTS = {"defer_loading": False, "allowed_callers": ["direct"], "caller": {"type": "direct"}}
_OPTIONS = {key: key for key in ("max_tokens", "temperature", "top_p", "top_k")} | {"stop_sequences": "stop"}
_READ_ELSEWHERE = {"model", "messages", "system", "tools", "stream", "anthropic_version", "thread"}
STEERING = {"tool_choice", "thinking", "output_config", "output_format"}
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_CLIENT_TOOLS = ("bash_", "text_editor_", "computer_", "memory_", "browser_")
_TEXT_KEYS = {"type", "text"}
_MESSAGE_KEYS = {"role", "content"}
_CALL_KEYS = {"type", "id", "name", "input"}
_RESULT_KEYS = {"type", "tool_use_id", "content", "is_error"}


def read_request(model: str, body: dict[str, Json]) -> Chat:
    notes = Notes(_HARMLESS, _DEFAULTS)
    messages = system_message(_parts(body.get("system"), notes))
    for message in body["messages"]:
        messages += _messages(message, notes)
    return Chat(
        model=model,
        messages=tuple(messages),
        tools=tuple(tool for raw in body.get("tools") or () if (tool := _tool(raw, notes))),
        options=notes.options(body, _OPTIONS, _READ_ELSEWHERE | STEERING) | read_steering(body, notes),
        stream=bool(body.get("stream")),
        previous=(body.get("thread") or {}).get("previous_message_id"),
        keeps_tools=True,
        remote_tools=tuple(server["url"] for server in body.get("mcp_servers") or ()),
        untranslatable=notes.untranslatable,
        ignored=notes.ignored,
    )


def _messages(raw: dict[str, Json], notes: Notes) -> list[Message]:
    notes.rest(raw, _MESSAGE_KEYS, "messages.")
    content = raw.get("content")
    results: list[Message] = []
    calls: list[ToolCall] = []
    parts: list[Part] = []
    for block in content if isinstance(content, list) else ():
        if block.get("type") == "tool_use":
            notes.rest(block, _CALL_KEYS, "tool_use.")
            calls.append(call_of(block["name"], block.get("input"), block.get("id")))
        elif block.get("type") == "tool_result":
            notes.rest(block, _RESULT_KEYS, "tool_result.")
            result, failed = _parts(block.get("content"), notes), bool(block.get("is_error"))
            results.append(Message("tool", result, call_id=block["tool_use_id"], is_error=failed))
        else:
            parts += _block(block, notes)
    if isinstance(content, str):
        parts.append(content)
    if results and not parts and not calls:
        return results
    return [*results, Message(role_of(raw["role"], notes), tuple(parts), tuple(calls))]


def _parts(content: Json, notes: Notes) -> tuple[Part, ...]:
    if not isinstance(content, list):
        return () if content is None else (as_text(content),)
    return tuple(part for block in content for part in _block(block, notes))


def _block(block: dict[str, Json], notes: Notes) -> Iterator[Part]:
    match block.get("type"):
        case "text":
            notes.rest(block, _TEXT_KEYS, "content.")
            yield block["text"]
        case "image" | "document":
            yield from _media(block, notes)
        case "thinking" | "redacted_thinking":
            notes.ignore(THINKING)
        case kind:
            notes.lose(f"a content block of type {kind}")
            if kind == "search_result":
                yield from _parts(block.get("content"), notes)


def _media(block: dict[str, Json], notes: Notes) -> Iterator[Part]:
    notes.rest(block, {"type", "source", "title", "context", "citations"}, f"{block['type']}.")
    if (block.get("citations") or {}).get("enabled"):
        notes.lose("document.citations")
    title = block.get("title")
    if block.get("context"):
        yield block["context"]
    match block["source"]:
        case {"type": "base64", "media_type": str(mime_type), "data": str(data)}:
            yield inline(mime_type, data, title)
        case {"type": "url", "url": str(url)}:
            yield Media("image" if block["type"] == "image" else "file", url, title)
        case {"type": "text", "data": content} | {"type": "content", "content": content}:
            if title:
                yield title
            yield from _parts(content, notes)
        case _:
            notes.lose("a file that the provider keeps")


def _tool(raw: dict[str, Json], notes: Notes) -> Tool | None:
    kind = raw.get("type") or "custom"
    if kind == "custom":
        notes.rest(raw, {"type", "name", "description", "input_schema", "strict"}, "tools.")
        return Tool(raw["name"], raw.get("description") or "", raw.get("input_schema"), raw.get("strict"))
    notes.lose(f"a tool of type {kind}")
    return Tool(raw["name"]) if kind.startswith(_CLIENT_TOOLS) and "name" in raw else None


def read_steering(body: dict[str, Json], notes: Notes) -> dict[str, Json]:
    """The options among the `STEERING` keys, which Bedrock passes through to these models as well."""
    output = body.get("output_config") or {}
    options = notes.options(output, {"effort": "reasoning_effort"}, {"format"}, "output_config.")
    if wanted := output.get("format") or body.get("output_format"):
        options["response_format"] = schema_format(wanted["schema"])
    if thinking := body.get("thinking"):
        names = {"type": "type", "budget_tokens": "budget_tokens"}
        options["thinking"] = notes.options(thinking, names, where="thinking.")
    choice = body.get("tool_choice") or {}
    notes.rest(choice, {"type", "name", "disable_parallel_tool_use"}, "tool_choice.")
    if choice.get("type") == "tool":
        options["tool_choice"] = forced(choice["name"])
    elif choice.get("type") in _CHOICES:
        options["tool_choice"] = _CHOICES[choice["type"]]
    elif choice.get("type"):
        notes.lose(f"tool_choice of type {choice['type']}")
    if choice.get("disable_parallel_tool_use"):
        options["parallel_tool_calls"] = False
    return options
