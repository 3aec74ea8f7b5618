"""What one run is to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pytest_replay.cassette.events import Run, Swap
from pytest_replay.contract.functions import Target
from pytest_replay.contract.marker import Contract
from pytest_replay.session.network import Network
from pytest_replay.session.responder import Responders
from pytest_replay.upstream.live.keys import Caller


@dataclass(frozen=True)
class Setup:
    """`responders` answer the run's requests, and may use the `recorded` runs. The run is stored with its `swap`."""

    contract: Contract
    responders: Responders
    functions: Sequence[Target] = ()
    recorded: Sequence[Run] = ()
    swap: Swap | None = None
    max_calls: int | None = None
    network: Network = field(default_factory=Network)
    callers: set[Caller] = field(default_factory=set)  # gains the credentials of each live model call

    @cached_property
    def calls_out(self) -> bool:
        return any(each.calls_out for each in self.responders)

    @cached_property
    def holds_back_writes(self) -> bool:
        return any(each.holds_back_writes for each in self.responders)
