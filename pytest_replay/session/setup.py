"""What one run is to do."""

import fnmatch
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pytest_replay.cassette.events import Run, Swap, Usage
from pytest_replay.contract.functions import Target
from pytest_replay.contract.marker import Contract
from pytest_replay.upstream.live.budget import Budget
from pytest_replay.upstream.live.keys import Caller
from pytest_replay.upstream.live.prices import Prices
from pytest_replay.upstream.wire import Request


@dataclass(frozen=True)
class Network:
    """The suite's settings for traffic."""

    passthrough: Sequence[str] = ()
    match_headers: Sequence[str] = ()
    keep_headers: Sequence[str] = ()
    api_base: str | None = None
    drop_params: Sequence[str] = ()
    prices: Prices = field(default_factory=Prices)
    budget: Budget | None = None
    on_reply: Callable[[Usage | None, float | None], None] | None = None  # told the usage and dollars of each live call

    def passes(self, host: str, port: object) -> bool:
        forms = (host.lower(), f"{host.lower()}:{port}")
        return any(fnmatch.fnmatchcase(form, entry.lower()) for entry in self.passthrough for form in forms)

    def matched_headers(self, request: Request) -> dict[str, str]:
        return {name: request.headers[name] for name in map(str.lower, self.match_headers) if name in request.headers}


@dataclass(frozen=True)
class Setup:
    """`recorded` answers the outside world; with none, this is a first recording and its writes are sent.

    An `offline` run takes its model replies from `recorded` too.
    """

    contract: Contract
    functions: Sequence[Target] = ()
    recorded: Sequence[Run] = ()
    offline: bool = False
    swap: Swap | None = None
    max_calls: int | None = None
    network: Network = field(default_factory=Network)
    callers: set[Caller] = field(default_factory=set)  # gains the credentials of each live model call

    @property
    def sealed(self) -> bool:
        return bool(self.recorded)
