"""A reply's cookies, as they may be stored."""

import re
from email.utils import parsedate_tz

from pytest_replay.cassette.redaction import names, secrets
from pytest_replay.cassette.redaction.looks import MARK

_KEPT = ("domain", "httponly", "path", "secure")
_SESSION = re.compile(r"sess|sid|[cx]srf", re.IGNORECASE)


def stand_ins(set_cookie: str) -> tuple[str, ...]:
    """One for each line. It never expires, unless it was meant to delete its cookie."""
    return tuple(_stand_in(*map(str.strip, line.split(";"))) for line in set_cookie.split("\n") if "=" in line)


def _stand_in(pair: str, *attributes: str) -> str:
    name = pair.partition("=")[0]
    is_plain = not (_SESSION.search(name) or names.may_be_secret(name) or secrets.cookies([pair]))
    kept = [each for each in attributes if each.partition("=")[0].lower() in _KEPT]
    return "; ".join([pair if is_plain else f"{name}={MARK}", *kept, *["Max-Age=0"] * any(map(_deletes, attributes))])


def _deletes(attribute: str) -> bool:
    name, _, value = attribute.lower().partition("=")
    is_long_past = name == "expires" and (parsedate_tz(value) or [9999])[0] <= 2000
    return is_long_past or (name == "max-age" and value.startswith(("0", "-")))
