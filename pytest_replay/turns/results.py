"""From the findings of a test's turns to its result."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.compare import judge
from pytest_replay.compare.effort import effort
from pytest_replay.compare.result import Departure, Effort, Result
from pytest_replay.turns.judging import Finding, described
from pytest_replay.turns.replaying import Turn

_NOT_SENT = Finding(unjudged="the calls were stopped before it was done")
_MOST_LISTED = 5


def result_of(blank: Result, turns: Sequence[Turn]) -> Result:
    """One turn that diverges decides it. Otherwise, one that could not be judged makes it an `error`."""
    runs = list(dict.fromkeys(turn.recorded for turn in turns))
    found = [(turn, turn.finding or _NOT_SENT) for turn in turns]
    diverged = [(turn, finding) for turn, finding in found if finding.differences]
    reasons: dict[str, list[Turn]] = {}
    for turn, finding in found:
        if finding.unjudged:
            reasons.setdefault(finding.unjudged, []).append(turn)
    lines = [f"{_named(which, len(runs))} could not be judged: {reason}" for reason, which in reasons.items()]
    more = [f"and {len(lines) - _MOST_LISTED} more like these"] if len(lines) > _MOST_LISTED else []
    # A wrong commit shows in every turn that leads up to it.
    differences = {repr(each): each for _, finding in diverged for each in finding.differences}
    goldens = [recorded.run for recorded in runs]
    result = replace(
        blank,
        verdict="diverged" if diverged else "error" if lines else "same",
        runs=len(runs),
        diverged_runs=len({turn.recorded for turn, _ in diverged}),
        golden_models=tuple(filter(None, judge.models_of(goldens))),
        candidate_models=(blank.candidate,),
        differences=tuple(differences.values()),
        message="\n".join(lines[:_MOST_LISTED] + more),
        notes=(*blank.notes, *dict.fromkeys(finding.note for _, finding in diverged if finding.note)),
    )
    if all(turn.answers for turn in turns):
        result = replace(result, golden_effort=effort(goldens), candidate_effort=_effort(turns, len(runs)))
    if not diverged:
        return result
    turn, finding = diverged[0]
    call = turn.recorded.calls[turn.index]
    departure = Departure("proposer", turn.index + 1, described(call.text, call.tool_calls), finding.proposed)
    return replace(result, departure=departure)


def _named(turns: list[Turn], runs: int) -> str:
    first = f"model call {turns[0].index + 1}" + (f" of run {turns[0].recorded.number}" if runs > 1 else "")
    return first + (f" and {len(turns) - 1} more" if turns[1:] else "")


def _effort(turns: Sequence[Turn], runs: int) -> Effort:
    answers = [answered for turn in turns for answered in turn.answers]
    usages = [answered.reply.usage for answered in answers if answered.reply.usage]
    priced = all(answered.usd is not None for answered in answers)
    return Effort(
        calls=len(answers) / runs,
        tokens=sum(usage.input + usage.output for usage in usages) / runs,
        seconds=sum(answered.seconds for answered in answers) / runs,
        usd=sum(answered.usd or 0 for answered in answers) / runs if priced else None,
    )
