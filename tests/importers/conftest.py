import json

import pytest

from pytest_replay.importers.reading import read_recordings


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads bytes, text, or data as JSON, from a file whose name says nothing."""
    monkeypatch.chdir(tmp_path)

    def read(content, name="given.json"):
        content = content if isinstance(content, bytes | str) else json.dumps(content, indent=1)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recordings(tmp_path / name)

    return read
