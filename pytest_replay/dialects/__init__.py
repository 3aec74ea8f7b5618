"""Wire bytes to neutral messages and back. No I/O. The names here are what a new dialect needs."""

from pytest_replay.cassette.events import ToolCall, Usage
from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.neutral import BadReply, Chat, Media, Message, Reply, Tool, Unwritable

__all__ = [
    "BadReply",
    "Chat",
    "Dialect",
    "Media",
    "Message",
    "Reply",
    "Tool",
    "ToolCall",
    "Unwritable",
    "Usage",
]
