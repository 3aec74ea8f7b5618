"""Gemini's generateContent, as the Gemini API and Vertex speak it."""

import re
from urllib.parse import unquote, urlsplit

from pytest_replay.dialects import sse
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.gemini.reply import read_chunks, write_response
from pytest_replay.dialects.gemini.request import read_request
from pytest_replay.dialects.neutral import Chat, Reply
from pytest_replay.dialects.replies import as_json, error_name, json_error, require_objects
from pytest_replay.dialects.urls import model_in, path_of, with_model_in
from pytest_replay.formats.values import Json, parse, parse_object

_CALL = re.compile(r"/(models|tunedModels|endpoints)/(?P<model>[^/]+?)(:|%3A)(streamG|g)enerateContent$")
_WANTS_SSE = re.compile(r"(^|&)\$?alt=sse\b")
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class Gemini(Dialect):
    name = "gemini"

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        return "contents" in body and bool(model_in(_CALL, url))

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return read_request(model_in(_CALL, url), _streams(url), body)

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            data = _chunks(content) if sse.is_stream(content) else parse(content)
            streamed = isinstance(data, list)
            return read_chunks(data if streamed else [data], streamed=streamed)

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        require_objects(reply, self.name)
        response = write_response(reply)
        if _WANTS_SSE.search(unquote(urlsplit(url).query)):
            return sse.CONTENT_TYPE, sse.write([response])
        return as_json([response] if _streams(url) else response)

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        model = model.removeprefix("models/")
        if "model" in body:
            body = {**body, "model": body["model"].removesuffix(model_in(_CALL, url)) + model}
        # A tuned model lives in a collection of its own, and Vertex numbers those.
        url = url.replace("/tunedModels/", "/models/")
        if not model.isdigit():
            url = url.replace("/endpoints/", "/publishers/google/models/")
        return with_model_in(_CALL, url, model, safe="@"), body

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        for key in ("systemInstruction", "system_instruction"):
            if old := body.get(key):
                return {**body, key: {**(old if isinstance(old, dict) else {}), "parts": [{"text": prompt}]}}
        return body

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        return json_error({"error": error_object(status, message)})


def error_object(status: int, message: str) -> dict[str, Json]:
    return {"code": status, "message": message, "status": error_name(_STATUSES, status)}


def _chunks(stream: bytes) -> list[Json]:
    """An error in the middle of a stream comes as plain JSON, and not as an event."""
    error = parse_object(stream[stream.rfind(b"\n{") + 1 :])
    return [*sse.read_json(stream), *([error] if error else [])]


def _streams(url: str) -> bool:
    return path_of(url).endswith("streamGenerateContent")
