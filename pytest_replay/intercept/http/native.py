"""HTTP clients whose sockets are in C or Rust, where no patch of ours can follow. Their requests are refused."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS

_CURL_URL = 10002  # CURLOPT_URL
_VERBS = ("request", "get", "head", "options", "post", "put", "patch", "delete", "stream", "execute_request")
_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def _check(library: str, url: str | bytes) -> None:
    parts = urlsplit(text if "://" in (text := os.fsdecode(url)) else f"//{text}")
    what = f"a request to {parts.hostname}{parts.path} through {library}"
    if (session := RUNS.current()) and (reason := session.refuse_client(parts.hostname or "", parts.port, what)):
        raise ConnectionRefusedError(reason)


def curl_cffi(package: Any) -> Iterator[Patch]:
    def set_option(original: Callable[..., Any], curl: Any, option: int, value: Any) -> Any:
        if option == _CURL_URL:
            _check("curl_cffi", value)
        return original(curl, option, value)

    yield wrap(package.Curl, "setopt", set_option)


def pycurl(module: Any) -> Iterator[Patch]:
    class Curl(module.Curl):  # type: ignore[misc]
        def setopt(self, option: int, value: Any) -> None:
            if option == _CURL_URL:
                _check("pycurl", value)
            super().setopt(option, value)

    yield module, "Curl", Curl


def like_requests(package: Any) -> Iterator[Patch]:
    """For a library with a method or function for each verb."""

    def send(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        given = (each for each in (kwargs.get("url"), *args) if isinstance(each, str))
        if url := next((each for each in given if re.match("https?://|/", each)), None):
            _check(package.__name__, url)
        return original(*args, **kwargs)

    clients = {each for name, each in vars(package).items() if name.endswith(("Client", "Session"))}
    for owner in (package, *(each for each in clients if isinstance(each, type) and not each.__flags__ & _IMMUTABLE)):
        yield from (wrap(owner, verb, send) for verb in _VERBS if callable(getattr(owner, verb, None)))
