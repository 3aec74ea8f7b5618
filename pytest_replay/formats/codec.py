"""Dataclasses to JSON data and back, checked against their type hints."""

import dataclasses
import functools
import re
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

from pytest_replay.formats.values import Json

T = TypeVar("T")
# Numbers whose sums and means are still floats.
Int: TypeAlias = Annotated[int, msgspec.Meta(ge=-(10**18), le=10**18)]
Float: TypeAlias = Annotated[float, msgspec.Meta(ge=-(10**18), le=10**18)]
_MISSING = re.compile("missing required field `(.*?)(`|$)")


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
    try:
        return msgspec.convert(data, cls)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).removesuffix("`").partition(" - at `$.")
        where = repr(path.rpartition(".")[2]) if path else cls.__name__
        if missing := _MISSING.search(cause):
            raise ValueError(f"{where} lacks {missing[1]!r}") from None
        is_large = "<=" in cause or ">=" in cause or "out of range" in cause
        raise ValueError(
            f"{where} is too large" if is_large else f"{where} has the wrong type or value ({cause:.100})"
        ) from None
