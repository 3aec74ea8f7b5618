"""What a function returned or raised, as JSON from which it can be made again.

Nothing in the JSON is imported or called: an object is an empty instance of a class that the process already has,
with its attributes put back.
"""

import base64
import collections
import datetime
import decimal
import enum
import functools
import math
import pathlib
import sys
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits
from pytest_replay.formats.values import Json

_TYPE = "$type"


@dataclass(frozen=True)
class Ready:
    """An outcome that another process has already stored, or why it could not."""

    outcome: dict[str, Json] | ReplayError

    def get(self) -> dict[str, Json]:
        if isinstance(self.outcome, ReplayError):
            raise self.outcome
        return self.outcome


def returned(value: Any) -> dict[str, Json]:
    """Raises ReplayError for a value that could not be made again."""
    return value.get() if isinstance(value, Ready) else _checked("returned", value)


def raised(error: BaseException) -> dict[str, Json]:
    return error.args[-1].get() if error.args and isinstance(error.args[-1], Ready) else _checked("raised", error)


def replayed(outcome: dict[str, Json]) -> Any:
    """Returns or raises as the function did."""
    __tracebackhide__ = True
    value = restored(outcome)
    if "raised" in outcome:
        raise value
    return value


def restored(outcome: dict[str, Json]) -> Any:
    """Raises ReplayError."""
    try:
        return _made(outcome.get("raised", outcome.get("returned")))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ReplayError(f"its recorded result cannot be made again: {error!r}") from None


def _checked(kind: str, value: Any) -> dict[str, Json]:
    restored(outcome := {kind: _stored(value, 0)})
    return outcome


def _bytes(value: bytes) -> Json:
    """As text where it is that, so that secrets in it are found."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return [base64.b64encode(value).decode()]


def _moment_text(value: Any) -> str:
    zone = getattr(getattr(value, "tzinfo", None), "key", "")
    return f"{value.isoformat()} {zone} {getattr(value, 'fold', 0) or ''}".rstrip()


def _moment(cls: Any, text: str) -> Any:
    written, zone, fold, *_ = *text.split(" "), "", ""
    value = cls.fromisoformat(written)
    value = value.replace(tzinfo=zoneinfo.ZoneInfo(zone)) if zone else value
    return value.replace(fold=1) if fold else value


def _row(cls: Any, pairs: Json) -> Any:
    names = ", ".join('null as "{}"'.format(name.replace('"', '""')) for name, _ in pairs)
    database = sys.modules["sqlite3"].connect(":memory:")
    row = cls(database.execute(f"select {names}"), tuple(value for _, value in pairs))
    database.close()
    return row


def _initialized(cls: Any, args: Json) -> Any:
    """These keep their arguments in fields of their own."""
    next(base for base in cls.__mro__ if base.__module__ == "builtins").__init__(
        error := cls.__new__(cls, *args), *args
    )
    return error


def _dict(cls: Any, pairs: Json) -> Any:
    (made := cls.__new__(cls)).update(pairs)
    return made


def _collection(base: Any) -> Callable[[Any, Json], Any]:
    def make(cls: Any, items: Json) -> Any:
        base.__init__(made := base.__new__(cls), items)
        return made

    return make


# For each kind of class: what it holds apart from its attributes, and how to make one that holds that.
_KINDS: list[tuple[Any, Callable[[Any], Any], Callable[[Any, Any], Any]]] = [
    (enum.Enum, lambda value: value.name, lambda cls, name: cls[name]),
    (OSError, lambda error: list(error.__reduce__()[1]), lambda cls, args: OSError.__new__(cls, *args)),
    (UnicodeError | SystemExit | StopIteration, lambda error: list(error.args), _initialized),
    (BaseException, lambda error: list(error.args), lambda cls, args: cls.__new__(cls, *args)),
    (datetime.date | datetime.time, _moment_text, _moment),
    (datetime.timedelta, lambda span: [span.days, span.seconds, span.microseconds], lambda cls, parts: cls(*parts)),
    (decimal.Decimal | pathlib.PurePath, str, lambda cls, text: cls(text)),
    (bytes, _bytes, lambda cls, t: bytes.__new__(cls, t.encode() if isinstance(t, str) else base64.b64decode(t[0]))),
    (str, str.__str__, str.__new__),
    (int, int.__repr__, int.__new__),
    (float, float.__repr__, float.__new__),
    (dict, lambda value: [list(pair) for pair in value.items()], _dict),
    (tuple, list, tuple.__new__),
    (frozenset, lambda items: sorted(items, key=repr), frozenset.__new__),
    (set, lambda items: sorted(items, key=repr), _collection(set)),
    (list, list, _collection(list)),
]
_WITHOUT_STATE = (enum.Enum, pathlib.PurePath)


def _kind_of(cls: type) -> tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]:
    if (cls.__module__, cls.__name__) == ("sqlite3", "Row"):
        return lambda row: [[name, row[name]] for name in row.keys()], _row  # noqa: SIM118
    if issubclass(cls, collections.defaultdict):
        raise TypeError("its factory is a function")
    if hasattr(cls, "__del__"):
        raise TypeError(f"a {cls.__name__} acts when it is dropped")
    found = ((held, make) for base, held, make in _KINDS if issubclass(cls, base))
    return next(found, (lambda value: None, lambda cls, _: object.__new__(cls)))


def _stored(value: Any, depth: int) -> Json:
    limits.NESTING.check(depth)
    cls, store = type(value), functools.partial(_stored, depth=depth + 1)
    if (
        value is None
        or cls in (bool, str)
        or (cls is int and abs(value) < 2**63)
        or (cls is float and math.isfinite(value))
    ):
        return value
    if cls is list:
        return list(map(store, value))
    if cls is dict and all(type(key) is str and key != _TYPE for key in value):
        return {key: store(item) for key, item in value.items()}
    name = f"{cls.__module__}:{cls.__qualname__}"
    try:
        held, make = _kind_of(_class(name))
        make(cls, held(value))
    except (AttributeError, LookupError, TypeError):
        raise ReplayError(f"a {cls.__name__} cannot be stored. Have it return plain data") from None
    state = {} if isinstance(value, _WITHOUT_STATE) else _attributes(value)
    return {_TYPE: name, "value": store(held(value)), **({"state": store(state)} if state else {})}


def _attributes(value: Any) -> dict[str, Any]:
    declared = (vars(base).get("__slots__", ()) for base in type(value).__mro__)
    slots = [name for names in declared for name in ([names] if isinstance(names, str) else names)]
    kept = (name for name in slots if name not in ("__dict__", "__weakref__") and hasattr(value, name))
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in kept}}


def _class(name: str) -> type:
    module, _, path = name.partition(":")
    found: Any = sys.modules[module]
    for step in path.split("."):
        found = vars(found)[step]
    if not isinstance(found, type):
        raise TypeError(f"{name} is no class")
    return found


def _made(data: Json) -> Any:
    if isinstance(data, list):
        return list(map(_made, data))
    if not isinstance(data, dict):
        return data
    if _TYPE not in data:
        return {key: _made(item) for key, item in data.items()}
    value = _kind_of(cls := _class(data[_TYPE]))[1](cls, _made(data["value"]))
    for name, item in _made(data.get("state", {})).items():
        if type(getattr(cls, name, None)).__name__ == "member_descriptor":
            object.__setattr__(value, name, item)
        else:
            vars(value)[name] = item
    return value
