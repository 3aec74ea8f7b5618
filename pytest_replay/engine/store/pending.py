"""Which stored candidates await a decision, in what order, and how each differs from its golden."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from pytest_replay.contract.prose import ProseReader
from pytest_replay.engine.store.stored import Stored
from pytest_replay.engine.stored_comparison import by_stored_marker
from pytest_replay.errors import ReplayError
from pytest_replay.judging.result import WORST_FIRST, Result, Verdict
from pytest_replay.upstream.live.embedding import similarity


@dataclass(frozen=True)
class StoredHeader:
    """What the header of a candidate's file says."""

    test: str
    name: str
    verdict: str
    path: Path


@dataclass
class Pending:
    """`differing` has the worst first, with each test's candidates together. `matching` is by candidate."""

    differing: list[StoredHeader] = field(default_factory=list)
    matching: dict[str, list[StoredHeader]] = field(default_factory=dict)
    outdated: list[StoredHeader] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    digests: dict[StoredHeader, str | None] = field(default_factory=dict)  # of each file, as it was read


def pending(entries: Sequence[StoredHeader]) -> Pending:
    """Runs that are the golden's own await nothing: those of an unaffected test, and those already accepted."""
    found, weights = Pending(), {}
    for entry in (each for each in entries if each.verdict != "unaffected"):
        try:
            stored = Stored.read(entry.path)
        except ReplayError as error:
            found.errors.append(f"{entry.test}, {entry.name}: {error}")
            continue
        found.digests[entry] = stored.cassette.digest
        if stored.is_outdated:
            if not stored.is_accepted:
                found.outdated.append(entry)
        elif (result := rejudged(stored)).verdict == "same" and not (result.differences or result.message):
            found.matching.setdefault(entry.name, []).append(entry)
        else:
            weights[entry] = _weight(stored, result)
    by_test: dict[str, list[StoredHeader]] = {}
    for entry in sorted(weights, key=weights.__getitem__):
        by_test.setdefault(entry.test, []).append(entry)
    found.differing = [entry for group in by_test.values() for entry in group]
    return found


def _weight(stored: Stored, result: Result) -> tuple[float, ...]:
    order = (*WORST_FIRST, "same")
    rank = order.index(result.verdict if result.verdict in order else "error")  # such as "unfinished"
    whole = sum(each.kind in ("missing", "extra") for each in result.differences)
    share = result.diverged_runs / max(result.runs, 1)
    return not stored.origin.broken_rule, rank, -share, -whole, -len(result.differences)


def rejudged(stored: Stored) -> Result:
    """The differences are worked out again. The verdict is pytest's, which could also run the marker's functions."""
    golden, origin = replace(stored.golden, test=stored.cassette.test), stored.origin
    result = by_stored_marker(
        golden, stored.cassette, origin.name, {"gate": "strict"}, "strict", 1, ProseReader(similarity)
    )
    notes = list(result.notes)
    if origin.verdict == "unproven":
        notes.append("it differs, but not provably more than the golden differs from itself")
    elif result.verdict == "error" and not result.runs:
        notes.append("the differences could not be worked out here; the timelines show both runs")
    elif not origin.unsettled and result.verdict != origin.verdict:
        notes.append(
            f"pytest found it {origin.verdict}, and by the stored marker alone it would be {result.verdict}. "
            "pytest --replay-from=DIR judges it with the whole marker"
        )
    return replace(result, verdict=cast(Verdict, origin.verdict), notes=tuple(notes), advice=())
