"""A table's row, and the names of its columns."""

import unicodedata
from functools import lru_cache

from pytest_replay.formats.values import Json


def column_name(header: str) -> str:
    """Lower case with underscores: "Order ID " gives "order_id". One with no word, such as "#", stays."""
    header = unicodedata.normalize("NFKC", header).lower()
    kept = (char if char == "_" or unicodedata.category(char)[0] in "LMN" else " " for char in header)
    return "_".join("".join(kept).split()) or header.strip()


_looked_up = lru_cache(maxsize=1024)(column_name)


class TableRow(dict[str, Json]):
    """A dict keyed by column name, on which `[]`, `get` and `in` also take the header as typed."""

    def _name(self, key: object) -> Json:
        return key if super().__contains__(key) or not isinstance(key, str) else _looked_up(key)

    def __missing__(self, key: str) -> Json:
        if key not in self:
            raise KeyError(key)
        return self[self._name(key)]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._name(key))

    def get(self, key: str, default: Json = None) -> Json:
        return super().get(self._name(key), default)

    def copy(self) -> "TableRow":
        return TableRow(self)
