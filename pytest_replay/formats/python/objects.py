"""Reads all that can be read of the objects in a commit's arguments, and says what could not be."""

import dataclasses
import enum
import functools
import io
import re
import sys
import types
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pytest_replay.formats.python.plain import Copier, attributes_of, from_library
from pytest_replay.formats.values import Json

# A library's way to reach something, which holds none of what is decided.
_HANDLE = re.compile(
    r"(Adapter|Client|Connection|Context|ContextWrapper|Cursor|Engine|EventLoop|Executor|Lock|Logger|Mock|Pool|Queue"
    r"|Redis|ServiceResource|Runtime|Semaphore|SMTP|SMTP_SSL|AsyncOpenAI|OpenAI|Anthropic|ModelState)$"
    r"|^(connection|cursor|lock|module|object|socket|Event)$",
)
# These name a payment's data too, which has none of these methods.
_PERHAPS_HANDLE, _HANDLE_METHODS = ("Resource", "Session", "Transaction"), ("close", "commit", "client", "__aenter__")
_HIDES = re.compile(r"^<.*>$|\.\.\.|\u2026", re.DOTALL)
_BOUNDARY = re.compile(r"={15}\d{19}==")  # as the email package draws them
_DATA = (str, bytes, int, float, list, tuple, set, frozenset, dict)


def read_fields(values: dict[str, Any]) -> tuple[dict[str, Json], dict[tuple[str, ...], str]]:
    """The values as data, and what kind of thing is at each path that could not be read. May raise OverLimit."""
    reader = _Reader()
    return reader.copy(values), reader.unread


def given_to(arguments: dict[str, Any], receiver: Any) -> dict[str, Any]:
    """What to compare of a call. Refund(order, amount).submit() has nothing but its `self`."""
    return arguments or ({} if receiver is None or isinstance(receiver, type) else {"self": receiver})


class _Reader(Copier):
    def __init__(self) -> None:
        super().__init__()
        self.unread: dict[tuple[str, ...], str] = {}

    def copy(self, value: Any) -> Json:
        copied = super().copy(value)
        is_amount = isinstance(value, int | float | Decimal) and not isinstance(value, enum.Enum)
        attributes = getattr(value, "__dict__", None) if is_amount else None  # such as its currency
        return {"value": copied, **super().copy(attributes)} if attributes else copied

    def _object(self, value: Any) -> Json:
        if type(value).__name__ == "Series" and type(getattr(value, "index", None)).__name__.endswith("Index"):
            is_labelled = type(value.index).__name__ != "RangeIndex"
            return self.copy(list(value.items()) if is_labelled else value.tolist())
        return super()._object(value)

    def members(self, value: Any) -> Mapping[Any, Any] | None:
        members, cls = super().members(value), type(value)
        if isinstance(value, Mapping | type) or _is_handle(value) or _in_standard_library(cls) or _contents(value):
            return members
        stored = {name: getattr(value, name, None) for name in attributes_of(value)}
        stored |= getattr(value, "__pydantic_private__", None) or {}
        if members is None:  # an installed class. One with only private parts, such as a URL, is better as its text
            members = {name: item for name, item in stored.items() if not name.startswith("_")}
            if not members and getattr(cls, "__str__", None) is not object.__str__:
                return None
        hidden = {name: item for name, item in stored.items() if name not in members and not _is_derived(cls, name)}
        return {**members, **{name: item for name, item in hidden.items() if _is_data(item)}} or None

    def other(self, value: Any) -> Json:
        if contents := _contents(value):
            with suppress(ValueError):  # a stream that is closed
                return self.copy(contents())
        text = super().other(value)
        if type(value).__module__.startswith("email.") and hasattr(value, "walk"):
            return _BOUNDARY.sub("boundary", text)
        is_empty = not from_library(type(value)) and hasattr(value, "__dict__") and not vars(value)
        if not (_is_handle(value) or is_empty) and (not isinstance(text, str) or _HIDES.search(text)):
            self.unread[tuple(self.path)] = f"a {type(value).__name__}"
        return text


def _contents(value: Any) -> Any:
    """A function that gives all that a library's container holds, and uses none of it up."""
    if isinstance(value, io.BytesIO | io.StringIO):
        return value.getvalue
    cls = type(value)
    if cls.__name__ == "DataFrame" and from_library(cls):
        return getattr(value, "to_dicts", None) or (lambda: value.reset_index().to_dict("records"))
    names = ("to_pylist", "tolist", "tobytes", "SerializeToString") if from_library(cls) else ()
    return next((getattr(value, name) for name in names if hasattr(cls, name)), None)


def _is_handle(value: Any) -> bool:
    if isinstance(value, types.FunctionType):
        return not (value.__closure__ or (value.__name__ == "<lambda>" and value.__defaults__))
    if isinstance(value, type | types.MethodType | types.BuiltinFunctionType):
        return True
    names = [each.__name__ for each in type(value).__mro__[:-1]] or ["object"]
    acts = any(each.endswith(_PERHAPS_HANDLE) for each in names) and any(
        hasattr(type(value), m) for m in _HANDLE_METHODS
    )
    return from_library(type(value)) and (acts or any(map(_HANDLE.search, names)))


def _in_standard_library(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in sys.stdlib_module_names and from_library(cls)


def _is_data(value: Any) -> bool:
    """A private attribute that is anything else is most likely machinery."""
    cls = type(value)
    is_value = cls.__module__ in ("datetime", "decimal", "fractions", "uuid") or not from_library(cls)
    return isinstance(value, _DATA) or is_value or dataclasses.is_dataclass(value) or hasattr(cls, "model_dump")


def _is_derived(cls: type, name: str) -> bool:
    """Such as a cached property, which is there only once it has been asked for."""
    return isinstance(getattr(cls, name, None), functools.cached_property)
