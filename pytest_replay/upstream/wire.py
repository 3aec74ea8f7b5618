"""HTTP as every client library is reduced to, and what can be done with a request."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeAlias
from urllib.parse import parse_qsl, urlsplit

from pytest_replay.formats.values import Json, parse_object

if TYPE_CHECKING:
    from pytest_replay.dialects.base import Dialect

REFUSED = 400  # the status of our own refusals, which SDKs do not take for an outage and so do not retry
JSON_HEADERS = {"content-type": "application/json"}


def header_dict(pairs: Iterable[tuple[str | bytes, str | bytes]]) -> dict[str, str]:
    """Names in lower case. Repeats are joined by a comma, and cookies, which hold commas, by a line end."""
    headers: dict[str, str] = {}
    for name, value in pairs:
        name = (name.decode("latin-1") if isinstance(name, bytes) else str(name)).lower()
        value = value.decode("latin-1") if isinstance(value, bytes) else str(value)
        if name in headers:
            value = headers[name] + ("\n" if name == "set-cookie" else ", ") + value
        headers[name] = value
    return headers


@functools.lru_cache(64)
def _plain_url(url: str) -> str:
    """Clients differ in whether they spell out a default port, and some keep a password or fragment."""
    parts = urlsplit(url)
    netloc = parts.netloc.rpartition("@")[2].removesuffix(":443" if parts.scheme == "https" else ":80")
    return parts._replace(netloc=netloc, path=parts.path or "/", fragment="").geturl()


@dataclass(frozen=True)
class Request:
    """Header names are in lower case."""

    method: str
    url: str
    headers: dict[str, str]
    content: bytes
    timeout: float | None = None  # how long the caller waits for a reply, where its client says

    def __str__(self) -> str:
        return f"{self.method} {self.url.partition('?')[0]}"

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", _plain_url(self.url))

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or (443 if self.url.startswith("https") else 80)

    @property
    def query(self) -> dict[str, Json]:
        """A repeated parameter becomes a list."""
        if "?" not in self.url:
            return {}
        found: dict[str, list[str]] = {}
        for name, value in parse_qsl(urlsplit(self.url).query, keep_blank_values=True):
            found.setdefault(name, []).append(value)
        return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


@dataclass(frozen=True)
class HttpReply:
    """A whole reply with its content decoded. Status 0 is a failed connection, and `content` says why."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    content: bytes = b""

    @property
    def header_lines(self) -> list[tuple[str, str]]:
        """With one for each cookie."""
        return [(name, line) for name, value in self.headers.items() for line in value.split("\n")]

    def failed_with(self, *names: str) -> bool:
        """Whether the name of the exception that ended the connection holds any of `names`."""
        return any(name.encode() in self.content.partition(b":")[0] for name in names)


class Tap(Protocol):
    """Sees a real reply on its way to the application."""

    def start(self, status: int, headers: dict[str, str]) -> bool:
        """Return True if the body must pass through as it arrives, and False if it can be read at once."""

    def feed(self, chunk: bytes) -> None:
        """Raises ReplayError once the body is too large."""

    def finish(self) -> None:
        """The body has come to its end. Raises ReplayError if it is too large once unpacked."""

    def end(self, error: BaseException | None = None) -> None:
        """No more will be read, because of `error` or by the application's choice. Only the first ending counts."""


@dataclass(frozen=True)
class Send:
    """Really send the request, or `changed` in its place."""

    tap: Tap | None = None
    changed: Request | None = None


Action: TypeAlias = HttpReply | Future[HttpReply] | Send


def error_text(content: bytes) -> str:
    """The message in a provider's error reply."""
    data = parse_object(content) or {}
    error = data.get("error", data)
    message = error.get("message") if isinstance(error, dict) else error
    return str(message or content.decode(errors="replace"))[:2000]


def error_answer(dialect: Dialect, status: int, message: str) -> HttpReply:
    headers, content = dialect.write_error(status, message)
    return HttpReply(status, headers, content)


def refusal(message: str) -> HttpReply:
    return HttpReply(REFUSED, JSON_HEADERS, json.dumps({"error": {"message": message}}).encode())
