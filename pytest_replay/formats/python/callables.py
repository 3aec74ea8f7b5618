"""The function that a decorator, a method or a tool object stands for."""

import inspect
import os
import types
from typing import Any

# Where partials, methods, decorators and frameworks' tool objects keep the function that they stand for.
_INNER = ("__func__", "__wrapped__", "func", "coroutine", "function", "fn")
VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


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


def source_of(function: types.FunctionType) -> tuple[str, str]:
    """Its file and name, by which another process knows it."""
    return os.path.realpath(function.__code__.co_filename), function.__code__.co_qualname
