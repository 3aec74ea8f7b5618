"""How often the statistical gate raises an alarm, on simulated suites with a real agent's noise.

    python benchmarks/gate.py [--scale 0.1]

A run is only the name of its outcome. The runs are judged by the plugin's own code, and the seeds are fixed.
"""

import argparse
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass

from pytest_replay.judging.gates.base import GateSettings
from pytest_replay.judging.gates.statistical import Tally
from pytest_replay.judging.gates.suite import outcome_of
from pytest_replay.judging.result import Result

# gpt-4o on the 50 airline tasks of τ-bench: how its four runs of a task fall into groups with equal commits,
# and the number of tasks that fall so.
AIRLINE = {(4,): 11, (3, 1): 14, (2, 2): 5, (2, 1, 1): 12, (1, 1, 1, 1): 8}
NOISES = {
    # Two runs agree as often as they did, which gives the measured noise of 0.567. What is left over is new each time.
    "matched": lambda groups: [math.sqrt(n * (n - 1) / 12) for n in groups if n > 1],
    # Each run is one of the four again, which gives a noise of 0.425.
    "resampled": lambda groups: [n / 4 for n in groups],
}
_fresh = itertools.count(100)


@dataclass(frozen=True)
class Task:
    """`chances` are those of its recurring outcomes, the commonest first."""

    chances: list[float]
    is_first: bool

    @property
    def steady(self) -> bool:
        return self.chances == [1]

    def run(self, rng: random.Random) -> int:
        roll = rng.random()
        return next((i for i, bar in enumerate(itertools.accumulate(self.chances)) if roll < bar), next(_fresh))


Agent = Callable[[Task, random.Random], int]
WRONG = -1


def one_changed(task: Task, rng: random.Random) -> int:
    return WRONG if task.is_first else task.run(rng)


def often_new(task: Task, rng: random.Random) -> int:
    return next(_fresh) if rng.random() < 0.3 else task.run(rng)


def steady_wrong(task: Task, rng: random.Random) -> int:
    return WRONG if task.steady and rng.random() < 0.5 else task.run(rng)


def hidden_by_calm(task: Task, rng: random.Random) -> int:
    return steady_wrong(task, rng) if task.steady else 0


CHANGES: dict[str, Agent] = {
    "none": Task.run,
    "one steady test always differs": one_changed,
    "every test is new in 30% of runs": often_new,
    "steady tests are wrong half the time": steady_wrong,
    "the same, while noisy tests settle": hidden_by_calm,
}
MISTAKES: dict[str, Agent] = {"always the same": one_changed, "new each time": lambda task, rng: next(_fresh)}


@dataclass(frozen=True)
class Design:
    tests: int = 50
    goldens: int = 5
    runs: int = 1
    max_runs: int = GateSettings.max_runs
    noise: str = "matched"
    first: float = 1  # how often the first test does its usual thing


def tasks_of(design: Design) -> list[Task]:
    """The airline tasks, each kind in its proportion. The first is steady, unless the design says otherwise."""
    kinds = list(Counter(AIRLINE).elements())
    rest = (NOISES[design.noise](kinds[i * len(kinds) // design.tests]) for i in range(1, design.tests))
    return [Task([design.first], True), *(Task(chances, False) for chances in rest)]


def judge(task: Task, name: str, agent: Agent, design: Design, rng: random.Random) -> Result:
    goldens = [task.run(rng) for _ in range(design.goldens)]
    limits = {"planned": design.runs, "tests": design.tests, "max_runs": design.max_runs}
    tally, made = Tally(goldens, lambda a, b: float(a != b), **limits), 0
    while tally.wants_more:
        run = agent(task, rng)
        tally.add(run, run in goldens)
        made += 1
    return Result(name, "candidate", tally.verdict, made, evidence=tally.evidence())


def simulate(change: str, design: Design, suites: int) -> dict[str, float]:
    """Shares of the suites: `red`, with the first test `named`, and with zero `inside` the interval. Mean `runs`."""
    rng, tasks, sums = random.Random(f"{change} {design}"), tasks_of(design), Counter[str]()
    for _ in range(suites):
        results = [judge(task, str(i), CHANGES[change], design, rng) for i, task in enumerate(tasks)]
        [candidate] = outcome_of(results, ["candidate"]).candidates
        low, high = candidate.figures.interval
        sums.update(red=not candidate.passed, named=not results[0].passed, inside=low <= 0 <= high)
        sums.update(runs=sum(result.runs for result in results) / design.tests, noise=candidate.figures.noise)
    return {name: total / suites for name, total in sums.items()}


def named_alone(agent: Agent, design: Design, suites: int) -> float:
    """How often the first test fails its own check."""
    rng, task = random.Random(str(design)), tasks_of(design)[0]
    return sum(not judge(task, "first", agent, design, rng).passed for _ in range(suites)) / suites


def plain_diff(change: str, suites: int) -> float:
    """One run against one recording."""
    rng, tasks = random.Random(change), tasks_of(Design())
    return sum(any(t.run(rng) != CHANGES[change](t, rng) for t in tasks) for _ in range(suites)) / suites


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    row(*cells)
    print("|---" * len(cells) + "|")


def main(scale: float, pool: Executor) -> None:
    def sized(suites: int) -> int:
        return max(round(suites * scale), 1)

    heading("An unchanged agent", "tests", "golden runs", "suites", "noise", "red", "runs a test", "interval holds 0")
    sizes = [(50, 5, 2000), (5, 5, 2000), (500, 5, 300), (50, 2, 1000), (50, 3, 1000), (50, 10, 1000)]
    jobs = [pool.submit(simulate, "none", Design(tests, goldens), sized(suites)) for tests, goldens, suites in sizes]
    for (tests, goldens, suites), job in zip(sizes, jobs, strict=True):
        found = job.result()
        figures = f"{found['noise']:.3f}", f"{found['red']:.1%}", f"{found['runs']:.2f}", f"{found['inside']:.1%}"
        row(tests, goldens, sized(suites), *figures)

    designs = {
        "default": (Design(), 500),
        "calmer noise": (Design(noise="resampled"), 500),
        "ten golden runs": (Design(goldens=10), 200),
        "two runs": (Design(runs=2), 200),
        "a fixed ten runs": (Design(runs=10, max_runs=10), 50),
    }
    names = [f"{name}, {sized(suites)} suites" for name, (_, suites) in designs.items()]
    heading("Suites that are red, and candidate runs a test, for 50 tests", "change", *names, "one plain diff")
    for change in CHANGES:
        least = 400 if change == "none" else 0  # a small share takes more suites to measure
        jobs = [pool.submit(simulate, change, design, sized(max(suites, least))) for design, suites in designs.values()]
        cells = []
        for job in jobs:
            found = job.result()
            named = f"; named {found['named']:.0%}" if CHANGES[change] is one_changed else ""
            cells.append(f"{found['red']:.0%} ({found['runs']:.2f}{named})")
        row(change, *cells, f"{plain_diff(change, sized(500)):.0%}")

    usual = (0.9, 0.7, 0.5)
    heading("A noisy test that now always differs is named", "mistake", "tests", *(f"was {p:.0%}" for p in usual))
    for (mistake, agent), tests in itertools.product(MISTAKES.items(), (5, 50)):
        row(mistake, tests, *(f"{named_alone(agent, Design(tests, first=p), sized(500)):.0%}" for p in usual))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of suites")
    with ProcessPoolExecutor() as pool:
        main(parser.parse_args().scale, pool)
