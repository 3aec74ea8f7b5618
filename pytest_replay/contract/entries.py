"""What a marker can list under `commits` and `reads`."""

import fnmatch
import functools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any
from urllib.parse import urlsplit

from pytest_replay.cassette.effects import http_fields
from pytest_replay.cassette.events import Exchange
from pytest_replay.contract.tolerances import call_user
from pytest_replay.formats.values import Json

_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "*")
_ID_IN_PATH = re.compile(r"(?!v\d+$).*\d")
_LOOPBACK = re.compile(r"(?<![\w.])(localhost|127(\.\d+){3}|\[::1\])(:(\d+|\*))?(?![\w.])")


@dataclass(frozen=True)
class Call:
    """Calls of `function`. With `run=False` it never executes, and its caller gets `returns`.

    With `replay=True` it does not execute offline, and its caller gets the recorded result or exception.
    """

    function: Any
    _: KW_ONLY
    name: str | None = None
    run: bool = True
    returns: Any = None
    replay: bool = False

    def __post_init__(self) -> None:
        for name in ("run", "replay"):
            if not isinstance(getattr(self, name), bool):
                raise TypeError(f"Call({name}=...) takes True or False, not {getattr(self, name)!r}")
        if self.replay and not self.run:
            raise TypeError("Call(replay=True) needs a result to record, so it cannot have run=False")


@dataclass(frozen=True)
class Watched:
    """A `Call` once its function is found: the identity that cassettes know it by, and its commits' name."""

    identity: str
    name: str


@dataclass(frozen=True)
class Http:
    """Requests that match `"METHOD pattern"`. The pattern is a glob over the URL without its query.

    `where` narrows the match: a predicate over the request's fields, or the values that its body must have.
    `reply` answers a write that is not sent: a JSON value, text or bytes, or a function of the fields.
    """

    route: str
    _: KW_ONLY
    name: str | None = None
    where: Callable[[dict[str, Json]], object] | Mapping[str, Json] | None = None
    reply: Any = None

    def __post_init__(self) -> None:
        words = self.route.split() if isinstance(self.route, str) else []
        if len(words) != 2 or words[0].upper() not in _METHODS or "?" in words[1]:
            raise ValueError(
                f'Http takes a method and a URL pattern with no query, as in Http("POST */v1/refunds"), '
                f"not {self.route!r}. The methods are {', '.join(_METHODS)}; where= can test the query"
            )
        if not (self.where is None or callable(self.where) or isinstance(self.where, Mapping)):
            raise TypeError(f"Http(where=...) takes a function or a dict, not {self.where!r}")

    def _matches(self, request: Exchange) -> bool:
        method, pattern = self.route.split()
        pattern = without_loopback_port(pattern)
        forms = (request.url, request.url.partition("://")[2], urlsplit(request.url).path)
        if method.upper() not in ("*", request.method) or not any(fnmatch.fnmatchcase(f, pattern) for f in forms):
            return False
        if isinstance(self.where, Mapping):
            body = request.body if isinstance(request.body, dict) else {}
            return all(body.get(key) == value for key, value in self.where.items())
        return self.where is None or bool(call_user(self.where, "where=", http_fields(request)))


@dataclass(frozen=True)
class Email:
    """Each email sent through smtplib."""


@dataclass(frozen=True)
class Answer:
    """The last reply of the run, or of each event: its text, or the fields of its structured output."""


Entry = str | Watched | Http | Email | Answer


@functools.lru_cache(64)
def without_loopback_port(url: str) -> str:
    """A test's own server has another port on each run."""
    return _LOOPBACK.sub("localhost", url, count=1)


def path_pattern(url: str) -> str:
    """The path with a wildcard for each id, as in /v1/orders/*/refund."""
    return "/".join("*" if _ID_IN_PATH.match(step) else step for step in urlsplit(url).path.split("/"))


def http_entry(method: str, url: str) -> str:
    """An entry for such requests, as the user would type it."""
    return f"Http({json.dumps(f'{method} *{path_pattern(url)}')})"
