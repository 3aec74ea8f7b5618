"""Replacing a library's attributes for a while."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

Patch: TypeAlias = tuple[Any, str, Any]
_INHERITED = object()


@contextmanager
def applied(patches: Iterable[Patch]) -> Iterator[None]:
    with ExitStack() as undo:
        for owner, name, patched in list(patches):  # every original is read before any is replaced
            undo.callback(_put_back, owner, name, patched, vars(owner).get(name, _INHERITED))
            setattr(owner, name, patched)
        yield


def _put_back(owner: Any, name: str, patched: Any, before: Any) -> None:
    """Unless another has patched it since, as a fixture that outlives the test may."""
    if vars(owner).get(name) is not patched:
        return
    if before is _INHERITED:
        delattr(owner, name)
    else:
        setattr(owner, name, before)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any], *given: Any) -> Patch:
    """`wrapper` is called with `given`, the original, and then the caller's arguments."""
    original = getattr(owner, name)
    if inspect.iscoroutinefunction(wrapper):

        @functools.wraps(original)
        async def patched_async(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return await wrapper(*given, original, *args, **kwargs)

        return owner, name, patched_async

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return wrapper(*given, original, *args, **kwargs)

    return owner, name, patched
