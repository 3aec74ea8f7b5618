"""One test against one candidate: the runs that the mode calls for, and their verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from pytest_replay.capture.session import Captured
from pytest_replay.capture.setup import Setup
from pytest_replay.cassette import files, store
from pytest_replay.cassette.events import Cassette, Commit, ModelCall, Run
from pytest_replay.compare import judge
from pytest_replay.compare.commits import classified
from pytest_replay.compare.contract import Contract
from pytest_replay.compare.golden import recording_notes, unfit
from pytest_replay.compare.result import Result, Verdict
from pytest_replay.compare.runs import Comparison, compare_run
from pytest_replay.compare.stored import marker_data
from pytest_replay.errors import ReplayError
from pytest_replay.plugin.advice import Advice
from pytest_replay.plugin.collection import Marked
from pytest_replay.plugin.settings import Settings
from pytest_replay.upstream import swaps
from pytest_replay.upstream.budget import unknown_price

_RUNAWAY_FACTOR = 5
_RUNAWAY_FLOOR = 50


class Skipped(Exception):
    """The test skipped itself, so there is nothing to judge."""


class _Decided(Exception):
    """Ends a trial early. Going live cures a stale result only if it is `curable`."""

    def __init__(self, result: Result, curable: bool = False) -> None:
        self.result, self.curable = result, curable


class Trial:
    def __init__(self, test: Marked, settings: Settings, execute: Callable[[Setup], Captured]) -> None:
        self._test, self._settings, self._execute = test, settings, execute
        self._contract, self._swap = test.contract, test.candidate.swap
        self._advice = Advice(test, settings)
        self._notes: dict[str, None] = {}
        self._goldens: list[Run] = []
        self._executed = 0
        self._stopped: str | None = None

    def result(self) -> Result:
        try:
            result = self._by_mode()
        except _Decided as decided:
            result = decided.result
        except ReplayError as error:
            result = self._blank("error", str(error), self._advice.retry())
        if not self._executed:
            # With nothing to answer it, the test stops at its first call. It may skip itself before then.
            notes = dict(self._notes)
            self._execute(self._setup(recorded=[Run()], offline=True))
            self._notes = notes
        return replace(result, notes=tuple(dict.fromkeys([*self._notes, *result.notes])))

    def _by_mode(self) -> Result:
        mode, path = self._settings.mode, self._test.golden
        if mode in ("live", "changed"):  # so that an older run cannot be accepted in place of this one
            files.remove(store.candidate_path(self._settings.out, self._test.candidate.name, self._test.place))
        try:
            self._goldens = [self._classified(run) for run in files.read(path).runs] if path.exists() else []
        except ReplayError as error:
            if mode != "rerecord":
                self._stop("error", str(error), self._advice.restore())
        if mode == "rerecord" or (mode == "record" and not self._goldens):
            return self._record()
        if not self._goldens:
            self._stop("unrecorded", f"There is no cassette at {files.shown(path)}", self._advice.record())
        self._check_golden()
        if mode in ("offline", "record"):
            return self._offline()
        if mode == "from":
            return self._from_store()
        if mode == "changed" or (self._swap and not self._touches(self._goldens)):
            try:
                return self._offline(fill_in=False) if mode == "changed" else self._unaffected()
            except _Decided as decided:
                if not decided.curable:
                    raise
        return self._live()

    def _check_golden(self) -> None:
        unwatched = judge.unwatched_functions(self._goldens, self._contract)
        if unwatched and not self._settings.accept:
            message = f"The golden was recorded without watching {', '.join(unwatched)}."
            self._stop("stale", message, self._advice.fill_in())
        if reason := not (unwatched or self._settings.accept) and unfit(self._goldens, self._contract):
            raise ReplayError(reason)

    # The modes

    def _record(self) -> Result:
        wanted = self._settings.runs or max(self._contract.record_runs, len(self._goldens))
        runs: list[Run] = []
        for _ in range(wanted):
            runs.append(run := self._run(self._setup(recorded=list(runs), swap=self._swap or None), runs[:1]))
            if run.failure:
                return self._blank("failed", "The test failed, so no golden was written.", self._advice.retry())
            if reason := judge.unoffered_tool(runs, self._contract):
                raise ReplayError(reason)
        return self._make_golden(runs)

    def _offline(self, fill_in: bool = True) -> Result:
        """Each golden run against itself. Only field tolerances apply, as the model's replies are the same."""
        exact = replace(
            self._contract, order="any", max_missing=0, max_extra=0, max_divergence=0, max_event_divergence=0
        )
        accepting = self._settings.accept and fill_in
        runs: list[Run] = []
        comparisons: list[Comparison] = []
        for golden in self._goldens:
            runs.append(run := self._run(self._setup(recorded=[golden], offline=True)))
            comparisons.append(self._compare([golden], run, exact))
            if run.failure or not (accepting or comparisons[-1].matches):
                break
        result = self._judged(runs, comparisons, exact, len(runs))
        if accepting and result.verdict != "failed":
            return self._make_golden(runs, result)
        return replace(result, advice=self._advice.accept_offline()) if result.verdict == "diverged" else result

    def _unaffected(self) -> Result:
        result = replace(self._offline(fill_in=False), touched=False)
        if result.verdict != "same":
            return result
        self._save(self._goldens, "unaffected")
        return replace(result, verdict="unaffected")

    def _live(self) -> Result:
        asked = sorted({swaps.asked_model(call) for run in self._goldens for call in run.chats})
        if swaps.ANY_MODEL in self._swap.models and len(asked) > 1:
            raise ReplayError(swaps.several_models(asked, self._swap))
        if budget := self._settings.network.budget:
            used = [new.model if (new := swaps.target(self._swap, model)) else model for model in asked]
            if unpriced := [model for model in used if not budget.prices.knows(model)]:
                raise ReplayError(unknown_price(unpriced[0]))
        least = len(self._goldens) if self._settings.accept else 1
        planned = self._settings.runs or max(self._contract.runs, least)
        setup = self._setup(recorded=self._goldens, swap=self._swap or None, max_calls=self._max_calls())
        result, runs = self._compared([setup] * planned)
        if self._swap:
            result = replace(result, touched=self._touches(runs))
            result = (
                replace(result, verdict="unaffected") if result.verdict == "same" and not result.touched else result
            )
        if result.verdict != "recorded":
            self._save(runs, result.verdict)
        return self._with_accept_advice(result, runs)

    def _from_store(self) -> Result:
        stored, place = self._test.candidate.stored, self._test.place
        # By its place where the id is unknown: the file may be damaged, or the root may have moved.
        folders = {folder for path in stored.values() for folder in path.parents[:-1]}
        near = [folder / place for folder in folders if folder.is_relative_to(self._settings.source or "")]
        path = stored.get(self._test.id) or next((each for each in sorted(near) if each.is_file()), None)
        if path is None:
            self._stop(
                "error",
                f"no run of {self._test.candidate.name} is stored for this test",
                self._advice.compare_live(),
            )
        cassette = files.read(path)
        if cassette.candidate and cassette.candidate.verdict == "unaffected":
            result = replace(self._offline(fill_in=False), touched=False)
            return replace(result, verdict="unaffected") if result.verdict == "same" else result
        if self._settings.accept and not self._settings.runs and len(cassette.runs) < len(self._goldens):
            raise ReplayError(
                f"the golden has {len(self._goldens)} runs and the stored candidate {len(cassette.runs)}; "
                f"to accept so few, add --replay-runs={len(cassette.runs)}"
            )
        chosen = cassette.runs[: self._settings.runs]
        result, _ = self._compared(
            [self._setup(recorded=[run], offline=True, max_calls=self._max_calls()) for run in chosen]
        )
        return self._with_accept_advice(replace(result, touched=True), cassette.runs)

    # Running and judging

    def _compared(self, setups: Sequence[Setup]) -> tuple[Result, list[Run]]:
        runs: list[Run] = []
        comparisons: list[Comparison] = []
        for setup in setups:
            runs.append(run := self._run(setup, () if setup.offline else self._goldens))
            comparisons.append(self._compare(self._goldens, run, self._contract))
            if run.failure or (
                not self._settings.accept and judge.is_decided(comparisons, len(setups), self._contract)
            ):
                break
        result = self._judged(runs, comparisons, self._contract, len(setups))
        if self._settings.accept and not runs[-1].failure:
            result = self._make_golden(runs, result)
        return result, runs

    def _run(self, setup: Setup, like: Sequence[Run] = ()) -> Run:
        """A run that can be judged, classified. It must call a model if all the runs in `like` did."""
        self._executed += 1
        captured = self._execute(setup)
        self._notes |= dict.fromkeys(captured.notes)
        run, problems = (
            self._classified(captured.run),
            {each.kind: each for each in reversed(captured.problems)},
        )
        if "outdated" in problems:
            self._stop("stale", problems["outdated"].message, self._advice.rerecord())
        if "runaway" in problems and "error" not in problems:
            self._stopped = problems["runaway"].message
            return replace(run, failure=self._stopped)
        if captured.problems and (first := captured.problems[0]).kind == "stale":
            raise _Decided(self._blank("stale", first.message, self._advice.stale(first.volatile)), curable=True)
        if "error" in problems:
            raise ReplayError(problems["error"].message)
        if like and all(each.of(ModelCall) for each in like) and not (run.of(ModelCall) or run.failure):
            raise ReplayError(
                "this live run never reached a model, though the golden did. Is a cache or a mock answering?"
            )
        return run

    def _compare(self, goldens: Sequence[Run], run: Run, contract: Contract) -> Comparison:
        unwatched = [name for name in run.watches if any(name not in golden.watches for golden in goldens)]
        if unwatched and not self._settings.accept:
            self._stop(
                "stale",
                f"The golden was recorded without watching {', '.join(unwatched)}.",
                self._advice.fill_in(),
            )
        return compare_run([_only_watches(golden, run.watches) for golden in goldens], run, contract)

    def _judged(self, runs: list[Run], comparisons: list[Comparison], contract: Contract, planned: int) -> Result:
        if runs[-1].failure:  # shown whatever the gate would allow
            comparisons = [replace(each, matches=True, differing={}) for each in comparisons[:-1]] + comparisons[-1:]
        result = judge.judged(self._blank("same"), self._goldens, runs, comparisons, contract, planned)
        if self._stopped:
            return replace(result, verdict="diverged", message=self._stopped, advice=self._advice.retry())
        if runs[-1].failure:
            return replace(result, verdict="failed", message=runs[-1].failure, advice=self._advice.retry())
        return result

    def _with_accept_advice(self, result: Result, runs: Sequence[Run]) -> Result:
        if result.verdict != "diverged" or self._stopped:
            return result
        return replace(result, advice=self._advice.accept(enough_runs=len(runs) >= len(self._goldens)))

    def _make_golden(self, runs: list[Run], accepted: Result | None = None) -> Result:
        if reason := unfit(runs, self._contract):
            raise ReplayError(reason)
        files.write(self._test.golden, self._cassette(runs))
        notes = [*recording_notes(runs, self._contract), *judge.warnings(runs, self._contract)]
        if len(runs) < len(self._goldens):
            notes.append(f"the golden had {len(self._goldens)} runs, and now has {len(runs)}")
        return replace(
            accepted or self._blank("recorded"),
            verdict="recorded",
            runs=len(runs),
            candidate_models=judge.models_of(runs),
            candidate_effort=judge.effort(runs),
            rejects=judge.reject_lines(runs[0]),
            notes=tuple(notes),
            touched=self._touches(runs) if self._swap else None,
        )

    # Small steps

    def _setup(self, **arguments: Any) -> Setup:
        return Setup(self._contract, self._test.functions, network=self._settings.network, **arguments)

    def _classified(self, run: Run) -> Run:
        return classified(run, self._contract)

    def _touches(self, runs: Iterable[Run]) -> bool:
        return any(swaps.touches(self._swap, run) for run in runs)

    def _max_calls(self) -> int:
        return max(_RUNAWAY_FLOOR, _RUNAWAY_FACTOR * max(len(run.chats) for run in self._goldens))

    def _cassette(self, runs: Sequence[Run]) -> Cassette:
        return Cassette(self._test.id, tuple(runs), marker_data(self._contract))

    def _save(self, runs: Sequence[Run], verdict: Verdict) -> None:
        test = self._test
        store.save_candidate(
            self._settings.out, test.place, self._cassette(runs), test.candidate.name, test.golden, verdict
        )

    def _blank(self, verdict: Verdict, message: str = "", advice: tuple[str, ...] = ()) -> Result:
        return Result(self._test.id, self._test.candidate.name, verdict, self._executed, message=message, advice=advice)

    def _stop(self, verdict: Verdict, message: str, advice: tuple[str, ...]) -> NoReturn:
        raise _Decided(self._blank(verdict, message, advice))


def _only_watches(golden: Run, names: Sequence[str]) -> Run:
    """Dropping a `watch` from a test needs no new recording."""
    if set(golden.watches) <= set(names):
        return golden
    kept = (e for e in golden.events if not (isinstance(e, Commit) and e.source == "row" and e.name not in names))
    return replace(golden, events=tuple(kept))
