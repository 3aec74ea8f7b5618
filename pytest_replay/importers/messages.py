"""Messages as logs and traces hold them.

These are in no one dialect: frameworks mix the shapes of OpenAI, Anthropic, Gemini, Bedrock, LangChain, the Vercel
AI SDK and OpenTelemetry's conventions, so each message and part is read by its own shape.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from pytest_replay.cassette.events import ToolCall
from pytest_replay.dialects.neutral import Media, Message, Part
from pytest_replay.dialects.notes import inline, json_text
from pytest_replay.dialects.replies import as_text, call_of
from pytest_replay.formats.values import Json
from pytest_replay.importers.loose import as_list, first, parsed

Role = Literal["system", "user", "assistant", "tool"]
_SPELLINGS: dict[Role, str] = {
    "system": "system developer",
    "user": "user human",
    "assistant": "assistant ai model gpt chatbot bot agent",
    "tool": "tool function observation ipython tool_response function_response",
}
_ROLES = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
_CALLS = {"tooluse", "toolcall", "functioncall", "function", "customtoolcall"}
_RESULTS = {"toolresult", "toolcallresponse", "functioncalloutput", "customtoolcalloutput", "toolreturn"}
_THOUGHTS = {"thinking", "redactedthinking", "reasoning", "reasoningcontent", "thoughtsignature", "cachepoint"}
_IDS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_NAMES = ("name", "toolName", "tool_name")
CALL_KEYS = ("tool_calls", "toolCalls", "function_call", "function_calls", "tool_call", "toolInvocations")


def _kind(raw: dict[str, Json]) -> str:
    return re.sub(r"[-_]", "", str(first(raw, "type", "part_kind") or "")).lower()


def role_in(raw: dict[str, Json]) -> Role | None:
    """LangChain names it by `type` or class, and some libraries write `MessageRole.USER`."""
    word = str(first(raw, "role", "from", "type") or "").rpartition(".")[2].lower()
    return _ROLES.get(re.sub(r"_?message(chunk)?$", "", word))


def is_message(raw: Json) -> bool:
    if not isinstance(raw, dict):
        return False
    raw = _unwrapped(raw)
    if _kind(raw) in _CALLS | _RESULTS | {"reasoning"} or "toolCallId" in raw:
        return True
    return role_in(raw) is not None and not raw.keys() <= {"role", "type", "from"}


def _unwrapped(raw: dict[str, Json]) -> dict[str, Json]:
    match raw:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(inner)} | {"type": str(kind), "data": dict(inner)}:
            return {**inner, "type": kind}
        case {"message": dict(inner)}:
            return _unwrapped({"role": raw.get("role"), **inner})
    return raw


def read_messages(items: Iterable[Json], default: Role | None = None) -> list[Message]:
    """Raises ValueError for a message with no known role, unless `default` gives one."""
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        for message in _read(item, default, number):
            last = messages[-1] if messages else None
            # Where each call is an item of its own, those of one reply follow one another.
            if last and last.role == message.role == "assistant" and message.tool_calls and not message.parts:
                messages[-1] = replace(last, tool_calls=last.tool_calls + message.tool_calls)
            else:
                messages.append(message)
    return messages


def _read(raw: Json, default: Role | None, number: int) -> Iterator[Message]:
    match raw:
        case [str(speaker), content] if speaker in _ROLES:
            raw = {"role": speaker, "content": content}
        case list():
            yield from read_messages(raw, default)
            return
        case str() if default:
            raw = {"content": raw}
        case dict():
            raw = _unwrapped(raw)
        case _:
            raise ValueError(f"message {number} is not an object")
    role, kind = role_in(raw), _kind(raw)
    if "role" not in raw and (kind in _CALLS | _RESULTS or "toolCallId" in raw):
        yield from _assembled("assistant", [raw], "")
    elif first(raw, "from", "role") in ("function_call", "tool_call"):
        calls = as_list(parsed(first(raw, "value", "content") or raw))
        yield Message("assistant", tool_calls=tuple(map(_call, calls)))
    elif raw.get("role") in ("thinking", "reasoning"):
        return
    elif role is None and "role" not in raw and (kind in _THOUGHTS or kind.endswith(("call", "listtools"))):
        return  # thinking, or a tool that the provider ran itself
    elif role := role or default:
        yield from _message(raw, role)
    else:
        raise ValueError(
            f"message {number} has " + (f"the unknown role {raw['role']!r}" if "role" in raw else "no role")
        )


def _message(raw: dict[str, Json], role: Role) -> Iterator[Message]:
    content = first(raw, "content", "parts", "contents", "blocks", "text", "value", "refusal")
    parts = content["parts"] if isinstance(content, dict) and "parts" in content else as_list(content)
    if isinstance(content, str) and "</tool_" in content and not first(raw, *CALL_KEYS):
        parts = _untagged(content, role) or parts
    if role == "tool" and not any(isinstance(part, dict) and _result_in(part) for part in parts):
        yield _result(raw | (raw.get("additional_kwargs") or {}), content)
        return
    if isinstance(content, str) and content.startswith("[{"):  # blocks that an attribute could hold only as text
        blocks = parsed(content)
        known = _CALLS | _RESULTS | _THOUGHTS | {"text", "imageurl", "image"}
        if isinstance(blocks, list) and all(isinstance(block, dict) and _is_block(block, known) for block in blocks):
            parts = blocks
    holder = raw if first(raw, *CALL_KEYS) else raw.get("additional_kwargs") or {}
    calls = as_list(parsed(first(holder, *CALL_KEYS))) + as_list(raw.get("invalid_tool_calls"))
    if "function_call_name" in raw:  # OpenInference's form of a call from before there were tools
        calls = calls or [{"name": raw["function_call_name"], "arguments": raw.get("function_call_arguments_json")}]
    if calls:  # LangChain gives each call both here and among the parts
        parts = [part for part in parts if not (isinstance(part, dict) and _call_in(part))]
    if role == "assistant" and not (parts or calls) and (unread := _unread(raw)):
        raise ValueError(f"a reply has nothing but {unread!r}, which we cannot read")
    yield from _assembled(role, parts, str(raw.get("name") or ""), map(_call, calls))
    yield from (_result(call, call["result"]) for call in raw.get("toolInvocations") or () if "result" in call)


def _unread(raw: dict[str, Json]) -> str | None:
    """A field that may hold a call in a spelling that we do not know."""
    nested = {key: json_text(value) for key, value in raw.items() if isinstance(value, list | dict)}
    return next((key for key, text in nested.items() if re.search(r'"(arguments|args)":', text)), None)


def _untagged(text: str, role: Role) -> list[Json]:
    """The parts of a text that has its calls or results between tags, as Hermes and Qwen write them, or none."""
    tag = "tool_call" if role == "assistant" else "tool_response"
    head, *pieces = text.split(f"<{tag}>")
    if role != "assistant" and head.strip():  # a prompt that explains the tags
        return []
    parts: list[Json] = [head.strip()]
    for inner, _, after in (piece.partition(f"</{tag}>") for piece in pieces):
        data = parsed(inner.strip())
        named = data if isinstance(data, dict) and "name" in data else {}
        if role != "assistant":
            parts.append({**(named if "content" in named else {"content": inner.strip()}), "type": "tool_result"})
        elif named:
            parts.append({**named, "type": "tool_call"})
        else:
            raise ValueError("a <tool_call> in a reply's text is not a JSON object with a name")
        parts.append(after.strip())
    return parts


def _is_block(block: dict[str, Json], kinds: set[str]) -> bool:
    return _kind(block) in kinds or block.keys() <= {"text", "toolUse", "toolResult"}


def _assembled(role: Role, raw_parts: list[Json], name: str, more: Iterable[ToolCall] = ()) -> Iterator[Message]:
    parts: list[Part] = []
    calls: list[ToolCall] = []
    answered = False
    for raw in raw_parts:
        if isinstance(raw, dict) and (result := _result_in(raw)):
            answered = True
            yield _result(result, first(result, "content", "response", "result", "output"))
        elif isinstance(raw, dict) and (call := _call_in(raw)):
            calls.append(_call(call))
        else:
            parts += _parts(raw)
    calls += more
    if parts or calls or not answered:
        yield Message("user" if role == "tool" else role, tuple(parts), tuple(calls), name=name)


def _call_in(part: dict[str, Json]) -> Json:
    if _kind(part) in _CALLS or ("toolCallId" in part and not _result_in(part)):
        return part
    return first(part, "function_call", "functionCall", "toolUse")


def _result_in(part: dict[str, Json]) -> Json:
    return part if _kind(part) in _RESULTS else first(part, "function_response", "functionResponse", "toolResult")


def _call(raw: Json) -> ToolCall:
    raw = parsed(raw)
    raw = raw.get("tool_call") or raw
    inner = first(raw, "function", "custom")
    inner = inner if isinstance(inner, dict) else raw
    if not isinstance(name := first(inner, *_NAMES), str):
        raise ValueError("a tool call has no name")
    return call_of(name, first(inner, "arguments", "args", "input", "parameters"), first(raw, *_IDS))


def _result(raw: dict[str, Json], content: Json) -> Message:
    failed = first(raw, "is_error", "isError", "error") is True or raw.get("status") == "error"
    if isinstance(content, dict) and content.keys() == {"type", "value"}:  # the Vercel AI SDK's wrapping
        failed, content = failed or str(content["type"]).startswith("error"), content["value"]
    return Message(
        "tool",
        (result_text(content),),
        call_id=str(first(raw, *_IDS) or ""),
        name=str(first(raw, *_NAMES) or ""),
        is_error=failed,
    )


def result_text(content: Json) -> str:
    """What a tool returned. Only blocks of text are taken apart: any other list is the tool's own data."""
    if isinstance(content, list) and content and all(isinstance(b, dict) and _is_text_block(b) for b in content):
        return "\n".join(result_text(first(block, "text", "content", "json")) for block in content)
    return as_text(content)


def _is_text_block(block: dict[str, Json]) -> bool:
    return _kind(block).endswith("text") or block.keys() in ({"text"}, {"json"})


def _parts(raw: Json) -> list[Part]:
    if not isinstance(raw, dict):
        return [result_text(raw)] if raw not in (None, "") else []
    raw = raw.get("message_content") or raw
    if _kind(raw) in _THOUGHTS or raw.get("thought") or raw.keys() & {"reasoningContent", "cachePoint"}:
        return []
    match raw:
        case {"text": str(text)} | {"refusal": str(text)} | {"type": "text", "content": str(text)}:
            return [text] if text else []
        case (
            {"image_url": str(url) | {"url": str(url)}}
            | {"image": str(url) | {"image": {"url": str(url)}}}
            | {"type": "image", "source": {"url": str(url)}}
            | {"modality": "image", "uri": str(url)}
        ):
            return [Media("image", url)]
        case (
            {"source": {"media_type": str(kind), "data": str(data)}}
            | {"inline_data": {"mime_type": str(kind), "data": str(data)}}
            | {"inlineData": {"mimeType": str(kind), "data": str(data)}}
            | {"type": "blob", "mime_type": str(kind), "content": str(data)}
        ):
            return [inline(kind, data)]
    return [] if raw.keys() <= {"type", "thought_signature", "thoughtSignature"} else [json_text(raw)]
