"""Finds the VCR cassette of each test in a suite, and the path of that test's golden."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Run
from pytest_replay.cli.collecting import collected
from pytest_replay.errors import ReplayError
from pytest_replay.importers.reading import FileReader, is_ours

_SUFFIXES = ("", ".yaml", ".yml", ".json", ".toml", ".yaml.gz")


def suite_runs(selection: Sequence[str], reader: FileReader) -> Iterator[tuple[Path, Run]]:
    """pytest is asked, as a cassette's name has lost some characters of its test's."""
    tests, lacking = collected("list_vcr_cassettes", selection), []
    moved = 0
    for test in tests:
        forms = (Path(name + suffix) for name in test["cassettes"] for suffix in _SUFFIXES)
        found = [path for path in dict.fromkeys(forms) if os.path.isfile(path) and not is_ours(path)]
        if len(found) == 1:
            moved += 1
            runs = reader.runs(found[0], found[0].name)
            yield from ((Path(test["golden"]), replace(run, task=test["id"])) for _, run in runs)
        elif found:
            names = ", ".join(map(files.shown, found))
            reader.errors.append(f"{test['id']}: it has several cassettes ({names}); record it with --replay-record")
        elif test["marked"]:
            lacking.append(test["id"])
    reader.notes += [f"{test} has the vcr marker, and no cassette was found for it" for test in lacking]
    if not (moved or reader.errors):
        raise ReplayError(
            f"none of the {len(tests)} tests has a VCR cassette in cassettes/ beside its file. For cassettes kept "
            f"elsewhere: pytest-replay import THEIR_FOLDER --out TEST_FOLDER/cassettes"
        )
