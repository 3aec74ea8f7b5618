"""Finds the marker's functions in a child, as their modules come to be."""

import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from pytest_replay.formats.python.callables import innermost, source_of


class FunctionFinder:
    """Each of the `wanted` is a module's name in pytest's process, its file, and the function's own name."""

    def __init__(self, wanted: Sequence[tuple[str, str, str]], on_found: Callable[[types.FunctionType], None]) -> None:
        self._wanted = {(file, name) for _, file, name in wanted if "<locals>" not in name}
        self._stems = {module.rpartition(".")[2] for module, _, _ in wanted}
        self._on_found = on_found
        self._found: set[tuple[str, str]] = set()

    def may_hold_one(self, module: str) -> bool:
        """The child may know a module by a longer name, or a shorter."""
        return module.rpartition(".")[2] in self._stems

    def look_in(self, namespace: dict[str, Any]) -> None:
        file = os.path.realpath(namespace.get("__file__") or "")
        for source in [each for each in self._wanted if each[0] == file]:
            first, *rest = source[1].split(".")
            found = namespace.get(first)
            for step in rest:
                found = getattr(found, step, None)
            if isinstance(function := innermost(found), types.FunctionType) and source_of(function) == source:
                self._on_found(function)
                self._found.add(source)

    def follow_script(self) -> None:
        """A script is never done being imported, so we look after each of its statements until all are found."""
        stems = (os.path.basename(word).removesuffix(".py") for word in sys.orig_argv[1:])
        if any(map(self.may_hold_one, stems)):
            sys.addaudithook(self._on_audit)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Beside another tracer, such as coverage, we can look only as the script calls something."""
        if event == "exec" and self._lacks_any_in(getattr(arguments[0], "co_filename", "")):
            if sys.gettrace() is None:
                sys.settrace(self._on_call)
            elif sys.getprofile() is None:
                sys.setprofile(self._on_profile)

    def _lacks_any_in(self, file: str) -> bool:
        stem = os.path.basename(file).removesuffix(".py")
        return stem in self._stems and any(each[0] == os.path.realpath(file) for each in self._wanted - self._found)

    def _on_profile(self, frame: types.FrameType, *_: Any) -> None:
        script = frame.f_back
        if script and script.f_code.co_name == "<module>" and self._lacks_any_in(script.f_code.co_filename):
            self.look_in(script.f_globals)
            if not self._lacks_any_in(script.f_code.co_filename):
                sys.setprofile(None)

    def _on_call(self, frame: types.FrameType, *_: Any) -> Any:
        is_script = frame.f_code.co_name == "<module>" and self._lacks_any_in(frame.f_code.co_filename)
        return self._on_line if is_script else None

    def _on_line(self, frame: types.FrameType, *_: Any) -> Any:
        self.look_in(frame.f_globals)
        if not self._lacks_any_in(frame.f_code.co_filename):
            sys.settrace(None)
        return self._on_line
