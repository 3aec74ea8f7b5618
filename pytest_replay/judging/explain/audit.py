"""Seeds faults into golden runs, to find those that a test would let through."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Commit, Input, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.paths import Tolerances
from pytest_replay.contract.prose import Prose
from pytest_replay.contract.rules.steps import Step, When
from pytest_replay.contract.tolerances import Custom
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import exact_key, leaves
from pytest_replay.judging.diff.run_diff import compare_run
from pytest_replay.judging.explain.wrong_values import with_value, wrong_values
from pytest_replay.judging.history import history_of
from pytest_replay.judging.result import Audit, Fault, Gap
from pytest_replay.judging.rule_checks import broken_in

MOST_OF_ONE_NAME = 50  # each fault is checked against the whole run, so a long log is sampled
_EXACT = Custom(lambda golden, candidate: False)
_Changes = dict[int, list[Step]]  # what stands in the place of some of a run's steps


def audit(goldens: Sequence[Run], contract: Contract) -> Audit:
    """Compares each faulty run only with the run it was made from, so other goldens cannot excuse a fault."""
    gaps: dict[tuple[str | None, ...], Gap] = {}
    unaudited: dict[str, None] = {}
    seeded = 0
    if not any(run.commits for run in goldens):
        unaudited["anything, as the golden has no commit to seed a fault into"] = None
    elif contract.max_divergence:
        unaudited[f"a fault in only some runs, which max_divergence={contract.max_divergence:g} may allow"] = None
    for run in goldens:
        seeder = _Seeder(run, contract, unaudited)
        for gap, changes in seeder.faults():
            seeded += 1
            if gap.kind not in gaps and seeder.lets_through(gap.event, changes):
                gaps[gap.kind] = gap
    return Audit(seeded, tuple(gaps.values()), tuple(unaudited))


class _Seeder:
    def __init__(self, run: Run, contract: Contract, unaudited: dict[str, None]) -> None:
        self._declared, self._unaudited = contract, unaudited
        # A tolerance that needs a model is taken as exact, so that no pairing of commits consults one.
        offline = {p: _EXACT if isinstance(t, Prose) else t for p, t in contract.tolerances.by_path.items()}
        self._contract = replace(contract, tolerances=Tolerances(offline), volatile=())
        self._history, self._events = history_of(run, contract), len(run.of(Input))
        places = [place for place, step in enumerate(self._history.steps) if step.kind == "commit"]
        self._by_event: dict[str | None, dict[int, Commit]] = defaultdict(dict)
        for place, commit in zip(places, run.commits, strict=True):
            self._by_event[commit.event][place] = commit

    def faults(self) -> Iterator[tuple[Gap, _Changes]]:
        """Each fault, as the gap that it would be if nothing caught it."""
        counts: Counter[str] = Counter()
        for commits in self._by_event.values():
            for place, commit in commits.items():
                counts[commit.name] += 1
                if counts[commit.name] > MOST_OF_ONE_NAME:
                    self._unaudited[f"{commit.name}, past a run's first {MOST_OF_ONE_NAME}"] = None
                    continue
                yield from self._counts(place, commit)
                yield from self._reorder(place, commit)
                yield from self._fields(place, commit)

    def _counts(self, place: int, commit: Commit) -> Iterator[tuple[Gap, _Changes]]:
        step, contract = self._history.steps[place], self._contract
        gap = self._gap("drop", commit, f"max_missing={contract.max_missing}" if contract.max_missing else "")
        yield gap, {place: []}
        if commit.source != "answer":  # a run has one last reply
            next_moment = step._when.end + 0.5
            again = replace(step, _when=When(next_moment, next_moment, step._when.turn))
            gap = self._gap("repeat", commit, f"max_extra={contract.max_extra}" if contract.max_extra else "")
            yield gap, {place: [step, again]}

    def _reorder(self, place: int, commit: Commit) -> Iterator[tuple[Gap, _Changes]]:
        """Swaps the commit with the next one that surely came after it and is not identical."""
        if commit.source == "row":
            return
        steps, first = self._history.steps, self._history.steps[place]
        for later, other in self._by_event[commit.event].items():
            second = steps[later]
            is_twin = (other.name, exact_key(other.fields)) == (commit.name, exact_key(commit.fields))
            if second.follows(first) and other.source not in ("row", "answer") and not is_twin:
                gap = self._gap("reorder", commit, 'order="any"' if self._contract.order == "any" else "")
                swapped = {place: [replace(second, _when=first._when)], later: [replace(first, _when=second._when)]}
                if self._contract.order == "any" or other.name != commit.name:  # else they differ only as tolerated
                    yield replace(gap, other=other.name), swapped
                    return

    def _fields(self, place: int, commit: Commit) -> Iterator[tuple[Gap, _Changes]]:
        step = self._history.steps[place]
        for keys, value in leaves(commit.fields):
            tolerance, _ = self._declared.tolerances.at((commit.name, *map(str, keys)))
            path = ".".join("*" if isinstance(key, int) else key for key in keys)
            if isinstance(tolerance, Prose):
                self._unaudited[f"{commit.name}.{path}, as {type(tolerance).__name__} needs a model"] = None
                continue
            for wrong in wrong_values(value):
                gap = self._gap("change", commit, f"the tolerance allows {tolerance}" if tolerance else "")
                changed = replace(step, fields=with_value(commit.fields, keys, wrong))
                yield replace(gap, path=path, golden=value, candidate=wrong), {place: [changed]}

    def _gap(self, fault: Fault, commit: Commit, cause: str) -> Gap:
        if self._excuses(commit.event):
            cause = f"max_event_divergence={self._contract.max_event_divergence:g}"
        return Gap(fault, commit.name, event=commit.event, allowed=cause)

    def _excuses(self, event: str | None) -> bool:
        return event is not None and 1 / max(self._events, 1) <= self._contract.max_event_divergence

    def lets_through(self, event: str | None, changes: _Changes) -> bool:
        """Events are compared one by one, so only the one with the fault can differ."""
        steps, commits = self._history.steps, self._by_event[event]
        sources = {commit.name: commit.source for commit in commits.values()}
        made = [
            replace(commit, name=step.name, fields=step.fields, source=sources[step.name])
            for place, commit in commits.items()
            for step in changes.get(place, [steps[place]])
        ]
        try:
            golden, faulty = Run(tuple(commits.values())), Run(tuple(made))
            if not self._excuses(event) and compare_run([golden], faulty, self._contract).differing:
                return False
            seeded = [each for place, step in enumerate(steps) for each in changes.get(place, [step])]
            history = replace(self._history, steps=seeded)
            return not any(broken_in(history, [rule]) for rule in self._contract.rules)
        except ReplayError:  # the user's function crashed on the fault, and that fails a test too
            return False
