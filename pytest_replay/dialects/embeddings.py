"""Embedding calls of any provider. They are recorded and replayed, so only their cost needs reading."""

import re

from pytest_replay.cassette.events import Usage
from pytest_replay.dialects.base import Dialect, reading_reply
from pytest_replay.dialects.bedrock import error_headers
from pytest_replay.dialects.gemini import error_object
from pytest_replay.dialects.neutral import BadReply, Chat, Reply, Unwritable
from pytest_replay.dialects.replies import json_error, raise_error, reply_of, tokens
from pytest_replay.dialects.urls import DEPLOYMENT, model_in, path_of
from pytest_replay.formats.values import Json, parse

_PLAIN = re.compile(r"/(embed|(multimodal|contextualized)?embeddings)$")
_GEMINI = re.compile(r"/models/(?P<model>[^/]+?)(:|%3A)(embedContent|batchEmbedContents)$")
# Vertex's predict and Bedrock's invoke serve models of every kind.
_GENERAL = re.compile(r"/models?/(?P<model>.+?)((:|%3A)predict|/invoke)$")
_EMBEDDER = re.compile(r"embed|(^|-)e5-", re.IGNORECASE)
_INPUTS = {"input", "inputs", "texts", "images", "prompt"}
_VECTORS = ("data", "embedding", "embeddings", "embeddingsByType", "predictions")


class Embeddings(Dialect):
    name = "embeddings"
    embedding = True

    def matches(self, url: str, body: dict[str, Json]) -> bool:
        cohere = "texts" in body and "input_type" in body
        if _PLAIN.search(path_of(url)):
            return cohere or (not _INPUTS.isdisjoint(body) and bool(_model(url, body)))
        if general := model_in(_GENERAL, url):
            return cohere or _EMBEDDER.search(general) is not None
        return bool(model_in(_GEMINI, url))

    def read_request(self, url: str, body: dict[str, Json]) -> Chat:
        return Chat(model=_model(url, body))

    def read_reply(self, content: bytes) -> Reply:
        with reading_reply():
            data = parse(content)
            raise_error(data)
            if not any(isinstance(data.get(key), list | dict) for key in _VECTORS):
                raise BadReply("the reply holds no embeddings")
            return reply_of((), (), None, Usage(input=_count(data)), data.get("model"))

    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        raise Unwritable("embedding calls are never re-routed")

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        return url, body

    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        return body

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        """Each SDK finds the message where it looks for it, and passes over the rest."""
        return json_error({"error": error_object(status, message), "message": message}, error_headers(status))


def _model(url: str, body: dict[str, Json]) -> str:
    in_url = model_in(DEPLOYMENT, url) or model_in(_GEMINI, url) or model_in(_GENERAL, url)
    return in_url or str(body.get("model") or "")


def _count(data: dict[str, Json]) -> int:
    vertex = (prediction.get("embeddings") or {} for prediction in data.get("predictions") or ())
    return (
        tokens(data.get("usage"), "prompt_tokens")
        or tokens(data.get("usage"), "total_tokens")
        or tokens(data.get("usageMetadata"), "promptTokenCount")
        or tokens((data.get("meta") or {}).get("billed_units"), "input_tokens")
        or tokens(data, "prompt_eval_count", "inputTextTokenCount")
        or sum(tokens(embedding.get("statistics"), "token_count") for embedding in vertex)
    )
