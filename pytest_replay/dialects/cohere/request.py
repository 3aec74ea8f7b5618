"""Reads a Cohere chat request. Its tools, calls and content parts are spelled as OpenAI Chat spells them."""

from dataclasses import replace

from pytest_replay.dialects.neutral import Chat, Message, Part
from pytest_replay.dialects.notes import Notes, reports_error, role_of, schema_format
from pytest_replay.dialects.openai_chat import read_calls, read_parts, read_tool
from pytest_replay.dialects.replies import as_text
from pytest_replay.formats.values import Json

_HARMLESS = {"priority", "citations", "id"}
_DEFAULTS = {"logprobs": False}
_SAME_NAME = ("max_tokens", "temperature", "seed", "frequency_penalty", "presence_penalty")
_OPTIONS = {key: key for key in _SAME_NAME} | {"stop_sequences": "stop", "p": "top_p", "k": "top_k"}
_READ_ELSEWHERE = {"model", "messages", "tools", "stream", "strict_tools", "tool_choice", "response_format", "thinking"}
_MESSAGE_KEYS = {"role", "content", "tool_plan", "tool_calls", "tool_call_id"}
_CHOICES = {"REQUIRED": "required", "NONE": "none"}


def read_request(body: dict[str, Json]) -> Chat:
    notes = Notes(_HARMLESS, _DEFAULTS)
    tools = [tool for raw in body.get("tools") or () if (tool := read_tool(raw, notes))]
    return Chat(
        model=body["model"],
        messages=tuple(_message(message, notes) for message in body["messages"]),
        tools=tuple(replace(tool, strict=True) if body.get("strict_tools") else tool for tool in tools),
        options=_options(body, notes),
        stream=bool(body.get("stream")),
        untranslatable=notes.untranslatable,
        ignored=notes.ignored,
    )


def _message(raw: dict[str, Json], notes: Notes) -> Message:
    notes.rest(raw, _MESSAGE_KEYS, "messages.")
    if raw["role"] == "tool":
        return _result(raw, notes)
    plan = [as_text(raw["tool_plan"])] if raw.get("tool_plan") else []
    parts = (*plan, *read_parts(raw.get("content") or None, notes))
    return Message(role_of(raw["role"], notes), parts, read_calls(raw))


def _result(raw: dict[str, Json], notes: Notes) -> Message:
    content, failed = raw.get("content"), False
    parts: list[Part] = []
    blocks: list[Json] = content if isinstance(content, list) else [as_text(content)]
    for block in blocks:
        match block:
            case {"document": {"data": data} as document}:
                notes.rest(document, {"data"}, "document.")
                parts.append(as_text(data))
                failed = failed or reports_error(data)
            case _:
                parts += read_parts([block], notes)
    return Message("tool", tuple(parts), call_id=raw.get("tool_call_id") or "", is_error=failed)


def _options(body: dict[str, Json], notes: Notes) -> dict[str, Json]:
    options = notes.options(body, _OPTIONS, _READ_ELSEWHERE)
    if options.get("top_k") == 0:  # no limit
        del options["top_k"]
    if (choice := body.get("tool_choice")) in _CHOICES:
        options["tool_choice"] = _CHOICES[choice]
    elif choice:
        notes.lose("tool_choice")
    if wanted := body.get("response_format"):
        notes.rest(wanted, {"type", "json_schema"}, "response_format.")
        schema = wanted.get("json_schema")
        options["response_format"] = schema_format(schema) if schema else {"type": wanted["type"]}
    if thinking := body.get("thinking"):
        names = {"type": "type", "token_budget": "budget_tokens"}
        options["thinking"] = notes.options(thinking, names, where="thinking.")
    return options
