"""Files in a released format open whole in every later version. Never regenerate the scripted ones in format1/."""

import json
from pathlib import Path

import pytest

from pytest_replay.cassette import files, format
from pytest_replay.cli.main import main

FOLDER = Path(__file__).with_name("format1")


@pytest.mark.parametrize("name", ["golden", "candidate", "effect"])
def test_nothing_in_a_format_1_file_is_lost_in_reading(name):
    path = FOLDER / f"{name}.jsonl"
    written = format.dumps(files.read(path))
    assert [*map(json.loads, written.splitlines())] == [*map(json.loads, path.read_bytes().splitlines())]


def test_format_1_files_still_compare_as_they_did(capsys):

    assert main(["diff", str(FOLDER / "golden.jsonl"), str(FOLDER / "candidate.jsonl")]) == 1
    shown = capsys.readouterr().out
    assert "changed  issue_refund.amount   25.0 -> 30   allowed: ±0.01" in shown
    assert shown.count("   allowed: ") == 1
