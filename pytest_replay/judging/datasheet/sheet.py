"""The figures of many tasks together. None stands for what the recordings cannot tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_replay.cassette.events import ModelCall, Reject
from pytest_replay.judging.datasheet.fingerprint import Fingerprint, fingerprint_of
from pytest_replay.judging.datasheet.formulas import Rate, commonest_share, likeness, mean, pass_k, percentile, rate_of
from pytest_replay.judging.datasheet.tasks import Task
from pytest_replay.judging.datasheet.traces import Trace


@dataclass(frozen=True)
class Amount:
    """`per_run` covers only the calls for which it is known, so it is a lower bound where some are `unknown_calls`."""

    per_run: float
    unknown_calls: int


@dataclass(frozen=True)
class Datasheet:
    """Its field names are the keys of `pytest-replay stats --json`."""

    model: str
    tasks: int
    repeated_tasks: int
    runs: int
    left_out: int
    noise: float | None
    pass_k: list[float]
    pass_k_tasks: list[int]
    reproducibility: float | None
    commit_reproducibility: float | None
    determinism: float | None
    determinism_parts: dict[str, float | None]
    rejects: Rate | None
    runs_with_rejects: Rate | None
    broken_rules: Rate | None
    model_calls: float | None
    input_tokens: Amount | None
    output_tokens: Amount | None
    usd: Amount | None
    seconds: Amount | None
    latency_p50: float | None
    latency_p95: float | None
    fingerprint: Fingerprint


def _likenesses(traces: Sequence[Trace]) -> list[float | None]:
    """Output always counts, as runs that all commit nothing agree. The other parts count where a run has them."""
    parts = zip(Trace._fields, zip(*traces, strict=True), strict=True)
    return [likeness(runs) if name == "output" or any(runs) else None for name, runs in parts]


def datasheet_of(model: str, tasks: Sequence[Task], cost: Callable[[ModelCall], float | None]) -> Datasheet:
    runs = [run for task in tasks for run in task.runs]
    calls = [call for run in runs for call in run.of(ModelCall)]
    rejects = [len(run.of(Reject)) for run in runs]
    broke = [each for task in tasks for each in task.broke]
    chances = pass_k([task.passes for task in tasks])
    parts = [_likenesses(task.traces) for task in tasks if task.runs]
    latencies = [call.seconds for call in calls if call.seconds is not None and not call.embedding]

    def amount(of: Callable[[ModelCall], float | None]) -> Amount | None:
        known = [value for value in map(of, calls) if value is not None]
        return Amount(sum(known) / len(runs), len(calls) - len(known)) if known else None

    return Datasheet(
        model=model,
        tasks=len(parts),
        repeated_tasks=sum(len(task.runs) > 1 for task in tasks),
        runs=len(runs),
        left_out=sum(task.left_out for task in tasks),
        noise=mean(task.noise for task in tasks),
        pass_k=[chance for chance, _ in chances],
        pass_k_tasks=[count for _, count in chances],
        reproducibility=mean(commonest_share(task.traces) for task in tasks),
        commit_reproducibility=mean(commonest_share([trace.output for trace in task.traces]) for task in tasks),
        determinism=mean(map(mean, parts)),
        determinism_parts={name: mean(each[i] for each in parts) for i, name in enumerate(Trace._fields)},
        rejects=rate_of(sum(rejects), sum(rejects) + sum(len(run.commits) for run in runs)),
        runs_with_rejects=rate_of(sum(map(bool, rejects)), len(runs)),
        broken_rules=rate_of(sum(broke), len(broke)),
        model_calls=len(calls) / len(runs) if runs else None,
        input_tokens=amount(lambda call: call.usage.input if call.usage else None),
        output_tokens=amount(lambda call: call.usage.output if call.usage else None),
        usd=amount(cost),
        seconds=amount(lambda call: call.seconds),
        latency_p50=percentile(latencies, 50),
        latency_p95=percentile(latencies, 95),
        fingerprint=fingerprint_of([letters for task in tasks for letters in task.letters]),
    )
