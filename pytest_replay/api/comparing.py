"""`compare`, and what it returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pytest_replay.api import loading
from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.contract.entries import Entry
from pytest_replay.contract.functions import target_of
from pytest_replay.contract.marker import contract_of
from pytest_replay.contract.prose import Judge, ProseReader
from pytest_replay.engine.recordings import check_names, check_rules, compare_sets, has_commits
from pytest_replay.errors import ReplayError
from pytest_replay.formats.gc_pause import gc_paused
from pytest_replay.importers.reading import read_recordings
from pytest_replay.judging.gates.suite import Outcome, outcome_of
from pytest_replay.judging.notes import unwatched_functions
from pytest_replay.judging.result import WORST_FIRST, Difference, Verdict
from pytest_replay.report.terminal.results import outcome_text
from pytest_replay.upstream.live.embedding import similarity
from pytest_replay.upstream.live.judges import Judges

Side: TypeAlias = (
    str | os.PathLike[str] | loading.Recordings | loading.LoadedCassette | loading.LoadedRun | Cassette | Run
)


@dataclass(frozen=True)
class TestResult:
    """A difference's attributes are its keys in the JSON report."""

    id: str
    verdict: Verdict
    passed: bool
    differences: list[Difference]


@dataclass(frozen=True)
class Comparison:
    """True if it `passed`. As text, it is what `pytest-replay diff` prints."""

    _outcome: Outcome

    @property
    def passed(self) -> bool:
        return all(candidate.passed for candidate in self._outcome.candidates)

    @property
    def results(self) -> list[TestResult]:
        return [
            TestResult(each.id, each.verdict, each.passed, list(each.differences)) for each in self._outcome.results
        ]

    @property
    def verdict(self) -> Verdict:
        """The worst among the tests."""
        verdicts = {result.verdict for result in self._outcome.results}
        found: Verdict = next((verdict for verdict in WORST_FIRST if verdict in verdicts), "same")
        return "diverged" if found in ("same", "unproven") and not self.passed else found

    @property
    def differences(self) -> list[Difference]:
        return [difference for result in self._outcome.results for difference in result.differences]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return outcome_text(self._outcome, [result for result in self._outcome.results if not result.passed])


@gc_paused()
def compare(golden: Side, candidate: Side, **marker_arguments: Any) -> Comparison:
    """Compare two recordings, paired by test or task id. Raises ReplayError where they cannot be compared at all."""
    given = dict(marker_arguments)
    if isinstance(given.get("commits"), list | tuple):
        given["commits"] = [_entry(entry) for entry in given["commits"]]
    contract = contract_of(given)
    old, new = _cassettes(golden), _cassettes(candidate)
    check_names([entry for entry in contract.commits or () if isinstance(entry, str)], [*old, *new], "commits=")
    if unwatched := unwatched_functions([run for each in (*old, *new) for run in each.runs], contract):
        raise ReplayError(f"a recording did not watch {', '.join(unwatched)}; name it as a tool: {unwatched!r}")
    check_rules(contract, [*old, *new])
    name = Path(candidate).name if isinstance(candidate, str | os.PathLike) else "candidate"
    folders = (_is_folder(golden), _is_folder(candidate))
    # A judge that only a cassette names is not called: reading a file must not spend money.
    reader = ProseReader(similarity, Judges().ask) if contract.tolerances.of(Judge) else ProseReader(similarity)
    comparison = Comparison(outcome_of(list(compare_sets(old, new, name, given, folders, reader=reader)), [name]))
    checks_something = has_commits(old) if contract.commits is None else bool(contract.commits)
    if comparison and not (checks_something or contract.allow_empty):
        raise ReplayError("the golden has no commits, so nothing was compared; give commits=, or allow_empty=True")
    return comparison


def _entry(entry: Any) -> Entry:
    return entry if isinstance(entry, Entry) else target_of(entry).watched


def _is_folder(side: Side) -> bool:
    return isinstance(side, str | os.PathLike) and os.path.isdir(side)


def _cassettes(side: Side) -> list[Cassette]:
    if isinstance(side, loading.Recordings):
        return [each._stored for each in side.cassettes]
    if isinstance(side, loading.LoadedRun | loading.LoadedCassette):
        side = side._stored
    if isinstance(side, Run):
        return [Cassette(side.task or "run", (side,))]
    if isinstance(side, Cassette):
        return [side]
    found = read_recordings(Path(side))
    if found.errors:
        raise ReplayError("\n".join([*found.errors, "To compare the rest, pass what load() returns."]))
    return found.cassettes
