"""Makes a candidate's runs until its gate has decided, and gives the verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_replay.cassette.events import Run
from pytest_replay.contract.marker import Contract
from pytest_replay.engine.advice import Adviser
from pytest_replay.engine.run_maker import RunMaker, watched_like
from pytest_replay.engine.settings import Settings
from pytest_replay.judging.diff.run_diff import RunDiff
from pytest_replay.judging.gates.statistical import Tally
from pytest_replay.judging.result import Result
from pytest_replay.judging.rule_checks import broken_rules
from pytest_replay.judging.verdict import ONE_RUN, is_decided, judged, stopped, tally_of
from pytest_replay.session.setup import Setup


@dataclass(frozen=True)
class Judging:
    """`peers` counts the tests under the statistical gate, which share its chance of a false alarm."""

    goldens: Sequence[Run]
    contract: Contract
    settings: Settings
    runs: RunMaker
    advice: Adviser
    peers: Callable[[], int]

    def compared(self, setups: Iterable[Setup], planned: int, sample: int, runs: list[Run]) -> Result:
        """The strict gate judges `planned` runs. The statistical gate takes `sample`, and more as it needs them.

        Each joins `runs` as it ends, so the caller has them even if this is cut short.
        """
        comparisons: list[RunDiff] = []
        tally, contract, settings = None, self.contract, self.settings
        is_statistical = settings.gate.is_statistical(contract.gate) and not settings.accept
        for setup in (setups := iter(setups)):
            runs.append(run := self.runs.make(setup, () if not setup.calls_out else self.goldens))
            comparisons.append(self.runs.compare(self.goldens, run, contract))
            if is_statistical and len(runs) == 1:
                tally = tally_of(watched_like(run, self.goldens), contract, settings.gate, sample, self.peers())
            if run.failure:
                tally = None
                break
            if tally:
                tally.add(run, comparisons[-1].matches)
                # The suite's sample must not depend on what its runs showed.
                if not tally.wants_more or (len(runs) >= sample and any(broken_rules(r, contract) for r in runs)):
                    break
            elif (
                broken_rules(run, contract)
                or len(runs) == planned
                or (not settings.accept and is_decided(comparisons, planned, contract))
            ):
                break
        # Stored runs that the gate did not need were made all the same, and none of them may have failed.
        for unneeded in setups if not setup.calls_out and not runs[-1].failure else ():
            if (run := self.runs.make(unneeded)).failure or broken_rules(run, contract):
                runs.append(run)
                comparisons.append(self.runs.compare(self.goldens, run, contract))
                tally = None
                break
        result = self.judged(runs, comparisons, contract, planned, tally)
        if is_statistical and len(self.goldens) == 1:
            result = replace(result, notes=(*result.notes, ONE_RUN))
        return result

    def judged(
        self,
        runs: list[Run],
        comparisons: list[RunDiff],
        contract: Contract,
        planned: int,
        tally: Tally[Run] | None = None,
        *,
        replayed: bool = False,
    ) -> Result:
        last = runs[-1]
        if last.failure:  # shown whatever the gate would allow
            comparisons = [replace(each, matches=True, differing={}) for each in comparisons[:-1]] + comparisons[-1:]
        blank = self.runs.blank("same")
        result = judged(blank, self.goldens, runs, comparisons, contract, planned, tally, replayed=replayed)
        if not last.failure:
            return result
        result = replace(result, verdict="failed", message=last.failure, advice=self.advice.remedy("retry"), strain=())
        if not last.events:  # it never began, so it left the golden nowhere
            return replace(result, differences=(), differing_events=(), departure=None)
        if self.runs.stopped:  # perhaps after making all the right commits
            return replace(stopped(result, self.goldens, last, contract), diverged_runs=1)
        return result
