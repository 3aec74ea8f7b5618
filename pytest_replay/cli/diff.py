"""compare the commits of two recordings"""

import argparse
from dataclasses import replace
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette
from pytest_replay.cli.common.outcomes import add_report_option, exit_status, present, unfinished_reason
from pytest_replay.cli.common.recordings import read_with_notes
from pytest_replay.contract.prose import ProseReader
from pytest_replay.engine.offers import may_be_golden
from pytest_replay.engine.recordings import check_names, compare_sets, has_commits
from pytest_replay.errors import ReplayError
from pytest_replay.formats.gc_pause import gc_paused
from pytest_replay.hookspecs import GATES
from pytest_replay.judging.gates.suite import outcome_of
from pytest_replay.judging.result import Result
from pytest_replay.report.accepting import accept_command, folder_name, with_accept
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
    if not options.commits:  # which would hide some of what accepting takes
        results = _with_accept(results, golden.cassettes, candidate.cassettes, options.candidate)
    errors, folder = golden.errors + candidate.errors, folder_name(Path.cwd(), Path.cwd())
    outcome = outcome_of(results, list(by_name), unfinished=unfinished_reason(errors), folder=folder)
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


def _with_accept(
    results: list[Result], goldens: list[Cassette], candidates: list[Cassette], path: Path
) -> list[Result]:
    """For the runs that pytest stored, and compared with these very goldens."""
    by_test = {each.test: each for each in goldens}
    digests = {
        (each.test, each.candidate.name): each.digest
        for each in candidates
        if each.candidate and each.test in by_test and may_be_golden(each, by_test[each.test])
    }

    def offered(result: Result) -> Result:
        if not (digest := digests.get((result.id, result.candidate))) or result.broken_rule or not result.golden_runs:
            return result
        result = replace(result, stored=digest)
        return with_accept(result, accept_command([result], [result.id], result.candidate, files.shown(path)))

    return list(map(offered, results))
