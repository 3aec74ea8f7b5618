"""Which stored runs may be offered as the golden, and whether they are still those that the user saw."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.paths import Tolerances
from pytest_replay.contract.volatile import Patterns
from pytest_replay.engine.advice import Offer
from pytest_replay.engine.comparison import Goldens, exact_contract
from pytest_replay.engine.store.stored import seen_digest
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import canonical
from pytest_replay.formats.wording import cut
from pytest_replay.judging.diff.run_diff import compare_run
from pytest_replay.judging.golden import unfit

CHANGED_SINCE = "the stored runs are no longer those that were shown. Look at them again"


def may_be_golden(stored: Cassette, golden: Cassette) -> bool:
    """Whether a candidate's file could take that golden's place as it is."""
    contract = Contract(allow_empty=bool(stored.marker.get("allow_empty")))
    origin = stored.candidate if stored.was_compared_with(golden) else None
    return origin is not None and not unfit(stored.runs, contract, origin.broken_rule)


def stored_offer(stored: Cassette, golden: Cassette, goldens: Goldens, replays: Sequence[Run]) -> Offer:
    """For a candidate that was judged by its `replays`. Its file can be taken as it is only if it says the same."""
    exact = replace(goldens.contract, tolerances=Tolerances({}), max_missing=0, max_extra=0, max_event_divergence=0)
    is_as_stored = (
        may_be_golden(stored, golden)
        and len(replays) == len(stored.runs)
        and all(compare_run([run], replay, exact).matches for run, replay in zip(stored.runs, replays, strict=True))
    )
    return Offer(str(stored.digest), shown=None if is_as_stored else _shown_digest(stored, goldens, replays))


def check_seen(seen: str, stored: Cassette, goldens: Goldens, replays: Sequence[Run]) -> None:
    if seen != _shown_digest(stored, goldens, replays):
        raise ReplayError(
            f"Nothing was accepted: the code or the golden has changed, or {CHANGED_SINCE}, without --replay-accept"
        )


def _shown_digest(stored: Cassette, goldens: Goldens, replays: Sequence[Run]) -> str:
    """Of the file, and of how today's code makes its runs differ."""
    found = (compare_run(goldens.runs, run, exact_contract(goldens.contract)).differences for run in replays)
    text = canonical([[each.commit, each.path, each.golden, each.candidate] for run in found for each in run])
    return seen_digest([str(stored.digest), Patterns(goldens.contract.volatile).masked(text)])


def moved_values(goldens: Sequence[Run], runs: Sequence[Run], contract: Contract) -> list[str]:
    """Those that differ at all. Accepting them again and again would let a golden drift."""
    exact = replace(contract, tolerances=Tolerances({}))
    found = (each for run in runs for each in compare_run(goldens, run, exact).differences if each.kind == "changed")
    lines = (f"{e.commit}.{e.path} {cut(canonical(e.golden), 40)} -> {cut(canonical(e.candidate), 40)}" for e in found)
    return list(dict.fromkeys(lines))
