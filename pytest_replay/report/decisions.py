"""Whether to ship a candidate, under either gate. Every report says what this says."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pytest_replay.formats.wording import listed, plural
from pytest_replay.judging.gates.suite import CandidateOutcome, Shard
from pytest_replay.report.text import short_name

Standing: TypeAlias = Literal["fails", "no answer", "weak pass", "passes"]


@dataclass(frozen=True)
class Decision:
    standing: Standing
    headline: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.headline}: {self.reason}" if self.reason else f"{self.headline}."


def decided(candidate: CandidateOutcome, shard: Shard | None = None) -> Decision:
    if candidate.diverged:
        changed = [short_name(result) for result in candidate.failing if result.verdict in ("diverged", "failed")]
        return Decision("fails", "Do not ship yet", candidate.failure or f"see {listed(changed)}.")
    if reason := _unanswered(candidate, shard):
        return Decision("no answer", "No answer yet", reason)
    if all(result.verdict == "recorded" for result in candidate.results):
        return Decision("passes", f"The golden was written for {plural(len(candidate.results), 'test')}")
    return _weak_pass(candidate) or _pass(candidate)


def _unanswered(candidate: CandidateOutcome, shard: Shard | None) -> str | None:
    if reason := candidate.failure or candidate.unfinished:
        return reason
    if candidate.failing:
        return f"{plural(len(candidate.failing), 'test')} could not be judged."
    if shard:
        return f"this is shard {shard.number} of {shard.count}. Merge them with pytest-replay report."
    if not candidate.results:
        return "every marked test was skipped." if candidate.skipped else "no test ran."
    return None


def _weak_pass(candidate: CandidateOutcome) -> Decision | None:
    empty = "This pass says nothing"
    if not any(result.passed for result in candidate.results):
        return Decision("weak pass", empty, "every test failed, as it is marked to expect.")
    if not (candidate.figures and candidate.figures.too_small):
        return None
    if all(result.evidence.limit or result.evidence.cut_short for result in candidate.measured if result.evidence):
        reason = "with so few tests and runs, or so much noise, the gate could not have failed."
        return Decision("weak pass", empty, reason)
    reason = "no test changed for certain, but the suite is too small or noisy to show anything less."
    return Decision("weak pass", "A weak pass", reason)


def _pass(candidate: CandidateOutcome) -> Decision:
    found, rest = "commits are within tolerance", ""
    if figures := candidate.figures:
        beyond = "noise and replay_max_excess cover" if figures.max_excess else "noise can explain"
        found, rest = f"it differs no more than {beyond}", " A smaller change may remain."
    if expected := sum(result.expected for result in candidate.results):
        found += f", apart from {plural(expected, 'expected failure')}"
    if gaps := _gaps(candidate):
        return Decision("weak pass", "A partial pass", f"{found}, but {gaps}.{rest}")
    return Decision("passes", "Nothing here stops you shipping", f"{found}.{rest}")


def _gaps(candidate: CandidateOutcome) -> str:
    """Tests that have no result: marked ones that were skipped, and unmarked ones that failed."""
    gaps = []
    if candidate.skipped:
        gaps.append(f"pytest skipped {plural(candidate.skipped, 'marked test')}")
    if candidate.other_failures:
        gaps.append(f"{plural(candidate.other_failures, 'test')} with no marker failed")
    return ", and ".join(gaps)
