"""Dataclasses to JSON data and back, checked against their type hints."""

import dataclasses
import functools
import sys
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from pytest_replay.formats.values import Json

T = TypeVar("T")
_Decoder = Callable[[Json, str], Any]
_LARGEST = 10**18  # sums and means of such numbers are still floats


@functools.cache
def _defaults(cls: type) -> dict[str, Any]:
    return {
        f.name: f.default if f.default_factory is dataclasses.MISSING else f.default_factory()
        for f in dataclasses.fields(cls)
    }


def to_data(value: Any) -> Json:
    """Fields that hold their default are left out."""
    if isinstance(value, tuple):
        return [to_data(item) for item in value]
    if isinstance(value, dict) and dataclasses.is_dataclass(next(iter(value.values()), None)):
        return {key: to_data(item) for key, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    cls: type = type(value)
    return {
        name: to_data(item) for name, default in _defaults(cls).items() if (item := getattr(value, name)) != default
    }


def from_data(cls: type[T], data: Json) -> T:
    """Raises ValueError, naming the field, where `data` does not fit. Unknown keys are passed over."""
    hint: Any = cls
    result: T = _decoder(hint)(data, cls.__name__)
    return result


def _expect(value: Json, kind: Any, where: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{where} has the wrong type ({type(value).__name__})")
    return value


@functools.cache
def _decoder(hint: Any) -> _Decoder:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return lambda value, where: value
    if origin in (types.UnionType, typing.Union):
        inner = _decoder(args[0])
        return lambda value, where: None if value is None else inner(value, where)
    if origin is Literal:
        return functools.partial(_one_of, args)
    if origin is tuple:
        item = _decoder(args[0])
        return lambda value, where: tuple(item(each, where) for each in _expect(value, list, where))
    if origin is dict and args[1] is Any:
        return lambda value, where: _expect(value, dict, where)
    if origin is dict:
        entry = _decoder(args[1])
        return lambda value, where: {k: entry(v, where) for k, v in _expect(value, dict, where).items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _instance_decoder(hint)
    if hint in (int, float):
        return _number_decoder((int, hint))
    return lambda value, where: _expect(value, hint, where)


def _number_decoder(kinds: tuple[type, ...]) -> _Decoder:
    def decode(value: Json, where: str) -> Any:
        if abs(value if type(value) in kinds else _expect(value, kinds, where)) > _LARGEST:
            raise ValueError(f"{where} is too large")
        return value

    return decode


def _one_of(choices: tuple[Any, ...], value: Json, where: str) -> Any:
    if value not in choices:
        raise ValueError(f"{where} is {value!r:.40}, not one of {', '.join(choices)}")
    return value


def _instance_decoder(cls: type) -> _Decoder:
    hints = typing.get_type_hints(cls)
    # Calling `cls` is slow unless the names are interned.
    fields = {name: (sys.intern(name), _enough(hint), _decoder(hint), repr(name)) for name, hint in hints.items()}
    required = dict.fromkeys(name for name, default in _defaults(cls).items() if default is dataclasses.MISSING).keys()

    def decode(value: Json, where: str) -> Any:
        if not isinstance(value, dict) or not value.keys() >= required:
            _expect(value, dict, where)
            raise ValueError(f"{where} lacks {next(name for name in required if name not in value)!r}")
        given = {}
        for key, item in value.items():
            if key in fields:
                name, enough, decoder, shown = fields[key]
                given[name] = item if type(item) is enough else decoder(item, shown)
        return cls(**given)

    return decode


def _enough(hint: Any) -> type | None:
    """The type of which every value fits `hint` as it is."""
    if hint in (str, str | None):
        return str
    return dict if hint in (Json, dict[str, Json]) else None
