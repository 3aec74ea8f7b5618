"""Scripted replies in each provider's real shape. They share no code with the dialects that read them.

Each function takes the text, the calls as `(id, name, arguments)` and whether to stream, and returns the
content type and content. Each reply counts 11 tokens in and 7 out.
"""

import base64
import binascii
import itertools
import json

MODEL = "scripted-model"
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
_serial = itertools.count(1)


def anthropic_reply(text, calls, stream):
    blocks = [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": id_, "name": name, "input": args} for id_, name, args in calls]
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    message = {"id": f"msg_{next(_serial)}", "type": "message", "role": "assistant", "model": MODEL}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    if not stream:
        return _json({**message, "content": blocks, **stop, "usage": usage})
    start = {**message, **dict.fromkeys(stop), "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(text)]
        else:
            empty, pieces = {**block, "input": {}}, ["", *_pieces(json.dumps(block["input"]))]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}})
    return _named_events([*events, {"type": "message_stop"}])


def gemini_reply(text, calls, stream):
    """Streams as `alt=sse` does. Each call comes whole, and has an id only if it was given one."""
    parts = [{"text": piece} for piece in (_pieces(text) if stream else [text]) if piece]
    parts += [{"functionCall": {**_id(id_), "name": name, "args": args}} for id_, name, args in calls]
    parts = parts or [{"text": ""}]
    head = {"modelVersion": MODEL, "responseId": f"gen-{next(_serial)}"}
    chunks = [
        {
            "candidates": [{"content": {"parts": some, "role": "model"}, "index": 0}],
            "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "totalTokenCount": INPUT_TOKENS},
            **head,
        }
        for some in ([[part] for part in parts] if stream else [parts])
    ]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"].update(candidatesTokenCount=OUTPUT_TOKENS, totalTokenCount=INPUT_TOKENS + OUTPUT_TOKENS)
    if not stream:
        return _json(chunks[0])
    return "text/event-stream", b"".join(b"data: " + _bytes(chunk) + b"\r\n\r\n" for chunk in chunks)


def responses_reply(text, calls, stream):
    serial, done = next(_serial), {"status": "completed"}
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "content": [part], **done}
    items = [message] if text or not calls else []
    for i, (id_, name, args) in enumerate(calls):
        call = {"call_id": id_, "name": name, "arguments": json.dumps(args)}
        items.append({"id": f"fc_{serial}_{i}", "type": "function_call", **call, **done})
    response = {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": 1_700_000_000,
        "model": MODEL,
        "error": None,
        "incomplete_details": None,
        "output": items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
        **done,
    }
    if not stream:
        return _json(response)
    events = []

    def send(kind, **fields):
        events.append({"type": f"response.{kind}", "sequence_number": len(events), **fields})

    for kind in ("created", "in_progress"):
        send(kind, response={**response, "status": "in_progress", "output": [], "usage": None})
    for index, item in enumerate(items):
        at, begun = {"output_index": index, "item_id": item["id"]}, {**item, "status": "in_progress"}
        if item is message:
            send("output_item.added", output_index=index, item={**begun, "content": []})
            send("content_part.added", **at, content_index=0, part={**part, "text": ""})
            for piece in _pieces(text):
                send("output_text.delta", **at, content_index=0, delta=piece, logprobs=[])
            send("output_text.done", **at, content_index=0, text=text, logprobs=[])
            send("content_part.done", **at, content_index=0, part=part)
        else:
            send("output_item.added", output_index=index, item={**begun, "arguments": ""})
            for piece in _pieces(item["arguments"]):
                send("function_call_arguments.delta", **at, delta=piece)
            send("function_call_arguments.done", **at, name=item["name"], arguments=item["arguments"])
        send("output_item.done", output_index=index, item=item)
    send("completed", response=response)
    return _named_events(events)


def bedrock_reply(text, calls, stream):
    if stream:
        frames = (_frame(kind, **fields) for kind, fields in _converse_events(text, calls))
        return "application/vnd.amazon.eventstream", b"".join(frames)
    blocks, stop, metadata = _converse_parts(text, calls)
    return _json({"output": {"message": {"role": "assistant", "content": blocks}}, **stop, **metadata})


def _converse_parts(text, calls):
    blocks = [{"text": text}] if text else []
    blocks += [{"toolUse": {"toolUseId": id_, "name": name, "input": args}} for id_, name, args in calls]
    stop = {"stopReason": "tool_use" if calls else "end_turn"}
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    return blocks, stop, {"usage": {**usage, "totalTokens": sum(usage.values())}, "metrics": {"latencyMs": 5}}


def _converse_events(text, calls):
    blocks, stop, metadata = _converse_parts(text, calls)
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(blocks):
        at = {"contentBlockIndex": index}
        if "text" in block:
            deltas = [{"text": piece} for piece in _pieces(text)]
        else:
            deltas = [{"toolUse": {"input": p}} for p in _pieces(json.dumps(block["toolUse"].pop("input")))]
            yield "contentBlockStart", {**at, "start": block}
        yield from (("contentBlockDelta", {**at, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", at
    yield from (("messageStop", stop), ("metadata", metadata))


def ollama_reply(text, calls, stream):
    """Each call comes whole, and has an id only if it was given one."""
    tool_calls = [
        {**_id(id_), "function": {"index": index, "name": name, "arguments": args}}
        for index, (id_, name, args) in enumerate(calls)
    ]

    def line(content, some=(), **fields):
        message = {"role": "assistant", "content": content, **({"tool_calls": some} if some else {})}
        return {"model": MODEL, "created_at": "2025-01-01T00:00:00Z", "message": message, **fields}

    end = {
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": INPUT_TOKENS,
        "eval_count": OUTPUT_TOKENS,
    }
    if not stream:
        return _json(line(text, tool_calls, **end))
    lines = [line(piece, done=False) for piece in _pieces(text)]
    lines += [*(line("", [call], done=False) for call in tool_calls), line("", **end)]
    return "application/x-ndjson", b"".join(_bytes(item) + b"\n" for item in lines)


def cohere_reply(text, calls, stream):
    """Text that comes with calls is their plan."""
    listed = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for id_, name, args in calls
    ]
    billed = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage = {"billed_units": billed, "tokens": {"input_tokens": 900, "output_tokens": 50}}
    id_, end = f"chat-{next(_serial)}", {"finish_reason": "TOOL_CALL" if calls else "COMPLETE", "usage": usage}
    if not stream:
        said = {"tool_plan": text, "tool_calls": listed} if calls else {"content": [{"type": "text", "text": text}]}
        return _json({"id": id_, "message": {"role": "assistant", **said}, **end})
    events = []

    def send(kind, at, **message):
        events.append({"type": kind, **at, **({"delta": {"message": message}} if message else {})})

    send("message-start", {"id": id_}, role="assistant", content=[], tool_plan="", tool_calls=[], citations=[])
    if calls:
        for piece in _pieces(text):
            send("tool-plan-delta", {}, tool_plan=piece)
    else:
        send("content-start", {"index": 0}, content={"type": "text", "text": ""})
        for piece in _pieces(text):
            send("content-delta", {"index": 0}, content={"text": piece})
        send("content-end", {"index": 0})
    for index, call in enumerate(listed):
        at = {"index": index}
        send("tool-call-start", at, tool_calls={**call, "function": {**call["function"], "arguments": ""}})
        for piece in _pieces(call["function"]["arguments"]):
            send("tool-call-delta", at, tool_calls={"function": {"arguments": piece}})
        send("tool-call-end", at)
    content_type, content = _named_events([*events, {"type": "message-end", "delta": end}])
    return content_type, content + b"data: [DONE]\n\n"


def invoke_anthropic_reply(text, calls, stream):
    return invoked(anthropic_reply(text, calls, stream))


def invoke_nova_reply(text, calls, stream):
    if not stream:
        return bedrock_reply(text, calls, stream)
    return _chunks([{kind: fields} for kind, fields in _converse_events(text, calls)])


def invoked(reply):
    """A family's own reply, as InvokeModel passes it on."""
    content_type, content = reply
    if content_type != "text/event-stream":
        return reply
    return _chunks([json.loads(line[6:]) for line in content.split(b"\n") if line.startswith(b"data: {")])


def _chunks(events):
    counts = {"inputTokenCount": INPUT_TOKENS, "outputTokenCount": OUTPUT_TOKENS}
    events[-1]["amazon-bedrock-invocationMetrics"] = counts
    frames = (_frame("chunk", bytes=base64.b64encode(_bytes(event)).decode()) for event in events)
    return "application/vnd.amazon.eventstream", b"".join(frames)


def _pieces(text):
    size = max(len(text) // 3, 1)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _id(id_):
    return {"id": id_} if id_ else {}


def _bytes(value):
    # Servers escape these, because some clients take them for line ends.
    text = json.dumps(value, ensure_ascii=False)
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}).encode()


def _json(value):
    return "application/json", _bytes(value)


def _named_events(events):
    lines = (b"event: %s\ndata: %s\n\n" % (event["type"].encode(), _bytes(event)) for event in events)
    return "text/event-stream", b"".join(lines)


def bedrock_exception(kind, message):
    return _frame(kind, "exception", message=message)


def _frame(kind, message_type="event", **fields):
    headers, payload = b"", _bytes({**fields, "p": "abcdefgh"})  # Bedrock pads each event
    for name, value in [
        (f":{message_type}-type", kind),
        (":content-type", "application/json"),
        (":message-type", message_type),
    ]:
        headers += len(name).to_bytes(1) + name.encode() + b"\x07" + len(value).to_bytes(2) + value.encode()
    frame = (16 + len(headers) + len(payload)).to_bytes(4) + len(headers).to_bytes(4)
    frame += binascii.crc32(frame).to_bytes(4) + headers + payload
    return frame + binascii.crc32(frame).to_bytes(4)
