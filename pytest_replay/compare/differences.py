"""Compares two lists of commits."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from pytest_replay.cassette.events import Commit
from pytest_replay.cassette.values import Json
from pytest_replay.compare.fields import ABSENT, Change, Fields, exact_key, without_nulls
from pytest_replay.compare.pairing import longest_in_order, pair
from pytest_replay.compare.result import Difference

# Past this many pairs, commits that differ are explained in order instead of by closeness.
_MOST_PAIRS_TO_RANK = 400


def _values(commit: Commit) -> Json:
    """A model means the same by null and by leaving a field out. Code may not."""
    return without_nulls(commit.fields) if commit.source in ("tool", "answer") else commit.fields


class CommitLists:
    def __init__(self, golden: Sequence[Commit], candidate: Sequence[Commit], fields: Fields) -> None:
        self._golden, self._candidate, self._fields = golden, candidate, fields
        self._old, self._new = [*map(_values, golden)], [*map(_values, candidate)]
        self._pairs = dict(self._pair())

    def _fits(self, i: int, j: int) -> bool:
        name = self._golden[i].name
        return name == self._candidate[j].name and self._fields.same(self._old[i], self._new[j], (name,))

    def _pair(self) -> Iterator[tuple[int, int]]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (commits, values) in enumerate(((self._golden, self._old), (self._candidate, self._new))):
            for index, (commit, value) in enumerate(zip(commits, values, strict=True)):
                groups[commit.name, self._fields.skeleton(value, (commit.name,))][side].append(index)
        for old, new in groups.values():
            yield from self._pair_group(old, new)

    def _pair_group(self, old: list[int], new: list[int]) -> Iterator[tuple[int, int]]:
        left, right = [exact_key(self._old[i]) for i in old], [exact_key(self._new[j]) for j in new]
        for a, b in pair(left, right, lambda a, b: self._fits(old[a], new[b])).items():
            yield old[a], new[b]

    def differences(self, *, strict_order: bool) -> list[Difference]:
        taken = set(self._pairs.values())
        left: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for i, commit in enumerate(self._golden):
            if i not in self._pairs:
                left[commit.name, commit.key][0].append(i)
        for j, commit in enumerate(self._candidate):
            if j not in taken:
                left[commit.name, commit.key][1].append(j)
        found = [difference for old, new in left.values() for difference in self._explain(old, new)]
        if strict_order and (misplaced := self._misplaced()):
            found.append(misplaced)
        return found

    def _explain(self, old: list[int], new: list[int]) -> Iterator[Difference]:
        """Leftovers of one name: the closest are shown as changed, and the rest as missing or extra."""
        few = len(old) * len(new) <= _MOST_PAIRS_TO_RANK
        couples = [(i, j) for i in old for j in new] if few else list(zip(old, new, strict=False))
        changes = {
            (i, j): self._fields.changes(self._old[i], self._new[j], (self._golden[i].name,)) for i, j in couples
        }
        partner: dict[int, int] = {}
        taken: set[int] = set()
        for i, j in sorted(couples, key=lambda couple: len(changes[couple])):
            if i not in partner and j not in taken:
                partner[i] = j
                taken.add(j)
        for i in old:
            commit = self._golden[i]
            if i in partner:
                yield from (_changed(commit, change) for change in changes[i, partner[i]])
            else:
                yield Difference("missing", commit.name, golden=commit.fields, event=commit.event, key=commit.key)
        for commit in (self._candidate[j] for j in new if j not in taken):
            yield Difference("extra", commit.name, candidate=commit.fields, event=commit.event, key=commit.key)

    def _misplaced(self) -> Difference | None:
        """The first commit that is out of place, unless some pairing as large keeps the order."""
        old, new = sorted(self._pairs), sorted(self._pairs.values())
        first = next(((i, j) for i, j in zip(old, new, strict=True) if not self._fits(i, j)), None)
        if first is None:
            return None
        sizes = len(self._golden), len(self._candidate)
        if len(old) < max(sizes) and longest_in_order(*sizes, self._fits) == len(old):
            return None
        expected, made = self._golden[first[0]], self._candidate[first[1]]
        return Difference(
            "order",
            expected.name,
            golden={"name": expected.name, "fields": expected.fields},
            candidate={"name": made.name, "fields": made.fields},
            event=expected.event,
            allowed="the golden's order",
        )


def _changed(commit: Commit, change: Change) -> Difference:
    return Difference(
        "changed",
        commit.name,
        path=".".join(change.path[1:]),
        golden=None if change.golden is ABSENT else change.golden,
        candidate=None if change.candidate is ABSENT else change.candidate,
        event=commit.event,
        key=commit.key,
        allowed=change.allowed,
        absent="golden" if change.golden is ABSENT else "candidate" if change.candidate is ABSENT else None,
    )
