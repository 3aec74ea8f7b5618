"""Pairing agrees with brute force."""

import itertools
import random
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay import Ignore, Normalized, Unordered, Within
from pytest_replay.cassette.events import Commit, Run
from pytest_replay.contract.marker import contract_of
from pytest_replay.judging.diff.commit_lists import CommitLists
from pytest_replay.judging.diff.fields import Fields
from pytest_replay.judging.diff.pairing import keeps_order, pair
from pytest_replay.judging.diff.run_diff import compare_run
from pytest_replay.judging.diff.volatile import Links

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def largest(left, right, fits, in_order=False):
    arrange = itertools.combinations if in_order else itertools.permutations
    for size in range(min(left, right), -1, -1):
        for chosen in itertools.combinations(range(left), size):
            if any(all(map(fits, chosen, partners)) for partners in arrange(range(right), size)):
                return size
    raise AssertionError


@seeded
@given(st.integers(0, 5), st.integers(0, 5), st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4))))
def test_the_matching_is_valid_and_as_large_as_any(left, right, edges):
    def fits(i, j):
        return (i, j) in edges

    pairs = pair([("left", i) for i in range(left)], [("right", j) for j in range(right)], fits)
    assert set(pairs.items()) <= edges
    assert len(set(pairs.values())) == len(pairs) == largest(left, right, fits)
    in_order = largest(left, right, fits, in_order=True)
    assert keeps_order(left, right, fits, in_order) and not keeps_order(left, right, fits, in_order + 1)


commits = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 3), st.booleans()), max_size=5)


@seeded
@given(commits, st.data(), st.booleans(), st.integers(0, 1), st.integers(0, 1))
def test_a_run_matches_exactly_when_brute_force_says_so(golden, data, strict, max_missing, max_extra):
    nudged = [(name, amount + data.draw(st.integers(-1, 2)), not note) for name, amount, note in golden]
    candidate = data.draw(st.permutations(nudged))[: data.draw(st.integers(3, 5))] + data.draw(commits)[:1]
    tolerances = {"*.amount": Within(abs=1), "*.note": Ignore()}
    marker = {"order": "strict" if strict else "any", "max_missing": max_missing, "max_extra": max_extra}

    def fits(i, j):
        return golden[i][0] == candidate[j][0] and abs(golden[i][1] - candidate[j][1]) <= 1

    def run(rows):
        return Run(tuple(Commit(name=name, fields={"amount": amount, "note": note}) for name, amount, note in rows))

    sizes = len(golden), len(candidate)
    paired = largest(*sizes, fits)
    by_name = sum(min(sum(c[0] == name for c in side) for side in (golden, candidate)) for name in "ab")
    expected = (
        paired == by_name
        and sizes[0] - paired <= max_missing
        and sizes[1] - paired <= max_extra
        and (not strict or largest(*sizes, fits, in_order=True) == paired)
    )
    contract = contract_of({"tolerances": tolerances, **marker})
    assert compare_run([run(golden)], run(candidate), contract).matches == expected


def run_of(rows):
    return Run(tuple(Commit(name="pay", fields=row) for row in rows))


def by_trying_all(table):
    """The size of the largest matching, and of the largest that keeps the order."""
    partner = {}

    def place(i, seen):
        for j in (j for j, fits in enumerate(table[i]) if fits and j not in seen):
            seen.add(j)
            if j not in partner or place(partner[j], seen):
                partner[j] = i
                return True
        return False

    best = [0] * (len(table[0]) + 1)
    for row in table:
        above, best = best, [0]
        for j, fits in enumerate(row):
            best.append(max(above[j] + fits, above[j + 1], best[j]))
    return sum(place(i, set()) for i in range(len(table))), best[-1]


MANY = {
    "numbers": (Within(abs=0.1), lambda n: [n / 10, str(n / 10), n / 10, None if n % 7 == 0 else n / 10]),
    "shares": (Within(rel=0.1), lambda n: [n - 20, float(n - 20)]),
    "times": (Within(abs=timedelta(minutes=1)), lambda n: [f"2026-01-01T10:{n:02}Z", f"2026-01-01T11:{n:02}+01:00"]),
    "dates": (Within(abs=timedelta(days=1)), lambda n: [f"202601{n % 28 + 1:02}", f"2026-01-{n % 28 + 1:02}"]),
    "nested": (Within(abs=1), lambda n: [{"a": [n % 3, n]}, {"a": [n]}, n]),
    "texts": (Normalized(), lambda n: [f"A {n}", f"a  {n}", n]),
    "sets": (Unordered(), lambda n: [[n, [1, 2]], [[2, 1.0], n], [n, [True, 2]]]),
    "custom": (lambda old, new: old - new in (0, 1, 5), lambda n: [n]),
}


@pytest.mark.parametrize("kind", MANY)
def test_the_short_cuts_for_many_commits_lose_no_pair(kind):
    tolerance, forms = MANY[kind]
    contract = contract_of({"tolerances": {"pay.value": tolerance, "pay.note": Ignore()}, "order": "strict"})
    fields = Fields(contract.tolerances, Links(Run(), Run(), contract))
    for seed in range(12):
        dice = random.Random(seed)
        old = sorted(dice.choices(range(50), k=60))
        new = [n + dice.choice([0, 0, 1]) if dice.random() < 0.7 else dice.randrange(58) for n in old]
        new = sorted(new) if seed % 2 else new
        old, new = ([{"value": dice.choice(forms(n)), "note": dice.randrange(2)} for n in side] for side in (old, new))
        paired, in_order = by_trying_all([[fields.same(a, b, ("pay",)) for b in new] for a in old])
        lists = CommitLists(run_of(old).commits, run_of(new).commits, fields)
        assert len(lists._pairs) == paired
        assert any(each.kind == "order" for each in lists.differences(strict_order=True)) == (in_order < paired)


@pytest.mark.parametrize("amount", [lambda n: n, lambda n: n % 3, lambda n: n / 100], ids=["apart", "few", "dense"])
def test_ten_times_the_commits_take_about_ten_times_the_comparisons(amount, monkeypatch):
    asked = []
    same = Fields.same
    monkeypatch.setattr(Fields, "same", lambda *given: asked.append(1) or same(*given))
    contract = contract_of({"tolerances": {"pay.amount": Within(abs=0.05), "pay.id": Ignore()}})

    def comparisons(size):
        asked.clear()
        old = [{"amount": amount(n), "id": n} for n in range(size)]
        new = [{"amount": amount(n) + 0.01 if n % 100 else amount(size - 1 - n), "id": -n} for n in range(size)]
        new[0]["amount"] = -9
        assert not compare_run([run_of(old)], run_of(new), contract).matches
        return len(asked)

    assert comparisons(5000) < 25 * comparisons(500)
