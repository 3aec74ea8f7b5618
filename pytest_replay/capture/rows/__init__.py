"""Event logs and corpora, read as people really save them."""

from pytest_replay.capture.rows.files import read_rows
from pytest_replay.capture.rows.text import decode_text

__all__ = ["decode_text", "read_rows"]
