"""Reads and writes a Responses reply."""

from collections.abc import Iterator

from pytest_replay.cassette.events import Usage
from pytest_replay.dialects import sse
from pytest_replay.dialects.neutral import BadReply, Finish, Reply
from pytest_replay.dialects.replies import (
    CutShort,
    array,
    as_text,
    identified,
    raise_error,
    reply_of,
    tokens,
)
from pytest_replay.dialects.responses.calls import read_call
from pytest_replay.formats.values import Json, digest

_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_ECHOED = ("instructions", "previous_response_id", "temperature", "top_p", "max_output_tokens", "metadata")


def read_response(data: dict[str, Json]) -> Reply:
    raise_error(data)
    status = data.get("status") or "completed"
    if status in ("queued", "in_progress"):
        raise BadReply(f"the response is still {status}: background mode is not supported without streaming")
    if status not in ("completed", "incomplete"):
        raise BadReply(f"the response has the status {status}")
    early: Finish | None = None
    if status == "incomplete":
        filtered = (data.get("incomplete_details") or {}).get("reason") == "content_filter"
        early = "content_filter" if filtered else "length"
    output = array(data["output"])
    parts = (part for item in output if item.get("type") == "message" for part in item.get("content") or ())
    texts = (part.get("text") or part.get("refusal") or "" for part in parts)
    calls = (call for item in output if (call := read_call(item)))
    return reply_of(texts, calls, early, _read_usage(data.get("usage") or {}), data.get("model"), data.get("id"))


def read_stream(content: bytes) -> Reply:
    items: list[Json] = []
    response = None
    for event in sse.read_json(content):
        raise_error(event)
        kind = event.get("type")
        if kind == "response.output_item.done":
            items.append(event["item"])
        elif kind in _ENDS:
            response = event["response"]
            if kind == "response.failed":
                response = {**response, "status": "failed"}
    if response is None:
        raise CutShort
    # Some hosts leave out of the last event the items that they have already sent.
    return read_response({**response, "output": response.get("output") or items})


def _read_usage(usage: dict[str, Json]) -> Usage:
    details = usage.get("input_tokens_details")
    return Usage(
        input=tokens(usage, "input_tokens"),
        output=tokens(usage, "output_tokens"),
        cache_read=tokens(details, "cached_tokens"),
        cache_write=tokens(details, "cache_write_tokens"),
    )


def write_response(reply: Reply, body: dict[str, Json]) -> dict[str, Json]:
    reason = _REASONS.get(reply.finish)
    status = "incomplete" if reason else "completed"
    conversation = body.get("conversation")
    return {
        "id": reply.id,
        "object": "response",
        "created_at": 0,
        "model": reply.model,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": list(_items(reply, status)),
        "usage": _write_usage(reply.usage or Usage()),
        "tools": body.get("tools") or [],
        "tool_choice": body.get("tool_choice") or "auto",
        "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
        "conversation": {"id": conversation} if isinstance(conversation, str) else conversation,
        **{key: body.get(key) for key in _ECHOED},
    }


def _items(reply: Reply, status: str) -> Iterator[dict[str, Json]]:
    # Frameworks drop items whose id they have seen, so ids must differ from one reply to the next.
    stem = digest(repr(reply))
    if reply.text or not reply.tool_calls:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        yield {
            "type": "message",
            "id": f"msg_{stem}",
            "status": status,
            "role": "assistant",
            "content": [part],
        }
    for i, call in enumerate(identified(reply)):
        yield {
            "type": "function_call",
            "id": f"fc_{stem}{i}",
            "status": status,
            "call_id": call.id,
            "name": call.name,
            "arguments": as_text(call.arguments),
        }


def _write_usage(usage: Usage) -> dict[str, Json]:
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input + usage.output,
    }


def events_of(response: dict[str, Json]) -> list[dict[str, Json]]:
    """The stream that ends in this response."""
    begun: Json = {
        **response,
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    events: list[tuple[str, Json]] = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for index, item in enumerate(response["output"]):
        events += [(kind, {"output_index": index, **fields}) for kind, fields in _item_events(item)]
    events.append((response["status"], {"response": response}))
    return [{"type": f"response.{kind}", "sequence_number": i, **fields} for i, (kind, fields) in enumerate(events)]


def _item_events(item: dict[str, Json]) -> Iterator[tuple[str, dict[str, Json]]]:
    begun, at = {**item, "status": "in_progress"}, {"item_id": item["id"]}
    if item["type"] == "message":
        part, at = item["content"][0], {**at, "content_index": 0}
        yield "output_item.added", {"item": {**begun, "content": []}}
        yield "content_part.added", {**at, "part": {**part, "text": ""}}
        yield "output_text.delta", {**at, "delta": part["text"], "logprobs": []}
        yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**at, "part": part}
    else:
        yield "output_item.added", {"item": {**begun, "arguments": ""}}
        yield "function_call_arguments.delta", {**at, "delta": item["arguments"]}
        yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"item": item}
