"""Every patch. To intercept something new, list its module's patches here."""

from collections.abc import Callable, Iterable
from types import ModuleType

from pytest_replay.intercept.children import pools, starting
from pytest_replay.intercept.effects import cloud_credentials, dspy_cache, smtp, sockets, uuids
from pytest_replay.intercept.http import (
    aws,
    dspy_client,
    httpx_client,
    native,
    stdlib_client,
    unreadable,
    urllib3_client,
)
from pytest_replay.intercept.patching import Patch
from pytest_replay.intercept.tasks import at_exit, loops, queues, spawning
from pytest_replay.intercept.tools import mcp


def standard_library() -> list[Patch]:
    modules = (stdlib_client, smtp, sockets, spawning, loops, at_exit, starting, queues, uuids)
    return [patch for module in modules for patch in module.patches()]


def _aiohttp(package: ModuleType) -> Iterable[Patch]:
    from pytest_replay.intercept.http import aiohttp_client

    return aiohttp_client.patches(package)


# Too slow to import just in case, so each is patched once the application has imported it.
ONCE_IMPORTED: dict[str, Callable[[ModuleType], Iterable[Patch]]] = {
    "httpx": httpx_client.patches,
    "httpx2": httpx_client.patches,
    "aiohttp": _aiohttp,
    "urllib3": urllib3_client.patches,
    "dspy._vendor.lm15.transports": dspy_client.patches,
    "dspy._vendor.lm15.cloud.sigv4": dspy_client.signing,
    "dspy.clients.cache": dspy_cache.patches,
    "botocore.auth": aws.patches,
    "botocore.credentials": cloud_credentials.aws,
    "google.auth": cloud_credentials.google,
    "websockets.client": unreadable.websockets,
    "mcp.client.session": mcp.patches,
    "curl_cffi": native.curl_cffi,
    "pycurl": native.pycurl,
    **dict.fromkeys(("primp", "rnet", "wreq", "impit", "tls_client"), native.like_requests),
    "uvloop": loops.uvloop,
    "trio._core._run": loops.trio,
    "gevent": loops.gevent,
    "multiprocessing.process": pools.processes,
    "multiprocessing.pool": pools.pool,
    "concurrent.futures.process": pools.executor,
    "grpc": unreadable.grpc,
    "litellm.rust_bridge.runtime": unreadable.litellm_rust,
}
