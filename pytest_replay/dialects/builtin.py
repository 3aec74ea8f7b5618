"""The dialects that we ship."""

from pytest_replay.dialects.anthropic import Anthropic
from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.bedrock import BedrockConverse
from pytest_replay.dialects.bedrock.invoke import InvokeAnthropic, InvokeChat, InvokeNova
from pytest_replay.dialects.cohere import CohereChat
from pytest_replay.dialects.embeddings import Embeddings
from pytest_replay.dialects.gemini import Gemini
from pytest_replay.dialects.ollama import OllamaChat
from pytest_replay.dialects.openai_chat import OpenAIChat
from pytest_replay.dialects.responses import OpenAIResponses


def pytest_replay_dialects() -> list[Dialect]:
    return [
        OpenAIChat(),
        OpenAIResponses(),
        Anthropic(),
        Gemini(),
        BedrockConverse(),
        OllamaChat(),
        CohereChat(),
        Embeddings(),
        InvokeAnthropic(),
        InvokeChat(),
        InvokeNova(),
    ]
