"""compare the commits of two recordings"""

import argparse
from pathlib import Path

from pytest_replay.cassette.events import Cassette
from pytest_replay.cli.recordings import read_recordings
from pytest_replay.compare.prose import Reader
from pytest_replay.compare.recordings import check_names, compare_sets, has_commits
from pytest_replay.compare.suite import outcome_of
from pytest_replay.errors import ReplayError
from pytest_replay.report.files import check_path, write_report
from pytest_replay.report.terminal import failure_text, summary_lines
from pytest_replay.upstream.embedding import similarity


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
        choices=["strict", "statistical"],
        default="strict",
        help="strict fails any difference; statistical, only more than the golden's own noise",
    )
    parser.add_argument(
        "--report", action="append", type=Path, default=[], metavar="PATH", help="write a report; repeatable"
    )


def run(options: argparse.Namespace) -> int:
    for path in options.report:
        check_path(path)
    golden, candidate = read_recordings(options.golden), read_recordings(options.candidate)
    check_names(options.commits or (), [*golden.cassettes, *candidate.cassettes])
    by_name: dict[str, list[Cassette]] = {}
    for each in candidate.cassettes:
        by_name.setdefault(each.candidate.name if each.candidate else options.candidate.name, []).append(each)
    given = {"commits": list(dict.fromkeys(options.commits))} if options.commits else {}
    folders = options.golden.is_dir(), options.candidate.is_dir()
    results = [
        r
        for name, found in by_name.items()
        for r in compare_sets(golden.cassettes, found, name, given, folders, options.gate, Reader(similarity))
    ]
    outcome = outcome_of(results, list(by_name))
    for result in outcome.results:
        if not result.passed:
            print(failure_text(result), end="\n\n")
    print("\n".join(summary_lines(outcome)))
    for path in options.report:
        write_report(path, outcome)
    if errors := golden.errors + candidate.errors:
        raise ReplayError("\n".join(errors))
    if any(result.verdict in ("diverged", "failed") for result in results):
        return 1
    if any(each.figures and each.failure for each in outcome.candidates):
        print("To see each test's differences, use --gate=strict")
        return 1
    if not (options.commits or has_commits(golden.cassettes)):
        raise ReplayError("the golden has no commits, so nothing was compared; name its tools with --commits")
    return 0 if all(each.passed for each in outcome.candidates) else 2
