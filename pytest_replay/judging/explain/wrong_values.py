"""Values that are plainly not the golden's, and of the same kind, so that a tolerance has to judge them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal

from pytest_replay.formats.values import Json, Place

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
_OTHER_TEXT = "something else"


def with_value(whole: Json, keys: Place, value: Json) -> Json:
    if not keys:
        return value
    copy = whole.copy()
    copy[keys[0]] = with_value(whole[keys[0]], keys[1:], value)
    return copy


def wrong_values(value: Json) -> list[Json]:
    """A number is tried too large and too small, as a tolerance may be loose in one direction only."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        number = Decimal(str(value))
        return [type(value)(each) for each in ([number * 10, Decimal(0)] if number else [Decimal(100)])]
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):
            return [(datetime.fromisoformat(value) + timedelta(days=30)).isoformat()]
    if isinstance(value, list | dict):
        return [[_OTHER_TEXT] if isinstance(value, list) else {"other": _OTHER_TEXT}]
    return [_OTHER_TEXT if value != _OTHER_TEXT else "another text"]
