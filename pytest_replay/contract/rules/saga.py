"""The rule that a failed piece of work is undone."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from pytest_replay.contract.rules.base import Breach, Name, Paths, Rule
from pytest_replay.contract.rules.steps import History, Step, key_of, payload
from pytest_replay.formats.values import exact_key


class Compensated(Rule):
    """Once a step is rejected, each earlier action is undone, in reverse order. Each event of a log stands alone.

    An undo belongs to an action if they agree in the fields `same`; by default, in all that both have.
    """

    _positional = 1

    def __init__(self, undo: Mapping[Name, Name], *, same: Paths = None) -> None:
        if not (isinstance(undo, Mapping) and undo):
            raise TypeError(f'Compensated takes a dict such as {{"book_hotel": "cancel_hotel"}}, not {undo!r}')
        self._undo = {self._name(action): self._name(reverse) for action, reverse in undo.items()}
        self._same = None if same is None else self._paths("same", same)
        self._arguments = {"undo": self._undo, "same": same}

    def _needs(self) -> list[tuple[str, Sequence[str]]]:
        return [(name, self._same or ()) for pair in self._undo.items() for name in pair]

    def _breaches(self, history: History) -> Iterator[Breach]:
        self._need_times(history, *self._undo, *self._undo.values())
        by_event: dict[str | None, list[Step]] = defaultdict(list)
        for step in history.steps:
            by_event[step.event].append(step)
        for event, steps in by_event.items():
            refused = [step for step in history.refused if step.event == event]
            yield from self._saga(replace(history, steps=steps, refused=refused))

    def _saga(self, history: History) -> Iterator[Breach]:
        failure = self._last_failure(history)
        if failure is None:
            return
        actions = [(step, name) for action, name in self._undo.items() for step in history.made(action)]
        taken: set[int] = set()
        undone: list[tuple[Step, Step]] = []
        for action, name in sorted(actions, key=lambda pair: -pair[0]._when.start):
            free = [each for each in history.made(name) if id(each) not in taken and each.follows(action)]
            undo = next((each for each in free if self._belongs(each, action)), None)
            taken.add(id(undo))
            if not self._is_owed(action, failure, history):
                continue
            if undo is None:
                tried = [each for each in history.named(name) if id(each) not in taken]
                reason = f"{failure.name} was rejected, and no {name} undid {action.name}"
                if free and self._same is None:
                    path = next(path for path in _shared(action, free[0]) if not _agree(action, free[0], [path]))
                    reason += f"; they differ in {path}, and same= can name the fields that must agree"
                yield Breach(action.name, reason, [action, failure, *tried], action.event)
            else:
                undone.append((action, undo))
        for (late, its_undo), (early, undo) in itertools.combinations(undone, 2):
            if late.follows(early) and not (failure.follows(undo) or late.follows(undo) or undo.follows(its_undo)):
                reason = f"{undo.name} did not wait for {its_undo.name}, though {late.name} came after {early.name}"
                yield Breach(undo.name, reason, [early, late, failure, undo, its_undo], undo.event)
                return

    def _last_failure(self, history: History) -> Step | None:
        """A rejected undo starts nothing new, nor does an attempt that was repeated unchanged and then succeeded."""
        actions = [step for name in self._undo for step in history.named(name) if step.kind == "tool"]
        rejects = [step for step in history.steps if step.kind == "reject"]
        for step in sorted((*rejects, *actions, *history.refused), key=lambda step: -step._when.start):
            if step.rejected is not None and not any(fnmatchcase(step.name, undo) for undo in self._undo.values()):
                later = (e for e in history.steps if e.name == step.name and e.rejected is None and e.follows(step))
                if not any(exact_key(each.fields) == exact_key(step.fields) for each in later):
                    return step
        return None

    def _is_owed(self, action: Step, failure: Step, history: History) -> bool:
        """Whether the failure requires this action to be undone.

        Parallel calls are logged in any order, so a later action counts until a new reply or an undo starts a retry.
        """
        if not action.follows(failure):
            return True
        undos = (step for name in self._undo.values() for step in history.made(name))
        restarted = any(undo.follows(failure) and action.follows(undo) for undo in undos)
        return action._when.turn == failure._when.turn and not restarted

    def _belongs(self, undo: Step, action: Step) -> bool:
        return _agree(action, undo, _shared(action, undo) if self._same is None else self._same)


def _shared(action: Step, undo: Step) -> list[str]:
    return [key for key in payload(action) if key in payload(undo)]


def _agree(action: Step, undo: Step, paths: Sequence[str]) -> bool:
    return key_of(action, paths) == key_of(undo, paths)
