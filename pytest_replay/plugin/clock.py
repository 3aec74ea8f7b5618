"""The ini key `replay_clock`."""

import datetime
import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import pytest

# These sign requests, judge when a token expires, or time the tests.
_ON_REAL_TIME = frozenset(
    "_pytest aiobotocore authlib azure botocore filelock google.auth google.oauth2 httpx_auth jose jwt msal oauthlib "
    "openai.auth pytest_timeout requests_aws4auth trustme".split()
)


def clock_of(config: pytest.Config) -> AbstractContextManager[None]:
    if not (text := config.getini("replay_clock")):
        return nullcontext()
    try:
        start = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise pytest.UsageError(f"replay_clock takes a time such as 2026-01-15T09:00:00Z, not {text!r}") from None
    return _ticking_from(start if start.tzinfo else start.replace(tzinfo=datetime.UTC))


@contextmanager
def _ticking_from(start: datetime.datetime) -> Iterator[None]:
    import time_machine

    with _in_zone_of(start), time_machine.travel(start.timestamp(), tick=True) as traveller:
        travelled, real = traveller.time_ns, time_machine.escape_hatch.time.time_ns
        vars(traveller)["time_ns"] = lambda: real() if _wants_real_time() else travelled()
        yield


def _wants_real_time() -> bool:
    """By the nearest caller outside the standard library."""
    frame = sys._getframe(2)
    while (names := str(frame.f_globals.get("__name__")).split("."))[0] in sys.stdlib_module_names and frame.f_back:
        frame = frame.f_back
    return names[0] in _ON_REAL_TIME or ".".join(names[:2]) in _ON_REAL_TIME


@contextmanager
def _in_zone_of(start: datetime.datetime) -> Iterator[None]:
    """Or the same moment would be another day elsewhere. POSIX counts an offset westward."""
    offset, before = f"{start:%z}", os.environ.get("TZ")
    west = f"{'-' if offset[0] == '+' else '+'}{offset[1:3]}:{offset[3:5]}"
    _set_zone(f"<{offset}>{west}" if start.utcoffset() else "UTC")
    try:
        yield
    finally:
        _set_zone(before)


def _set_zone(zone: str | None) -> None:
    os.environ.pop("TZ", None)
    os.environ.update({} if zone is None else {"TZ": zone})
    getattr(time, "tzset", bool)()
