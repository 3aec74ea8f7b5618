"""Reads a Responses request."""

from collections.abc import Iterator

from pytest_replay.dialects.neutral import Chat, Media, Message, Part, Tool
from pytest_replay.dialects.notes import (
    THINKING,
    Notes,
    allowed,
    forced,
    role_of,
    schema_format,
    system_message,
)
from pytest_replay.dialects.openai_chat import BOOKKEEPING
from pytest_replay.dialects.replies import as_text
from pytest_replay.dialects.responses.calls import read_call, runs_locally
from pytest_replay.dialects.urls import DEPLOYMENT, model_in
from pytest_replay.formats.values import Json

# `max_tool_calls` bounds only hosted tools, and `truncation` only a request that would otherwise be refused.
_HARMLESS = BOOKKEEPING | {"include", "summary", "generate_summary", "max_tool_calls", "truncation"}
_HARMLESS |= {"storage_routing", "phase", "annotations", "logprobs", "parsed", "parsed_arguments", "context"}
_DEFAULTS = {"background": False, "top_logprobs": 0, "truncation": "disabled", "mode": "standard"}
_DEFAULTS |= {"defer_loading": False, "async": False, "allowed_callers": ["direct"]}
_DEFAULTS |= {"caller": {"type": "direct"}}
_OPTIONS = {key: key for key in ("temperature", "top_p", "parallel_tool_calls")}
_OPTIONS["max_output_tokens"] = "max_tokens"
_READ_ELSEWHERE = {"model", "input", "instructions", "tools", "tool_choice", "text", "reasoning", "stream"}
_READ_ELSEWHERE |= {"stream_options", "previous_response_id", "conversation"}
_MESSAGE_KEYS = {"type", "id", "status", "role", "content"}
_CALL_KEYS = {"type", "id", "status", "call_id", "name", "arguments"}
_RESULT_KEYS = {"type", "id", "status", "call_id", "name", "output"}
_BUILT_IN_RESULTS = {"custom_tool_call_output", "computer_call_output", "apply_patch_call_output"}
_BUILT_IN_RESULTS |= {"shell_call_output", "local_shell_call_output"}
_TOOL_LISTS = ("additional_tools", "tool_search_output", "configuration_update")


def read_request(url: str, body: dict[str, Json]) -> Chat:
    notes = Notes(_HARMLESS, _DEFAULTS)
    items = body.get("input") or []
    conversation = body.get("conversation")
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    offered = list(body.get("tools") or ())
    offered += [tool for item in items if item.get("type") in _TOOL_LISTS for tool in item.get("tools") or ()]
    instructions = system_message(_parts(body.get("instructions"), notes))
    return Chat(
        model=model_in(DEPLOYMENT, url) or body.get("model") or "",
        messages=(*instructions, *_messages(items, notes)),
        tools=tuple(tool for raw in offered for tool in _tools(raw, notes)),
        options=_options(body, notes),
        stream=bool(body.get("stream")),
        previous=body.get("previous_response_id"),
        conversation=conversation["id"] if isinstance(conversation, dict) else conversation,
        transient=len(instructions),
        remote_tools=tuple(_server(tool) for tool in offered if tool.get("type") == "mcp"),
        untranslatable=notes.untranslatable,
        ignored=notes.ignored,
    )


def _messages(items: list[Json], notes: Notes) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        message = _message(item, notes)
        if message is None:
            continue
        last = messages[-1] if messages else None
        # One turn's text and calls are separate items here, but results must directly follow their turn.
        if last and last.role == message.role == "assistant" and (last.tool_calls or message.tool_calls):
            messages[-1] = Message("assistant", last.parts + message.parts, last.tool_calls + message.tool_calls)
        else:
            messages.append(message)
    return messages


def _message(item: dict[str, Json], notes: Notes) -> Message | None:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    if kind == "message":
        notes.rest(item, _MESSAGE_KEYS, "input.")
        return Message(role_of(item["role"], notes), _parts(item.get("content"), notes))
    if kind == "reasoning":
        notes.ignore(THINKING)
        return None
    if kind == "function_call":
        notes.rest(item, _CALL_KEYS, "input.")
    elif kind == "function_call_output":
        notes.rest(item, _RESULT_KEYS, "input.")
    else:
        notes.lose(f"an input item of type {kind}")
    if kind == "function_call_output" or kind in _BUILT_IN_RESULTS:
        output, call_id = item.get("output"), item.get("call_id") or item.get("id") or ""
        parts = (as_text(output),) if kind == "shell_call_output" else _parts(output, notes)
        failed = item.get("status") == "failed"
        return Message("tool", parts, call_id=call_id, name=item.get("name") or "", is_error=failed)
    call = read_call(item)
    return Message("assistant", tool_calls=(call,)) if call else None


def _parts(content: Json, notes: Notes) -> tuple[Part, ...]:
    if not isinstance(content, list):
        return () if content is None else (as_text(content),)
    parts: list[Part] = []
    for part in content:
        match part:
            case {"text": str(text)} | {"refusal": str(text)}:
                notes.rest(part, {"type", "text", "refusal"}, "content.")
                parts.append(text)
            case {"image_url": str(url)}:
                parts.append(Media("image", url, detail=part.get("detail")))
            case {"file_data": str(url)} | {"file_url": str(url)}:
                parts.append(Media("file", url, name=part.get("filename")))
            case {"input_audio": {"data": str(data), "format": str(kind)}}:
                parts.append(Media("audio", f"data:audio/{kind};base64,{data}"))
            case {"file_id": str()}:
                notes.lose("a file that the provider keeps")
            case _:
                notes.lose(f"a message part of type {part.get('type')}")
    return tuple(parts)


def _tools(raw: dict[str, Json], notes: Notes) -> Iterator[Tool]:
    kind = raw.get("type", "function")
    if kind == "function":
        notes.rest(raw, {"type", "name", "description", "parameters", "strict"}, "tools.")
        yield Tool(raw["name"], raw.get("description") or "", raw.get("parameters"), raw.get("strict"))
        return
    notes.lose(f"a tool of type {kind}")
    if kind == "namespace":
        for inner in raw["tools"]:
            yield from _tools(inner, notes)
    elif kind == "custom":
        yield Tool(raw["name"], raw.get("description") or "")
    elif kind in ("computer", "computer_use_preview"):
        yield Tool("computer")
    elif kind in ("apply_patch", "shell", "local_shell") and runs_locally(raw):
        yield Tool(kind)


def _server(tool: dict[str, Json]) -> str:
    return str(tool.get("server_url") or tool.get("connector_id") or tool.get("tunnel_id") or tool["server_label"])


def _options(body: dict[str, Json], notes: Notes) -> dict[str, Json]:
    text = body.get("text") or {}
    options = notes.options(body, _OPTIONS, _READ_ELSEWHERE)
    options |= notes.options(body.get("reasoning") or {}, {"effort": "reasoning_effort"}, where="reasoning.")
    options |= notes.options(text, {"verbosity": "verbosity"}, {"format"}, "text.")
    match text.get("format"):
        case None | {"type": "text"}:
            pass
        case {"type": "json_object"}:
            options["response_format"] = {"type": "json_object"}
        case {"type": "json_schema", "schema": schema} as given:
            options["response_format"] = schema_format(
                schema, given.get("name"), description=given.get("description"), strict=given.get("strict")
            )
        case other:
            notes.lose(f"text.format of type {other.get('type')}")
    match body.get("tool_choice"):
        case None:
            pass
        case str(mode):
            options["tool_choice"] = mode
        case {"type": "function", "name": name}:
            options["tool_choice"] = forced(name)
        case {"type": "allowed_tools", "mode": mode, "tools": some} if all(t["type"] == "function" for t in some):
            options["tool_choice"] = allowed(mode, (tool["name"] for tool in some))
        case other:
            notes.lose(f"tool_choice of type {other.get('type')}")
    return options
