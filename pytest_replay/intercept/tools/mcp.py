"""Reads the hints of the tools that MCP's client lists, over any transport."""

from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tools.finding import hint_of


def patches(module: Any) -> Iterator[Patch]:
    yield wrap(module.ClientSession, "list_tools", _list_tools)


async def _list_tools(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    listed = await original(*args, **kwargs)
    if session := RUNS.current():
        for tool in listed.tools:
            session.hints.learn(tool.name, hint_of(tool))
    return listed
