"""The `replay_proxy` fixture's object."""

import os
from contextlib import nullcontext

from pytest_replay.errors import ReplayError
from pytest_replay.intercept.children import hosting, tickets, variables
from pytest_replay.intercept.children.tickets import Ticket
from pytest_replay.session.network import Network
from pytest_replay.session.scope import Scope, sending
from pytest_replay.upstream.live.keys import placeholder_keys


class ReplayProxy:
    """For a service that outlives a test. Its traffic is the running marked test's, and otherwise passes."""

    def __init__(self, network: Network, *, is_offline: bool) -> None:
        self._network, self._is_offline = network, is_offline
        self._ticket = tickets.issue(Ticket("the service", "service", None, Scope(), dict(os.environ)))

    @property
    def env(self) -> dict[str, str]:
        """The whole environment to start it with: this process's as it is now, and our variables."""
        with placeholder_keys() if self._is_offline else nullcontext(), sending():
            own = self._ticket.environment = dict(os.environ)
            proxy = variables.for_proxy(self._ticket, hosting.port(), own)
            return own | variables.for_python(self._ticket, hosting.port(), own, proxy)

    def url(self, upstream: str) -> str:
        """A base URL that leads to `upstream`, for a client that ignores proxies."""
        if not upstream.startswith(("http://", "https://")):
            raise ReplayError(
                f"replay_proxy.url() takes an address such as https://api.openai.com/v1, not {upstream!r}"
            )
        return variables.url_through(self._ticket, hosting.port(), upstream)

    def service(self, url: str) -> None:
        """Says that this address is the application itself, so that requests to it are always really sent."""
        self._network.add_service(url)
