"""From the findings of a test's turns to its result."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.cassette.events import ModelCall, Run, ToolResult
from pytest_replay.contract.marker import Contract
from pytest_replay.engine.comparison import feed
from pytest_replay.engine.turns.following import Finding, described
from pytest_replay.engine.turns.recorded import RecordedRun
from pytest_replay.engine.turns.replaying import ReplayedTurn
from pytest_replay.judging.diff.run_diff import RunDiff
from pytest_replay.judging.effort import effort
from pytest_replay.judging.explain import transcript
from pytest_replay.judging.explain.alignment import Layout
from pytest_replay.judging.gates.base import Plan
from pytest_replay.judging.gates.strict import StrictGate
from pytest_replay.judging.result import Alignment, Departure, Difference, Effort, Result
from pytest_replay.judging.verdict import Checked, models_of, scored

_NOT_SENT = Finding(unjudged="the calls were stopped before it was done")
_MOST_LISTED = 5


def result_of(blank: Result, turns: Sequence[ReplayedTurn]) -> Result:
    """One turn that diverges decides it. Otherwise, one that could not be judged makes it an `error`."""
    runs = list(dict.fromkeys(turn.recorded for turn in turns))
    found = [(turn, turn.finding or _NOT_SENT) for turn in turns]
    diverged = [(turn, finding) for turn, finding in found if finding.differences]
    reasons: dict[str, list[ReplayedTurn]] = {}
    for turn, finding in found:
        if finding.unjudged:
            reasons.setdefault(finding.unjudged, []).append(turn)
    lines = [f"{_named(which, len(runs))} could not be judged: {reason}" for reason, which in reasons.items()]
    more = [f"and {len(lines) - _MOST_LISTED} more like these"] if len(lines) > _MOST_LISTED else []
    # A wrong commit shows in every turn that leads up to it.
    differences = {repr(each): each for _, finding in diverged for each in finding.differences}
    goldens = [recorded.run for recorded in runs]
    gate, departed = StrictGate(Contract(), Plan(len(runs), len(runs))), {turn.recorded for turn, _ in diverged}
    # The candidate makes no run of its own. For each recorded run, it matches if it does at every turn.
    checked = (Checked(Run(), RunDiff({}, 0, each.run, matches=each not in departed)) for each in runs)
    result = scored(blank, gate, feed(gate, checked, are_stored=True))
    result = replace(
        result,
        verdict="error" if lines and result.passed else result.verdict,
        golden_models=tuple(filter(None, models_of(goldens))),
        candidate_models=(blank.candidate,),
        differences=tuple(differences.values()),
        message="\n".join(lines[:_MOST_LISTED] + more),
        notes=(*blank.notes, *dict.fromkeys(finding.note for _, finding in diverged if finding.note)),
    )
    if all(turn.answers for turn in turns):
        result = replace(result, golden_effort=effort(goldens), candidate_effort=_effort(turns, len(runs)))
    if not diverged:
        return _with_alignment(result, turns, runs[0], ()) if any(turn.answers for turn in turns) else result
    turn, finding = diverged[0]
    call = turn.recorded.calls[turn.index]
    departure = Departure("proposer", turn.index + 1, described(call.text, call.tool_calls), finding.proposed)
    own = [each for other, found in diverged if other.recorded is turn.recorded for each in found.differences]
    return _with_alignment(replace(result, departure=departure), turns, turn.recorded, own)


def _with_alignment(
    result: Result, turns: Sequence[ReplayedTurn], recorded: RecordedRun, differences: Sequence[Difference]
) -> Result:
    """At each turn both sides are given the golden's tool results, and differ only in their replies."""
    answers = {turn.index: turn.answers for turn in turns if turn.recorded is recorded}
    given: list[transcript.Said] = []
    pairs = [(transcript.Turn(), transcript.Turn())]
    calls = iter(range(len(recorded.calls)))
    for event in recorded.run.events:
        if isinstance(event, ToolResult):
            given += transcript.steps_of(event)
        elif isinstance(event, ModelCall) and (index := next(calls)) in answers:
            old = transcript.reply_steps(event.text, event.tool_calls)
            new = [s for each in answers[index] for s in transcript.reply_steps(each.reply.text, each.reply.tool_calls)]
            theirs, ours = (transcript.Turn(index + 1, event, recorded.run.swap, [*given, *s]) for s in (old, new))
            pairs.append((theirs, ours))
            given = []
    rows = Layout(("tool",)).rows(pairs, differences, result.departure, brief=False)
    alignment = Alignment(tuple(rows), recorded.number, len(recorded.siblings), recorded.number, by_turn=True)
    return replace(result, alignment=alignment)


def _named(turns: list[ReplayedTurn], runs: int) -> str:
    first = f"model call {turns[0].index + 1}" + (f" of run {turns[0].recorded.number}" if runs > 1 else "")
    return first + (f" and {len(turns) - 1} more" if turns[1:] else "")


def _effort(turns: Sequence[ReplayedTurn], runs: int) -> Effort:
    answers = [answered for turn in turns for answered in turn.answers]
    usages = [answered.reply.usage for answered in answers if answered.reply.usage]
    priced = all(answered.usd is not None for answered in answers)
    return Effort(
        calls=len(answers) / runs,
        tokens=sum(usage.input + usage.output for usage in usages) / runs,
        seconds=sum(answered.seconds for answered in answers) / runs,
        usd=sum(answered.usd or 0 for answered in answers) / runs if priced else None,
    )
