"""What a replayed function returned or raised comes back as it was."""

import collections
import dataclasses
import datetime
import decimal
import http
import json
import pathlib
import sqlite3
import subprocess
import uuid
import zoneinfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay.errors import ReplayError
from pytest_replay.formats.python import outcomes

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True, slots=True)
class Slip:
    amount: decimal.Decimal


def again(outcome):
    return outcomes.replayed(json.loads(json.dumps(outcome, allow_nan=False)))


PLAIN = st.one_of(st.none(), st.booleans(), st.integers(), st.text(), st.binary(), st.dates(), st.just("$type"))
VALUES = st.recursive(
    PLAIN | st.floats(allow_nan=False) | st.datetimes() | st.timedeltas() | st.decimals(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(PLAIN, inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_plain_data(value):
    assert repr(again(outcomes.returned(value))) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        Point(1, {2}),
        Slip(decimal.Decimal("1.10")),
        http.HTTPStatus.OK,
        pathlib.Path("a/b"),
        uuid.UUID(int=7),
        collections.OrderedDict(a=1),
        datetime.datetime(2026, 1, 15, tzinfo=datetime.UTC),
        datetime.datetime(2026, 1, 15, tzinfo=zoneinfo.ZoneInfo("Europe/Lisbon")),
        subprocess.CompletedProcess(["ls"], 0, b"a\n"),
    ],
    ids=repr,
)
def test_an_object(value):
    made = again(outcomes.returned(value))
    assert (type(made), repr(made)) == (type(value), repr(value))


def test_a_row_of_sqlite():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    assert dict(again(outcomes.returned(database.execute("select 1 as a, 'x' as b").fetchone()))) == {"a": 1, "b": "x"}
    database.close()


@pytest.mark.parametrize(
    "error",
    [
        subprocess.CalledProcessError(2, "ls", "out"),
        FileNotFoundError(2, "No such file", "a"),
        KeyError("a"),
        SystemExit(3),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
    ],
)
def test_an_exception(error):
    with pytest.raises(type(error)) as raised:
        again(outcomes.raised(error))
    assert (str(raised.value), vars(raised.value)) == (str(error), vars(error))


@pytest.mark.parametrize("name", ["os:system", "antigravity:fly", "subprocess:Popen", "builtins:type"])
def test_a_cassette_can_neither_import_nor_call(name):
    with pytest.raises(ReplayError, match="cannot be made again"):
        outcomes.restored({"returned": {"$type": name, "value": ["true"]}})
