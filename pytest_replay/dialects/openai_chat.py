"""OpenAI Chat Completions, as OpenAI, Azure and compatible hosts speak it."""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from pytest_replay.cassette.events import ToolCall, Usage
from pytest_replay.cassette.values import Json, parse
from pytest_replay.dialects import sse
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.neutral import (
    BadReply,
    Chat,
    Finish,
    Media,
    Message,
    Part,
    Reply,
    Tool,
    arguments_of,
)

_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/?]+")
_SYSTEM_ROLES = ("system", "developer")
_READ_ELSEWHERE = {"model", "messages", "tools", "stream", "stream_options"}
_BOOKKEEPING = {"user", "metadata", "store", "service_tier", "prompt_cache_key", "prompt_cache_retention"}
_BOOKKEEPING |= {"safety_identifier", "usage", "prediction"}
_UNTRANSLATABLE = {"functions", "function_call", "audio", "web_search_options", "data_sources"}
_UNTRANSLATABLE |= {"logprobs", "top_logprobs", "logit_bias"}
_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "content_filter"}


class OpenAIChat(Dialect):
    name = "openai-chat"

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        return urlsplit(url).path.rstrip("/").endswith("/chat/completions") and "messages" in body

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        given = {key: value for key, value in body.items() if value is not None}
        lost = [key for key in given if key in _UNTRANSLATABLE and given[key]]
        if given.get("n", 1) != 1:
            lost.append("n (several choices)")
        deployment = _DEPLOYMENT.search(url)
        messages = tuple(_message(message, lost) for message in body["messages"])
        tools = tuple(tool for raw in given.get("tools", ()) if (tool := _tool(raw, lost)))
        not_options = _READ_ELSEWHERE | _BOOKKEEPING | _UNTRANSLATABLE | {"n"}
        return Chat(
            model=unquote(deployment[0]) if deployment else given.get("model", ""),
            messages=messages,
            tools=tools,
            options={key: value for key, value in given.items() if key not in not_options},
            stream=bool(given.get("stream")),
            remote_tools=tuple(t["server_url"] for t in given.get("tools", ()) if "server_url" in t),
            untranslatable=tuple(dict.fromkeys(lost)),
            ignored=tuple(key for key in given if key in _BOOKKEEPING),
        )

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            return _read_stream(content) if sse.is_stream(content) else read_completion(parse(content))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        head = {"id": reply.id, "created": 0, "model": reply.model}
        message: dict[str, Json] = {"role": "assistant", "content": reply.text}
        if reply.tool_calls:
            message |= {"content": reply.text or None, "tool_calls": [*map(write_call, reply.tool_calls)]}
        usage = {"usage": _write_usage(reply.usage)} if reply.usage else {}
        if not body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reply.finish}
            whole = {**head, "object": "chat.completion", "choices": [choice], **usage}
            return "application/json", json.dumps(whole).encode()
        head["object"] = "chat.completion.chunk"
        calls = message.pop("tool_calls", ())
        deltas = [message, *({"tool_calls": [{"index": i, **call}]} for i, call in enumerate(calls))]
        chunks = [{**head, "choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
        last = {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]}
        if usage and (body.get("stream_options") or {}).get("include_usage"):
            chunks += [last, {**head, "choices": [], **usage}]
        else:
            chunks.append(last)
        return sse.CONTENT_TYPE, sse.write(chunks) + b"data: [DONE]\n\n"

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        moved = _DEPLOYMENT.sub(quote(model, safe=""), url)
        return moved, {**body, "model": model} if "model" in body or moved == url else body

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        return {**body, "messages": replace_system(body["messages"], prompt)}


def replace_system(messages: list[Json], prompt: str) -> list[Json]:
    """Replace the first system message. Later ones carry context, such as retrieved documents."""
    for i, message in enumerate(messages):
        if message.get("role") in _SYSTEM_ROLES:
            old = message.get("content")
            content = [{**old[0], "text": prompt}] if isinstance(old, list) and old else prompt
            return [*messages[:i], {**message, "content": content}, *messages[i + 1 :]]
    return messages


def write_call(call: ToolCall) -> dict[str, Json]:
    arguments = call.arguments
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": text}}


def read_completion(data: dict[str, Json]) -> Reply:
    """Read a reply that was not streamed. Of several choices, the first is the reply."""
    _raise_error(data)
    if not data.get("choices"):
        raise BadReply("the reply has no choices")
    choice = data["choices"][0]
    _raise_error(choice)
    message = choice["message"]
    calls = _calls(message)
    return Reply(
        text=_text(message),
        tool_calls=calls,
        finish=_FINISHES.get(choice.get("finish_reason"), "tool_calls" if calls else "stop"),
        usage=_read_usage(data.get("usage")),
        model=data.get("model") or "",
        id=data.get("id") or "",
    )


def _raise_error(data: dict[str, Json]) -> None:
    if error := data.get("error"):
        raise BadReply(f"the reply holds an error: {error.get('message') if type(error) is dict else error}")
    if data.get("finish_reason") == "error":
        raise BadReply("the reply ended in an error")


def _message(raw: dict[str, Json], lost: list[str]) -> Message:
    role, parts = raw["role"], _parts(raw.get("content") or raw.get("refusal"), lost)
    if role in ("tool", "function"):
        return Message("tool", parts, call_id=raw.get("tool_call_id") or "", name=raw.get("name") or "")
    if role == "assistant":
        return Message("assistant", parts, _calls(raw), name=raw.get("name") or "")
    return Message("system" if role in _SYSTEM_ROLES else "user", parts, name=raw.get("name") or "")


def _parts(content: Json, lost: list[str]) -> tuple[Part, ...]:
    if not isinstance(content, list):
        return () if content is None else (content if isinstance(content, str) else json.dumps(content),)
    parts: list[Part] = []
    for part in content:
        match part:
            case str(text) | {"text": str(text)} | {"refusal": str(text)}:
                parts.append(text)
            case {"image_url": str(url)}:
                parts.append(Media("image", url))
            case {"image_url": {"url": str(url)} as image}:
                parts.append(Media("image", url, detail=image.get("detail")))
            case {"file": {"file_data": str(url)} as file}:
                parts.append(Media("file", url, name=file.get("filename")))
            case {"input_audio": {"data": str(data), "format": str(kind)}}:
                parts.append(Media("audio", f"data:audio/{kind};base64,{data}"))
            case {"type": "thinking"}:
                pass
            case _:
                lost.append(f"a message part of type {part.get('type')}")
    return tuple(parts)


def _tool(raw: dict[str, Json], lost: list[str]) -> Tool | None:
    if "function" not in raw:
        lost.append(f"a tool of type {raw.get('type')}")
        return Tool(raw["custom"]["name"]) if "custom" in raw else None
    tool = raw["function"]
    return Tool(tool["name"], tool.get("description") or "", tool.get("parameters"), tool.get("strict"))


def _text(message: dict[str, Json]) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def _calls(message: dict[str, Json]) -> tuple[ToolCall, ...]:
    raw = message.get("tool_calls") or []
    if not raw and message.get("function_call"):
        raw = [{"function": message["function_call"]}]
    calls = []
    for call in raw:
        function = call.get("function") or call["custom"]
        given = function.get("arguments", function.get("input")) or ""
        arguments = arguments_of(given if isinstance(given, str) else json.dumps(given))
        calls.append(ToolCall(str(function["name"]), arguments, str(call.get("id") or "")))
    return tuple(calls)


@dataclass
class _Draft:
    """A tool call that is still arriving."""

    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


def _read_stream(content: bytes) -> Reply:
    whole: dict[str, Json] = {}
    text: list[str] = []
    drafts: list[_Draft] = []
    by_index: dict[Json, _Draft] = {}
    finish, done, started = None, False, False
    for data in sse.read(content):
        if done := data.strip() == "[DONE]":
            break
        chunk = parse(data)
        _raise_error(chunk)
        whole |= {key: chunk[key] for key in ("id", "model", "usage") if chunk.get(key)}
        for choice in chunk.get("choices") or ():
            _raise_error(choice)
            if choice.get("index"):
                continue
            started, finish = True, choice.get("finish_reason") or finish
            delta = choice.get("delta") or {}
            text.append(_text(delta))
            legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for piece in delta.get("tool_calls") or legacy:
                _add_piece(piece, drafts, by_index)
    if not (finish or (done and started)):
        raise BadReply("the stream ended before the reply did")
    calls = [{"id": d.id, "function": {"name": d.name, "arguments": "".join(d.arguments)}} for d in drafts]
    message = {"content": "".join(text), "tool_calls": calls}
    return read_completion({**whole, "choices": [{"message": message, "finish_reason": finish}]})


def _add_piece(piece: dict[str, Json], drafts: list[_Draft], by_index: dict[Json, _Draft]) -> None:
    function = piece.get("function") or piece.get("custom") or {}
    name, draft = function.get("name") or "", by_index.get(piece.get("index"))
    # Some hosts give every call the same index, or none; a named piece with a new id starts another call.
    if draft is None or (name and draft.id and piece.get("id") not in (None, "", draft.id)):
        draft = by_index[piece.get("index")] = _Draft()
        drafts.append(draft)
    draft.id = draft.id or piece.get("id") or ""
    if name != draft.name:  # some hosts repeat the name in each piece
        draft.name += name
    given = function.get("arguments", function.get("input")) or ""
    draft.arguments.append(given if isinstance(given, str) else json.dumps(given))


def _read_usage(usage: Json) -> Usage | None:
    if not usage:
        return None
    return Usage(
        input=int(usage.get("prompt_tokens") or 0),
        output=int(usage.get("completion_tokens") or 0),
        cache_read=int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        cache_write=int(usage.get("cache_creation_input_tokens") or 0),
    )


def _write_usage(usage: Usage) -> dict[str, Json]:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    }
