"""compare the commits of two recordings"""

import argparse
from pathlib import Path

from pytest_replay.cassette.events import Cassette
from pytest_replay.cli.outcomes import add_report_option, exit_status, present, unfinished_reason
from pytest_replay.cli.recordings import read_with_notes
from pytest_replay.contract.prose import ProseReader
from pytest_replay.engine.recordings import check_names, compare_sets, has_commits
from pytest_replay.errors import ReplayError
from pytest_replay.formats.gc_pause import gc_paused
from pytest_replay.hookspecs import GATES
from pytest_replay.judging.gates.suite import outcome_of
from pytest_replay.report.files import check_path
from pytest_replay.upstream.live.embedding import similarity

_NO_COMMITS = "the golden has no commits, so nothing was compared; name its tools with --commits"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("golden", type=Path, metavar="GOLDEN", help="a cassette, an importable file, or a folder")
    parser.add_argument("candidate", type=Path, metavar="CANDIDATE", help="the same; paired by test or task id")
    parser.add_argument(
        "--commits",
        action="append",
        metavar="GLOB",
        help="compare only commits and tools so named; repeatable",
    )
    parser.add_argument(
        "--gate",
        choices=GATES,
        default="strict",
        help="strict fails any difference; statistical, only more than the golden's own noise",
    )
    add_report_option(parser)


@gc_paused()
def run(options: argparse.Namespace) -> int:
    for path in options.report:
        check_path(path)
    golden, candidate = read_with_notes(options.golden), read_with_notes(options.candidate)
    check_names(options.commits or (), [*golden.cassettes, *candidate.cassettes])
    by_name: dict[str, list[Cassette]] = {}
    for each in candidate.cassettes:
        by_name.setdefault(each.candidate.name if each.candidate else options.candidate.name, []).append(each)
    given = {"commits": list(dict.fromkeys(options.commits))} if options.commits else {}
    folders = options.golden.is_dir(), options.candidate.is_dir()
    results = [
        r
        for name, found in by_name.items()
        for r in compare_sets(golden.cassettes, found, name, given, folders, options.gate, ProseReader(similarity))
    ]
    errors = golden.errors + candidate.errors
    outcome = outcome_of(results, list(by_name), unfinished=unfinished_reason(errors))
    if exit_status(outcome) != 1 and not (errors or options.commits or has_commits(golden.cassettes)):
        errors = [_NO_COMMITS]
        outcome = outcome_of(results, list(by_name), unfinished=_NO_COMMITS)
    present(outcome, options.report)
    if errors:
        raise ReplayError("\n".join(errors))
    status = exit_status(outcome)
    if status == 1 and not any(result.verdict in ("diverged", "failed") for result in results):
        print("To see each test's differences, use --gate=strict or --report=report.html")
    return status
