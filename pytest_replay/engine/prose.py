"""What `Similar` and `Judge` may do in each mode."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.prose import Judge, ProseReader
from pytest_replay.formats.wording import plural
from pytest_replay.session.network import Network
from pytest_replay.upstream.live.embedding import similarity
from pytest_replay.upstream.live.judges import Judges
from pytest_replay.upstream.live.keys import Caller


class ProseModels:
    """For one trial, whose comparisons use `contract`. It starts offline: no download, and no judge."""

    def __init__(self, contract: Contract, network: Network) -> None:
        self.callers: set[Caller] = set()
        self._judges = Judges(network.meter, self.callers)
        self._reader = ProseReader(partial(similarity, download=False), lambda judge, golden, candidate: None)
        self.contract = contract.using(self._reader)

    def go_live(self) -> None:
        """Raises ReplayError, before any run is paid for, if the budget could not count a judge."""
        self._judges.meter.check_prices(judge.model for judge in self.contract.tolerances.of(Judge))
        self._reader.similarity, self._reader.ask = similarity, self._judges.ask

    def use_stored(self, runs: Sequence[Run], *, accepting: bool) -> None:
        """An answer that is not stored is an error, unless the runs are accepted whatever it would be."""
        self._reader.similarity = similarity
        self._reader.recall(runs)
        if not accepting:
            self._reader.ask = ProseReader().ask

    def with_rulings(self, runs: Sequence[Run]) -> list[Run]:
        return [*(replace(first, rulings=self._reader.rulings) for first in runs[:1]), *runs[1:]]

    def notes(self) -> list[str]:
        costs = self._judges.costs
        price = "at an unknown price" if None in costs else f"for ${sum(filter(None, costs)):.4f}"
        return [f"a judge was asked {plural(len(costs), 'time')}, {price}"] * bool(costs)
