"""Finds the VCR cassette of each test in a suite, and the path of that test's golden."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_replay.cassette.events import Run
from pytest_replay.cli.common.collecting import collected
from pytest_replay.errors import ReplayError
from pytest_replay.importers.reading import FileReader, is_ours
from pytest_replay.upstream.playback.order import requests_of

_SUFFIXES = ("", ".yaml", ".yml", ".json", ".toml", ".yaml.gz")


def suite_runs(selection: Sequence[str], reader: FileReader) -> Iterator[tuple[Path, Run]]:
    """pytest is asked, as a cassette's name has lost some characters of its test's."""
    tests, lacking = collected("vcr_cassettes", selection), []
    moved, reader.is_moving = 0, True
    for test in tests:
        forms = (Path(name + suffix) for name in test["cassettes"] for suffix in _SUFFIXES)
        found = [path for path in dict.fromkeys(forms) if os.path.isfile(path) and not is_ours(path)]
        if runs := [run for path in found for _, run in reader.runs(path, path.name)]:
            moved += 1
            more = (event for run in runs[1:] for event in requests_of(run))
            joined = replace(runs[0], events=(*runs[0].events, *more), task=test["id"], vcr=test["settings"] or None)
            yield Path(test["golden"]), joined
        elif test["marked"] and "error" in test:
            reader.errors.append(f"{test['id']}: its vcrpy settings cannot be read: {test['error']}")
        elif test["marked"] and not found:
            lacking.append(test["id"])
    reader.notes += [f"{test} has the vcr marker, and no cassette was found for it" for test in lacking]
    if not (moved or reader.errors):
        raise ReplayError(
            f"none of the {len(tests)} tests has a VCR cassette where its settings say. For cassettes kept "
            f"elsewhere: pytest-replay import THEIR_FOLDER --out TEST_FOLDER/cassettes"
        )
