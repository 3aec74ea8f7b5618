"""What a JSON report must hold, beyond its types, to be judged and shown. Anyone may have edited it."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_replay.formats.codec import from_data
from pytest_replay.formats.values import Json
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.judging.result import Difference, Result
from pytest_replay.judging.sample import Sample

_MOST_SHARDS = 100_000


@dataclass(frozen=True)
class _Commit:
    name: str
    fields: dict[str, Json]


@dataclass(frozen=True)
class _Step(_Commit):
    kind: str
    event: str | None
    rejected: str | None
    model_call: int | None


def damage(outcome: Outcome) -> Iterator[str]:
    if not 0 <= outcome.max_excess <= 1:
        yield "'max_excess' is not from 0 to 1"
    if (shard := outcome.shard) and not 1 <= shard.number <= shard.count <= _MOST_SHARDS:
        yield f"there can be no shard {shard.number} of {shard.count}"
    for result in outcome.results:
        yield from (f"{result.id}: {fault}" for fault in _faults(result))


def _faults(result: Result) -> Iterator[str]:
    if evidence := result.evidence:
        if not _is_whole(evidence.sample):
            yield "'sample' does not hold the distances between its runs"
        if evidence.p_value is not None and not (evidence.p_value == 0 or 1e-300 < evidence.p_value <= 1):
            yield "'p_value' is not from 0 to 1"
    if not all(0 <= each.runs <= result.runs > 0 for each in result.suspects):
        yield "one of its 'suspects' counts runs that it does not have"
    if result.alignment and not all(row.golden or row.candidate or row.left_out for row in result.alignment.rows):
        yield "'alignment' has an empty row"
    if not all(map(_is_complete, result.differences)):
        yield "one of its 'differences' lacks the commits or steps that its kind has"


def _is_whole(sample: Sample) -> bool:
    size = len(sample.distances)
    rows = (len(row) == size and all(0 <= each <= 1 for each in row) for matrix in sample.matrices for row in matrix)
    return 2 <= sample.goldens < size and all(len(matrix) == size for matrix in sample.facts) and all(rows)


def _is_complete(difference: Difference) -> bool:
    sides = difference.golden, difference.candidate
    try:
        for step in difference.steps:
            from_data(_Step, step)
        for side in sides if difference.kind == "order" else ():
            from_data(_Commit, side)
    except ValueError:
        return False
    return difference.kind not in ("missing", "extra") or isinstance(sides[difference.kind == "extra"], dict)
