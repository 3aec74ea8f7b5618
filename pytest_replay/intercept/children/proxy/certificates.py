"""The proxy's certificate authority. Its key is made for one pytest run, and is only ever in memory."""

import atexit
import functools
import os
import ssl
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

import certifi
import trustme

_OWN_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_lock = threading.RLock()


@functools.cache
def _authority() -> trustme.CA:
    return trustme.CA(organization_name="pytest-replay-divergence")


def server_context(host: str) -> ssl.SSLContext:
    with _lock:
        return _server_context(host)


@functools.lru_cache(256)
def _server_context(host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _authority().issue_cert(host).configure_cert(context)
    context.set_alpn_protocols(["http/1.1", "h2"])
    return context


def trusted_by(environment: Mapping[str, str]) -> tuple[str, ...]:
    """The files of the authorities that a program with this environment would trust."""
    own = next(filter(None, map(environment.get, _OWN_BUNDLES)), None)
    files = [own] if own else [ssl.get_default_verify_paths().cafile, certifi.where()]
    return tuple(each for each in (*files, environment.get("NODE_EXTRA_CA_CERTS")) if each and os.path.isfile(each))


def bundle_for(environment: Mapping[str, str]) -> str:
    """A file with our authority's certificate, and those that the program trusts for hosts that pass through."""
    with _lock:
        return _bundle(trusted_by(environment))


@functools.cache
def _bundle(others: tuple[str, ...]) -> str:
    handle, path = tempfile.mkstemp(prefix="pytest-replay-", suffix=".pem")
    with open(handle, "wb") as file:
        file.write(b"\n".join([_authority().cert_pem.bytes(), *(Path(each).read_bytes() for each in others)]))
    atexit.register(_remove, path, os.getpid())
    return path


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        Path(path).unlink(missing_ok=True)
