"""print what a recording holds"""

import argparse
import json
from pathlib import Path

from pytest_replay.cli.recordings import read_recordings
from pytest_replay.errors import ReplayError
from pytest_replay.report.timeline import show_data, timeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="FILE", help="a cassette, an importable file, or a folder")
    parser.add_argument("--json", action="store_true", help="print model calls and commits as JSON")


def run(options: argparse.Namespace) -> int:
    found = read_recordings(options.path)
    if options.json:
        print(json.dumps(show_data(found.cassettes), indent=1))
    else:
        print("\n\n".join("\n".join(timeline(cassette)) for cassette in found.cassettes))
    if found.errors:
        raise ReplayError("\n".join(found.errors))
    return 0
