"""Amazon Bedrock's Converse and ConverseStream."""

import re

from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.bedrock import eventstream
from pytest_replay.dialects.bedrock.reply import events_of, read_events, read_response, write_response
from pytest_replay.dialects.bedrock.request import read_request
from pytest_replay.dialects.neutral import Chat, Reply
from pytest_replay.dialects.replies import as_json, error_name, json_error, require_objects
from pytest_replay.dialects.urls import model_in, path_of, with_model_in
from pytest_replay.formats.values import Json, parse

_CALL = re.compile(r"/model/(?P<model>.+)/converse(-stream)?$")
_ERRORS = {
    400: "ValidationException",
    401: "AccessDeniedException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    500: "InternalServerException",
    503: "ServiceUnavailableException",
}


class BedrockConverse(Dialect):
    name = "bedrock-converse"

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        return bool(model_in(_CALL, url))

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return read_request(model_in(_CALL, url), _streams(url), body)

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            if eventstream.is_stream(content):
                return read_events(eventstream.read(content))
            return read_response(parse(content))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        # A stream could carry broken arguments, but the next request could not quote them.
        require_objects(reply, self.name)
        response = write_response(reply)
        if _streams(url):
            return eventstream.CONTENT_TYPE, eventstream.write(events_of(response))
        return as_json(response)

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        return with_model_in(_CALL, url, model), body

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        old = body.get("system") or ()
        if all("cachePoint" in block for block in old):
            return body
        return {**body, "system": [{"text": prompt}, *[block for block in old if "cachePoint" in block][-1:]]}

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        return json_error({"message": message}, error_headers(status))


def error_headers(status: int) -> dict[str, str]:
    """botocore picks its exception by this header, not by the status."""
    return {"x-amzn-errortype": error_name(_ERRORS, status)}


def _streams(url: str) -> bool:
    return path_of(url).endswith("-stream")
