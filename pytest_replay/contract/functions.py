"""Finds the function that an entry under `commits` stands for, behind any decorator or tool object."""

import inspect
import types
from dataclasses import dataclass
from typing import Any

from pytest_replay.contract.entries import Call, Watched
from pytest_replay.errors import ReplayError

# Where partials, methods, decorators and frameworks' tool objects keep the function that they stand for.
_INNER = ("__func__", "__wrapped__", "func", "coroutine", "function", "fn")
VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


@dataclass(frozen=True)
class Target:
    function: types.FunctionType
    watched: Watched
    run: bool = True
    returns: Any = None


def target_of(entry: object) -> Target:
    """`entry` is a `Call` or a function. Raises ReplayError for what cannot be intercepted for certain."""
    call = entry if isinstance(entry, Call) else Call(entry)
    function = innermost(call.function)
    shown = getattr(call.function, "__qualname__", None) or repr(call.function)
    if not isinstance(function, types.FunctionType):
        raise ReplayError(
            f"commits= cannot intercept {shown}: it is not a function or method written in Python. "
            f"Name a function that calls it, or use a tool name, Http(...) or replay_run.commit"
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ReplayError(f"commits= cannot intercept {shown}: calling a generator does not make it act")
    if not call.run and "<locals>" in function.__qualname__:
        raise ReplayError(
            f"Call(run=False) cannot hold back {shown}: it is defined inside another function, which can "
            f"make a second copy that would run. Name a module-level function or a method"
        )
    name = call.name or function.__name__
    if not isinstance(name, str) or name == "<lambda>":
        raise ReplayError(f'commits= needs a name for {shown}, as in Call(function, name="refund")')
    return Target(function, Watched(identity_of(function), name), call.run, call.returns)


def identity_of(function: types.FunctionType) -> str:
    return f"{str(function.__module__).rpartition('.')[2]}.{function.__qualname__}"


def innermost(thing: Any) -> Any:
    for _ in range(50):
        if isinstance(thing, type) or type(thing).__module__ == "unittest.mock":
            break
        names = ("__wrapped__",) if isinstance(thing, types.FunctionType) else _INNER
        inner = next((found for name in names if callable(found := getattr(thing, name, None))), None)
        inner = inner or _hidden_in(thing)
        if inner is None:
            break
        thing = inner
    return thing


def _hidden_in(wrapper: Any) -> Any:
    """The function behind a decorator that did not use `functools.wraps`."""
    if not isinstance(wrapper, types.FunctionType) or wrapper.__code__.co_argcount:
        return None
    held = [cell.cell_contents for cell in wrapper.__closure__ or ()] if wrapper.__code__.co_flags & VARIADIC else []
    functions = [each for each in held if isinstance(each, types.FunctionType)]
    return functions[0] if len(functions) == 1 else None
