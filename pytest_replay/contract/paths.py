"""Finds the tolerance that governs a field."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from pytest_replay.contract.prose import Prose, ProseReader
from pytest_replay.contract.tolerances import Tolerance
from pytest_replay.formats.values import Json

FieldPath: TypeAlias = tuple[str, ...]  # a commit's name, then keys and indexes
T = TypeVar("T", bound=Tolerance)


def _covers(pattern: FieldPath, path: FieldPath) -> bool:
    return len(pattern) <= len(path) and all(p in ("*", part) for p, part in zip(pattern, path, strict=False))


def spelled(path: FieldPath) -> str | FieldPath:
    """The path as a marker takes it."""
    return path if any("." in part for part in path) else ".".join(path)


def paths_in(value: Json, path: FieldPath) -> Iterator[FieldPath]:
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths_in(item, (*path, str(key)))


class Tolerances:
    """A path covers all below it. The longer path wins, then the one with fewer wildcards."""

    def __init__(self, by_path: Mapping[FieldPath, Tolerance]) -> None:
        self.by_path = dict(sorted(by_path.items(), key=lambda entry: (-len(entry[0]), entry[0].count("*"))))
        self._found: dict[FieldPath, tuple[Tolerance | None, bool]] = {}

    def at(self, path: FieldPath) -> tuple[Tolerance | None, bool]:
        """The tolerance for `path`, and whether a longer path sets another somewhere below it."""
        if (found := self._found.get(path)) is None:
            own = next((t for pattern, t in self.by_path.items() if _covers(pattern, path)), None)
            below = any(len(p) > len(path) and _covers(p[: len(path)], path) for p in self.by_path)
            found = self._found[path] = (own, below)
        return found

    def of(self, kind: type[T]) -> list[T]:
        return [each for each in self.by_path.values() if isinstance(each, kind)]

    def using(self, reader: ProseReader) -> "Tolerances":
        return Tolerances({path: t._using(reader) if isinstance(t, Prose) else t for path, t in self.by_path.items()})

    def deferring(self, kind: type) -> "Tolerances":
        """These, with no model consulted for those of `kind`. Never the last word on a verdict."""
        waiting = {path: t for path, t in self.by_path.items() if isinstance(t, Prose) and not t._deferred}
        deferred = {path: t._using(t._reader, deferred=True) for path, t in waiting.items() if isinstance(t, kind)}
        return Tolerances(self.by_path | deferred) if deferred else self

    def unused(self, paths: Iterable[FieldPath]) -> list[FieldPath]:
        """Reads only as many of `paths` as it takes."""
        left, seen = list(self.by_path), set()
        for path in paths:
            if not left:
                break
            if path not in seen:
                seen.add(path)
                left = [pattern for pattern in left if not _covers(pattern, path)]
        return left
