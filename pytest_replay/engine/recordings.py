"""Pairs the tests of two recordings, and checks what the user asked of them."""

import fnmatch
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_replay.cassette.events import Cassette, Commit, Reject
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.prose import ProseReader
from pytest_replay.engine.stored_comparison import compare_cassettes, stored_marker
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import did_you_mean
from pytest_replay.judging.gates.base import GateSettings
from pytest_replay.judging.result import Result
from pytest_replay.judging.rule_checks import idle_rule
from pytest_replay.judging.stored_runs import with_commits


def compare_sets(
    goldens: Sequence[Cassette],
    candidates: Sequence[Cassette],
    name: str,
    given: Mapping[str, Any],
    folders: tuple[bool, bool] = (False, False),
    gate: str = "strict",
    reader: ProseReader | None = None,
) -> Iterator[Result]:
    """Pairs by test id. A side that is one cassette, and not a folder, picks its test out of the other side."""
    many_old, many_new = folders[0] or len(goldens) != 1, folders[1] or len(candidates) != 1
    if not (many_old or many_new):
        yield compare_cassettes(goldens[0], candidates[0], name, given, gate, reader=reader)
        return
    old, new = _by_test(goldens, "golden"), _by_test(candidates, "candidate")
    marked = {test: given.get("gate", stored_marker(old[test], new[test]).get("gate")) for test in old if test in new}
    gates = {test: str(GateSettings(gate).chosen(each)) for test, each in marked.items()}
    peers = Counter(gates.values())
    for test in old | new:
        if test in old and test in new:
            yield compare_cassettes(old[test], new[test], name, given, gate, peers[gates[test]], reader)
        elif test in new and (many_old or not old.keys() & new.keys()):
            yield Result(test, name, "unrecorded", message="The golden has no such test.")
        elif test in old and many_new:
            yield Result(test, name, "error", message="The candidate has no run of this test.")


def _by_test(cassettes: Sequence[Cassette], side: str) -> dict[str, Cassette]:
    found: dict[str, Cassette] = {}
    for each in cassettes:
        if found.setdefault(each.test, each) is not each:
            raise ReplayError(f"the {side} holds two recordings of {each.test}; name the folder of one")
    return found


def check_names(globs: Sequence[str], cassettes: Sequence[Cassette], option: str = "--commits") -> None:
    """Raises ReplayError for a glob that could never match."""
    runs = [run for each in cassettes for run in each.runs] if globs else []
    names = {e.name for run in runs for e in run.events if isinstance(e, Commit | Reject)}
    names |= {name for run in runs for name in run.tools}
    for glob in globs:
        if not fnmatch.filter(names, glob):
            raise ReplayError(
                f"{option} {glob!r} matches no commit or tool.{did_you_mean(glob, sorted(names))} "
                f"There are: {', '.join(sorted(names)) or 'none'}"
            )


def check_rules(contract: Contract, cassettes: Sequence[Cassette]) -> None:
    """Raises ReplayError for a rule that names what none of these recordings could produce."""
    runs = [run for each in cassettes for run in each.runs] if contract.rules else []
    if reason := idle_rule(with_commits(runs, contract), contract):
        raise ReplayError(reason)


def has_commits(cassettes: Sequence[Cassette]) -> bool:
    """Whether comparing with these goldens, by their own commits, checks anything."""
    return any(each.marker.get("allow_empty") or any(run.commits for run in each.runs) for each in cassettes)
