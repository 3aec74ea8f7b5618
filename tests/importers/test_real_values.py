"""Scrubbing changes no commit in other projects' recordings, as a scrubbed value would no longer be compared."""

import pytest

from pytest_replay.cassette.redaction.scrubber import Scrubber
from pytest_replay.importers.reading import read_recordings
from tests.dialects import recorded


def proposed(path):
    """Any tool call, and any reply's text, is a commit under some marker."""
    runs = read_recordings(path).runs
    return [(run.commits, [(call.text, call.tool_calls) for call in run.chats]) for run in runs]


@pytest.mark.parametrize("folder", ["cassettes", "runs", "traces"])
def test_no_commit_changes(folder, monkeypatch):
    recorded.require()
    scrubbed = proposed(recorded.FOLDER.parent / folder)
    for method in ("text", "value", "request"):
        monkeypatch.setattr(Scrubber, method, lambda self, value: value)
    assert any(commits for commits, _ in scrubbed)
    assert scrubbed == proposed(recorded.FOLDER.parent / folder)
