"""An edit changes one thing in a model request. A candidate is a list of edits, and only `edited` applies them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

from pytest_replay.cassette.events import ModelCall
from pytest_replay.dialects.base import Dialect, named, read_request
from pytest_replay.dialects.neutral import Chat
from pytest_replay.formats.values import Json, map_strings

ANY_MODEL = "*"
_FORCE_LITELLM = "litellm:"


@dataclass(frozen=True)
class ModelRequest:
    """A request in its own dialect. With `rerouted_to`, it is to reach that model through litellm."""

    dialect: Dialect
    url: str
    body: dict[str, Json]
    rerouted_to: str | None = None

    @classmethod
    def of(cls, call: ModelCall) -> Self:
        return cls(named(call.dialect), call.url, call.request)

    @cached_property
    def chat(self) -> Chat:
        return read_request(self.dialect, self.url, self.body)

    def with_model(self, model: str) -> Self:
        url, body = self.dialect.with_model(self.url, self.body, model)
        return replace(self, url=url, body=body)


class Edit(Protocol):
    def apply(self, request: ModelRequest) -> ModelRequest:
        """Returns a changed copy. Requests share their messages, so none may be changed in place."""


def edited(request: ModelRequest, edits: Iterable[Edit]) -> ModelRequest:
    """Embedding calls are never edited: their vectors must fit those that the application has stored."""
    for edit in () if request.dialect.embedding else edits:
        request = edit.apply(request)
    return request


@dataclass(frozen=True)
class Route:
    """The model that answers, and whether it is reached through litellm or at the application's own endpoint."""

    model: str
    rerouted: bool


@dataclass(frozen=True)
class ModelEdit:
    """`models` maps old names to new, and `ANY_MODEL` stands for any."""

    models: Mapping[str, str]

    def route(self, asked: str) -> Route | None:
        new = self.models.get(asked, self.models.get(ANY_MODEL))
        if not new:
            return None
        forced = new.startswith(_FORCE_LITELLM)
        return Route(new.removeprefix(_FORCE_LITELLM), forced or ("/" in new and "/" not in asked))

    def apply(self, request: ModelRequest) -> ModelRequest:
        if (route := self.route(request.chat.model)) is None:
            return request
        return replace(request, rerouted_to=route.model) if route.rerouted else request.with_model(route.model)


@dataclass(frozen=True)
class PromptEdit:
    """`new` replaces `old` wherever it occurs, or the system prompt where there is no `old`."""

    new: str
    old: str | None = None

    def apply(self, request: ModelRequest) -> ModelRequest:
        old, new = self.old, self.new
        if old is None:
            return replace(request, body=request.dialect.with_system(request.body, new))

        def change(text: str) -> str:
            # Where the new text extends the old, an application that has adopted it must not get it twice.
            pieces = text.split(new) if old in new else [text]
            return new.join(piece.replace(old, new) for piece in pieces)

        body = {key: value if key == "model" else map_strings(value, change) for key, value in request.body.items()}
        return replace(request, body=body)
