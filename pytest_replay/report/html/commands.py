"""Advice, and the commands in it. The page offers no command that accepts what it could not show."""

import re
from collections.abc import Iterator, Sequence

from pytest_replay.formats.wording import plural
from pytest_replay.judging.gates.suite import CandidateOutcome
from pytest_replay.judging.result import Result
from pytest_replay.report.html.differences import is_whole
from pytest_replay.report.html.labels import link, title
from pytest_replay.report.html.markup import Html, tag

_COMMAND = re.compile(r"(.*?:) (pytest(?:-replay)? .*)", re.DOTALL)
_ACCEPTS = re.compile(r"pytest-replay accept\b|--replay-accept\b")
_SEE_JSON = "The JSON report (--replay-report=report.json) has every difference in full, and each test's command."


def advice(line: str, folder: str | None) -> Html:
    if found := _COMMAND.fullmatch(line):
        return tag("div", tag("p", found[1]), _command(found[2], folder))
    if line.startswith(" "):  # a command on a line of its own, or code for the marker
        return tag("div", _command(line.strip(), folder if line.lstrip().startswith("pytest") else None))
    return tag("p", line)


def _command(text: str, folder: str | None) -> Iterator[Html]:
    copy = tag("button.scripted", "Copy", type="button", data_do="copy", aria_live="polite")
    yield tag("div.command", tag("code", text), copy)
    if folder:
        yield tag("p.note.folder", "Run it in the folder ", tag("b", folder), ".")


def offered(result: Result, lines: Sequence[str]) -> list[str]:
    """Those of the lines that the test's view may show."""
    if is_whole(result):
        return list(lines)
    return [line for line in lines if not (_ACCEPTS.search(line) or (result.accept and result.accept in line))]


def result_advice(result: Result, folder: str | None) -> Iterator[Html]:
    lines = offered(result, result.advice)
    yield from (advice(line, folder) for line in lines)
    if not is_whole(result):
        if result.accept or len(lines) < len(result.advice):
            yield tag("p", f"This page could not show all that differs, so it has no command to accept it. {_SEE_JSON}")
    elif result.accept and not any(line.endswith(result.accept) for line in lines):
        yield tag("div", tag("p", "To make the runs that were judged the golden:"), _command(result.accept, folder))


def suite_advice(candidate: CandidateOutcome) -> Iterator[Html]:
    partial = [result for result in candidate.results if not is_whole(result)]
    lines = [line for line in candidate.advice if not (partial and _ACCEPTS.search(line))]
    yield from (advice(line, candidate.folder) for line in lines)
    if len(lines) < len(candidate.advice):
        which = [link(partial[0], title(partial[0].id))]
        others = f" and {plural(len(partial) - 1, 'more test')}" if partial[1:] else ""
        why = f"{others}, so it has no command to accept the suite. {_SEE_JSON}"
        yield tag("p", "This page could not show all that differs in ", which, why)
