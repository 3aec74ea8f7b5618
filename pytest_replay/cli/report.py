"""merge JSON reports, check the suite as a whole, and write any format"""

import argparse
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cli.common.outcomes import add_report_option, exit_status, present
from pytest_replay.errors import ReplayError
from pytest_replay.report.files import check_path
from pytest_replay.report.merging import merged, read_report
from pytest_replay.report.terminal.results import suite_advice_lines
from pytest_replay.report.text import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="a JSON report, or a folder of them")
    add_report_option(parser)


def run(options: argparse.Namespace) -> int:
    for path in options.report:
        check_path(path)
    written = {path.resolve() for path in options.report}
    found = {each.resolve(): each for path in options.paths for each in _reports(path, written)}
    outcome = merged({files.shown(path): read_report(path) for path in found.values()})
    present(outcome, options.report)
    for line in (line for each in outcome.candidates if each.fails_gate for line in suite_advice_lines(each)):
        print(safe(line))
    return exit_status(outcome)


def _reports(path: Path, written: set[Path]) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := [each for each in sorted(path.rglob("*.json")) if each.resolve() not in written]:
        return found
    raise ReplayError(f"{files.shown(path)} holds no JSON report; pytest --replay-report=NAME.json writes one")
