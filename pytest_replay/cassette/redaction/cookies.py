"""A reply's cookies, as they may be stored."""

import re
from email.utils import parsedate_tz

from pytest_replay.cassette.redaction import names, secrets
from pytest_replay.cassette.redaction.looks import MARK

_KEPT = ("domain", "httponly", "path", "secure")
_SETTING = re.compile(r"[A-Za-z_-]{0,7}|\d{1,3}")  # as in lang=en


def stand_ins(set_cookie: str) -> tuple[str, ...]:
    """One for each line. It never expires, unless it was meant to delete its cookie."""
    return tuple(_stand_in(*map(str.strip, line.split(";"))) for line in set_cookie.split("\n") if "=" in line)


def _stand_in(pair: str, *attributes: str) -> str:
    name, _, value = pair.partition("=")
    is_plain = _SETTING.fullmatch(value) and not names.may_be_secret(name) and not secrets.cookies([pair])
    kept = [each for each in attributes if each.partition("=")[0].lower() in _KEPT]
    return "; ".join([pair if is_plain else f"{name}={MARK}", *kept, *["Max-Age=0"] * any(map(_deletes, attributes))])


def _deletes(attribute: str) -> bool:
    name, _, value = attribute.lower().partition("=")
    is_long_past = name == "expires" and (parsedate_tz(value) or [9999])[0] <= 2000
    return is_long_past or (name == "max-age" and value.startswith(("0", "-")))
