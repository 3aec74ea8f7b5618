"""OpenAI Responses, as OpenAI, Azure and compatible hosts speak it."""

from pytest_replay.dialects import sse
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.neutral import Chat, Reply
from pytest_replay.dialects.openai_chat import replace_system, with_deployment
from pytest_replay.dialects.replies import as_json
from pytest_replay.dialects.responses.reply import events_of, read_response, read_stream, write_response
from pytest_replay.dialects.responses.request import read_request
from pytest_replay.dialects.urls import path_of
from pytest_replay.formats.values import Json, parse

_INPUTS = {"input", "instructions", "prompt", "previous_response_id", "conversation"}


class OpenAIResponses(Dialect):
    name = "openai-responses"

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        path = path_of(url)
        if not path.endswith("/responses") or _INPUTS.isdisjoint(body):
            return False
        # Surveys and forms have responses too. A stored prompt or an Azure URL may stand for the model.
        return "model" in body or isinstance(body.get("prompt"), dict) or "/openai/" in path

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return read_request(url, body)

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            return read_stream(content) if sse.is_stream(content) else read_response(parse(content))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        response = write_response(reply, body)
        if body.get("stream"):
            return sse.CONTENT_TYPE, sse.write(events_of(response), named=True)
        return as_json(response)

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        return with_deployment(url, body, model)

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        if body.get("instructions"):
            return {**body, "instructions": prompt}
        if isinstance(body.get("input"), list):
            return {**body, "input": replace_system(body["input"], prompt)}
        return body
