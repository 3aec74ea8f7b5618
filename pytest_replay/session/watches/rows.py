"""Turns changes in a database, or any other state, into commits."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pytest_replay.cassette.events import Commit
from pytest_replay.errors import ReplayError
from pytest_replay.formats.limits import OverLimit
from pytest_replay.formats.python.plain import plain
from pytest_replay.formats.values import Json, canonical, exact_key


class Watch:
    """Every method raises ReplayError where the rows cannot be read or told apart."""

    def __init__(self, name: str, read: Callable[[], Iterable[Any]], key: str | Sequence[str]) -> None:
        self.name, self._read = name, read
        self._key = [key] if isinstance(key, str) else list(key)
        self._before = self._rows()

    def restart(self) -> None:
        self._before = self._rows()

    def commits(self, event_of: Callable[[dict[str, Json]], str | None]) -> Iterator[Commit]:
        after = self._rows()
        for key in self._before | after:
            old, new = self._before.get(key), after.get(key)
            if exact_key(old) == exact_key(new):
                continue
            if new is None:
                op, row = "delete", self._before[key]
            else:
                op, row = "insert" if old is None else "update", new
            yield Commit(name=self.name, fields={"op": op, "row": row}, source="row", key=key, event=event_of(row))

    def _rows(self) -> dict[str, dict[str, Json]]:
        try:
            found = self._read()
            if inspect.iscoroutine(found):
                found.close()
                raise TypeError("read() is async; give a plain function, with a connection of its own")
            rows = [plain(getattr(row, "_mapping", row)) for row in found]
        except OverLimit as error:
            raise self._error(f"a row cannot be recorded: {error}") from None
        except Exception as error:
            raise self._error(f"read() raised {error!r}") from error
        by_key = {}
        for row in rows:
            if not isinstance(row, dict):
                raise self._error(
                    f"read() must give mappings, and gave {row!r:.100}. With sqlite3, set row_factory = sqlite3.Row"
                )
            if lacking := [column for column in self._key if column not in row]:
                raise self._error(f"a row has no {lacking[0]!r}. Pass key= one of its columns: {', '.join(row)}")
            key = ", ".join(f"{column}={canonical(row[column])}" for column in self._key)
            if key in by_key:
                raise self._error(f"two rows have {key}. Pass key= a column, or a tuple of them, that is unique")
            by_key[key] = row
        return by_key

    def _error(self, cause: str) -> ReplayError:
        return ReplayError(f"replay_run.watch({self.name!r}): {cause}")
