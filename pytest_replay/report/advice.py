"""The commands that a failure ends with."""

import shlex

from pytest_replay.cassette import files
from pytest_replay.engine.advice import Remedy
from pytest_replay.engine.candidates import Candidate
from pytest_replay.engine.settings import Marked, Settings
from pytest_replay.engine.store.stored import DEFAULT_FOLDER

_WANTED = "If this is the behaviour you want"
_ENOUGH_GOLDENS = 5
# `pytest` is the command that selects the test, and `again` the one that repeats this run of it.
_REMEDIES: dict[Remedy, str] = {
    "record": "To record it: {pytest} --replay-record",
    "rerecord": "To record it again: {pytest} --replay-rerecord",
    "restore": "Restore the file from version control, or record it again: {pytest} --replay-rerecord",
    "retry": "Once that is put right: {again}",
    "keep_rule": "A run that breaks a rule cannot become the golden. Fix the agent, or the rule: {again}",
    "replace_golden": "Fix the rule, or fix the agent and record it again: {pytest} --replay-rerecord",
    "fill_in": "To add that to the golden, offline: {pytest} --replay-accept",
    "compare_live": "To store a live comparison: {pytest} {swap}",
    "accept_offline": (
        "The model's replies are the golden's, so the code changed. " + _WANTED + ": {pytest} --replay-accept"
    ),
    "accept_unplayed": "If it is meant to do without, this updates the golden offline: {pytest} --replay-accept",
    "allow_empty": (
        "The candidate made no commits. To accept that, add allow_empty=True to the marker and run it again."
    ),
}


class PytestAdvice:
    def __init__(self, test: Marked, settings: Settings) -> None:
        self._test, self._settings = test, settings

    def _pytest(self, *arguments: str) -> str:
        return shlex.join(["pytest", self._test.argument, *arguments])

    def _same_run(self, *more: str) -> str:
        settings, candidate = self._settings, self._test.candidate
        mode = [f"--replay-{settings.mode}"] if settings.mode in ("record", "rerecord") else []
        base = [f"--replay-api-base={settings.shown_api_base}"] if settings.shown_api_base else []
        which = [f"--replay-model={candidate.name}"] if settings.source and len(settings.candidates) > 1 else []
        budget = [] if (usd := settings.network.meter.budget) is None else [f"--replay-budget={usd:g}"]
        return self._pytest(*mode, *candidate.arguments, *which, *base, *budget, *more)

    def remedy(self, remedy: Remedy) -> tuple[str, ...]:
        swap = shlex.join(asked.arguments) if (asked := self._test.candidate.asked) else "--replay-model=MODEL"
        return (_REMEDIES[remedy].format(pytest=self._pytest(), again=self._same_run(), swap=swap),)

    def steady_it(self, goldens: int) -> str:
        tolerate = "Give the fields that vary a tolerance"
        if goldens < _ENOUGH_GOLDENS:
            command = self._pytest("--replay-rerecord", f"--replay-runs={_ENOUGH_GOLDENS}")
            return f"{tolerate}, or use --replay-gate=statistical after: {command}"
        if self._settings.gate.chosen(self._test.contract.gate) == "statistical":
            return f"{tolerate}, or record more golden runs."
        return f"{tolerate}, or use --replay-gate=statistical."

    def stale(self, volatile: str | None) -> tuple[str, ...]:
        if volatile:
            return (
                "Only values that are new on each run differ. Add to the marker, importing from pytest_replay:",
                f"    volatile=[{volatile}]",
            )
        if self._settings.accept:
            return (f"To run it live and accept that: {self._pytest('--replay-changed', '--replay-accept')}",)
        return (f"To see whether this changes the commits: {self._pytest('--replay-changed')}",)

    def accept(self, *, enough_runs: bool, has_rivals: bool) -> tuple[str, ...]:
        settings, test = self._settings, self._test
        if settings.source or not enough_runs:
            fewer = ["--replay-runs=1"] * bool(settings.source and not enough_runs)
            return (f"{_WANTED}: {self._same_run('--replay-accept', *fewer)}",)
        folder = settings.shown(settings.out)
        others = len(settings.candidates) > 1 or has_rivals
        arguments = [
            test.id,
            *[f"--candidate={test.candidate.name}"] * others,
            *[f"--from={folder}"] * (folder != DEFAULT_FOLDER),
        ]
        return (f"{_WANTED}: {shlex.join(['pytest-replay', 'accept', *arguments])}",)


def suite_advice(settings: Settings, candidate: Candidate, tests: list[str]) -> list[str]:
    """For a suite that the statistical gate failed."""
    folder = files.shown(settings.source or settings.out / files.portable_name(candidate.name))
    which = [f"--replay-model={candidate.name}"] * bool(settings.source and len(settings.candidates) > 1)
    base = [f"--replay-api-base={settings.shown_api_base}"] * bool(settings.shown_api_base)
    # A marker that chose the gate would win over the option.
    how = "--replay-gate=strict" if settings.gate.name == "statistical" else "--replay-report=differences.json"
    look = shlex.join(["pytest", *tests, f"--replay-from={folder}", *which, how])
    accept = shlex.join(["pytest", *tests, *candidate.arguments, *base, "--replay-accept"])
    # Stored runs are too few to replace a golden of several.
    return [f"To see each difference, offline: {look}", *[f"{_WANTED}: {accept}"] * (not settings.source)]
