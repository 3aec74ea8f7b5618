"""Bedrock's InvokeModel and InvokeModelWithResponseStream, which wrap each model family's own protocol.

The URL names the model and says whether to stream. A stream holds the family's own events, each in base64.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_replay.cassette.events import Usage
from pytest_replay.dialects import sse
from pytest_replay.dialects.anthropic import Anthropic
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.bedrock import BedrockConverse, error_headers, eventstream, families
from pytest_replay.dialects.bedrock import reply as converse
from pytest_replay.dialects.neutral import BadReply, Chat, Reply
from pytest_replay.dialects.openai_chat import OpenAIChat
from pytest_replay.dialects.replies import json_error, tokens, uncached
from pytest_replay.dialects.urls import model_in, path_of, with_model_in
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json, parse

_CALL = re.compile(r"/model/(?P<model>.+)/invoke(-with-response-stream)?$")
_METRICS = "amazon-bedrock-invocationMetrics"
_CACHE_READ, _CACHE_WRITE = "cacheReadInputTokenCount", "cacheWriteInputTokenCount"
_NOVA_SPELLINGS = {"max_new_tokens": "maxTokens", "max_tokens": "maxTokens", "top_p": "topP", "top_k": "topK"}


class _Invoke(Dialect):
    """`wrapped` reads and writes the bodies, which are in `body_format`."""

    yields_to_marker = True
    body_format: str
    wrapped: Dialect

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        model = model_in(_CALL, url)
        return bool(model) and families.format_of(body, model) == self.body_format

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return replace(self.wrapped.read_request("", body), model=model_in(_CALL, url), stream=_streams(url))

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            if not eventstream.is_stream(content):
                return self._read_whole(content)
            events = list(_unwrapped(content))
            reply = self._read_events(events)
            return replace(reply, usage=reply.usage or _usage_in(events[-1].get(_METRICS)))

    def _read_whole(self, content: bytes) -> Reply:
        match parse(content):
            case {"message": str(message)}:
                raise BadReply(f"the reply holds an error: {message}")
        return self.wrapped.read_reply(content)

    def _read_events(self, events: list[Json]) -> Reply:
        return self.wrapped.read_reply(sse.write(events))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        if not _streams(url):
            return self.wrapped.write_reply(reply, "", {})
        *events, last = self._write_events(reply)
        return eventstream.CONTENT_TYPE, _wrapped([*events, {**last, _METRICS: _metrics_of(reply.usage or Usage())}])

    def _write_events(self, reply: Reply) -> Iterable[Json]:
        return sse.read_json(self.wrapped.write_reply(reply, "", {"stream": True})[1])

    def check_model(self, url: str, model: str) -> None:
        old, new = model_in(_CALL, url), families.format_taken_by(model)
        if new not in (None, self.body_format, families.format_taken_by(old)):
            raise ReplayError(
                f"{model} cannot replace {old} in place: the application's InvokeModel requests are written as "
                f"{self.body_format}, and {model} takes {new}. "
                f"To have them translated, use --replay-model=litellm:bedrock/{model}"
            )

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        return with_model_in(_CALL, url, model), {**body, "model": model} if "model" in body else body

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        return self.wrapped.with_system(body, prompt)

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        return json_error({"message": message}, error_headers(status))


class InvokeAnthropic(_Invoke):
    name = "bedrock-invoke-anthropic"
    body_format, wrapped = families.ANTHROPIC, Anthropic()


class InvokeChat(_Invoke):
    name = "bedrock-invoke-chat"
    body_format, wrapped = families.CHAT, OpenAIChat()


class InvokeNova(_Invoke):
    """Nova's bodies are those of Converse, but for a few names. Each event is an object whose one key is its type."""

    name = "bedrock-invoke-nova"
    body_format, wrapped = families.NOVA, BedrockConverse()

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        config = {_NOVA_SPELLINGS.get(key, key): value for key, value in (body.get("inferenceConfig") or {}).items()}
        return super().read_request(url, {**body, "schemaVersion": None, "inferenceConfig": config})

    def _read_events(self, events: list[Json]) -> Reply:
        return converse.read_events(pair for event in events for pair in event.items())

    def _write_events(self, reply: Reply) -> Iterable[Json]:
        response = parse(self.wrapped.write_reply(reply, "", {})[1])
        return ({kind: event} for kind, event in converse.events_of(response))


def _streams(url: str) -> bool:
    return path_of(url).endswith("-stream")


def _unwrapped(content: bytes) -> Iterator[Json]:
    for kind, event in eventstream.read(content):
        if kind.endswith("Exception"):
            raise BadReply(f"the reply holds an error: {kind}: {event.get('message')}")
        if kind == "chunk" and (data := base64.b64decode(event["bytes"])).strip(b'" \n') != b"[DONE]":
            yield parse(data)


def _wrapped(events: Iterable[Json]) -> bytes:
    encoded = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
    return eventstream.write(("chunk", {"bytes": data}) for data in encoded)


def _usage_in(metrics: Json) -> Usage | None:
    """Bedrock adds its own counts to a stream's last event. Some families give no others."""
    usage = Usage(
        input=tokens(metrics, "inputTokenCount", _CACHE_READ, _CACHE_WRITE),
        output=tokens(metrics, "outputTokenCount"),
        cache_read=tokens(metrics, _CACHE_READ),
        cache_write=tokens(metrics, _CACHE_WRITE),
    )
    return None if usage == Usage() else usage


def _metrics_of(usage: Usage) -> dict[str, Json]:
    return {
        "inputTokenCount": uncached(usage),
        "outputTokenCount": usage.output,
        _CACHE_READ: usage.cache_read,
        _CACHE_WRITE: usage.cache_write,
        "invocationLatency": 0,
        "firstByteLatency": 0,
    }
