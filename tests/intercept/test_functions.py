"""A function is seen however it is held, and its arguments become stable data."""

import asyncio
import dataclasses
import datetime
import enum
import functools
import inspect
import sqlite3
from contextlib import contextmanager, nullcontext
from decimal import Decimal
from unittest.mock import Mock

import pydantic
import pytest

from pytest_replay import Call
from pytest_replay.contract.functions import target_of
from pytest_replay.errors import ReplayError
from pytest_replay.formats.http_bodies import fields_of
from pytest_replay.formats.python.plain import plain
from pytest_replay.intercept.effects.functions import intercepted
from pytest_replay.session.calls.function_calls import Observation


def refund(order: str, amount: float = 5) -> str:
    """Refund an order."""
    return f"{order} {amount}"


def anything(a, /, b=2, *rest, c=3, **more):
    return a, b, rest, c, more


class Base:
    async def pay(self, amount):
        return amount


class Shop(Base):
    async def pay(self, amount):
        return await super().pay(amount) + 1


@contextmanager
def watching(entry):
    target, seen = target_of(entry if isinstance(entry, Call) else Call(entry)), []
    observation = Observation(nullcontext(), target.run, target.returns)
    with intercepted(target.function, lambda _, fields, receiver: seen.append(fields) or observation):
        yield seen


def test_aliases_are_seen_with_defaults_and_the_function_is_unchanged():
    table, partial, signature = {"tool": refund}, functools.partial(refund, "p"), inspect.signature(refund)
    with watching(refund) as seen:
        assert (table["tool"]("t", amount=1), partial()) == ("t 1", "p 5")
        assert inspect.signature(refund) == signature
        assert "Refund an order" in inspect.getsource(refund)
    refund("after")
    assert seen == [{"order": "t", "amount": 1}, {"order": "p", "amount": 5}]


def test_every_kind_of_parameter_is_passed_on():
    with watching(anything) as seen:
        assert anything(1, 7, 8, c=9, d=0) == (1, 7, (8,), 9, {"d": 0})
    assert seen == [{"a": 1, "b": 7, "rest": (8,), "c": 9, "d": 0}]


def test_an_async_method_is_seen_without_self_and_can_be_held_back():
    bound = Shop().pay
    with watching(bound) as seen:
        assert inspect.iscoroutinefunction(bound)
        assert asyncio.run(bound(1)) == 2
    with watching(Call(Shop.pay, run=False, returns="held")):
        assert asyncio.run(bound(1)) == "held"
    assert seen == [{"amount": 1}]


def test_wrappers_and_frameworks_tools_lead_to_the_function():
    from agents import function_tool
    from langchain_core.tools import tool
    from pydantic_ai import Tool

    def without_wraps(function):
        return lambda *args, **kwargs: function(*args, **kwargs)

    for wrap in (tool, function_tool, Tool, functools.cache, functools.partial, staticmethod, without_wraps):
        assert target_of(Call(wrap(refund))).function is refund


@pytest.mark.parametrize("entry", [len, Mock(), Shop, 7, lambda: (yield), lambda: 1])
def test_what_cannot_be_intercepted_or_named_is_refused(entry):
    with pytest.raises(ReplayError, match="commits=|the marker cannot"):
        target_of(Call(entry))


def test_arguments_become_data_that_is_the_same_on_each_run():
    class Colour(enum.StrEnum):
        RED = "red"

    class Model(pydantic.BaseModel):
        price: Decimal

    class Order:
        def __init__(self):
            self.amount, self.me, self.db = 25, self, sqlite3.connect(":memory:")

    point = dataclasses.make_dataclass("Point", ["x"])(float("nan"))
    given = [Colour.RED, Model(price="1.10"), Order(), point, {2, 1}, {1: b"\xff"}, datetime.date(2026, 1, 2), object()]
    assert plain(given) == [
        "red",
        {"price": 1.1},
        {"amount": 25, "me": "<Order>", "db": "<Connection>"},
        {"x": "nan"},
        [1, 2],
        {"1": "base64:/w=="},
        "2026-01-02",
        "<object>",
    ]
    assert plain(Decimal("0.10000000000000000001")) == "0.10000000000000000001"


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (b"amount=25&meta[order]=1042", {"amount": "25", "meta": {"order": "1042"}}),
        (b"items%5B0%5D%5Bp%5D=a&items[1][p]=b", {"items": [{"p": "a"}, {"p": "b"}]}),
        (b"to=a&to=b&tag[]=x&tag[]=y&empty=", {"to": ["a", "b"], "tag": ["x", "y"], "empty": ""}),
        (b"a=1&a[b]=2", {"a": {"": "1", "b": "2"}}),
        (b'{"amount": 25}', {"amount": 25}),
        (b'{"amount": 25', '{"amount": 25'),
    ],
)
def test_a_form_body_is_read_into_nested_fields(content, fields):
    assert fields_of(content, "application/x-www-form-urlencoded") == fields
