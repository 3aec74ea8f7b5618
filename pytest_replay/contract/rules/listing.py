"""A list of rules, from a marker's argument or a cassette's header."""

from collections.abc import Sequence
from typing import Any

from pytest_replay.contract.rules.base import Rule
from pytest_replay.contract.rules.limits import Limit
from pytest_replay.contract.rules.occurrence import Before, Never, Once
from pytest_replay.contract.rules.own import FunctionRule
from pytest_replay.contract.rules.saga import Compensated
from pytest_replay.contract.rules.states import Transitions
from pytest_replay.formats.values import Json

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Before, Never, Once, Compensated, Transitions, Limit)}


def rule_of(value: Any) -> Rule:
    """Raises ValueError, saying what `rules` takes."""
    if isinstance(value, Rule):
        return value
    if isinstance(value, type) or not callable(value):
        kinds = ", ".join(f"{name}(...)" for name in _KINDS)
        raise ValueError(f"takes {kinds} and functions of the run, not {value!r}")
    return FunctionRule(value)


def rule_data(rule: Rule) -> dict[str, Json]:
    """Of a rule that holds a function, only the name can be kept."""
    given = {key: value for key, value in rule._arguments.items() if value is not None}
    if any(map(callable, given.values())):
        return {"code": "<lambda>" if repr(rule).startswith("the lambda") else repr(rule)}
    if isinstance(rule, Transitions):  # a state need not be a string, as a key in JSON must
        given["allowed"] = [list(edge) for edge in given["allowed"].items()]
    return {"kind": type(rule).__name__, **given}


def stored_rules(data: Sequence[dict[str, Json]]) -> tuple[list[Rule], list[str]]:
    """The rules, and a note for each that could not be kept."""
    rules = []
    for each in data:
        if "code" not in each:
            given: dict[str, Any] = {
                key: dict(value) if key == "allowed" else value for key, value in dict(each).items()
            }
            rules.append(_KINDS[given.pop("kind")](**given))
    code = [each["code"] for each in data if "code" in each]
    return rules, [f"the rule {name} needs a function, which only pytest can run; it is left out here" for name in code]
