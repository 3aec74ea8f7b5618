"""Whether to ship a candidate, under either gate. Every report says what this says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pytest_replay.formats.wording import listed, plural
from pytest_replay.judging.gates.suite import CandidateOutcome, Shard
from pytest_replay.judging.result import Result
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
    if candidate.suspects:
        few = "on so few runs the gate could not have failed, and " * bool(
            candidate.figures and candidate.figures.too_small
        )
        return Decision("weak pass", "Not settled", few + _open_question(candidate.suspects))
    if not (candidate.figures and candidate.figures.too_small):
        return None
    if all(result.evidence.limit == "runs" for result in candidate.measured if result.evidence):
        reason = "with so few tests and runs, or so much noise, the gate could not have failed."
        return Decision("weak pass", empty, reason)
    reason = "no test changed for certain, but the suite is too small or noisy to show anything less."
    return Decision("weak pass", "A weak pass", reason)


def _open_question(suspects: Sequence[Result]) -> str:
    names = listed([f"{result.suspects[0].fact} in {short_name(result)}" for result in suspects])
    prices = [result.candidate_effort.usd if result.candidate_effort else None for result in suspects]
    usd = sum(result.runs_to_settle * (price or 0) for result, price in zip(suspects, prices, strict=True))
    cost = plural(sum(result.runs_to_settle for result in suspects), "run")
    cost += f", for about {usd:.2f} USD" * (None not in prices)
    return f"it may have changed {names}. Comparing {plural(len(suspects), 'test')} live could settle that in {cost}."


def _pass(candidate: CandidateOutcome) -> Decision:
    found, rest = "commits are within tolerance", ""
    if figures := candidate.figures:
        beyond = "noise and replay_max_excess cover" if figures.max_excess else "noise can explain"
        points = f"{math.ceil(1000 * figures.bound) / 10:g} points"
        found, rest = f"it differs no more than {beyond}", f" There are no more than {points} of excess, at 95%."
        if noisy := dict.fromkeys(str(fact) for r in candidate.measured if r.evidence for fact in r.evidence.noisy):
            rest += f" That leaves out what always varies: {listed(list(noisy))}."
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
