"""Which turns are to be sent, and whether sending them could show anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_replay.cassette.events import Cassette
from pytest_replay.contract.marker import contract_of
from pytest_replay.contract.stored import stored_arguments
from pytest_replay.engine.turns.recorded import RecordedRun
from pytest_replay.engine.turns.replaying import ReplayedTurn
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import did_you_mean
from pytest_replay.judging.result import Result
from pytest_replay.judging.stored_runs import usable_runs

_NO_RULES = "its rules are not checked, as they need a whole run of the application; pytest --replay-model checks them"


@dataclass
class Planned:
    """A test with no turns has its verdict in `result` already."""

    result: Result
    turns: list[ReplayedTurn] = field(default_factory=list)


def plan(cassettes: Sequence[Cassette], name: str, commits: Sequence[str], only_model: str | None) -> list[Planned]:
    """Raises ReplayError where no turn could ever diverge."""
    planned = [_planned(cassette, name, commits, only_model) for cassette in cassettes]
    runs = dict.fromkeys(turn.recorded for each in planned for turn in each.turns)
    models = sorted({model for cassette in cassettes for run in cassette.runs for model in run.models})
    if only_model is not None and only_model not in models:
        raise ReplayError(
            f"no turn went to {only_model}.{did_you_mean(only_model, models)} There are: {', '.join(models)}"
        )
    tools = {(recorded, tool) for recorded in runs for tool in recorded.run.tools}
    if runs and not (any(run.judges_answers for run in runs) or any(run.is_commit(tool) for run, tool in tools)):
        known = ", ".join(sorted({tool for _, tool in tools}))
        raise ReplayError(
            "no tool counts as a commit, so there is nothing to compare. Name some with --commits, or compare the "
            f"replies' text with --commits answer. The tools are: {known or 'none'}"
        )
    return planned


def _planned(cassette: Cassette, name: str, commits: Sequence[str], only_model: str | None) -> Planned:
    blank = Result(cassette.test, name, "same")
    try:
        arguments, notes = stored_arguments({**cassette.marker, "rules": []})
        contract = contract_of({**arguments, "commits": list(dict.fromkeys(commits)) or None})
        usable, left_out = usable_runs(cassette, "golden")
    except ReplayError as error:
        return Planned(replace(blank, verdict="error", message=str(error)))
    if cassette.marker.get("rules"):
        notes.append(_NO_RULES)
    runs = [RecordedRun(cassette.test, number, run, contract) for number, run in enumerate(usable, 1)]
    for run in runs:
        run.siblings = runs
    turns = [ReplayedTurn(run, index) for run in runs for index in run.turns]
    if not turns:
        return Planned(replace(blank, verdict="error", message="The recording holds no model call."))
    turns = [turn for turn in turns if only_model in (None, turn.recorded.calls[turn.index].model)]
    return Planned(replace(blank, verdict="same" if turns else "unaffected", notes=(*notes, *left_out)), turns)
