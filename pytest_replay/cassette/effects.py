"""Any event that acts on the world, seen as an `Effect`.

A function call and an HTTP request have types of their own, as a replay needs more of them than an effect holds.
Code that only reports or judges them asks `effect_of`, and need not know their types.
"""

from pytest_replay.cassette.events import Effect, Event, Exchange, FunctionCall
from pytest_replay.formats.values import Json


def effect_of(event: Event) -> Effect | None:
    if isinstance(event, FunctionCall):
        refusal = None if event.misled else event.error  # a reply that we made up must not undo a commit
        return Effect(name=event.function, fields=event.arguments, refusal=refusal, source="function")
    if isinstance(event, Exchange):
        return Effect(name="http", fields=http_fields(event), refusal=_http_refusal(event), source="http")
    return event if isinstance(event, Effect) else None


def http_fields(request: Exchange) -> dict[str, Json]:
    return {"method": request.method, "url": request.url, "query": request.query, "body": request.body}


def _http_refusal(request: Exchange) -> str | None:
    status = request.response.status
    if not status:  # no reply came, and the body says why
        return str(request.response.body.value)
    return f"status {status}" if status >= 400 else None


def request_line(request: Exchange) -> str:
    return f"{request.method} {request.url}"
