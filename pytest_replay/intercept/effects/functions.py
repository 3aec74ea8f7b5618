"""Sees every call of a function, however the application holds it, by swapping the function's code object."""

import functools
import inspect
import threading
import types
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pytest_replay.formats.python.callables import VARIADIC
from pytest_replay.session.calls.observation import Observation
from pytest_replay.session.scope import noted_return

OnCall = Callable[[types.FunctionType, dict[str, Any], Any], Observation | None]

_HOOK = "<pytest-replay hook>"
_lock = threading.Lock()
_users: Counter[types.FunctionType] = Counter()  # a function may be both listed in the marker and behind a tool
_own_code: dict[types.FunctionType, types.CodeType] = {}


@contextmanager
def intercepted(function: types.FunctionType, observer: OnCall) -> Iterator[None]:
    """`observer` gets the function, its arguments by name, and a method's `self`."""
    with _lock:
        if not _users[function]:
            _own_code[function], function.__code__ = function.__code__, _hooked(function, observer)
        _users[function] += 1
    try:
        yield
    finally:
        with _lock:
            _users[function] -= 1
            if not _users[function]:
                function.__code__ = _own_code.pop(function)
                del _users[function]


def _hooked(function: types.FunctionType, observer: OnCall) -> types.CodeType:
    code = function.__code__
    # Under another name, or a search for a tool's function would find this copy too.
    original = types.FunctionType(code, function.__globals__, "<original>", None, function.__closure__)
    signature = inspect.signature(original)  # bare: a copy has no defaults or annotations

    def observe(values: dict[str, Any]) -> tuple[Observation | None, Callable[[], Any]]:
        bound = inspect.BoundArguments(signature, values)
        return observer(function, *_by_name(values, code)), functools.partial(original, *bound.args, **bound.kwargs)

    def hook(values: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        seen, call = observe(values)
        with seen.around if seen else nullcontext():
            return call() if seen is None else noted_return(call() if seen.run else seen.instead())

    async def async_hook(values: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        seen, call = observe(values)
        with seen.around if seen else nullcontext():
            return await call() if seen is None else noted_return(await call() if seen.run else seen.instead())

    is_async = bool(code.co_flags & inspect.CO_COROUTINE)
    trampoline = _trampoline(code, str(signature), is_async)
    hooked = async_hook if is_async else hook
    return trampoline.replace(co_consts=tuple(hooked if c == _HOOK else c for c in trampoline.co_consts))


def _parameter_names(code: types.CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + (code.co_flags & VARIADIC).bit_count()]


def _by_name(values: dict[str, Any], code: types.CodeType) -> tuple[dict[str, Any], Any]:
    """The arguments, with the contents of `**kwargs` as arguments of their own, and apart from them any `self`."""
    fields, names = dict(values), _parameter_names(code)
    if code.co_flags & inspect.CO_VARKEYWORDS:
        fields = fields.pop(names[-1]) | fields
    receiver = fields.pop(names[0]) if code.co_argcount and names[0] in ("self", "cls") else None
    return fields, receiver


@functools.lru_cache(256)
def _trampoline(code: types.CodeType, signature: str, is_async: bool) -> types.CodeType:
    """Code with the same parameters and free variables, so that defaults, closures and `inspect` still work."""
    values = ", ".join(f"{name!r}: {name}" for name in _parameter_names(code))
    free = ", ".join(code.co_freevars)
    source = (
        f"def outer({free}):\n"
        f"    {'async ' if is_async else ''}def inner{signature}: "  # one line, so coverage counts none of the body's
        f"{'nonlocal ' + free if free else 'pass'}; __tracebackhide__ = True; __hook__ = {_HOOK!r}; "
        f"return {'await ' if is_async else ''}__hook__({{{values}}})\n"
    )
    outer = next(c for c in compile(source, code.co_filename, "exec").co_consts if isinstance(c, types.CodeType))
    inner = next(c for c in outer.co_consts if isinstance(c, types.CodeType))
    return inner.replace(co_name=code.co_name, co_qualname=code.co_qualname, co_firstlineno=code.co_firstlineno)
