"""Reruns a failing test on the golden's model and prompt and on the candidate's, to name the cause."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_replay.cassette.events import Run, Swap
from pytest_replay.engine.advice import Adviser
from pytest_replay.engine.restoring import restoring
from pytest_replay.engine.run_maker import RunMaker
from pytest_replay.engine.settings import Marked
from pytest_replay.judging.diff.distances import Distances
from pytest_replay.judging.explain.causes import cause_of, departs_more, responsible_for
from pytest_replay.judging.result import Cause, Diagnosis, Reruns, Responsible
from pytest_replay.judging.verdict import check_run, models_of
from pytest_replay.session.setup import Setup

_ROUND = 5  # the fewest runs a side at which one odd run does not hide a clear difference
_OLD_CODE = "Look at what changed in your code, its data or the provider since the golden was recorded."
_FINDINGS: dict[Responsible | None, str] = {
    "model": "the new model is responsible",
    "prompt": "the new prompt is responsible",
    "either": "the new model and the new prompt each do it alone",
    "together": "it takes the new model and the new prompt together",
    None: "the runs do not show whether the model or the prompt is responsible",
}
OFFLINE_DIAGNOSIS = Diagnosis(
    "functional", "the model's replies are the golden's own, so the code or its data changed", ""
)


@dataclass
class _Side:
    """One model and prompt, and the runs made on them so far."""

    setup: Setup
    counts: Reruns
    runs: list[Run] = field(default_factory=list)


class Diagnoser:
    """Only fresh runs count: the run that failed was picked for failing."""

    def __init__(
        self, test: Marked, runs: RunMaker, advice: Adviser, goldens: Sequence[Run], failed: Sequence[Run]
    ) -> None:
        self._contract, self._swap = test.contract, test.candidate.swap
        self._runs, self._advice, self._goldens = runs, advice, goldens
        self._back = restoring(goldens, failed, self._swap, self._contract)

    def diagnosis(self) -> Diagnosis:
        if lost := self._back.lost:
            finding = f"today's requests could not be given the golden's {lost} again, so nothing was rerun"
            return Diagnosis(
                "inconclusive", finding, "Undo that change, and try it with --replay-model or --replay-prompt."
            )
        golden = self._side("the golden's model and prompt", self._back.swap)
        if not (self._back.model or self._back.prompt):
            return self._unchanged(golden)
        candidate = self._side("the candidate's", self._swap)
        for _ in range(2):
            cause = cause_of(self._rerun(golden), self._rerun(candidate))
            if cause != "inconclusive" or golden.counts.error or candidate.counts.error:
                break
        if cause == "replay_divergence":
            return self._replay_divergence(golden.counts, candidate.counts)
        return self._explained(cause, golden, (golden.counts, candidate.counts))

    def _unchanged(self, golden: _Side) -> Diagnosis:
        """For a candidate that is the golden's own model and prompt. It failed once, so any match shows variance."""
        counts = replace(self._rerun(golden), label="the golden's model and prompt, unchanged")
        cause: Cause = "variance" if counts.departed < counts.runs else "inconclusive" if counts.error else "functional"
        return self._explained(cause, golden, (counts,))

    def _replay_divergence(self, golden: Reruns, candidate: Reruns) -> Diagnosis:
        back, counts = self._back, [golden, candidate]
        responsible: Responsible | None = "model" if back.model else "prompt"
        if back.model and back.prompt:
            model = self._side("only the new model", replace(back.swap, models=self._swap.models))
            prompt = self._side("only the new prompt", replace(self._swap, models=back.swap.models))
            for _ in range(2):
                if responsible := responsible_for(golden, self._rerun(model), self._rerun(prompt)):
                    break
            counts += [model.counts, prompt.counts]
        code = "The golden's side varies too, but less" if golden.departed else "Your code still does what it did"
        advice = f"{code}. Keep the golden's model and prompt, or adjust the prompt."
        return Diagnosis("replay_divergence", _FINDINGS[responsible], advice, tuple(counts), responsible)

    def _explained(self, cause: Cause, golden: _Side, counts: tuple[Reruns, ...]) -> Diagnosis:
        if cause == "functional" and self._never_repeats(golden.runs):
            if len(self._goldens) == 1:
                finding = "no two runs agree, and one golden run cannot show whether that is new"
                return Diagnosis("inconclusive", finding, self._advice.steady_it(1), counts)
            cause = "variance" if self._never_repeats(self._goldens) else cause
        if cause == "functional":
            return Diagnosis(cause, "it happens on the golden's own model and prompt too", _OLD_CODE, counts)
        if cause == "variance":
            finding = "this test varies from run to run, on the golden's own model and prompt too"
            return Diagnosis(cause, finding, self._advice.steady_it(len(self._goldens)), counts)
        if any(each.error for each in counts[1:]):
            return Diagnosis(cause, "the reruns could not all be made", "Put that right, and diagnose again.", counts)
        if golden.counts.error:
            return self._without_golden_model(counts)
        if departs_more(*counts):
            finding = "the golden's own model and prompt leave it more often than the candidate's do"
            return Diagnosis(cause, finding, _OLD_CODE, counts)
        finding = "these counts could be chance, so they do not show whether the candidate is at fault"
        return Diagnosis(cause, finding, self._advice.steady_it(len(self._goldens)), counts)

    def _without_golden_model(self, counts: tuple[Reruns, ...]) -> Diagnosis:
        """The golden's model may be retired, but its recorded replies can still test today's code."""
        stored = _Side(self._runs.offline_setup(self._goldens[0]), Reruns("the golden's stored replies"))
        replayed = self._rerun(stored, 1)
        counts = (*counts, replayed) if replayed.runs else counts
        untested = f"{', '.join(models_of(self._goldens))} could not be rerun"
        if replayed.departed:
            return Diagnosis("functional", f"{untested}, but it happens on its stored replies too", _OLD_CODE, counts)
        suspect = "the candidate" if self._back.model or self._back.prompt else "the provider"
        left = f"{suspect} or chance" if replayed.runs else f"{suspect}, your code or chance"
        advice = "If that model is retired, judge by the other counts and by the differences above."
        return Diagnosis("inconclusive", f"{untested}, so whether the cause is {left} was not tested", advice, counts)

    def _side(self, label: str, swap: Swap) -> _Side:
        return _Side(self._runs.aside_setup(self._goldens, swap), Reruns(label))

    def _rerun(self, side: _Side, times: int = _ROUND) -> Reruns:
        for _ in range(0 if side.counts.error else times):
            if isinstance(run := self._runs.make_aside(self._goldens, side.setup), str):
                side.counts = replace(side.counts, error=run)
                break
            departs = bool(run.failure) or check_run(self._goldens, run, self._contract).departs
            side.runs.append(run)
            side.counts = replace(side.counts, runs=len(side.runs), departed=side.counts.departed + departs)
        return side.counts

    def _never_repeats(self, runs: Sequence[Run]) -> bool:
        """Whether no two runs agree. Such a test differs from its golden every time, with nothing changed."""
        distance = Distances(self._contract)
        return all(not a.failure and distance(a, b) for i, a in enumerate(runs) for b in runs[:i])
