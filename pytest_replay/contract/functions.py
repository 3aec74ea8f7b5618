"""Finds the function that an entry under `commits` stands for, behind any decorator or tool object."""

import inspect
import types
from dataclasses import dataclass
from typing import Any

from pytest_replay.contract.entries import Call, Watched
from pytest_replay.errors import ReplayError
from pytest_replay.formats.python.callables import innermost


@dataclass(frozen=True)
class Target:
    function: types.FunctionType
    watched: Watched
    run: bool = True
    returns: Any = None
    replay: bool = False
    is_read: bool = False


def target_of(entry: object) -> Target:
    """`entry` is a `Call` or a function. Raises ReplayError for what cannot be intercepted for certain."""
    call = entry if isinstance(entry, Call) else Call(entry)
    function = innermost(call.function)
    shown = getattr(call.function, "__qualname__", None) or repr(call.function)
    if not isinstance(function, types.FunctionType):
        raise ReplayError(
            f"the marker cannot intercept {shown}: it is not a function or method written in Python. "
            f"Name a function that calls it, or use a tool name, Http(...) or replay_run.commit"
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ReplayError(f"the marker cannot intercept {shown}: calling a generator does not make it act")
    if (call.replay or not call.run) and "<locals>" in function.__qualname__:
        raise ReplayError(
            f"Call({'replay=True' if call.replay else 'run=False'}) cannot hold back {shown}: it is defined "
            f"inside another function, which can make a second copy that would run. Name a "
            "module-level function or a method"
        )
    name = call.name or function.__name__
    if not isinstance(name, str) or name == "<lambda>":
        raise ReplayError(f'commits= needs a name for {shown}, as in Call(function, name="refund")')
    return Target(function, Watched(identity_of(function), name), call.run, call.returns, call.replay)


def identity_of(function: types.FunctionType) -> str:
    return f"{str(function.__module__).rpartition('.')[2]}.{function.__qualname__}"
