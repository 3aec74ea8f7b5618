"""What the commands that judge have in common: how they show an outcome, and what they exit with."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.report.files import write_report
from pytest_replay.report.terminal.results import outcome_text


def add_report_option(parser: argparse.ArgumentParser) -> None:
    text = "write a report: .html, .md or .json; repeatable"
    parser.add_argument("--report", action="append", type=Path, default=[], metavar="PATH", help=text)


def unfinished_reason(errors: Sequence[str]) -> str | None:
    """What a report says of unreadable recordings. It does not quote the `errors`, as they may hold secrets."""
    return "Some of the input could not be read; the command's output says why." if errors else None


def present(outcome: Outcome, reports: Sequence[Path]) -> None:
    for path in reports:  # first, as the reader of our output may stop reading
        write_report(path, outcome)
    failures = [result for result in outcome.results if result.fails]
    print(outcome_text(outcome, failures, [f"report: {files.shown(path)}" for path in reports]))


def exit_status(outcome: Outcome) -> int:
    if any(each.diverged for each in outcome.candidates):
        return 1
    return 0 if outcome.candidates and all(each.passed for each in outcome.candidates) else 2
