"""Puts our relay between MCP's client and each server that it starts over stdio."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.children import startup
from pytest_replay.intercept.children.starting import host
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.scope import sending

_RELAY = os.path.join(os.path.dirname(startup.__file__), "sitecustomize.py")
_LAUNCHERS = re.compile(r"python[\d.]*|node|npx|uvx?|bunx?|deno|pipx|docker|run|exec|-.*|.*\s.*", re.DOTALL)
_TAKES_VALUE = re.compile(r"-[cepuvw]|--(?!rm$|yes$|init$|interactive$|quiet$)[\w-]+")


def patches(module: Any) -> Iterator[Patch]:
    yield wrap(module, "_create_platform_compatible_process", _start)


async def _start(original: Callable[..., Any], command: str, args: list[str], env: Any = None, **more: Any) -> Any:
    __tracebackhide__ = True
    name = _name_of([command, *args])
    if not (added := RUNS.current() and host().for_mcp(name)):
        return await original(command, args, env, **more)
    with sending():
        env = {**(os.environ if env is None else env), **added}
        return await original(sys.executable, ["-I", _RELAY, name, command, *args], env, **more)


def _name_of(words: list[str]) -> str:
    """The same on every machine, and for every version of the server."""
    given = [word for before, word in itertools.pairwise(words) if not (_TAKES_VALUE.fullmatch(before) or "=" in word)]
    names = [
        os.path.basename(words[0]),
        *(word if re.search(r"\s", word) else os.path.basename(word) for word in given),
    ]
    name = next((each for each in names if not _LAUNCHERS.fullmatch(each)), "server")
    return re.sub(r"[^\w.-]", "_", name.partition("@")[0]) or "server"
