"""Puts the patches in place in a child, for as long as it lives."""

import atexit
import json
import os
import sys
import types
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any, cast

from pytest_replay.intercept import imports, libraries
from pytest_replay.intercept.children import starting
from pytest_replay.intercept.children.startup import VARIABLE
from pytest_replay.intercept.effects import sockets
from pytest_replay.intercept.effects.functions import intercepted
from pytest_replay.intercept.joined.finding import FunctionFinder
from pytest_replay.intercept.joined.line import ParentLine
from pytest_replay.intercept.joined.member import Member
from pytest_replay.intercept.patching import applied
from pytest_replay.intercept.tasks import current
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.scope import leave_scope

_kept = ExitStack()
_seen: set[Any] = set()  # modules and functions


def join(functions: Iterable[types.FunctionType] = ()) -> None:
    """`functions` are those of the markers that a forked child already has."""
    wanted = []
    with suppress(OSError):  # then everything that it tries to send is refused
        wanted = _become_member().line.ask("functions")
    finder = FunctionFinder(wanted, _watch)

    def on_import(name: str, module: types.ModuleType) -> None:
        if name in libraries.IN_ANY_PROCESS and module not in _seen:
            _seen.add(module)
            if parent := sys.modules.get(name.rpartition(".")[0]):  # which the import is yet to do
                vars(parent).setdefault(name.rpartition(".")[2], module)
            _kept.enter_context(applied(libraries.patcher(name)(module)))
        if finder.may_hold_one(name):
            finder.look_in(vars(module))

    _kept.enter_context(applied([*sockets.patches(), *starting.patches(_in_forked_child)]))
    _kept.enter_context(sockets.covered())
    _kept.enter_context(
        imports.watched(lambda name: name in libraries.IN_ANY_PROCESS or finder.may_hold_one(name), on_import)
    )
    for name in libraries.IN_ANY_PROCESS.keys() & sys.modules.keys():
        on_import(name, sys.modules[name])
    for function in functions:
        _watch(function)
    finder.follow_script()


def _become_member() -> Member:
    port, credential, undo = json.loads(os.environ[VARIABLE])
    for name, (ours, own) in undo.items():
        if os.environ.get(name) == ours:
            del os.environ[name]
            os.environ.update({} if own is None else {name: own})
    os.environ[VARIABLE] = json.dumps([port, credential, {}])
    member = Member(ParentLine(port, credential))
    RUNS.joined = cast(Any, member)
    atexit.register(member.line.close)
    return member


def _in_forked_child() -> None:
    cast(Member, RUNS.joined).line.close()
    leave_scope()
    _become_member()


def _watch(function: types.FunctionType) -> None:
    if function not in _seen:
        _seen.add(function)
        _kept.enter_context(intercepted(function, current.observe))
