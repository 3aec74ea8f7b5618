"""Turns events into commits, and commits into a verdict. No I/O."""

import importlib
import sys
import types
from typing import Any


class _Package(types.ModuleType):
    """Importing this package hides the public function `pytest_replay.compare`, so it answers for that too."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return importlib.import_module("pytest_replay.api").compare(*args, **kwargs)


sys.modules[__name__].__class__ = _Package
