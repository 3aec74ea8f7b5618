"""Finds the tolerance that governs a field."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from pytest_replay.cassette.values import Json
from pytest_replay.compare.tolerances import Tolerance

Path: TypeAlias = tuple[str, ...]  # a commit's name, then keys and indexes


def _covers(pattern: Path, path: Path) -> bool:
    return len(pattern) <= len(path) and all(p in ("*", part) for p, part in zip(pattern, path, strict=False))


def spelled(path: Path) -> str | Path:
    """The path as a marker takes it."""
    return path if any("." in part for part in path) else ".".join(path)


def paths_in(value: Json, path: Path) -> Iterator[Path]:
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths_in(item, (*path, str(key)))


class Tolerances:
    """A path covers all below it. The longer path wins, then the one with fewer wildcards."""

    def __init__(self, by_path: Mapping[Path, Tolerance]) -> None:
        self.by_path = dict(sorted(by_path.items(), key=lambda entry: (-len(entry[0]), entry[0].count("*"))))
        self._found: dict[Path, tuple[Tolerance | None, bool]] = {}

    def at(self, path: Path) -> tuple[Tolerance | None, bool]:
        """The tolerance for `path`, and whether a longer path sets another somewhere below it."""
        if path not in self._found:
            own = next((t for pattern, t in self.by_path.items() if _covers(pattern, path)), None)
            below = any(len(p) > len(path) and _covers(p[: len(path)], path) for p in self.by_path)
            self._found[path] = (own, below)
        return self._found[path]

    def unused(self, paths: set[Path]) -> list[Path]:
        return [pattern for pattern in self.by_path if not any(_covers(pattern, path) for path in paths)]
