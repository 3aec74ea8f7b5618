"""Every patch in pytest's own process. To intercept something new, list its patches here, or in `libraries.py`."""

import http.client
import smtplib
from collections.abc import Callable, Iterable
from types import ModuleType

from pytest_replay.intercept import libraries
from pytest_replay.intercept.children import pools
from pytest_replay.intercept.effects import cloud_credentials, sockets, uuids
from pytest_replay.intercept.patching import Patch
from pytest_replay.intercept.tasks import at_exit, loops, queues, spawning
from pytest_replay.intercept.tools import mcp

_ALWAYS = {"http.client": http.client, "smtplib": smtplib}


def standard_library() -> list[Patch]:
    own = [patch for module in (sockets, spawning, loops, at_exit, queues, uuids) for patch in module.patches()]
    return [*own, *(patch for name, module in _ALWAYS.items() for patch in libraries.patcher(name)(module))]


# Too slow to import just in case, so each is patched once the application has imported it.
ONCE_IMPORTED: dict[str, Callable[[ModuleType], Iterable[Patch]]] = {
    **{name: libraries.patcher(name) for name in libraries.IN_ANY_PROCESS if name not in _ALWAYS},
    "botocore.credentials": cloud_credentials.aws,
    "google.auth": cloud_credentials.google,
    "mcp.client.session": mcp.patches,
    "uvloop": lambda module: [*loops.uvloop(module), *libraries.patcher("uvloop")(module)],
    "trio._core._run": loops.trio,
    "gevent": loops.gevent,
    "multiprocessing.process": pools.process,
    "multiprocessing.pool": pools.pool,
    "concurrent.futures.process": pools.executor,
}
