"""HTTP clients whose sockets are in C or Rust. Those on libcurl go through our proxy, and the others are refused."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from pytest_replay.intercept.children.starting import host
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS

_PROXY, _CAINFO, _NOPROXY = 10004, 10065, 10177  # libcurl's options
_VERBS = ("request", "get", "head", "options", "post", "put", "patch", "delete", "stream", "execute_request")
_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def _check(library: str, url: str | bytes) -> None:
    parts = urlsplit(text if "://" in (text := os.fsdecode(url)) else f"//{text}")
    what = f"a request to {parts.hostname}{parts.path} through {library}"
    if (session := RUNS.current()) and (reason := session.refuse_client(parts.hostname or "", parts.port, what)):
        raise ConnectionRefusedError(reason)


def _divert(library: str, curl: Any) -> bool:
    """Just before the request, so that these win over what the library sets."""
    if found := RUNS.current() and host().for_client(library):
        for option, value in ((_PROXY, found[0]), (_CAINFO, found[1]), (_NOPROXY, "")):
            curl.setopt(option, value)
    return bool(found)


def curl_cffi(package: Any) -> Iterator[Patch]:
    def perform(original: Callable[..., Any], curl: Any, *args: Any, **kwargs: Any) -> Any:
        _divert("curl_cffi", curl)
        return original(curl, *args, **kwargs)

    def add_handle(original: Callable[..., Any], multi: Any, curl: Any) -> Any:
        _divert("curl_cffi", curl)
        return original(multi, curl)

    yield wrap(package.Curl, "perform", perform)
    yield wrap(package.AsyncCurl, "add_handle", add_handle)


def pycurl(module: Any) -> Iterator[Patch]:
    def perform(name: str) -> Callable[[Any], Any]:
        def method(curl: Any) -> Any:
            is_diverted = _divert("pycurl", curl)
            try:
                return getattr(original, name)(curl)
            finally:
                if is_diverted:  # the handle may serve an unmarked test next
                    curl.unsetopt(_PROXY)

        return method

    class Multi(module.CurlMulti):  # type: ignore[misc]
        def add_handle(self, curl: Any) -> Any:
            _divert("pycurl", curl)
            return super().add_handle(curl)

    original = module.Curl
    yield (
        module,
        "Curl",
        type("Curl", (original,), {name: perform(name) for name in ("perform", "perform_rb", "perform_rs")}),
    )
    yield module, "CurlMulti", Multi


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
