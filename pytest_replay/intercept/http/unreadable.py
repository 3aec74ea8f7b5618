"""Model calls over transports that we cannot read. They are refused, so that they never look like a pass."""

import importlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS

_MODEL_METHOD = re.compile(r"GenerateContent|Predict|EmbedContent|GenerateText|GetCompletion|/xai_api\.")
_MODEL_ROUTES = ("CHAT_COMPLETIONS", "MESSAGES", "RESPONSES", "EMBEDDINGS")


def _refuse(what: str) -> None:
    if (session := RUNS.current()) and (reason := session.refuse_transport(what)):
        raise ConnectionRefusedError(reason)


def websockets(client: Any) -> Iterator[Patch]:
    def connect(original: Callable[..., Any], protocol: Any) -> Any:
        session, uri = RUNS.current(), getattr(protocol, "uri", None) or protocol.wsuri
        if session and (reason := session.refuse_websocket(uri.host, uri.path)):
            raise ConnectionRefusedError(reason)
        return original(protocol)

    yield wrap(client.ClientProtocol, "connect", connect)


def grpc(package: Any) -> Iterator[Patch]:
    def call(original: Callable[..., Any], stub: Any, *args: Any, **kwargs: Any) -> Any:
        method = stub._method.decode() if isinstance(stub._method, bytes) else str(stub._method)
        if _MODEL_METHOD.search(method):
            _refuse(f"gRPC ({method})")
        return original(stub, *args, **kwargs)

    for module in map(importlib.import_module, ("grpc._channel", "grpc.aio._channel")):
        for cls in [cls for name, cls in vars(module).items() if name.endswith("MultiCallable")]:
            yield from (wrap(cls, name, call) for name in ("__call__", "with_call", "future") if name in vars(cls))


def litellm_rust(runtime: Any) -> Iterator[Patch]:
    def decision(original: Callable[..., Any], context: Any, *args: Any, **kwargs: Any) -> Any:
        decided = original(context, *args, **kwargs)
        if decided.name != "PYTHON" and context.route.name in _MODEL_ROUTES:
            _refuse("litellm's Rust path (litellm.completion and the providers' own SDKs avoid it)")
        return decided

    if hasattr(runtime, "decision"):
        yield wrap(runtime, "decision", decision)
