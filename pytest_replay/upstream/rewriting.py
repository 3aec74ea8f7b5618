"""Changes the text in stored events, though a stream may have split that text anywhere."""

from collections.abc import Callable
from dataclasses import replace

from pytest_replay.cassette.events import Body, Event, Exchange, ModelCall, Response, ToolCall
from pytest_replay.cassette.redaction.scrubber import Scrubber
from pytest_replay.dialects.base import named
from pytest_replay.dialects.neutral import BadReply
from pytest_replay.formats.codec import from_data, to_data
from pytest_replay.formats.values import Json, parse_object

_OUR_OWN_WORDS = {"phase", "source", "function", "response"}


def body_of(content: bytes) -> Body:
    data = parse_object(content)
    return Body.of(content) if data is None else Body("json", data)


def rewritten(call: ModelCall, change: Callable[[Json], Json]) -> ModelCall:
    """The call with `change` applied to its reply."""
    text = change(call.text)
    calls = tuple(ToolCall(c.name, change(c.arguments), change(c.id)) for c in call.tool_calls)
    old = call.response.body
    body = rewritten_response(call.response, change).body
    if (text, calls, body) == (call.text, call.tool_calls, old):
        return call
    dialect = named(call.dialect)
    try:
        reply = dialect.read_reply(body.content())
    except BadReply:
        reply = None
    if reply is None or (reply.text, reply.tool_calls) != (text, calls):
        whole = replace(dialect.read_reply(old.content()), text=text, tool_calls=calls)
        body = body_of(dialect.write_reply(whole, call.url, call.request)[1])
    return replace(call, text=text, tool_calls=calls, response=replace(call.response, body=body))


def rewritten_response(response: Response, change: Callable[[Json], Json]) -> Response:
    old = response.body
    body = old if old.kind == "base64" else Body(old.kind, change(old.value))
    return Response(response.status, change(response.headers), body, response.cookies)


def scrubbed(event: Event, scrubber: Scrubber) -> Event:
    scrub = scrubber.value
    if isinstance(event, ModelCall):
        request = scrubber.request(event.request)
        return replace(rewritten(event, scrub), url=scrub(event.url), headers=scrub(event.headers), request=request)
    data = {name: value if name in _OUR_OWN_WORDS else scrub(value) for name, value in to_data(event).items()}
    clean = from_data(type(event), data)
    return replace(clean, response=rewritten_response(clean.response, scrub)) if isinstance(clean, Exchange) else clean
