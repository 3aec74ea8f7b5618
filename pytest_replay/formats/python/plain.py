"""The application's own values as JSON data that is the same from run to run."""

import base64
import dataclasses
import datetime
import enum
import math
import re
import sys
import sysconfig
from collections.abc import Collection, Mapping, Set
from decimal import Decimal
from typing import Any

from pytest_replay.formats import limits
from pytest_replay.formats.values import Json, canonical

_MOST_BITS = 14_000  # Python neither prints nor parses a longer integer in decimal
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_SCALARS = (str, int, float, type(None), Decimal, datetime.date, datetime.time, bytes, bytearray, memoryview)
# What agent frameworks hand to a tool beside the model's arguments.
_CONTEXTS = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime", "Context"}
LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def plain(value: Any) -> Json:
    """Data is copied. A library's object that is not data, such as a connection, becomes its type's name.

    So does a circular reference. Raises OverLimit for what is too deep or large: cut short, it could hide a change.
    """
    return Copier().copy(value)


class Copier:
    def __init__(self) -> None:
        self._within: set[int] = set()
        self.path: list[str] = []  # to the value that is being copied, with * for an index
        self._values = self._characters = 0

    def copy(self, value: Any) -> Json:
        if isinstance(value, enum.Enum):
            return self.copy(value.value)
        if not isinstance(value, _SCALARS):
            return _type_name(value) if id(value) in self._within else self._enter(value)
        scalar = _scalar(value)
        if isinstance(scalar, str):
            self._characters += len(scalar)
            limits.DOCUMENT.check(self._characters)
        return scalar

    def _enter(self, value: Any) -> Json:
        self._within.add(id(value))
        copied = self._object(value)
        self._within.remove(id(value))
        return copied

    def _object(self, value: Any) -> Json:
        if type(value) in (list, tuple, range):
            return self._items(value[: limits.VALUES.most + 1])  # a range may be too long to have a length
        if (members := self.members(value)) is not None:
            self._count(members)
            return {(name := self._key(key)): self._at(name, item) for key, item in members.items()}
        if isinstance(value, Set):
            return sorted(self._items(value), key=canonical)
        if isinstance(value, list | tuple) or type(value).__name__ in ("deque", "dict_values"):
            return self._items(value)
        if type(value).__module__.startswith(("numpy", "pandas")) and hasattr(value, "tolist"):
            return self.copy(value.tolist())
        return self.other(value)

    def members(self, value: Any) -> Mapping[Any, Any] | None:
        return _members(value)

    def other(self, value: Any) -> Json:
        has_text = getattr(type(value), "__str__", None) is not object.__str__
        return self.copy(_ADDRESS.sub("", str(value))) if has_text else _type_name(value)

    def _items(self, items: Collection[Any]) -> list[Json]:
        self._count(items)
        return [self._at("*", item) for item in items]

    def _at(self, step: str, value: Any) -> Json:
        self.path.append(step)
        copied = self.copy(value)
        self.path.pop()
        return copied

    def _count(self, items: Collection[Any]) -> None:
        self._values += len(items)
        limits.VALUES.check(self._values)
        limits.NESTING.check(len(self._within))

    def _key(self, key: Any) -> str:
        value = self.copy(key)
        return value if isinstance(value, str) else canonical(value)


def _scalar(value: Any) -> Json:
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() <= _MOST_BITS else hex(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):  # a number, unless a float would lose some of its digits
        return float(value) if value.is_finite() and Decimal(str(float(value))) == value else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    try:
        return bytes(value).decode()
    except UnicodeDecodeError:
        return "base64:" + base64.b64encode(value).decode()


def _members(value: Any) -> Mapping[Any, Any] | None:
    cls = type(value)
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type) or (cls.__name__ in _CONTEXTS and from_library(cls)):
        return None
    if hasattr(cls, "_asdict"):
        return dict(value._asdict())
    if cls.__name__ == "Row" and hasattr(cls, "keys"):  # sqlite3
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if hasattr(cls, "model_dump"):
        return dict(value)
    if from_library(cls):
        return None
    names = attributes_of(value)
    public = [name for name in names if not name.startswith("_")]
    return {name: getattr(value, name, None) for name in public or names} or None


def attributes_of(value: Any) -> list[str]:
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    return [name for name in [*getattr(value, "__dict__", ()), *slots] if not name.startswith(("__", "_sa_"))]


def from_library(cls: type) -> bool:
    if cls.__name__ == "SimpleNamespace":
        return False
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return True
    return (getattr(sys.modules.get(cls.__module__), "__file__", None) or "").startswith(LIBRARY_FOLDERS)


def _type_name(value: Any) -> str:
    return f"<{type(value).__name__}>"
