"""What is read of the objects in a commit's arguments."""

import dataclasses
import decimal
import functools
import sqlite3
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest
import requests

from pytest_replay.formats.python.objects import read_fields


@dataclasses.dataclass
class Slip:
    kind: str = "refund"

    @functools.cached_property
    def label(self):
        return self.kind.title()


class Money(decimal.Decimal):
    pass


# As an installed package's, whose name is also that of a way to reach a database.
Transaction = type("Transaction", (), {"__module__": "requests"})


def holding(value, amount):
    value.amount = amount
    return value


def letter(amount):
    (message := MIMEMultipart()).attach(MIMEText(f"Thanks for waiting... {amount}"))
    return message


MAKERS = [*(lambda n, cls=cls: holding(cls(), n) for cls in (Slip, Money, Transaction)), letter]


@pytest.mark.parametrize("make", MAKERS, ids=["dataclass", "decimal", "transaction", "email"])
def test_an_amount_is_read_and_nothing_else_varies(make):
    same, again, other = (read_fields({"it": make(amount)}) for amount in (25, 25, 250))
    assert same == again != other and not same[1]


def test_a_cached_property_and_a_handle_are_no_data():
    asked = Slip()
    assert asked.label and read_fields({"it": asked}) == read_fields({"it": Slip()})
    handles = {"web": requests.Session(), "db": sqlite3.connect(":memory:")}
    assert read_fields(handles) == ({"web": "<Session>", "db": "<Connection>"}, {})
