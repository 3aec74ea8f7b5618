"""All that counts when a request is matched."""

import functools
import itertools
from collections.abc import Sequence
from urllib.parse import urlsplit

from pytest_replay.cassette.effects import http_fields
from pytest_replay.cassette.events import Exchange, FunctionCall, ModelCall
from pytest_replay.contract.paths import FieldPath
from pytest_replay.contract.reads import rpc_method, without_rpc_ids
from pytest_replay.contract.volatile import UUID
from pytest_replay.formats.values import Json, canonical, digest

_BOOKKEEPING = frozenset("metadata prompt_cache_key prompt_cache_retention safety_identifier user".split())
_OPENAI = {"temperature": 1, "top_p": 1, "parallel_tool_calls": True, "tool_choice": "auto", "service_tier": "auto"}
_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0}
# What a provider's reference says that it takes where a field is left out.
_DEFAULTS: dict[str, dict[str, Json]] = {
    "openai-chat": {**_OPENAI, **_PENALTIES, "n": 1, "logprobs": False, "response_format": {"type": "text"}},
    "openai-responses": {**_OPENAI, "store": True, "background": False, "truncation": "disabled"},
    "anthropic": {"temperature": 1, "tool_choice": {"type": "auto"}},
    "ollama-chat": {"stream": True},
    "embeddings": {"encoding_format": "float"},
}
_SETS = ("tools", "functions", "functionDeclarations", "function_declarations")
_MAY_BE_EMPTY = frozenset(
    "annotations citations generationConfig include inferenceConfig logit_bias logprobs options safetySettings stop "
    "stopSequences stop_sequences tool_calls tools".split()
)
_GEMINI_CALLS = ("functionCall", "functionResponse", "function_call", "function_response")
# Within these a null is the application's own, or the model's.
_DATA = frozenset("args arguments input json output response".split())
_SCHEMAS = frozenset(
    "input_schema inputSchema parameters parametersJsonSchema parameters_json_schema responseJsonSchema "
    "responseSchema schema".split()
)


def model_form(url: str, headers: dict[str, str], body: dict[str, Json]) -> dict[str, Json]:
    """The host does not count, so a gateway in CI changes nothing."""
    return {**body, " url": _path_and_query(url), " headers": headers}


@functools.lru_cache(64)
def _path_and_query(url: str) -> str:
    parts = urlsplit(url)
    query = sorted(pair for pair in parts.query.split("&") if not pair.startswith("key="))
    return "?".join([parts.path, *filter(None, query)])


def http_form(request: Exchange, ignored: Sequence[FieldPath] = ()) -> dict[str, Json]:
    """An `ignored` path starts in the body, or with `body` or `query`."""
    body = request.body if rpc_method(request) is None else without_rpc_ids(request.body)
    form = _without({**http_fields(request), "body": _without(body, ignored)}, [p for p in ignored if p[1:]])
    return {**form, "body": {"=": form["body"]}, "headers": request.headers}


def function_form(call: FunctionCall) -> dict[str, Json]:
    return {"function": call.function, "arguments": call.arguments}


def form_of(asked: ModelCall | Exchange) -> dict[str, Json]:
    return http_form(asked) if isinstance(asked, Exchange) else model_form(asked.url, asked.headers, asked.request)


def request_digest(asked: ModelCall | Exchange) -> str:
    return digest(canonical(form_of(asked)))


class Essence:
    """A model request without its bookkeeping. Requests share their messages, and each is read once."""

    def __init__(self, ignored: Sequence[FieldPath]) -> None:
        self._ignored = ignored
        self._messages: dict[int, tuple[Json, Json]] = {}  # by id: the message, and its essence

    def of(self, dialect: str, body: dict[str, Json]) -> dict[str, Json]:
        defaults, kept = {"stream": False, **_DEFAULTS.get(dialect, {})}, {}
        for name, value in _without(body, self._ignored).items():
            value = _ordered(name, [*map(self._message, value)]) if isinstance(value, list) else _essence(name, value)
            if not (name in _BOOKKEEPING or _is_unset(name, value) or value == defaults.get(name)):
                kept[name] = value
        return kept

    def _message(self, message: Json) -> Json:
        if id(message) not in self._messages:
            self._messages[id(message)] = message, _essence("", message)
        return self._messages[id(message)][1]


def _essence(name: str, value: Json) -> Json:
    if name in _SCHEMAS:
        return _schema(value)
    if name in _DATA or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return _ordered(name, [_essence("", item) for item in value])
    if name in _GEMINI_CALLS and UUID.search(str(value.get("id"))):  # the model gives none, so a library made it up
        value = {**value, "id": None}
    return {key: _essence(key, item) for key, item in value.items() if not _is_unset(key, item)}


def _is_unset(name: str, value: Json) -> bool:
    """Elsewhere an empty value means something, as `allowed_tools=[]` does."""
    return value is None or (name in _MAY_BE_EMPTY and value in ([], {}))


def _schema(value: Json, name: str = "") -> Json:
    if isinstance(value, list):
        return sorted(value, key=canonical) if name == "required" else [*map(_schema, value)]
    return {key: _schema(item, key) for key, item in value.items()} if isinstance(value, dict) else value


def _ordered(name: str, items: list[Json]) -> list[Json]:
    """Tools are a set. So are results in a row, where each names its call."""
    if name in _SETS:
        return sorted(items, key=canonical)
    rows = itertools.groupby(items, lambda item: bool(_call_id(item)))
    return [item for are_results, row in rows for item in (sorted(row, key=_call_id) if are_results else row)]


def _call_id(item: Json) -> str:
    if not isinstance(item, dict):
        return ""
    within = item.get("toolResult") or item.get("functionResponse")
    if isinstance(within, dict):
        return str(within.get("toolUseId") or within.get("id") or "")
    return str(item.get("tool_call_id") or item.get("tool_use_id") or ("output" in item and item.get("call_id")) or "")


def _without(value: Json, paths: Sequence[FieldPath]) -> Json:
    if not (paths and isinstance(value, dict | list)):
        return value
    kept = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if () not in (below := [path[1:] for path in paths if path[0] in ("*", str(key))]):
            kept[key] = _without(item, below)
    return kept if isinstance(value, dict) else list(kept.values())
