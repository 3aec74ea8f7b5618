"""The hooks that extend the product. The built-in dialects, importers and reporters use them too.

Implement one by name in a `conftest.py`, or in a module registered under the `pytest_replay`
entry-point group, which the command sees as well.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

__all__ = [
    "pytest_replay_dialects",
    "pytest_replay_importers",
    "pytest_replay_not_secrets",
    "pytest_replay_reporters",
    "pytest_replay_secrets",
]

_PREFIX = "pytest_replay_"
_BUILT_IN = {
    "dialects": "pytest_replay.dialects.builtin",
    "importers": "pytest_replay.importers.builtin",
    "secrets": "pytest_replay.cassette.redaction.scrubber",
    "not_secrets": "pytest_replay.cassette.redaction.scrubber",
    "reporters": "pytest_replay.report.files",
}
# Each is a module of judging/gates/. They are listed here because pytest's options need them, and may import no more.
GATES = ("strict", "statistical")
# Marked for pytest, so that it accepts these names in a conftest.py.
_hookspec = pluggy.HookspecMarker("pytest")


@_hookspec
def pytest_replay_dialects() -> Iterable[Any]:  # type: ignore[empty-body]
    """Return `Dialect` instances. They are tried before the built-in ones."""


@_hookspec
def pytest_replay_importers() -> Iterable[Any]:  # type: ignore[empty-body]
    """Return `Importer` instances. They are tried before the built-in ones."""


@_hookspec
def pytest_replay_secrets() -> Iterable[Any]:  # type: ignore[empty-body]
    """Return what to scrub from everything we write: exact strings, or compiled regular expressions."""


@_hookspec
def pytest_replay_not_secrets() -> Iterable[Any]:  # type: ignore[empty-body]
    """Return names and values that only look like secrets: exact strings, or compiled regular expressions."""


@_hookspec
def pytest_replay_reporters() -> Mapping[str, Callable[[dict[str, Any]], str]]:  # type: ignore[empty-body]
    """Return `{".suffix": render}`. `render` takes the JSON report's data and returns the file's text."""


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        return {} if name.startswith(_PREFIX) and callable(getattr(plugin, name)) else None


@functools.cache
def _manager() -> pluggy.PluginManager:
    manager = _Manager("pytest")
    manager.add_hookspecs(sys.modules[__name__])
    manager.load_setuptools_entrypoints("pytest_replay")
    return manager


def register(plugin: object) -> None:
    """Add a plugin's hooks, if it has any of ours."""
    if any(hasattr(plugin, _PREFIX + kind) for kind in _BUILT_IN) and not _manager().is_registered(plugin):
        _manager().register(plugin, name=str(id(plugin)))
        provided.cache_clear()


def unregister(plugin: object) -> None:
    if _manager().is_registered(plugin):
        _manager().unregister(plugin)
        provided.cache_clear()


@functools.cache
def provided(kind: str) -> tuple[Any, ...]:
    """Each plugin's answer to the hook `pytest_replay_<kind>`, the built-in one last."""
    manager, built_in = _manager(), importlib.import_module(_BUILT_IN[kind])
    others = getattr(manager.hook, _PREFIX + kind)()
    answers = [*others, getattr(built_in, _PREFIX + kind)()]
    return tuple(answer if isinstance(answer, Mapping) else tuple(answer) for answer in answers)
