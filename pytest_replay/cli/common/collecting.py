"""Runs pytest's collection in a process of its own, with a plugin of ours that writes down what it finds."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json

_NO_TESTS = 5


def collected(plugin: str, arguments: Sequence[str]) -> Json:
    """Raises ReplayError unless collection ends without an error, and finds a test."""
    with tempfile.TemporaryDirectory() as scratch:
        listing = Path(scratch, "tests.json")
        plugins = ["-p", "replay_divergence", "-p", f"pytest_replay.plugin.listing.{plugin}"]
        command = [sys.executable, "-m", "pytest", "--collect-only", "-qq", *plugins, *arguments]
        environment = {**os.environ, "PYTEST_REPLAY_LISTING": str(listing)}
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode == _NO_TESTS:
            raise ReplayError("pytest collects no test here; run this where you run pytest")
        if done.returncode or not listing.exists():
            said = (done.stdout + done.stderr).strip().split("\n")[-30:]
            raise ReplayError("\n".join(["pytest could not collect the tests:", *said]))
        return json.loads(listing.read_text())
