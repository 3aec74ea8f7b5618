"""Pairing agrees with brute force."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay import Ignore, Within
from pytest_replay.cassette.events import Commit, Run
from pytest_replay.compare.contract import contract_of
from pytest_replay.compare.pairing import pair
from pytest_replay.compare.runs import compare_run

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
