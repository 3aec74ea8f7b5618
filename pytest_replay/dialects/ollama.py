"""Ollama's own chat API. A stream is one JSON object a line."""

import json

from pytest_replay.cassette.events import Usage
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.neutral import Chat, Finish, Media, Message, Part, Reply
from pytest_replay.dialects.notes import THINKING, Notes, inline, role_of, schema_format
from pytest_replay.dialects.openai_chat import read_calls, read_tool, replace_system
from pytest_replay.dialects.replies import (
    CutShort,
    as_json,
    as_text,
    json_error,
    raise_error,
    reply_of,
    require_objects,
    tokens,
)
from pytest_replay.dialects.urls import path_of
from pytest_replay.formats.values import Json, parse, parse_object

# These say how the server loads this model, which tells nothing about another.
_HARMLESS = {"keep_alive", "num_ctx", "num_batch", "num_gpu", "main_gpu", "num_thread", "numa", "low_vram"}
_HARMLESS |= {"f16_kv", "use_mmap", "use_mlock"}
_DEFAULTS = {"logprobs": False, "top_logprobs": 0, "mirostat": 0}
_SAMPLING = (
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "seed",
    "stop",
    "presence_penalty",
    "frequency_penalty",
)
_OPTIONS = {key: key for key in _SAMPLING} | {"num_predict": "max_tokens"}
_READ_ELSEWHERE = {"model", "messages", "tools", "stream", "options", "format", "think"}
_MESSAGE_KEYS = {"role", "content", "images", "thinking", "tool_calls", "tool_name", "name", "tool_call_id"}
_IMAGE_STARTS = {"/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}
_EARLY: dict[str, Finish] = {"length": "length", "content_filter": "content_filter"}


class OllamaChat(Dialect):
    name = "ollama-chat"

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        return path_of(url).endswith("/api/chat") and "model" in body and isinstance(body.get("messages"), list)

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        notes = Notes(_HARMLESS, _DEFAULTS)
        notes.rest(body, _READ_ELSEWHERE)
        return Chat(
            model=body["model"],
            messages=tuple(_message(message, notes) for message in body["messages"]),
            tools=tuple(tool for raw in body.get("tools") or () if (tool := read_tool(raw, notes))),
            options=_options(body, notes),
            stream=_streams(body),
            untranslatable=notes.untranslatable,
            ignored=notes.ignored,
        )

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            whole = parse_object(content)
            chunks = [whole] if whole else [parse(line) for line in content.splitlines() if line.strip()]
            for chunk in chunks:
                raise_error(chunk)
            if not chunks or chunks[-1].get("done") is not True:
                raise CutShort
            last, messages = chunks[-1], [chunk.get("message") or {} for chunk in chunks]
            return reply_of(
                (message.get("content") or "" for message in messages),
                (call for message in messages for call in read_calls(message)),
                _EARLY.get(last.get("done_reason") or ""),
                Usage(tokens(last, "prompt_eval_count"), tokens(last, "eval_count")),
                last.get("model"),
            )

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        require_objects(reply, self.name)
        head, usage = {"model": reply.model, "created_at": "1970-01-01T00:00:00Z"}, reply.usage or Usage()
        message: dict[str, Json] = {"role": "assistant", "content": reply.text}
        for i, call in enumerate(reply.tool_calls):
            function = {"index": i, "name": call.name, "arguments": call.arguments}
            message.setdefault("tool_calls", []).append({**({"id": call.id} if call.id else {}), "function": function})
        end: dict[str, Json] = {"done": True, "done_reason": _EARLY.get(reply.finish, "stop")}
        end |= {"prompt_eval_count": usage.input, "eval_count": usage.output}
        if not _streams(body):
            return as_json({**head, "message": message, **end})
        chunks = [
            {**head, "message": message, "done": False},
            {**head, "message": {"role": "assistant", "content": ""}, **end},
        ]
        return "application/x-ndjson", "".join(json.dumps(chunk) + "\n" for chunk in chunks).encode()

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        return {**body, "messages": replace_system(body["messages"], prompt)}

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        return json_error({"error": message})


def _streams(body: dict[str, Json]) -> bool:
    return body.get("stream") is not False


def _message(raw: dict[str, Json], notes: Notes) -> Message:
    notes.rest(raw, _MESSAGE_KEYS, "messages.")
    if raw.get("thinking"):
        notes.ignore(THINKING)
    text = [as_text(raw["content"])] if raw.get("content") else []
    parts: tuple[Part, ...] = (*text, *map(_image, raw.get("images") or ()))
    if raw["role"] == "tool":
        name = raw.get("tool_name") or raw.get("name") or ""
        return Message("tool", parts, call_id=raw.get("tool_call_id") or "", name=name)
    return Message(role_of(raw["role"], notes), parts, read_calls(raw))


def _image(data: str) -> Media:
    """Ollama sends no media type, but the start of the base64 shows it."""
    return inline(_IMAGE_STARTS.get(data[:4], "image/png"), data)


def _options(body: dict[str, Json], notes: Notes) -> dict[str, Json]:
    options = notes.options(body.get("options") or {}, _OPTIONS, where="options.")
    if options.get("max_tokens", 1) <= 0:  # no limit
        del options["max_tokens"]
    if wanted := body.get("format"):
        options["response_format"] = {"type": "json_object"} if wanted == "json" else schema_format(wanted)
    if (think := body.get("think")) is not None:
        options["reasoning_effort"] = think if isinstance(think, str) else "medium" if think else "none"
    return options
