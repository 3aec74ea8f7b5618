"""The application's own values as JSON data that is the same from run to run."""

import base64
import dataclasses
import datetime
import enum
import math
import re
import sys
import sysconfig
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

from pytest_replay.cassette.values import MAX_DEPTH, Json, canonical

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# What agent frameworks hand to a tool beside the model's arguments.
_CONTEXTS = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime", "Context"}
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def plain(value: Any, within: tuple[int, ...] = ()) -> Json:
    """Data is copied. A library's object that is not data, such as a connection, becomes its type's name."""
    if isinstance(value, enum.Enum):
        return plain(value.value, within)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):  # a number, unless a float would lose some of its digits
        return float(value) if value.is_finite() and Decimal(str(float(value))) == value else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return "base64:" + base64.b64encode(value).decode()
    if id(value) in within or len(within) >= MAX_DEPTH:
        return _type_name(value)
    within = (*within, id(value))
    if (members := _members(value)) is not None:
        return {_key(key): plain(item, within) for key, item in members.items()}
    if isinstance(value, Set):
        return sorted((plain(item, within) for item in value), key=canonical)
    if isinstance(value, list | tuple | range) or type(value).__name__ in ("deque", "dict_values"):
        return [plain(item, within) for item in value]
    if type(value).__module__.startswith(("numpy", "pandas")) and hasattr(value, "tolist"):
        return plain(value.tolist(), within)
    has_text = getattr(type(value), "__str__", None) is not object.__str__
    return _ADDRESS.sub("", str(value)) if has_text else _type_name(value)


def _members(value: Any) -> Mapping[Any, Any] | None:
    cls = type(value)
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type) or (cls.__name__ in _CONTEXTS and _from_library(cls)):
        return None
    if hasattr(cls, "_asdict"):
        return dict(value._asdict())
    if cls.__name__ == "Row" and hasattr(cls, "keys"):  # sqlite3
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if hasattr(cls, "model_dump"):
        return dict(value)
    if _from_library(cls):
        return None
    slots = [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
    names = [name for name in [*getattr(value, "__dict__", ()), *slots] if not name.startswith(("__", "_sa_"))]
    public = [name for name in names if not name.startswith("_")]
    return {name: getattr(value, name, None) for name in public or names} or None


def _from_library(cls: type) -> bool:
    if cls.__name__ == "SimpleNamespace":
        return False
    if cls.__module__.partition(".")[0] in sys.stdlib_module_names:
        return True
    return (getattr(sys.modules.get(cls.__module__), "__file__", None) or "").startswith(_LIBRARY_FOLDERS)


def _key(key: Any) -> str:
    value = plain(key)
    return value if isinstance(value, str) else canonical(value)


def _type_name(value: Any) -> str:
    return f"<{type(value).__name__}>"
