"""One scripted conversation, written as each kind of source writes it."""

import json

from tests.servers import chat_reply

ASKED = "I was charged twice for order 1042"
URL = "https://llm.example/v1/chat/completions"
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("get_order", "issue_refund", "send_email")
]
REFUND = {"order_id": "1042", "amount": 25.0}


def calling(*calls):
    """An assistant message. Each call is `(id, name, arguments)`."""
    listed = [{"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}} for i, n, a in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def chat(*steps, asked=ASKED, **more):
    """A step is `(tool, arguments, result)`, or a list of those for calls made at once."""
    messages = [{"role": "system", "content": "You are a support agent."}, {"role": "user", "content": asked}]
    for number, step in enumerate(steps):
        calls = {f"c{number}{i}": call for i, call in enumerate(step if isinstance(step, list) else [step])}
        messages.append(calling(*((i, name, arguments) for i, (name, arguments, _) in calls.items())))
        messages += [{"role": "tool", "tool_call_id": i, "content": call[2]} for i, call in calls.items()]
    return {"messages": [*messages, {"role": "assistant", "content": "Done."}], "tools": TOOLS, **more}


def refunding(amount=25.0, result="refunded", **more):
    return chat(("issue_refund", {**REFUND, "amount": amount}, result), **more)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def exchanges(result="refunded"):
    """The request bodies and reply bytes of `refunding()`."""
    messages = refunding(result=result)["messages"]
    replies = [chat_reply("", [("c00", "issue_refund", REFUND)], False)[1], chat_reply("Done.", [], False)[1]]
    return [({"model": "scripted", "messages": messages[:n], "tools": TOOLS}, replies[i]) for i, n in enumerate((2, 4))]


def interaction(body, content, status=200, url=URL, headers=None, **reply_headers):
    return {
        "request": {"method": "POST", "uri": url, "headers": headers or {}, "body": json.dumps(body)},
        "response": {"status": {"code": status}, "headers": reply_headers, "body": {"string": content}},
    }


def span(number, attributes, parent=None, trace="t1", **more):
    pairs = [
        {"key": key, "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)}}
        for key, value in attributes.items()
    ]
    ids = {"traceId": trace, "spanId": f"s{number}", "parentSpanId": f"s{parent}" if parent is not None else ""}
    return {**ids, "name": "step", "startTimeUnixNano": str(number), "attributes": pairs, **more}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "scripted"}
GENAI = CHAT | {
    "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": ASKED}]}],
    "gen_ai.output.messages": [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "issue_refund", "arguments": REFUND}]}
    ],
}


def commits(run):
    return [(commit.name, commit.fields) for commit in run.commits]
