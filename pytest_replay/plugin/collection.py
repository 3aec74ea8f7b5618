"""Reads a test's marker, and makes one item of it for each case and candidate."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_replay.cassette import files
from pytest_replay.cassette.redaction.scrubber import Scrubber
from pytest_replay.contract.entries import Answer, Call, Email, Entry, Http
from pytest_replay.contract.functions import Target, target_of
from pytest_replay.contract.marker import Contract, contract_of
from pytest_replay.contract.prose import Similar
from pytest_replay.engine.candidates import Candidate
from pytest_replay.engine.settings import CassetteKey, Marked, Settings
from pytest_replay.engine.store.suite_files import paths_of
from pytest_replay.errors import ReplayError
from pytest_replay.formats.python.callables import source_of
from pytest_replay.formats.rows.reading import read_rows
from pytest_replay.formats.values import Json, canonical, digest
from pytest_replay.intercept.children.tickets import FUNCTIONS
from pytest_replay.plugin import internals
from pytest_replay.upstream.live import embedding

_ROLE = pytest.StashKey[tuple[str, Candidate]]()


class Collection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.has_errors = False
        # A test's id may hold a parameter that is a key. It also names the cassette, so no guess may change it.
        self._scrub = Scrubber(os.environ, certain_only=True).text
        self._claimed: dict[str, list[str]] = {}
        self._gates: Counter[str] | None = None

    def add_cases(self, metafunc: pytest.Metafunc) -> None:
        """Without a corpus to give it, a test is left for `check`, which says what is wrong."""
        node = metafunc.definition
        try:
            corpus = _read_marker(node)[0].corpus
        except ReplayError:
            return
        if corpus is None or "replay_case" not in metafunc.fixturenames:
            return
        try:
            cases = _cases(node.path.parent / corpus)
        except ReplayError as error:
            raise pytest.Collector.CollectError(f"@replay on {node.nodeid}: corpus= {error}") from None
        metafunc.parametrize("replay_case", list(cases.values()), ids=list(cases), indirect=True)

    def check(self, items: list[pytest.Item], report: pytest.CollectReport) -> None:
        """A wrong marker is a collection error, so nothing runs and nothing is paid for."""
        errors: dict[str, None] = {}
        for item in items:
            try:
                key = self.marked(item).key
                self._claimed.setdefault(key.module, []).append(key.name)
            except ReplayError as error:
                errors[f"@replay on {item.nodeid.partition('[')[0]}: {error}"] = None
        if errors:
            self.has_errors = True
            report.outcome, report.longrepr, report.result = "failed", "\n".join(errors), []

    def expand(self, item: pytest.Item) -> list[pytest.Item]:
        candidates = self._settings.candidates
        if len(candidates) == 1 or _ROLE in item.stash or not isinstance(item, pytest.Function):
            return [item]
        copies: list[pytest.Item] = []
        for candidate in candidates:
            copies.append(internals.copy_of(item, suffix=candidate.name))
            copies[-1].stash[_ROLE] = (item.nodeid, candidate)
        return copies

    def keep_shard(self, items: list[pytest.Item], number: int, count: int) -> str:
        """Deselect the other shards' tests. Returns a digest of the marked tests of all the shards."""
        self.peers(items, self._settings.gate.name)  # counted now, while the whole suite is still here
        marked = sorted({id_without_candidate(item) for item in items if item.get_closest_marker("replay")})
        # The marked are dealt first, so that their shards follow from the digest alone.
        dealt = [*marked, *sorted({*map(id_without_candidate, items)}.difference(marked))]
        mine = set(dealt[number - 1 :: count])
        items[0].config.hook.pytest_deselected(items=[item for item in items if id_without_candidate(item) not in mine])
        items[:] = [item for item in items if id_without_candidate(item) in mine]
        return digest(canonical(marked))

    def peers(self, items: list[pytest.Item], gate: str) -> int:
        """How many selected tests are under that gate. Every xdist worker collects them all."""
        if self._gates is None:
            by_test = {}
            for item in items:
                if gates := [mark.kwargs.get("gate", ...) for mark in item.iter_markers("replay")]:
                    marked = next((each for each in gates if each is not ...), None)
                    by_test[id_without_candidate(item)] = self._settings.gate.chosen(marked)
            self._gates = Counter(map(str, by_test.values()))
        return max(self._gates[gate], 1)

    def names_of(self, item: pytest.Item) -> tuple[str, str]:
        """Of the test and its candidate, as a result gives them."""
        return self._scrub(id_without_candidate(item)), self._candidate_of(item).name

    def _candidate_of(self, item: pytest.Item) -> Candidate:
        return item.stash[_ROLE][1] if _ROLE in item.stash else self._settings.candidates[0]

    def marked(self, item: pytest.Item) -> Marked:
        """Raises ReplayError for a marker that is wrong."""
        contract, functions = _read_marker(item)
        FUNCTIONS.update((source_of(target.function), target.function) for target in functions)
        if contract.tolerances.of(Similar):
            embedding.check_installed()
        if item.get_closest_marker("vcr"):
            raise ReplayError("it has the vcr marker too, whose cassette would answer for the model; remove one")
        if contract.corpus and "replay_case" not in getattr(getattr(item, "callspec", None), "params", ()):
            raise ReplayError("corpus= gives its cases to the replay_case fixture, which this test does not take")
        settings = self._settings
        test, candidate = self.names_of(item)[0], self._candidate_of(item)
        inside = [node.name for node in item.listchain() if isinstance(node, pytest.Class | pytest.Item)]
        name = files.portable_name(self._scrub(".".join(inside))) + files.SUFFIX
        module = Path(os.path.relpath(item.path, item.config.rootpath)).as_posix()
        golden, place = paths_of(settings, module, name)
        argument = self._scrub("::".join([settings.shown(Path(os.path.normpath(settings.root / module))), *inside]))
        key = CassetteKey(module, name, candidate.name)
        return Marked(test, argument, contract, functions, golden, place, candidate, key, self._claimed.get(module, ()))


def id_without_candidate(item: pytest.Item) -> str:
    return item.stash.get(_ROLE, (item.nodeid,))[0]


def _read_marker(node: pytest.Item) -> tuple[Contract, tuple[Target, ...]]:
    arguments: dict[str, Any] = {}
    for mark in node.iter_markers("replay"):
        if mark.args:
            raise ReplayError(f"it takes only keywords, as in @replay(commits=[...]), and was given {mark.args[0]!r}")
        arguments = {**mark.kwargs, **arguments}  # the nearest comes first
    functions: list[Target] = []
    if isinstance(arguments.get("commits"), list | tuple):
        entries = []
        for entry in arguments["commits"]:
            if entry in (Email, Answer, Http):
                raise ReplayError(f"commits= takes {entry.__name__}(...), with its parentheses")
            if not isinstance(entry, Entry):
                functions.append(target_of(entry))
            entries.append(entry if isinstance(entry, Entry) else functions[-1].watched)
        arguments["commits"] = entries
    if isinstance(reads := arguments.get("reads"), list | tuple):
        replayed = [entry for entry in reads if isinstance(entry, Call) and entry.replay]
        functions += [replace(target_of(entry), is_read=True) for entry in replayed]
        arguments["reads"] = [entry for entry in reads if entry not in replayed]
    contract = contract_of(arguments)
    if len({target.watched.identity for target in functions}) < len(functions):
        raise ReplayError("the marker lists one function twice, or two that have the same module and name")
    return contract, tuple(functions)


def _cases(path: Path) -> dict[str, dict[str, Json]]:
    """Named by `id`, or else by content, so that a case keeps its cassette wherever its row moves."""
    cases: dict[str, dict[str, Json]] = {}
    for number, row in enumerate(read_rows(path), 1):
        has_id = row.get("id") not in (None, "")
        name = str(row["id"]) if has_id else digest(canonical(row))[:10]
        if name in cases:
            what = f"have the id {name!r}" if has_id else "are the same"
            raise ReplayError(
                f"{files.shown(path)}: cases {list(cases).index(name) + 1} and {number} {what}; each needs its own id"
            )
        cases[name] = row
    return cases
