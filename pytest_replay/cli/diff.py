"""compare the commits of two recordings"""

import argparse
import fnmatch
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_replay.cassette.events import Cassette, Commit, Reject
from pytest_replay.cli.recordings import read_recordings
from pytest_replay.compare.contract import nearest
from pytest_replay.compare.recordings import compare_cassettes
from pytest_replay.compare.result import Result
from pytest_replay.compare.suite import outcome_of
from pytest_replay.errors import ReplayError
from pytest_replay.report.files import check_path, write_report
from pytest_replay.report.terminal import failure_text, summary_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("golden", type=Path, metavar="GOLDEN", help="a cassette, or a folder of them")
    parser.add_argument("candidate", type=Path, metavar="CANDIDATE", help="the same; folders are paired by test id")
    parser.add_argument(
        "--commits",
        action="append",
        metavar="GLOB",
        help="compare only commits and tools so named; repeatable",
    )
    parser.add_argument("--gate", choices=["strict"], default="strict", help="how the candidate is judged")
    parser.add_argument(
        "--report", action="append", type=Path, default=[], metavar="PATH", help="write a report; repeatable"
    )


def run(options: argparse.Namespace) -> int:
    for path in options.report:
        check_path(path)
    golden, candidate = read_recordings(options.golden), read_recordings(options.candidate)
    _check_names(options.commits or (), [*golden.cassettes, *candidate.cassettes])
    by_name: dict[str, list[Cassette]] = {}
    for each in candidate.cassettes:
        by_name.setdefault(each.candidate.name if each.candidate else options.candidate.name, []).append(each)
    results = [result for name, found in by_name.items() for result in _results(golden.cassettes, found, name, options)]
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
    checks_something = (e.marker.get("allow_empty") or any(run.commits for run in e.runs) for e in golden.cassettes)
    if not (options.commits or any(checks_something)):
        raise ReplayError("the golden has no commits, so nothing was compared; name its tools with --commits")
    return 0 if all(each.passed for each in outcome.candidates) else 2


def _results(
    goldens: list[Cassette], candidates: list[Cassette], name: str, options: argparse.Namespace
) -> Iterator[Result]:
    given = {"commits": list(dict.fromkeys(options.commits))} if options.commits else {}
    if not options.golden.is_dir() and not options.candidate.is_dir() and len(goldens) == len(candidates) == 1:
        yield compare_cassettes(goldens[0], candidates[0], name, given)
        return
    old, new = _by_test(goldens, options.golden), _by_test(candidates, options.candidate)
    for test in old | new:
        if test in old and test in new:
            yield compare_cassettes(old[test], new[test], name, given)
        elif test in new and (options.golden.is_dir() or not old.keys() & new.keys()):
            yield Result(test, name, "unrecorded", message="The golden has no such test.")
        elif test in old and (options.candidate.is_dir() or len(new) > 1):
            yield Result(test, name, "error", message="The candidate has no run of this test.")


def _by_test(cassettes: list[Cassette], path: Path) -> dict[str, Cassette]:
    found: dict[str, Cassette] = {}
    for each in cassettes:
        if found.setdefault(each.test, each) is not each:
            raise ReplayError(f"{path} holds two recordings of {each.test}; name the folder of one")
    return found


def _check_names(globs: Sequence[str], cassettes: list[Cassette]) -> None:
    runs = [run for each in cassettes for run in each.runs]
    names = {e.name for run in runs for e in run.events if isinstance(e, Commit | Reject)}
    names |= {
        name for run in runs for chat in run.chats for name in (*chat.offered, *(c.name for c in chat.tool_calls))
    }
    for glob in globs:
        if not fnmatch.filter(names, glob):
            raise ReplayError(
                f"--commits {glob!r} matches no commit or tool.{nearest(glob, sorted(names))} "
                f"There are: {', '.join(sorted(names))}"
            )
