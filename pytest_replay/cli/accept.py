"""make a candidate's stored runs the golden"""

import argparse
import sys
from pathlib import Path

from pytest_replay.cassette import files, store
from pytest_replay.compare.contract import nearest
from pytest_replay.errors import ReplayError
from pytest_replay.report.text import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tests", nargs="*", metavar="TEST", help="a test's id, or that of its class, file or folder")
    parser.add_argument("--all", action="store_true", help="every test that has stored runs")
    parser.add_argument("--candidate", metavar="NAME", help="whose runs; alone, it accepts all of them")
    parser.add_argument(
        "--from",
        dest="folder",
        type=Path,
        metavar="DIR",
        help="where they are; default: the nearest .replay/",
    )
    parser.add_argument("--allow-fewer-runs", action="store_true", help="even if the golden has more runs")


def run(options: argparse.Namespace) -> int:
    if not (options.tests or options.all or options.candidate):
        raise ReplayError("say what to accept: test ids, --candidate NAME or --all")
    stored = _stored(options.folder or _nearest_folder(), options.candidate)
    chosen = {test: None for wanted in options.tests for test in _matching(wanted, list(stored))} or stored
    for test in chosen:
        if len(stored[test]) > 1:
            raise ReplayError(f"{test} has runs of {', '.join(stored[test])}; pick one with --candidate")
    refused = 0
    for test in chosen:
        [(name, path)] = stored[test].items()
        try:
            golden = store.accept(path, allow_fewer_runs=options.allow_fewer_runs)
        except ReplayError as error:
            refused += 1
            print(safe(f"not accepted: {test}: {error}"), file=sys.stderr)
            continue
        if options.folder is None:  # a folder that the user chose may be one that they keep
            files.remove(path)
        print(safe(f"accepted {name} for {test}: {files.shown(golden)}"))
    return 2 if refused else 0


def _nearest_folder() -> Path:
    folders = (each / store.DEFAULT_FOLDER for each in (Path.cwd(), *Path.cwd().parents))
    return next((folder for folder in folders if folder.is_dir()), Path(store.DEFAULT_FOLDER))


def _stored(folder: Path, only: str | None) -> dict[str, dict[str, Path]]:
    """Each test's candidates, and their files."""
    found = [(header.test, header.candidate.name, path) for path, header in files.find(folder) if header.candidate]
    if not found:
        raise ReplayError(
            f"{files.shown(folder)} holds no candidate runs; pytest --replay-live or --replay-model stores them"
        )
    names = sorted({name for _, name, _ in found})
    if only is not None and only not in names:
        raise ReplayError(f"no runs of {only} are stored, only of {', '.join(names)}")
    stored: dict[str, dict[str, Path]] = {}
    for test, name, path in found:
        if only in (None, name):
            stored.setdefault(test, {})[name] = path
    return stored


def _matching(wanted: str, tests: list[str]) -> list[str]:
    start = wanted.removeprefix("./").rstrip("/")
    found = [test for test in tests if test == start or test.startswith(tuple(start + end for end in ("::", "[", "/")))]
    # From a folder below the root, a test's path is shorter than its id.
    found = found or [test for test in tests if test.endswith(("/" + start, "::" + start))]
    if not found:
        raise ReplayError(f"no candidate run is stored for {wanted}.{nearest(wanted, tests)}")
    return found
