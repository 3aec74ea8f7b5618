"""What a dialect must do, and how the right one is found."""

import abc
import json
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_replay.dialects.neutral import BadReply, Chat, Reply
from pytest_replay.dialects.replies import CutShort, json_error
from pytest_replay.errors import ReplayError
from pytest_replay.formats.limits import OverLimit
from pytest_replay.formats.values import Json
from pytest_replay.hookspecs import provided

_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


class Dialect(abc.ABC):
    """One wire protocol for model calls. It keeps no state, and changes nothing that it is given.

    `url` is the whole URL, and `body` is the request's JSON object.
    """

    name: str
    embedding = False  # recorded and replayed, but never swapped
    yields_to_marker = False  # a request that the marker lists as `Http` is a read or a write, and no model call

    @abc.abstractmethod
    def matches(self, url: str, body: dict[str, Json]) -> bool:
        """Whether this POST is a model call in this dialect, on any host."""

    @abc.abstractmethod
    def read_request(self, url: str, body: dict[str, Json]) -> Chat: ...

    @abc.abstractmethod
    def read_reply(self, content: bytes) -> Reply:
        """Read a successful reply, streamed or not. Raise `BadReply` unless it is whole."""

    @abc.abstractmethod
    def write_reply(self, reply: Reply, url: str, body: dict[str, Json]) -> tuple[str, bytes]:
        """The content type and content that answer this request, streamed if it asked for that."""

    @abc.abstractmethod
    def with_system(self, body: dict[str, Json], prompt: str) -> dict[str, Json]:
        """The request with `prompt` in place of its system prompt. One that has none stays as it is."""

    def check_model(self, url: str, model: str) -> None:  # noqa: B027
        """Raise `ReplayError` if `model` is known not to take this dialect's requests."""

    def with_model(self, url: str, body: dict[str, Json], model: str) -> tuple[str, dict[str, Json]]:
        return url, {**body, "model": model}

    def write_error(self, status: int, message: str) -> tuple[dict[str, str], bytes]:
        """The headers and content of an error that this dialect's SDK raises as its own."""
        error = {"message": message, "type": "invalid_request_error" if status < 500 else "server_error"}
        return json_error({"error": error})


def _dialects() -> Iterator[Dialect]:
    for group in provided("dialects"):
        yield from group


def detect(url: str, body: dict[str, Json]) -> Dialect | None:
    return next((dialect for dialect in _dialects() if dialect.matches(url, body)), None)


def named(name: str) -> Dialect:
    for dialect in _dialects():
        if dialect.name == name:
            return dialect
    raise ReplayError(f"the cassette holds calls in the dialect {name!r}, and no plugin provides it")


def read_request(dialect: Dialect, url: str, body: dict[str, Json]) -> Chat:
    """`dialect.read_request`, with a request of the wrong shape turned into a message."""
    try:
        return dialect.read_request(url, body)
    except _WRONG_SHAPE as error:
        raise ReplayError(f"a request does not have the shape of {dialect.name}: {error!r}") from error


@contextmanager
def reading_reply() -> Iterator[None]:
    """Turns the errors that a reply of the wrong shape causes into `BadReply`."""
    try:
        yield
    except BadReply:
        raise
    except OverLimit as error:
        raise BadReply(str(error)) from error
    except _WRONG_SHAPE as error:
        if _stops_midway(error):
            raise CutShort from error
        raise BadReply(f"the reply is malformed ({type(error).__name__}: {error})") from error


def _stops_midway(error: Exception) -> bool:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.startswith("Unterminated string") or not error.doc[error.pos :].strip()
    return isinstance(error, UnicodeDecodeError) and error.reason == "unexpected end of data"
