"""Cohere's chat API, version 2."""

from pytest_replay.dialects import sse
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.cohere.reply import events_of, read_response, read_stream, write_response
from pytest_replay.dialects.cohere.request import read_request
from pytest_replay.dialects.neutral import Chat, Reply
from pytest_replay.dialects.openai_chat import replace_system
from pytest_replay.dialects.replies import as_json, json_error
from pytest_replay.dialects.urls import path_of
from pytest_replay.formats.values import Json, parse


class CohereChat(Dialect):
    name = "cohere-chat"
    yields_to_marker = True

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        # An application's own API may well have a /v2/chat, so the body must be Cohere's too.
        messages = body.get("messages")
        return (
            path_of(url).endswith("/v2/chat")
            and isinstance(body.get("model"), str)
            and isinstance(messages, list)
            and all(isinstance(message, dict) and "role" in message for message in messages)
        )

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return read_request(body)

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            return read_stream(content) if sse.is_stream(content) else read_response(parse(content))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        response = write_response(reply)
        if body.get("stream"):
            return sse.CONTENT_TYPE, sse.write(events_of(response), named=True) + b"data: [DONE]\n\n"
        return as_json(response)

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        return {**body, "messages": replace_system(body["messages"], prompt)}

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        return json_error({"message": message})
