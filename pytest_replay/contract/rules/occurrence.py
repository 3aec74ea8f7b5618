"""Rules on whether a step may be made: after another, not at all, or only once."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from pytest_replay.contract.rules.base import Breach, Name, Paths, Rule, with_values
from pytest_replay.contract.rules.steps import History, Step, key_of, value_at
from pytest_replay.contract.tolerances import call_user
from pytest_replay.formats.python.plain import plain
from pytest_replay.formats.values import ABSENT, Json, exact_key

_MOST_NEAR_MISSES = 3


class Before(Rule):
    """Every `b` follows a successful `a`, with equal values in the fields `same`.

    Where the two call a field differently, `same` maps its path in `a` to its path in `b`.
    """

    _positional = 2

    def __init__(self, a: Name, b: Name, same: Paths | Mapping[str, str] = None) -> None:
        self._a, self._b = self._name(a), self._name(b)
        sides = (list(same), list(same.values())) if isinstance(same, Mapping) else (same, same)
        self._in_a, self._in_b = (self._paths("same", side) for side in sides)
        self._arguments = {"a": self._a, "b": self._b, "same": same}
        self._trigger = self._a

    def _needs(self) -> list[tuple[str, Sequence[str]]]:
        return [(self._a, self._in_a), (self._b, self._in_b)]

    def _breaches(self, history: History) -> Iterator[Breach]:
        self._need_times(history, self._a)
        attempts = history.named(self._a)
        by_key: dict[Hashable, list[Step]] = defaultdict(list)
        for attempt in attempts:
            by_key[key_of(attempt, self._in_a)].append(attempt)
        for step in history.made(self._b):
            key = key_of(step, self._in_b)
            fitting = [] if ABSENT in key else by_key[key]
            if not any(_succeeded(each) and step.follows(each) for each in fitting):
                fitting = [each for each in fitting if each is not step]
                earlier = (each for each in reversed(attempts) if not each.follows(step))
                shown = [*itertools.islice(fitting or earlier, _MOST_NEAR_MISSES), step]
                yield Breach(step.name, self._reason(step, fitting), shown, step.event)

    def _reason(self, step: Step, fitting: list[Step]) -> str:
        wanted = self._a + with_values(step, self._in_b)
        if lacking := [path for path in self._in_b if value_at(step, path) is ABSENT]:
            return f"{step.name} has no {lacking[0]}, so no {self._a} can stand for it"
        if not fitting:
            return f"{step.name} was made, and there was no {wanted}"
        if good := [each for each in fitting if _succeeded(each)]:
            early = all(each.follows(step) for each in good)
            return f"{step.name} came before {wanted}" if early else f"{step.name} did not wait for {wanted}"
        how = "was rejected" if fitting[-1].rejected is not None else "never gave the model a result"
        return f"{step.name} was made, though {wanted} {how}"


def _succeeded(step: Step) -> bool:
    return step.rejected is None and (step.kind != "tool" or step.result is not None)


class Never(Rule):
    """No `name` is made: none at all, none that `where` picks, or none once there has been an `after`.

    `where` is a function of the fields, or the values that some of them have. A rejected attempt keeps the rule.
    With `same`, an `after` forbids only what has its values in those fields.
    """

    _positional = 1

    def __init__(
        self,
        name: Name,
        where: Callable[[dict[str, Json]], object] | Mapping[str, Json] | None = None,
        after: Name | None = None,
        *,
        same: Paths = None,
    ) -> None:
        if not (where is None or callable(where) or isinstance(where, Mapping)):
            raise TypeError(f"Never(where=...) takes a function of the fields or a dict, not {where!r}")
        if same is not None and after is None:
            raise TypeError("Never(same=...) ties a commit to an after=, and there is none")
        self._same = self._paths("same", same)
        self._made, self._after = self._name(name), None if after is None else self._name(after)
        self._where = plain(dict(where)) if isinstance(where, Mapping) else where
        self._arguments = {"name": self._made, "where": self._where, "after": self._after, "same": same}
        self._trigger = self._after

    def _needs(self) -> list[tuple[str, Sequence[str]]]:
        return [(name, self._same) for name in (self._made, self._after) if name]

    def _breaches(self, history: History) -> Iterator[Breach]:
        if self._after:
            self._need_times(history, self._made, self._after)
        by_key: dict[Hashable, list[Step]] = defaultdict(list)
        for each in history.named(self._after) if self._after else ():
            if each.rejected is None:
                by_key[key_of(each, self._same)].append(each)
        for step in filter(self._picks, history.made(self._made)):
            stops = by_key[key_of(step, self._same)]
            if not self._after:
                yield Breach(step.name, f"{step.name} was made", [step], step.event)
            elif stop := next((each for each in stops if each is not step and not each.follows(step)), None):
                how = "after" if step.follows(stop) else "alongside, and so perhaps after,"
                yield Breach(step.name, f"{step.name} was made {how} {stop.name}", [stop, step], step.event)

    def _picks(self, step: Step) -> bool:
        if isinstance(self._where, Mapping):
            wanted = [ABSENT if value is None else value for value in self._where.values()]
            return key_of(step, list(self._where)) == exact_key(wanted)
        return self._where is None or bool(call_user(self._where, f"{self}:", copy.deepcopy(step.fields)))


class Once(Rule):
    """`name` is made at most once in a run, or at most once for each value of the fields `key`."""

    _positional = 1

    def __init__(self, name: Name, key: Paths = None) -> None:
        self._made, self._key = self._name(name), self._paths("key", key)
        self._arguments = {"name": self._made, "key": key}

    def _needs(self) -> list[tuple[str, Sequence[str]]]:
        return [(self._made, self._key)]

    def _breaches(self, history: History) -> Iterator[Breach]:
        groups: dict[Hashable, list[Step]] = defaultdict(list)
        for step in history.made(self._made):
            groups[key_of(step, self._key)].append(step)
        for steps in groups.values():
            if len(steps) > 1:
                reason = f"{self._made} was made {len(steps)} times{with_values(steps[0], self._key)}"
                yield Breach(steps[1].name, reason, steps, steps[1].event)
