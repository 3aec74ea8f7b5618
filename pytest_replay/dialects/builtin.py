"""The dialects that we ship."""

from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.openai_chat import OpenAIChat


def pytest_replay_dialects() -> list[Dialect]:
    return [OpenAIChat()]
