"""Reads JSON reports, and joins those of a suite's parts into one outcome."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import listed
from pytest_replay.judging.estimate import Estimate
from pytest_replay.judging.gates.looks import TESTS_LEVEL
from pytest_replay.judging.gates.suite import CandidateOutcome, Outcome, checked
from pytest_replay.judging.result import Result
from pytest_replay.report.damage import damage
from pytest_replay.report.data import FORMAT, unchecked_from

_SMALLER_PART = (
    "it was judged in a part of the suite, on fewer runs than the whole asks for, which raises the chance of a "
    "false alarm; split the suite with --replay-shard"
)


def read_report(path: Path) -> Outcome:
    name = files.shown(path)
    try:
        data = json.loads(files.read_bytes(path))
    except json.JSONDecodeError as error:
        raise ReplayError(f"{name}:{error.lineno}: this is not a whole JSON report ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise ReplayError(f"{name}: this is not a JSON report ({error})") from None
    if not (isinstance(data, dict) and {"format", "candidates", "tests"} <= data.keys()):
        raise ReplayError(f"{name}: this is not a report; pytest --replay-report=NAME.json writes one")
    if data["format"] != FORMAT:
        raise ReplayError(f"{name}: this version reads format {FORMAT}, not {data['format']!r}; upgrade it")
    try:
        outcome = unchecked_from(data)
    except ValueError as error:
        raise ReplayError(f"{name}: the report is damaged: {error}") from None
    if fault := next(damage(outcome), None):
        raise ReplayError(f"{name}: the report is damaged: {fault}")
    return outcome


def merged(parts: Mapping[str, Outcome]) -> Outcome:
    """`parts` are named by their files. Each test keeps its verdict, and each candidate is checked as a whole."""
    allowed = {outcome.max_excess: name for name, outcome in parts.items()}
    if len(allowed) > 1:
        raise ReplayError(f"{' and '.join(allowed.values())} were made with different values of replay_max_excess")
    names = dict.fromkeys(each.name for outcome in parts.values() for each in outcome.candidates)
    candidates = [_candidate(name, parts) for name in names]
    [max_excess] = allowed
    kept = [each for each in candidates if each.results or each.unfinished or each.skipped] or candidates
    return Outcome(tuple(checked(each, max_excess) for each in kept), max_excess)


def _candidate(name: str, parts: Mapping[str, Outcome]) -> CandidateOutcome:
    shares = {file: each for file, outcome in parts.items() for each in outcome.candidates if each.name == name}
    missing = _missing_shards({file: parts[file] for file in shares})
    sources: dict[str, str] = {}
    for file, share in shares.items():
        for result in share.results:
            if (other := sources.setdefault(result.id, file)) != file:
                raise ReplayError(f"{other} and {file} both hold {result.id} for {name}; leave one of them out")
    results = sorted((result for share in shares.values() for result in share.results), key=lambda result: result.id)
    peers = sum(bool(result.evidence) for result in results)
    unfinished = missing or next(filter(None, (share.unfinished for share in shares.values())), None)
    return CandidateOutcome(
        name,
        tuple(_with_small_part_note(result, peers) for result in results),
        unfinished=unfinished,
        skipped=sum(share.skipped for share in shares.values()),
        other_failures=sum(share.other_failures for share in shares.values()),
        advice=tuple(dict.fromkeys(line for share in shares.values() for line in share.advice)),
        estimate=sum(estimates, Estimate())
        if (estimates := [s.estimate for s in shares.values() if s.estimate])
        else None,
        folder=next(filter(None, (share.folder for share in shares.values())), None),
    )


def _missing_shards(parts: Mapping[str, Outcome]) -> str | None:
    suites = {(each.shard.count, each.shard.suite): file for file, each in parts.items() if each.shard}
    if len(suites) > 1:
        raise ReplayError(
            f"{' and '.join(list(suites.values())[:2])} are not shards of one suite: their tests, or their number "
            "of shards, differ. Run each shard on the same commit, with the same arguments"
        )
    present = {each.shard.number for each in parts.values() if each.shard}
    for count, _ in suites:
        if absent := [str(number) for number in range(1, count + 1) if number not in present]:
            return f"There is no report for shard {listed(absent)} of {count}, so some tests were not judged."
    return None


def _with_small_part_note(result: Result, peers: int) -> Result:
    """Notes a failure that had fewer runs than the whole suite asks for. It stands, as no more were made."""
    evidence = result.evidence
    if result.verdict != "diverged" or not (evidence and evidence.p_value) or _SMALLER_PART in result.notes:
        return result
    too_few = evidence.p_value > TESTS_LEVEL / peers
    return replace(result, notes=(*result.notes, _SMALLER_PART)) if too_few else result
