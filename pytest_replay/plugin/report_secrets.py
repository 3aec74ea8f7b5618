"""Scrubs what pytest itself reports of a marked test: its traceback, its messages and its captured output.

The terminal, JUnit and xdist's controller all get their text from these reports.
"""

import os
import re
from collections.abc import Callable
from typing import Any

import pytest

from pytest_replay.cassette.redaction import looks, secrets
from pytest_replay.cassette.redaction.scrubber import MARK, Scrubber
from pytest_replay.session.recorder import Recorder

_PIECE = 6
# pytest cuts the middle out of long values, and the start off the lines of a diff.
_MAY_BE_CUT = re.compile(r"^(?:E? *[-+] |.*?\.\.\.).*", re.MULTILINE)


class ReportScrubber:
    """For the reports of one test."""

    def __init__(self) -> None:
        self._recorder: Recorder | None = None
        self._known: set[str] = set()

    def learn(self, report: pytest.TestReport, recorder: Recorder) -> None:
        """As each phase of a run ends, while the variables that its fixtures set are still there."""
        if recorder is not self._recorder:
            self._take_from_run()
            self._recorder = recorder
        if report.longrepr or report.sections:
            self._known.update(secrets.in_environment(os.environ))

    def _take_from_run(self) -> None:
        if self._recorder:
            with self._recorder.lock:
                self._known |= self._recorder.scrubber.met()

    def scrub(self, report: pytest.TestReport) -> None:
        if not (report.longrepr or report.sections or report.user_properties):
            return
        self._take_from_run()
        scrubber = Scrubber(os.environ)
        scrubber.learn(sorted(self._known))
        # A traceback and captured logs may put a prefix before each line of a secret.
        scrubber.learn(sorted(line for secret in self._known for line in secret.split("\n") if looks.is_random(line)))
        self._rewrite(report, scrubber)
        if scrubber.learn_from_fields():
            self._rewrite(report, scrubber)

    def _rewrite(self, report: pytest.TestReport, scrubber: Scrubber) -> None:
        report.sections = [(title, scrubber.text(text)) for title, text in report.sections]
        report.user_properties = [
            (name, scrubber.value({name: value}).popitem()[1] if isinstance(value, str) else value)
            for name, value in report.user_properties
        ]
        if isinstance(reason := getattr(report, "wasxfail", None), str):
            report.wasxfail = scrubber.text(reason)
        if report.longrepr:
            pieces = {piece for secret in scrubber.met() if looks.is_random(secret) for piece in _pieces(secret)}

            def scrub(text: str) -> str:
                return _MAY_BE_CUT.sub(lambda line: _without_pieces(line[0], pieces), scrubber.text(text))

            report.longrepr = _rewritten(report.longrepr, scrub)


def _rewritten(part: Any, scrub: Callable[[str], str]) -> Any:
    """A traceback is a tree of objects that can print themselves. They are changed in place."""
    if isinstance(part, str):
        return scrub(part)
    if isinstance(part, list | tuple):
        return (list if isinstance(part, list) else tuple)(_rewritten(each, scrub) for each in part)
    if hasattr(part, "toterminal"):
        fields = getattr(part, "__dict__", {})
        for name, value in fields.items():
            if name == "lines" and value:  # together, as a private key takes several
                text = "\n".join(value)
                fields[name] = value if (clean := scrub(text)) == text else clean.split("\n")
            elif name == "args":  # with their names, which may be all that shows them to be secrets
                fields[name] = [(arg, scrub(f"{arg} = {shown}").partition(" = ")[2]) for arg, shown in value]
            elif name not in ("path", "style"):
                fields[name] = _rewritten(value, scrub)
    return part


def _pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)]


def _without_pieces(line: str, pieces: set[str]) -> str:
    kept: list[str] = []
    at = 0
    for start, piece in enumerate(_pieces(line)):
        if piece in pieces:
            if start > at or not kept:
                kept += [line[at:start], MARK]
            at = start + _PIECE
    return "".join(kept) + line[at:]
