"""Anthropic Messages, as Anthropic, Vertex and compatible hosts speak it."""

import re

from pytest_replay.dialects import sse
from pytest_replay.dialects.anthropic.reply import events_of, read_message, read_stream, write_message
from pytest_replay.dialects.anthropic.request import read_request
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.neutral import Chat, Reply
from pytest_replay.dialects.openai_chat import replace_system
from pytest_replay.dialects.replies import as_json, error_name, json_error, require_objects
from pytest_replay.dialects.urls import model_in, path_of, with_model_in
from pytest_replay.formats.values import Json, parse

_VERTEX = re.compile(r"/publishers/anthropic/models/(?P<model>[^/]+?)(:|%3A)(streamRaw|raw)Predict$")
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class Anthropic(Dialect):
    name = "anthropic"

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        if not isinstance(body.get("messages"), list):
            return False
        if model := model_in(_VERTEX, url):
            return model != "count-tokens"
        return path_of(url).endswith("/messages") and "model" in body

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return read_request(model_in(_VERTEX, url) or body.get("model") or "", body)

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            return read_stream(content) if sse.is_stream(content) else read_message(parse(content))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        # A stream could carry broken arguments, but the SDK's accumulator would mend them.
        require_objects(reply, self.name)
        message = write_message(reply)
        if body.get("stream"):
            return sse.CONTENT_TYPE, sse.write(events_of(message), named=True)
        return as_json(message)

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        in_body = "model" in body or not model_in(_VERTEX, url)
        return with_model_in(_VERTEX, url, model, safe="@"), {**body, "model": model} if in_body else body

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        old = body.get("system")
        if not old:
            return {**body, "messages": replace_system(body["messages"], prompt)}
        # A cache mark on the last block covers the whole prompt, so that block is the one to keep.
        return {**body, "system": prompt if isinstance(old, str) else [{**old[-1], "text": prompt}]}

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        return json_error({"type": "error", "error": {"type": error_name(_ERRORS, status), "message": message}})
