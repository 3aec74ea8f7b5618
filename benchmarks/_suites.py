"""Simulated suites for the statistical gate. Their runs are real ones with only commits, judged by the real engine."""

import bisect
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pytest_replay.cassette.events import Commit, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.engine.comparison import Goldens
from pytest_replay.judging.gates.base import GateSettings, Plan
from pytest_replay.judging.result import Result

# An outcome is the amount of a refund, or one of these.
NO_REFUND, SILENT, WRONG = -1, -2, 999
_new = itertools.count(1000)
Agent = Callable[[random.Random], int]

# gpt-4o on the 50 airline tasks of τ-bench: how its four runs of a task fall into groups with equal commits,
# and the number of tasks that fall so.
AIRLINE = {(4,): 11, (3, 1): 14, (2, 2): 5, (2, 1, 1): 12, (1, 1, 1, 1): 8}


def always(outcome: int) -> Agent:
    return lambda rng: outcome


def novel(rng: random.Random) -> int:
    return next(_new)


def sometimes(chance: float, one: Agent, other: Agent) -> Agent:
    return lambda rng: (one if rng.random() < chance else other)(rng)


def recurring(*chances: float) -> Agent:
    """What is left over is new each time."""
    bars = list(itertools.accumulate(chances))

    def run(rng: random.Random) -> int:
        return place if (place := bisect.bisect(bars, rng.random())) < len(bars) else novel(rng)

    return run


STEADY = always(0)


def airline(tests: int) -> list[Agent]:
    """Each kind of task in its proportion, a steady one first. Two runs agree as often as they did there."""
    kinds = list(Counter(AIRLINE).elements())
    chosen = (kinds[i * len(kinds) // tests] for i in range(tests))
    return [STEADY if k == (4,) else recurring(*(math.sqrt(n * (n - 1) / 12) for n in k if n > 1)) for k in chosen]


@dataclass(frozen=True)
class Design:
    tests: int = 50
    goldens: int = 5
    runs: int = 1
    max_runs: int = GateSettings.max_runs
    worded: bool = False  # whether each run also sends an email, in words of its own
    retired: bool = False  # whether the golden's model is gone
    gate: str = "statistical"


class Judge:
    """The verdict depends only on which runs are alike, so each pattern of them is judged once."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._known: dict[tuple[int, ...], Result | bool] = {}  # or else whether the next run is a golden one

    def result(self, golden: Agent, candidate: Agent, rng: random.Random) -> Result:
        drawn = Counter(golden(rng) for _ in range(self._design.goldens))
        names = {NO_REFUND: NO_REFUND, SILENT: SILENT}
        pattern = tuple(names.setdefault(each, len(names)) for each, n in drawn.most_common() for _ in range(n))

        def draw(is_golden: bool) -> int:
            return names.setdefault((golden if is_golden else candidate)(rng), len(names))

        while isinstance(found := self._known.get(pattern), bool):
            pattern += (draw(found),)
        return found or self._judged(pattern, draw)

    def _judged(self, start: tuple[int, ...], draw: Callable[[bool], int]) -> Result:
        design, pattern = self._design, []

        def take(is_golden: bool) -> Run:
            self._known[tuple(pattern)] = is_golden
            pattern.append(start[len(pattern)] if len(pattern) < len(start) else draw(is_golden))
            return self._run(pattern[-1], len(pattern))

        def candidates() -> Iterator[Run]:
            while True:
                yield take(is_golden=False)

        class Fresh:
            are_like_stored, lack = True, None

            def take(self) -> Run | None:
                return None if design.retired else take(is_golden=True)

        goldens = Goldens([take(is_golden=True) for _ in range(design.goldens)], Contract())
        plan = Plan(design.runs, design.runs, design.max_runs, design.tests, stops_from=1, must_settle=True)
        result = goldens.judge(Result("", "new", "same"), candidates(), design.gate, plan, Fresh(), are_stored=False)
        self._known[tuple(pattern)] = result
        return result

    def _run(self, outcome: int, number: int) -> Run:
        refund = [Commit(name="refund", fields={"amount": outcome})] * (outcome >= 0)
        email = [Commit(name="email", fields={"body": number})] * (self._design.worded and outcome != SILENT)
        return Run((*refund, *email))
