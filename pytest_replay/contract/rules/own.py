"""A rule that is the user's own function, and what that function is given."""

import copy
import dis
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pytest_replay.contract.rules.base import Breach, Rule
from pytest_replay.contract.rules.steps import History, Step
from pytest_replay.contract.tolerances import name_of
from pytest_replay.errors import ReplayError

_OBJECTING = re.compile(r"fail$|_*assert")  # pytest.fail, and helpers such as assert_allclose


@dataclass(frozen=True)
class RunView:
    """A finished run, as a function under `rules` is given it. `answer` is the text of the model's last reply."""

    steps: list[Step]
    answer: str

    @property
    def commits(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "commit"]


class FunctionRule(Rule):
    """The function returns True or False, or asserts."""

    def __init__(self, function: Callable[[RunView], object]) -> None:
        if inspect.iscoroutinefunction(function) or not _takes_one(function):
            raise ValueError(f"takes plain functions of one argument, the run, and {name_of(function)} is not one")
        self._function, self._arguments = function, {"function": function}

    def __repr__(self) -> str:
        code = getattr(self._function, "__code__", None)
        name = name_of(self._function)
        return f"the lambda on line {code.co_firstlineno}" if code and name == "<lambda>" else name

    def _breaches(self, history: History) -> Iterator[Breach]:
        steps = [replace(step, fields=copy.deepcopy(step.fields)) for step in history.steps]
        answer = next((call.text for call in reversed(history.calls) if not call.embedding), "")
        if reason := self._objection(RunView(steps, answer)):
            yield Breach(name_of(self._function), reason, [step for step in history.steps if step.kind != "event"])

    def _objection(self, view: RunView) -> str | None:
        try:
            kept = self._function(view)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            # By name, as this runs without pytest too: pytest.fail() raises Failed, which is no Exception.
            if isinstance(error, AssertionError) or type(error).__name__ == "Failed":
                return str(error).partition("\n")[0] or "an assertion in it failed"
            raise ReplayError(f"the rule {self} raised {error!r}") from error
        if isinstance(kept, bool):
            return None if kept else "it returned False"
        if kept is None and _asserts(self._function):
            return None
        raise ReplayError(f"the rule {self} returned {kept!r:.100}; it must return True or False, or use assert")


def _takes_one(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def _asserts(function: Callable[..., object]) -> bool:
    """None from a function that has no way to object is a forgotten `return`, which must not pass."""
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return code is not None and any(
        each.opname == "RAISE_VARARGS" or (each.opcode in dis.hasname and _OBJECTING.match(each.argval))
        for each in dis.get_instructions(code)
    )
