"""How far a field may move and still count as the same."""

import abc
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Context, Decimal, InvalidOperation
from functools import cached_property
from typing import Any

from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json

_ARITHMETIC = Context(prec=100, Emin=-999_999, Emax=999_999, traps=[])  # the application may have coarsened its own
_BASIC_DATE = re.compile(r"\d{4}(0[1-9]|1[0-2])[0-3]\d")


class Tolerance:
    """`str()` of one says what it allows."""


class Test(Tolerance, abc.ABC):
    """A tolerance that judges two values."""

    @abc.abstractmethod
    def _allows(self, golden: Json, candidate: Json) -> bool: ...


@dataclass(frozen=True)
class Ignore(Tolerance):
    """Any value, or none."""

    def __str__(self) -> str:
        return "anything"


@dataclass(frozen=True)
class Unordered(Tolerance):
    """The same items in any order. Repeats count."""

    def __str__(self) -> str:
        return "the same items in any order"


@dataclass(frozen=True)
class Normalized(Test):
    """The same text apart from case, spacing and Unicode form."""

    def _allows(self, golden: Json, candidate: Json) -> bool:
        both_text = isinstance(golden, str) and isinstance(candidate, str)
        return both_text and normalized(golden) == normalized(candidate)

    def __str__(self) -> str:
        return "other case or spacing"


def normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).split())


@dataclass(frozen=True, kw_only=True)
class Within(Test):
    """Numbers or numeric strings within `abs`, or within the share `rel` of the golden, whichever is wider.

    The arithmetic is decimal. With a `timedelta` for `abs`: ISO 8601 times, or seconds since the epoch.
    """

    abs: float | Decimal | timedelta | None = None
    rel: float | Decimal | None = None

    def __post_init__(self) -> None:
        if self.abs is None and self.rel is None:
            raise TypeError("Within needs abs=, rel= or both, as in Within(abs=0.01)")
        if isinstance(self.abs, timedelta) and self.rel is not None:
            raise TypeError("Within takes no rel= beside a timedelta")
        for name, given in (("abs", self._absolute), ("rel", self.rel)):
            number = None if isinstance(given, str) else _decimal(given)
            if given is not None and (number is None or number < 0):
                raise ValueError(f"Within({name}=...) takes a number that is not negative, not {given!r}")

    @property
    def _absolute(self) -> float | Decimal | None:
        return self.abs.total_seconds() if isinstance(self.abs, timedelta) else self.abs

    @cached_property
    def _bounds(self) -> tuple[Decimal, Decimal]:
        return _decimal(self._absolute) or Decimal(0), _decimal(self.rel) or Decimal(0)

    def _number(self, value: Json) -> Decimal | None:
        """As a time, "20260101" is a date. In seconds, the whole year would lie within an hour."""
        is_date = isinstance(self.abs, timedelta) and isinstance(value, str) and _BASIC_DATE.fullmatch(value)
        return None if is_date else _decimal(value)

    def _allows(self, golden: Json, candidate: Json) -> bool:
        old, new = self._number(golden), self._number(candidate)
        if old is not None and new is not None:
            absolute, share = self._bounds
            gap = _ARITHMETIC.subtract(new, old).copy_abs()
            return gap <= max(absolute, _ARITHMETIC.multiply(old.copy_abs(), share))
        if not isinstance(self.abs, timedelta):
            return False
        try:
            return abs(datetime.fromisoformat(candidate) - datetime.fromisoformat(golden)) <= self.abs
        except (TypeError, ValueError):  # not times, or only one has a time zone
            return False

    def _span(self, value: Json) -> tuple[float, float] | None:
        """Where a value lies on a line, and a little more than how far it reaches. None where it is no number or time.

        Raises ValueError for one that has no single place.
        """
        number = value if type(value) in (int, float) else self._number(value)
        if isinstance(self.abs, timedelta) and isinstance(value, str):
            if number is not None:
                raise ValueError("digits may be seconds or a time")
            with suppress(ValueError):
                time = datetime.fromisoformat(value)
                number = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        if number is None:
            return None
        if not -(10**200) < number < 10**200:
            raise ValueError("too large for a float")
        place = float(number)
        reach = max(float(self._absolute or 0), abs(place) * float(self.rel or 0))
        return place, reach + (reach + abs(place)) * 1e-14 + 1e-300  # more than rounding can lose

    def __str__(self) -> str:
        bounds = [] if self.abs is None else [f"±{self.abs}"]
        if self.rel is not None:
            bounds.append(f"±{float(self.rel) * 100:g}%")
        return " or ".join(bounds)


def _decimal(value: object) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | str):
        return None
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 10_000 else None


@dataclass(frozen=True)
class Custom(Test):
    """The user's own `(golden, candidate) -> bool`. It sees the whole value at its path."""

    function: Callable[[Any, Any], object]

    def _allows(self, golden: Json, candidate: Json) -> bool:
        return bool(call_user(self.function, "the tolerance", golden, candidate))

    def __str__(self) -> str:
        return f"what {name_of(self.function)} accepts"


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def call_user(function: Callable[..., Any], role: str, *values: Any) -> Any:
    """Call the user's function. One that crashes has not judged, so that is an error."""
    try:
        return function(*values)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest.fail() raises no Exception, and would end the session
        given = ", ".join(f"{value!r:.200}" for value in values)
        raise ReplayError(f"{role} {name_of(function)}({given}) raised {error!r}") from error
