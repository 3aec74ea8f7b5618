"""Gathers every worker's results: the header, the suite's own check, the summary and the reports."""

from dataclasses import replace
from typing import Any

import pytest

from pytest_replay.cassette.codec import from_data
from pytest_replay.cassette.files import shown
from pytest_replay.compare.result import Result
from pytest_replay.compare.suite import CandidateOutcome, Outcome, outcome_of
from pytest_replay.errors import ReplayError
from pytest_replay.plugin.advice import selection, suite_advice
from pytest_replay.plugin.candidates import Candidate
from pytest_replay.plugin.settings import Settings
from pytest_replay.report.audit import audit_lines
from pytest_replay.report.files import write_report
from pytest_replay.report.statistics import gate_lines
from pytest_replay.report.terminal import summary_lines
from pytest_replay.report.text import safe
from pytest_replay.upstream.swaps import ANY_MODEL, target

SUITE_ITEM = "replay::suite"
_DIAGNOSE = "To learn whether the model, the prompt, your code or chance is the cause, add --replay-diagnose"
_UNDIAGNOSED = "--replay-diagnose reruns only tests that fail alone. To diagnose the others, use the strict gate."
_UNFINISHED = "pytest stopped early or lost a worker, so some tests may not have been judged. Run it again."
_MODES = {
    "offline": "offline; no call leaves this machine",
    "record": "recording tests that have no cassette",
    "rerecord": "recording every test again",
    "live": "comparing live with the golden",
    "changed": "comparing stale tests live",
    "from": "comparing stored candidate runs, offline",
}


class Suite:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._settings = settings
        self._is_worker = hasattr(config, "workerinput")
        self._selection = selection(config)
        self._results: list[Result] = []
        self._outcome: Outcome | None = None
        self._lines: list[str] = []
        self._lost_worker = False

    def add(self, data: Any) -> None:
        self._results.append(from_data(Result, data))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._lost_worker |= report.failed and report.when not in ("setup", "call", "teardown")

    @property
    def outcome(self) -> Outcome:
        if self._outcome is None:
            names = [candidate.name for candidate in self._settings.candidates]
            self._outcome = outcome_of(self._results, names, self._settings.gate.max_excess)
        return self._outcome

    def pytest_report_header(self) -> list[str]:
        settings = self._settings
        lines = [f"replay: {_MODES[settings.mode]}" + ("; accepting" if settings.accept else "")]
        if settings.gate.name == "statistical" and settings.mode in ("live", "changed", "from") and not settings.accept:
            lines[0] += "; statistical gate"
        if settings.mode not in ("offline", "from"):
            lines += [f"replay: {route}" for candidate in settings.candidates for route in self._routes(candidate)]
            lines += ["replay: a test that fails is rerun, on its golden's model too"] * settings.diagnose
        return lines

    def _routes(self, candidate: Candidate) -> list[str]:
        routes = []
        for old in candidate.swap.models:
            new = target(candidate.swap, old)
            assert new
            which = "chat calls" if old == ANY_MODEL else f"calls for {old}"
            if not new.rerouted:
                routes.append(f"{which} go to {new.model}, at the application's own endpoint")
                continue
            where = self._settings.network.api_base or "its provider"
            unless = old == ANY_MODEL and not candidate.swap.models[old].startswith("litellm:")
            routes.append(
                f"{which} go through litellm to {new.model}, at {where}"
                + " (swapped in place where the application's own model name has a slash)" * unless
            )
        return routes or ["calls go to the application's own models and endpoints"]

    def check(self, session: pytest.Session) -> None:
        """A failure of the suite is an item of its own, since JUnit and the like see only items."""
        if self._is_worker or session.config.option.collectonly or session.config.getoption("setuponly", False):
            return
        failures = [self._failure_text(each) for each in self.outcome.candidates if each.failure]
        if not self._results and (self._settings.mode != "offline" or self._settings.audit) and session.testscollected:
            failures = ["No test marked with @replay ran, so nothing was recorded or compared."]
        if not failures:
            return
        hooks, location = session.config.hook, (SUITE_ITEM.partition("::")[0], None, "replay suite")
        session.testscollected += 1
        hooks.pytest_runtest_logstart(nodeid=SUITE_ITEM, location=location)
        for when in ("setup", "call", "teardown"):
            text = "\n".join(failures) if when == "call" else None
            report = pytest.TestReport(SUITE_ITEM, location, {}, "failed" if text else "passed", text, when)
            hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=SUITE_ITEM, location=location)

    def _failure_text(self, outcome: CandidateOutcome) -> str:
        lines = [*gate_lines(outcome)] or [str(outcome.failure)]
        if outcome.figures:
            candidate = next(each for each in self._settings.candidates if each.name == outcome.name)
            lines += ["What to do:", *suite_advice(self._settings, candidate, self._selection)]
        return "\n".join(map(safe, lines))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._lost_worker or session.shouldfail or exitstatus == pytest.ExitCode.INTERRUPTED:
            candidates = self.outcome.candidates
            self._outcome = Outcome(tuple(replace(c, failure=_UNFINISHED) if c.passed else c for c in candidates))
        for path in () if self._is_worker or session.config.option.collectonly else self._settings.reports:
            try:
                write_report(path, self.outcome)
                self._lines.append(f"report: {shown(path)}")
            except ReplayError as error:
                self._lines.append(f"no report: {error}")
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        can_diagnose = self._settings.mode in ("live", "changed") and not self._settings.diagnose
        hint = [_DIAGNOSE] * (can_diagnose and any(result.verdict == "diverged" for result in self._results))
        failed = [each for each in self.outcome.candidates if each.figures and each.failure not in (None, _UNFINISHED)]
        undiagnosed = any(not any(result.diagnosis for result in each.results) for each in failed)
        hint += [_UNDIAGNOSED] * (self._settings.diagnose and undiagnosed)
        hint += audit_lines(self.outcome.results) if self._settings.audit and self._results else []
        if lines := [*(summary_lines(self.outcome) if self._results else ()), *hint, *self._lines]:
            terminalreporter.write_sep("=", "replay")
            for line in lines:
                terminalreporter.write_line(line)
