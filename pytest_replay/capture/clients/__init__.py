"""One module for each library whose traffic we intercept. A patch does nothing while no run is active."""

from pytest_replay.capture.clients import (
    aiohttp_client,
    aws,
    httpx_client,
    minting,
    queues,
    smtp,
    sockets,
    spawning,
    stdlib_client,
    urllib3_client,
)
from pytest_replay.capture.clients.common import Patch

_MODULES = (httpx_client, aiohttp_client, urllib3_client, stdlib_client, aws, smtp, sockets, spawning, queues, minting)


def patches() -> list[Patch]:
    return [patch for module in _MODULES for patch in module.patches()]
