"""`load`, `compare` and `record`, for use without pytest."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pytest_replay.capture.bodies import decoded
from pytest_replay.capture.functions import target_of
from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.compare.contract import contract_of
from pytest_replay.compare.entries import Entry
from pytest_replay.compare.judge import unwatched_functions
from pytest_replay.compare.prose import Judge, Reader
from pytest_replay.compare.recordings import check_names, check_rules, compare_sets, has_commits
from pytest_replay.compare.result import Difference, Result, Verdict
from pytest_replay.compare.suite import Outcome, outcome_of
from pytest_replay.errors import ReplayError
from pytest_replay.importers.foreign import finished
from pytest_replay.importers.reading import Recordings, is_ours, read_recordings
from pytest_replay.importers.source import WRONG_SHAPE, RunScrubber, cause_of
from pytest_replay.report.terminal import failure_text, summary_lines
from pytest_replay.upstream.embedding import similarity
from pytest_replay.upstream.judges import Judges

if TYPE_CHECKING:
    from pytest_replay.capture.observer import Observer

Side: TypeAlias = str | os.PathLike[str] | Recordings | Cassette | Run
_WORST_FIRST: tuple[Verdict, ...] = ("diverged", "failed", "error", "unrecorded", "unproven")


def load(path: str | os.PathLike[str]) -> Recordings:
    """Read a cassette, an importable file, or a folder of either. Raises ReplayError where nothing can be read.

    Records that could not be read are in the result's `errors`, and each is a warning.
    """
    found = read_recordings(Path(path))
    for error in found.errors:
        warnings.warn(error, stacklevel=2)
    return found


@dataclass(frozen=True)
class Comparison:
    """True if it `passed`. As text, it is what `pytest-replay diff` prints."""

    _outcome: Outcome

    @property
    def passed(self) -> bool:
        return all(candidate.passed for candidate in self._outcome.candidates)

    @property
    def results(self) -> list[Result]:
        return self._outcome.results

    @property
    def verdict(self) -> Verdict:
        """The worst among the tests."""
        verdicts = {result.verdict for result in self.results}
        found: Verdict = next((verdict for verdict in _WORST_FIRST if verdict in verdicts), "same")
        return "diverged" if found in ("same", "unproven") and not self.passed else found

    @property
    def differences(self) -> list[Difference]:
        return [difference for result in self.results for difference in result.differences]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failures = [failure_text(result) for result in self.results if not result.passed]
        return "\n\n".join([*failures, "\n".join(summary_lines(self._outcome))])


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
    name = "candidate" if isinstance(candidate, Recordings | Cassette | Run) else Path(candidate).name
    folders = (_is_folder(golden), _is_folder(candidate))
    # A judge that only a cassette names is not called: reading a file must not spend money.
    reader = Reader(similarity, Judges().ask) if contract.tolerances.of(Judge) else Reader(similarity)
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
    if isinstance(side, Run):
        return [Cassette(side.task or "run", (side,))]
    if isinstance(side, Cassette):
        return [side]
    if isinstance(side, Recordings):
        return side.cassettes
    found = read_recordings(Path(side))
    if found.errors:
        raise ReplayError("\n".join([*found.errors, "To compare the rest, pass what load() returns."]))
    return found.cassettes


@contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Write the model calls, HTTP requests and emails that the process makes in the block to a cassette at `path`.

    It only observes: everything is really sent, and no reply is changed.
    """
    from pytest_replay.capture import observer as observers  # imports every HTTP client

    target = Path(path).absolute()
    if target.exists() and (target.is_dir() or (target.stat().st_size and not is_ours(target))):
        raise ReplayError(f"{files.shown(target)} is there already, and is not a cassette")
    observers.check_idle()
    observer, failure = observers.Observer(), None
    try:
        with observers.observing(observer):
            yield
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            failure = f"the block raised {type(error).__name__}: {error}".removesuffix(": ")
        raise
    finally:
        run = _observed(observer, failure)
        files.write(target, Cassette(target.stem, (run,)))
        if run.failure and not failure:
            warnings.warn(f"{files.shown(target)} cannot be compared: {run.failure}", stacklevel=3)


def _observed(observer: "Observer", failure: str | None) -> Run:
    from pytest_replay.capture.observer import Seen
    from pytest_replay.importers.traffic import Traffic

    scrubber = RunScrubber()
    traffic, problems = Traffic(scrubber), [f"a model call over {what} was not seen" for what in observer.unseen]
    for seen in observer.seen:
        if not isinstance(seen, Seen):
            traffic.events.append(seen)
        elif seen.answer:
            try:
                request = replace(seen.request, content=decoded(seen.request.content, seen.request.headers))
                traffic.exchange(request, seen.answer, seen.seconds)
            except WRONG_SHAPE as error:
                problems.append(cause_of(error))
    run = traffic.run()
    reasons = [failure, run.failure, *problems, None if run.events else "nothing was recorded"]
    return finished(replace(run, failure=next(filter(None, reasons), None)), scrubber, "record")
