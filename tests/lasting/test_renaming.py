"""A test that has lost its cassette, or whose call a cache gave to another."""

import pytest

TEST = """
import functools, pytest, shop
from pytest_replay import replay

@replay
@pytest.mark.parametrize("a, b", [(1, 2), (3, 4)], ids=["1-2", "3-4"])
def test_old(a, b):
    shop.agent("The same start")
    shop.agent(f"Order {a}")
"""
EDITS = {
    "name": lambda project: project.edit("test_it.py", "test_old", "test_new"),
    "ids": lambda project: project.edit("test_it.py", '"1-2", "3-4"', '"4-3", "2-1"'),
    "file": lambda project: (project.folder / "test_it.py").rename(project.folder / "test_other.py"),
}


@pytest.mark.parametrize(("edit", "options"), [*((each, []) for each in EDITS), ("name", ["-p", "xdist", "-n", "2"])])
def test_each_is_offered_the_orphan_that_it_replays(project, provider, edit, options):
    project.write("test_it.py", TEST)
    project.record()
    provider.requests.clear()
    EDITS[edit](project)
    offered = project.pytest(*options).expect("unrecorded", "test_old[1-2].jsonl, which has lost", "test_old[3-4]")
    project.follow(offered).expect("same", "was moved here")
    tests = project.pytest("--replay-move", *options).expect("same").tests
    assert len(project.cassettes()) == 2 and provider.requests == []
    assert all(test["id"] in path.read_text() for test, path in zip(tests, project.cassettes(), strict=True))


def test_neither_anothers_cassette_nor_one_that_does_not_fit_is_offered(project):
    project.write("test_it.py", TEST)
    project.record()
    project.write("test_it.py", TEST + TEST.replace("test_old", "test_copy"))
    assert "lost its" not in project.pytest("--replay-move", "-k", "copy").expect("unrecorded").text
    project.write("test_it.py", TEST.replace("test_old", "test_new").replace("Order", "Ticket"))
    assert "lost its" not in project.pytest("--replay-move").expect("unrecorded").text


def test_a_call_that_a_cache_gave_to_the_first_test(project):
    tests = "".join(f"@replay\ndef test_{n}():\n    warm(); shop.agent('{n}')\n" for n in ("first", "second"))
    project.write(
        "test_it.py", TEST.partition("@replay")[0] + "warm = functools.cache(lambda: shop.agent('Warm'))\n" + tests
    )
    project.record()
    project.pytest("-k", "second").expect("stale", "the cassette of test_it.py::test_first holds this request")
