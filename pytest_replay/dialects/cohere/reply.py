"""Reads and writes a Cohere chat reply. It has no model name.

What the model says before it calls tools comes as `tool_plan`. Other dialects give that as text, and so do we.
"""

from collections.abc import Iterator

from pytest_replay.cassette.events import Usage
from pytest_replay.dialects import sse
from pytest_replay.dialects.neutral import BadReply, Finish, Reply
from pytest_replay.dialects.openai_chat import read_calls, write_call
from pytest_replay.dialects.replies import CutShort, array, identified, raise_error, reply_of, tokens
from pytest_replay.formats.values import Json

# Version 2 has no reason of its own for filtered content, so that one is version 1's.
_STOPS = {"stop": "COMPLETE", "tool_calls": "TOOL_CALL", "length": "MAX_TOKENS", "content_filter": "ERROR_TOXIC"}
_EARLY: dict[str, Finish] = {"MAX_TOKENS": "length", "ERROR_TOXIC": "content_filter"}


def read_response(data: dict[str, Json]) -> Reply:
    raise_error(data)
    message = data["message"]
    if isinstance(message, str):
        raise BadReply(f"the reply holds an error: {message}")
    if (reason := data["finish_reason"]) in ("ERROR", "TIMEOUT"):
        raise BadReply(f"the reply ended in an error ({reason})")
    texts = (block["text"] for block in array(message.get("content") or []) if block["type"] == "text")
    # `tokens` also counts Cohere's own preamble, which nobody pays for.
    usage = data.get("usage") or {}
    counts = usage.get("billed_units") or usage.get("tokens")
    return reply_of(
        [message.get("tool_plan") or "", *texts],
        read_calls(message),
        _EARLY.get(reason),
        Usage(tokens(counts, "input_tokens"), tokens(counts, "output_tokens")),
        reply_id=data.get("id"),
    )


def read_stream(content: bytes) -> Reply:
    plan: list[str] = []
    texts: list[str] = []
    calls: list[tuple[Json, list[str]]] = []
    arguments: dict[Json, list[str]] = {}
    reply_id = ending = None
    for event in sse.read_json(content):
        raise_error(event)
        delta = event.get("delta") or {}
        said = delta.get("message") or {}
        match event.get("type"):
            case "message-start":
                reply_id = event.get("id")
            case "tool-plan-delta":
                plan.append(said.get("tool_plan") or "")
            case "content-start" | "content-delta":
                texts.append((said.get("content") or {}).get("text") or "")
            case "tool-call-start":
                call = said["tool_calls"]
                pieces = arguments[event.get("index")] = [call["function"].get("arguments") or ""]
                calls.append((call, pieces))
            case "tool-call-delta":
                arguments[event.get("index")].append(said["tool_calls"]["function"].get("arguments") or "")
            case "message-end":
                ending = delta
    if ending is None:
        raise CutShort
    message = {
        "tool_plan": "".join(plan),
        "content": [{"type": "text", "text": "".join(texts)}],
        "tool_calls": [{**call, "function": {**call["function"], "arguments": "".join(p)}} for call, p in calls],
    }
    return read_response({**ending, "id": reply_id, "message": message})


def write_response(reply: Reply) -> dict[str, Json]:
    usage = reply.usage or Usage()
    counts = {"input_tokens": usage.input, "output_tokens": usage.output}
    said: dict[str, Json] = {"content": [{"type": "text", "text": reply.text}]}
    if reply.tool_calls:
        said = {"tool_plan": reply.text, "tool_calls": [*map(write_call, identified(reply))]}
    return {
        "id": reply.id,
        "message": {"role": "assistant", **said},
        "finish_reason": _STOPS[reply.finish],
        "usage": {"billed_units": counts, "tokens": counts},
    }


def events_of(response: dict[str, Json]) -> Iterator[dict[str, Json]]:
    """The stream that adds up to this response."""
    message = response["message"]
    yield _event("message-start", {"role": "assistant"}, id=response["id"])
    if message.get("tool_plan"):
        yield _event("tool-plan-delta", {"tool_plan": message["tool_plan"]})
    for index, block in enumerate(message.get("content", ())):
        yield _event("content-start", {"content": {**block, "text": ""}}, index=index)
        yield _event("content-delta", {"content": {"text": block["text"]}}, index=index)
        yield {"type": "content-end", "index": index}
    for index, call in enumerate(message.get("tool_calls", ())):
        function = call["function"]
        begun, rest = {**call, "function": {**function, "arguments": ""}}, {"arguments": function["arguments"]}
        yield _event("tool-call-start", {"tool_calls": begun}, index=index)
        yield _event("tool-call-delta", {"tool_calls": {"function": rest}}, index=index)
        yield {"type": "tool-call-end", "index": index}
    yield {"type": "message-end", "delta": {"finish_reason": response["finish_reason"], "usage": response["usage"]}}


def _event(kind: str, said: dict[str, Json], **fields: Json) -> dict[str, Json]:
    return {"type": kind, **fields, "delta": {"message": said}}
