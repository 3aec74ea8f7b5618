"""The strict gate: from a test's golden and candidate runs to its result."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from pytest_replay.cassette.events import Commit, ModelCall, Reject, Run
from pytest_replay.cassette.redact import MARK
from pytest_replay.cassette.values import strings
from pytest_replay.compare.commits import function_names
from pytest_replay.compare.contract import Contract, nearest
from pytest_replay.compare.departure import call_text, departure
from pytest_replay.compare.entries import Watched
from pytest_replay.compare.paths import paths_in, spelled
from pytest_replay.compare.reads import is_commit_tool
from pytest_replay.compare.result import Effort, Result
from pytest_replay.compare.runs import Comparison


def exceeds(mismatches: int, runs: int, contract: Contract) -> bool:
    return mismatches / runs > contract.max_divergence


def is_decided(comparisons: Sequence[Comparison], runs: int, contract: Contract) -> bool:
    """Whether the rest of the `runs` can no longer change the verdict."""
    mismatches = sum(not each.matches for each in comparisons)
    remaining = runs - len(comparisons)
    return exceeds(mismatches, runs, contract) or not exceeds(mismatches + remaining, runs, contract)


def judged(
    blank: Result,
    goldens: Sequence[Run],
    candidates: Sequence[Run],
    comparisons: Sequence[Comparison],
    contract: Contract,
    planned_runs: int,
) -> Result:
    """`blank` with its verdict and the evidence. The runs are classified, and each candidate has its comparison."""
    compared = list(zip(candidates, comparisons, strict=True))
    departed = [(run, comparison) for run, comparison in compared if not comparison.matches]
    result = replace(
        blank,
        verdict="diverged" if exceeds(len(departed), planned_runs, contract) else "same",
        runs=len(candidates),
        diverged_runs=len(departed),
        golden_models=models_of(goldens),
        candidate_models=models_of(candidates),
        golden_effort=effort(goldens),
        candidate_effort=effort(candidates),
        notes=(*blank.notes, *warnings([*goldens, *candidates], contract)),
    )
    shown = departed or [(run, comparison) for run, comparison in compared if comparison.differing]
    run, comparison = (shown or compared)[0]
    result = replace(result, events=comparison.events, rejects=reject_lines(run))
    if not shown:
        return result
    return replace(
        result,
        differences=tuple(comparison.differences),
        differing_events=tuple(event for event in comparison.differing if event is not None),
        departure=departure(comparison.nearest, run, contract, next(iter(comparison.differing))),
    )


def models_of(runs: Sequence[Run]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(model for run in runs for model in run.models))


def reject_lines(run: Run) -> tuple[str, ...]:
    return tuple(f"{call_text(reject.name, reject.fields)}: {reject.reason}" for reject in run.of(Reject))


def effort(runs: Sequence[Run]) -> Effort:
    calls = [call for run in runs for call in run.of(ModelCall)]
    priced = all(call.usd is not None for call in calls)
    return Effort(
        calls=len(calls) / len(runs),
        rejects=fmean(len(run.of(Reject)) for run in runs),
        tokens=sum(call.usage.input + call.usage.output for call in calls if call.usage) / len(runs),
        seconds=sum(call.seconds or 0 for call in calls) / len(runs),
        usd=sum(call.usd or 0 for call in calls) / len(runs) if priced else None,
    )


def warnings(runs: Sequence[Run], contract: Contract) -> list[str]:
    """Ways in which the comparison checks less, or more, than its marker suggests."""
    outcomes = [each for run in runs for each in run.events if isinstance(each, Commit | Reject)]
    found = []
    if contract.tolerances.by_path:
        paths = {path for each in outcomes for path in paths_in(each.fields, (each.name,))}
        names = [".".join(path) for path in paths]
        found += [
            f"the tolerance for {spelled(path)!r} matches no field.{nearest('.'.join(path), names, 0.8)}"
            for path in contract.tolerances.unused(paths)
        ]
    scrubbed = {c.name for c in outcomes if isinstance(c, Commit) and any(MARK in s for s in strings(c.fields))}
    return found + [f"{name} holds a secret, which is scrubbed and so not compared" for name in sorted(scrubbed)]


def unoffered_tool(runs: Sequence[Run], contract: Contract) -> str | None:
    """Says which tool name in `commits` could never match, as no request offered such a tool."""
    calls = [call for run in runs for call in run.chats]
    offered = sorted({name for call in calls for name in (*call.offered, *(c.name for c in call.tool_calls))})
    for entry in contract.commits or ():
        if isinstance(entry, str) and not any(is_commit_tool(name, Contract(commits=(entry,))) for name in offered):
            known = f" The tools are {', '.join(offered)}" if offered else " No request offered any tool"
            return f"commits= names the tool {entry!r}, which no request offered.{nearest(entry, offered)}{known}"
    return None


def unwatched_functions(goldens: Sequence[Run], contract: Contract) -> list[str]:
    """Functions in `commits` whose calls the golden did not look for."""
    wanted = [entry.name for entry in contract.commits or () if isinstance(entry, Watched)]
    return [name for name in wanted if any(name not in function_names(run, contract).values() for run in goldens)]
