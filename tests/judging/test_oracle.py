"""Verdicts on many commits agree with a slow reading of the manual that shares no code with the product."""

import functools
import random
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import permutations

import pytest

from pytest_replay import UUID, Ignore, Normalized, Unordered, Within, compare
from pytest_replay.cassette.events import Commit, Run

SEEDS = range(12)
SIZE = 45  # the short cuts begin at 32 commits a side
ABSENT = object()
number = functools.cache(Fraction)


def exact(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(exact(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(exact, old, new))
    return isinstance(old, bool) == isinstance(new, bool) and old == new


def within(absolute, share="0"):
    def fits(old, new):
        try:
            golden, candidate = number(str(old)), number(str(new))
        except ValueError:
            return exact(old, new)
        return abs(golden - candidate) <= max(number(absolute), abs(golden) * number(share))

    return fits


def near_in_time(**limit):
    def fits(old, new):
        try:
            return abs(datetime.fromisoformat(old) - datetime.fromisoformat(new)) <= timedelta(**limit)
        except TypeError:
            return exact(old, new)

    return fits


def same_words(old, new):
    if isinstance(old, str) and isinstance(new, str):
        return old.lower().split() == new.lower().split()
    return exact(old, new)


def in_any_order(fits):
    def same_items(old, new):
        if isinstance(old, list) and isinstance(new, list):
            return len(old) == len(new) and any(all(map(fits, old, order)) for order in permutations(new))
        return exact(old, new)

    return same_items


def a_little_more(old, new):
    return type(old) is type(new) is int and new - old in (1, 5)


def same_point(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return within("1")(old["x"], new["x"]) and within("2")(old["y"], new["y"])
    return exact(old, new)


# Tolerances, what they should allow, and the ways to write the nth value.
KINDS = {
    "exact": ({}, exact, lambda n: [n, float(n), {"a": n, "b": [1]}, {"b": [1.0], "a": n}, {"a": n, "b": [True]}]),
    "abs": ({"pay.v": Within(abs=0.1)}, within("0.1"), lambda n: [n / 10, str(n / 10), f"{n / 10:.3f}"]),
    "rel": ({"pay.v": Within(rel=0.1)}, within("0", "0.1"), lambda n: [n - 12, float(n - 12), str(n - 12)]),
    "both": ({"*.v": Within(abs=1, rel=0.2)}, within("1", "0.2"), lambda n: [n - 12]),
    "huge": ({"pay.v": Within(abs=1)}, within("1"), lambda n: [10**30 + n, str(10**30 + n)]),
    "times": (
        {"pay.v": Within(abs=timedelta(minutes=1))},
        near_in_time(minutes=1),
        lambda n: [f"2026-01-01T10:{n:02}Z", f"2026-01-01T11:{n:02}+01:00", f"2026-01-01T10:{n:02}"],
    ),
    "dates": (
        {"pay.v": Within(abs=timedelta(days=1))},
        near_in_time(days=1),
        lambda n: [f"202601{n % 28 + 1:02}", f"2026-01-{n % 28 + 1:02}"],
    ),
    "texts": ({"pay.v": Normalized()}, same_words, lambda n: [f"A {n % 2}", f" a  {n % 2}"]),
    "sets": ({"pay.v": Unordered()}, in_any_order(exact), lambda n: [[n % 2, 1, 1], [1.0, n % 2, 1], [1, True, n % 2]]),
    "near sets": (
        {"pay.v": Unordered(), "pay.v.*": Within(abs=1)},
        in_any_order(within("1")),
        lambda n: [[n, n + 1], [n + 1, n], [n + 2, n]],
    ),
    "points": (
        {"pay.v": Within(abs=1), "pay.v.y": Within(abs=2)},
        same_point,
        lambda n: [{"x": n, "y": n % 5}, {"y": n % 3, "x": n}],
    ),
    "function": ({"pay.v": a_little_more}, lambda old, new: exact(old, new) or a_little_more(old, new), lambda n: [n]),
}
ODD = [ABSENT, None, True, "1", "NaN", "nan"]


def most_pairs(table):
    partner = {}

    def place(i, seen):
        for j, fits in enumerate(table[i]):
            if fits and j not in seen:
                seen.add(j)
                if j not in partner or place(partner[j], seen):
                    partner[j] = i
                    return True
        return False

    return sum(place(i, set()) for i in range(len(table)))


def most_pairs_in_order(table):
    best = [0] * (len(table[0]) + 1)
    for row in table:
        above, best = best, [0]
        for j, fits in enumerate(row):
            best.append(max(above[j] + fits, above[j + 1], best[j]))
    return best[-1]


def sides(dice, forms, fits, odd):
    """Values that fit one by one, until some are spoilt, dropped, repeated or moved."""
    old = [dice.choice(odd if dice.random() < 0.1 else forms(n)) for n in dice.choices(range(25), k=SIZE)]
    every = [value for n in range(30) for value in forms(n)] + odd
    new = [dice.choice([each for each in every if fits(value, each)]) for value in old]
    for _ in range(dice.choice([0, 0, 1, 2, 30])):
        new[dice.randrange(SIZE)] = dice.choice(every)
    for side in (old, new):
        for _ in range(dice.choice([0, 0, 1, 2])):
            side.insert(dice.randrange(SIZE), dice.choice(side))
    if dice.random() < 0.4:
        dice.shuffle(new)
    return old, new


def run_of(values, source, dice, with_ids):
    commits = []
    for value in values:
        fields = {"note": dice.randrange(3)} if value is ABSENT else {"v": value, "note": dice.randrange(3)}
        if with_ids:
            fields["at"] = "Order 00000000-0000-4000-8000-000000000000"
        commits.append(Commit(name="pay", fields=fields, source=source))
    return Run(tuple(commits))


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_is_that_of_trying_every_pair(kind):
    tolerances, allows, forms = KINDS[kind]
    odd = [ABSENT, None, True] if kind in ("times", "dates") else ODD
    verdicts = set()
    for seed in SEEDS:
        dice = random.Random(f"{kind} {seed}")
        source, with_ids = dice.choice(["tool", "declared"]), dice.random() < 0.3

        def fits(old, new, nothing=(ABSENT, None) if source == "tool" else (ABSENT,)):
            if old in nothing or new in nothing:
                return old in nothing and new in nothing
            return allows(old, new)

        old, new = sides(dice, forms, fits, odd)
        table = [[fits(a, b) for b in new] for a in old]
        paired, in_order = most_pairs(table), most_pairs_in_order(table)
        runs = [run_of(side, source, dice, with_ids) for side in (old, new)]
        for order, max_missing, max_extra in [("any", 0, 0), ("any", 2, 1), ("strict", 0, 0), ("strict", 1, 2)]:
            expected = (
                paired == min(len(old), len(new))  # a changed commit is not one missing and one extra
                and len(old) - paired <= max_missing
                and len(new) - paired <= max_extra
                and (order == "any" or in_order == paired)
            )
            marker = {"order": order, "max_missing": max_missing, "max_extra": max_extra}
            marker |= {"tolerances": {**tolerances, "pay.note": Ignore()}, "volatile": [UUID] if with_ids else []}
            assert compare(*runs, **marker).passed == expected, (seed, marker)
            verdicts.add(expected)
    assert verdicts == {True, False}
