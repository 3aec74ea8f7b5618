"""The libraries that are patched in every process of a run, each once the application has imported it."""

import functools
import importlib
from collections.abc import Callable, Iterable
from types import ModuleType

from pytest_replay.intercept.patching import Patch

# By name, since a child imports a module of ours only when it needs it.
IN_ANY_PROCESS = {
    "ssl": "effects.sockets.secure",
    "http.client": "http.stdlib_client.patches",
    "smtplib": "effects.smtp.patches",
    "httpx": "http.httpx_client.patches",
    "httpx2": "http.httpx_client.patches",
    "aiohttp": "http.aiohttp_client.patches",
    "urllib3": "http.urllib3_client.patches",
    "dspy._vendor.lm15.transports": "http.dspy_client.patches",
    "dspy._vendor.lm15.cloud.sigv4": "http.dspy_client.signing",
    "dspy.clients.cache": "effects.dspy_cache.patches",
    "botocore.auth": "http.aws.patches",
    "websockets.client": "http.unreadable.websockets",
    "grpc": "http.unreadable.grpc",
    "litellm.rust_bridge.runtime": "http.unreadable.litellm_rust",
    "curl_cffi": "http.native.curl_cffi",
    "pycurl": "http.native.pycurl",
    **dict.fromkeys(("primp", "rnet", "wreq", "impit", "tls_client"), "http.native.like_requests"),
    "uvloop": "children.starting.uvloop_patches",
    "mcp.client.stdio": "children.mcp_stdio.patches",
}


def patcher(name: str) -> Callable[[ModuleType], Iterable[Patch]]:
    return _patcher(IN_ANY_PROCESS[name])


@functools.cache
def _patcher(path: str) -> Callable[[ModuleType], Iterable[Patch]]:
    """The same for two names of one library, so that it is patched once."""
    module, _, function = path.rpartition(".")
    return lambda library: getattr(importlib.import_module(f"{__package__}.{module}"), function)(library)
