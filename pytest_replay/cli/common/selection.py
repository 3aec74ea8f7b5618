"""Picks the stored candidates that `accept` and `review` are asked about."""

import argparse
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cli.common.recordings import print_notes
from pytest_replay.engine.store.pending import StoredHeader
from pytest_replay.engine.store.stored import ACCEPTED, DEFAULT_FOLDER
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import did_you_mean


def add_selection(parser: argparse.ArgumentParser, candidate_help: str) -> None:
    parser.add_argument("tests", nargs="*", metavar="TEST", help="a test's id, or that of its class, file or folder")
    parser.add_argument("--candidate", metavar="NAME", help=candidate_help)
    parser.add_argument(
        "--from",
        dest="folder",
        type=Path,
        metavar="DIR",
        help="where the runs are stored; default: the nearest .replay/",
    )
    parser.add_argument("--allow-fewer-runs", action="store_true", help="accept even if the golden has more runs")


def folder_of(options: argparse.Namespace) -> Path:
    folders = (each / DEFAULT_FOLDER for each in (Path.cwd(), *Path.cwd().parents))
    return options.folder or next((folder for folder in folders if folder.is_dir()), Path(DEFAULT_FOLDER))


def none_stored(options: argparse.Namespace) -> str:
    where = files.shown(folder_of(options))
    return f"{where} holds no candidate runs; pytest --replay-live or --replay-model stores them"


def selected(options: argparse.Namespace, *, with_accepted: bool = False) -> list[StoredHeader]:
    """Empty only where nothing is stored. Raises ReplayError for a name that matches nothing."""
    if options.folder and not options.folder.exists():
        raise ReplayError(f"--from: there is no {files.shown(options.folder)}")
    entries = _entries(folder_of(options), (files.SUFFIX, *[ACCEPTED] * with_accepted))
    if not entries:
        return []
    names = sorted({entry.name for entry in entries})
    if options.candidate not in (None, *names):
        raise ReplayError(f"no runs of {options.candidate} are stored, only of {', '.join(names)}")
    entries = [entry for entry in entries if options.candidate in (None, entry.name)]
    tests = list(dict.fromkeys(entry.test for entry in entries))
    is_typed = getattr(options, "seen", None) is None  # a command that we printed has no slip in it
    chosen = {test for wanted in options.tests for test in _matching(wanted, tests, suggests=is_typed)}
    return [entry for entry in entries if entry.test in chosen or not options.tests]


def _entries(folder: Path, suffixes: tuple[str, ...]) -> list[StoredHeader]:
    paths = [folder] if folder.is_file() else sorted(path for each in suffixes for path in folder.rglob("*" + each))
    headers = {path: files.read_header(path) for path in paths}
    unread = [files.shown(path) for path, header in headers.items() if not header]
    print_notes([f"{path} is passed over, as it does not start with a header that we can read" for path in unread])
    return [
        StoredHeader(header.test, header.candidate.name, header.candidate.verdict, path)
        for path, header in headers.items()
        if header and header.candidate
    ]


def _matching(wanted: str, tests: list[str], suggests: bool) -> list[str]:
    start = wanted.removeprefix("./").rstrip("/")
    found = [test for test in tests if test == start or test.startswith(tuple(start + end for end in ("::", "[", "/")))]
    # From a folder below the root, a test's path is shorter than its id.
    found = found or [test for test in tests if test.endswith(("/" + start, "::" + start))]
    if not found:
        raise ReplayError(f"no candidate run is stored for {wanted}.{did_you_mean(wanted, tests) * suggests}")
    return found
