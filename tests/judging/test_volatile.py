"""Generated values stand for each other one to one, wherever in a commit they are."""

import random
import uuid
from dataclasses import replace

import pytest

from pytest_replay import UUID, Http, Ignore, Normalized, Within, compare
from pytest_replay.cassette.events import Commit, Exchange, Response, Run

SIZE = 40
TOLERANCES = {"*.amount": Within(abs=0.1), "*.note": Ignore(), "*.text": Normalized()}


def ids(seed):
    dice = random.Random(seed)
    return [str(uuid.UUID(int=dice.getrandbits(128), version=4)) for _ in range(SIZE)]


def run_of(commits, generated):
    events = tuple(Commit(name=name, fields=fields) for name, fields in commits)
    return Run(events, minted={value.replace("-", ""): "" for value in generated})


def orders(generated, more):
    opened = [("open", {"id": value, "order": n, **more}) for n, value in enumerate(generated)]
    return opened, [("pay", {"id": value, "order": n}) for n, value in enumerate(generated)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {}),
        ({"total": 25}, {"total": 25.0}),
        ({"to": {"a": 1, "b": 2}}, {"to": {"b": 2, "a": 1}}),
        ({"amount": 1}, {"amount": 1.05}),
        ({"note": "a"}, {}),
        ({"text": "A b"}, {"text": "a  b"}),
    ],
)
def test_commits_in_another_order_keep_their_own_ids(old, new):
    opened, paid = orders(ids("golden"), old)
    golden = run_of(opened + paid, ids("golden"))
    opened, paid = orders(ids("candidate"), new)
    random.Random(0).shuffle(opened)
    marker = {"volatile": [UUID], "tolerances": TOLERANCES}
    assert compare(golden, run_of(opened + paid, ids("candidate")), **marker)
    paid[3][1]["id"], paid[4][1]["id"] = paid[4][1]["id"], paid[3][1]["id"]
    assert not compare(golden, run_of(opened + paid, ids("candidate")), **marker)


def test_writes_in_another_order_keep_their_own_keys():
    def run(keys, order):
        writes = [
            Exchange(method="POST", url="https://shop.test/pay", body={"key": key, "order": n}, response=Response(200))
            for key, n in zip(keys, order, strict=True)
        ]
        return replace(run_of([], keys), events=tuple(writes))

    golden, marker = run(ids("golden"), range(SIZE)), {"volatile": [UUID], "commits": [Http("POST */pay")]}
    assert compare(golden, run(ids("candidate"), reversed(range(SIZE))), **marker)
    assert not compare(golden, run(ids("candidate"), range(1, SIZE + 1)), **marker)


def same_id(old, new):
    return old["id"] == new["id"]


@pytest.mark.parametrize(
    ("fields", "tolerances"),
    [
        (lambda value, n: {"by_id": {value: n}}, {}),
        (lambda value, n: {"by_id": {value: n}}, {"pay.by_id.*": Within(abs=0.1)}),
        (lambda value, n: {"n": n, "order": {"id": value}}, {"pay.order": same_id}),
    ],
    ids=["a key", "a key above a tolerance", "below a function"],
)
def test_an_id_is_followed_into(fields, tolerances):
    def run(generated, paid):
        opened, _ = orders(generated, {})
        return run_of(opened + [("pay", fields(value, n)) for n, value in enumerate(paid)], generated)

    old, new = ids("golden"), ids("candidate")
    marker = {"volatile": [UUID], "tolerances": tolerances}
    assert compare(run(old, old), run(new, new), **marker)
    assert not compare(run(old, old), run(new, [new[1], new[0], *new[2:]]), **marker)
    assert not compare(run(old, old), run(new, [ids("a customer")[0], *new[1:]]), **marker)
