"""The rule that a state moves only along the edges of a machine."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from pytest_replay.contract.rules.base import Breach, Paths, Rule, as_typed, with_values
from pytest_replay.contract.rules.steps import History, Step, key_of, value_at
from pytest_replay.formats.python.plain import plain
from pytest_replay.formats.values import ABSENT, Json, exact_key


class Transitions(Rule):
    """The values at `path`, as in "set_status.status", follow `allowed`, which maps a state to those that may be next.

    The entry for None lists the states that may come first. With `key`, each value of those fields has its own state.
    """

    _positional = 2

    def __init__(self, path: str, allowed: Mapping[Any, Sequence[Any]], *, key: Paths = None) -> None:
        self._made, _, self._field = path.partition(".") if isinstance(path, str) else ("", "", "")
        if not (self._made and self._field):
            raise ValueError(f'Transitions takes a path such as "set_status.status", not {path!r}')
        lists = allowed.values() if isinstance(allowed, Mapping) else ()
        if not (lists and all(isinstance(each, list | tuple | set | frozenset) for each in lists)):
            raise TypeError(f'Transitions takes a dict of lists, such as {{"paid": ["shipped"]}}, not {allowed!r}')
        edges = {plain(state): plain(following) for state, following in allowed.items()}
        self._next = {exact_key(state): following for state, following in edges.items()}
        states = [each for state, following in edges.items() for each in (state, *following)]
        self._next.setdefault(None, list({exact_key(each): each for each in states}.values()))
        self._key = self._paths("key", key)
        self._arguments = {"path": path, "allowed": edges, "key": key}

    def __repr__(self) -> str:
        return f"Transitions({as_typed(self._arguments['path'])}, ...)"

    def _needs(self) -> list[tuple[str, Sequence[str]]]:
        return [(self._made, [self._field, *self._key])]

    def _breaches(self, history: History) -> Iterator[Breach]:
        last: dict[Hashable, Step] = {}
        for step in history.made(self._made):
            if step.name in history.tables and step.fields.get("op") != "insert":
                self._need_times(history, step.name)
            if self._state(step) is not ABSENT:
                key = key_of(step, self._key)
                previous = last.get(key)
                last[key] = step
                if reason := self._fault(previous, step):
                    shown = [previous, step] if previous else [step]
                    yield Breach(step.name, f"{self._field}{with_values(step, self._key)} {reason}", shown, step.event)

    def _state(self, step: Step) -> Json:
        return value_at(step, self._field)

    def _fault(self, previous: Step | None, step: Step) -> str | None:
        old, new = previous and self._state(previous), self._state(step)
        if previous and not step.follows(previous) and exact_key(old) != exact_key(new):
            return f"was set to {as_typed(old)} and to {as_typed(new)} at once, in no certain order"
        following = self._next.get(exact_key(old), [])
        if exact_key(new) in map(exact_key, following):
            return None
        choices = " or ".join(map(as_typed, following))
        if previous is None:
            return f"began as {as_typed(new)}; it may begin as {choices}"
        allowed = f"only {choices} may follow" if following else "nothing may follow"
        return f"went from {as_typed(old)} to {as_typed(new)}; {allowed} {as_typed(old)}"
