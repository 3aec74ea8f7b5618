"""What all rules share."""

import abc
import fnmatch
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pytest_replay.contract.rules.steps import History, Step, value_at
from pytest_replay.contract.tolerances import name_of
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import ABSENT, Json

Name: TypeAlias = str | Callable[..., object]
Paths: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class Breach:
    """`name` is that of the step at fault, and `steps` are the evidence."""

    name: str
    reason: str
    steps: Sequence[Step] = ()
    event: str | None = None


class Rule(abc.ABC):
    """`_arguments` are those of its constructor. The first `_positional` of them are shown without their keyword.

    `_trigger` is the one name in a rule that may be an input event's. No member is a promise to users, so all
    are private, though `judging/rule_checks.py` uses them.
    """

    _arguments: dict[str, Any]
    _positional = 0
    _trigger: str | None = None

    @abc.abstractmethod
    def _breaches(self, history: History) -> Iterator[Breach]:
        """Raises ReplayError where the run does not show whether the rule was kept."""

    def _needs(self) -> list[tuple[str, Sequence[str]]]:
        """Each name that the rule refers to, with the fields that it reads there."""
        return []

    def __repr__(self) -> str:
        shown = []
        for position, (key, value) in enumerate(self._arguments.items()):
            if value is not None:
                text = name_of(value) if callable(value) else as_typed(value)
                shown.append(text if position < self._positional else f"{key}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _name(self, given: Name) -> str:
        name = given if isinstance(given, str) else getattr(given, "__name__", None) or getattr(given, "name", None)
        if not (isinstance(name, str) and name) or isinstance(given, type):
            raise TypeError(f"{type(self).__name__} takes the name of a commit, a tool or an event, not {given!r}")
        return name

    def _paths(self, keyword: str, given: Paths) -> list[str]:
        if given is None:
            return []
        paths = [given] if isinstance(given, str) else given
        if not (isinstance(paths, list | tuple) and all(isinstance(path, str) and path for path in paths)):
            raise TypeError(f"{type(self).__name__}({keyword}=...) takes a field's name or a list, not {given!r}")
        return list(paths)

    def _need_times(self, history: History, *names: str) -> None:
        for table in (table for name in names for table in fnmatch.filter(history.tables, name)):
            raise ReplayError(
                f"{self} needs to know when {table} was written, and watched rows are read only when the test ends. "
                f"Name the function that writes them under commits=, and use that in the rule"
            )


def as_typed(value: Json) -> str:
    """The value as it is typed in Python."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_typed(key)}: {as_typed(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_typed, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def with_values(step: Step, paths: Sequence[str]) -> str:
    """Such as ` with order_id="1042"`."""
    values = [(path, value_at(step, path)) for path in paths]
    shown = [f"no {path}" if value is ABSENT else f"{path}={as_typed(value):.60}" for path, value in values]
    return f" with {', '.join(shown)}" if shown else ""
