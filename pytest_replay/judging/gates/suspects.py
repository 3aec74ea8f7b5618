"""What a gate's suspects mean for a test's result."""

from dataclasses import replace

from pytest_replay.formats.wording import cut, listed, plural
from pytest_replay.judging.gates.base import Suspicion
from pytest_replay.judging.result import Result

_ALSO_CHANGED = (
    "The golden's own model and prompt do not repeat the golden either, or its code has changed. "
    "Run it offline, and record it again if this is what you want."
)
_UNLUCKY = "the golden's own model now mostly does as the candidate does, and not as the golden; record more runs of it"


def with_suspicion(result: Result, found: Suspicion, goldens: int, lack: str | None, *, must_settle: bool) -> Result:
    """A fact that every run broke, with no proof and no excuse, forbids a pass."""
    result = replace(result, suspects=found.suspects, fresh_goldens=found.fresh_goldens)
    if not (result.passed and found.is_unsettled and must_settle):
        notes = (*result.notes, *[_UNLUCKY] * (found.fresh_differ and result.passed))
        return replace(result, runs_to_settle=found.runs_to_settle if result.passed else 0, notes=notes)
    facts = listed([str(each.fact) for each in found.suspects if each.runs == result.runs])
    lines = [f"Every run changed {facts}, and {plural(result.runs, 'run')} against {goldens} cannot prove that."]
    if lack:
        lines.append(f"No more runs could be had from the golden's model: {cut(lack, 400)}")
    if found.fresh_differ:
        lines.append(_ALSO_CHANGED)
    else:
        lines.append("To settle it, raise replay_max_runs, or record more golden runs.")
    return replace(result, verdict="error", message="\n".join(lines))
