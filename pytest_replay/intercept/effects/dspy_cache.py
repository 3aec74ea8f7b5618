"""Turns DSPy's cache off during a run.

It answers before any request is made, so a recording would miss calls, and a candidate would get the golden model's
replies. And what it stored of a run would later answer the real application.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS


def patches(module: Any) -> Iterator[Patch]:
    # Not `get` and `put` themselves: a user's subclass may override them, and may be defined during the run.
    if isinstance(getattr(module, "Cache", None), type):
        yield wrap(module.Cache, "__getattribute__", _attribute)


def _attribute(original: Callable[..., Any], cache: Any, name: str) -> Any:
    return _nothing if name in ("get", "put") and RUNS.current() else original(cache, name)


def _nothing(*args: Any, **kwargs: Any) -> None:
    """A miss for `get`, and no write for `put`."""
