"""Says when a library has been imported, before its importer can use it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

OnImport = Callable[[str, ModuleType], None]


@contextmanager
def watched(is_wanted: Callable[[str], bool], on_import: OnImport) -> Iterator[None]:
    """Every import of a name that is wanted is told, even of one that was dropped from `sys.modules` a moment ago."""
    finder = _Finder(is_wanted, on_import)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        # A new list, as another thread may be walking the old one, and would skip a finder.
        sys.meta_path = [each for each in sys.meta_path or () if each is not finder]  # None at exit


class _Finder:
    def __init__(self, is_wanted: Callable[[str], bool], on_import: OnImport) -> None:
        self._is_wanted, self._on_import = is_wanted, on_import
        self._finding: set[str] = set()  # another import hook may ask every finder in its turn

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not self._is_wanted(name) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            specs = (each.find_spec(name, path, target) for each in sys.meta_path if hasattr(each, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            loader: Any = _Loader(spec, self._on_import)
            spec.loader = loader
        return spec


class _Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec, on_import: OnImport) -> None:
        self._spec, self._on_import = spec, on_import
        self._own: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._own
        self._own.exec_module(module)
        self._on_import(self._spec.name, module)
