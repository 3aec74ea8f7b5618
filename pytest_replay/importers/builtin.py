"""The importers that we ship, from the most particular shape to the loosest."""

from pytest_replay.importers.base import Importer
from pytest_replay.importers.chats import Chats
from pytest_replay.importers.recorded_http import Har, Vcr
from pytest_replay.importers.tau import Tau, Tau2
from pytest_replay.importers.traces.langfuse import Langfuse
from pytest_replay.importers.traces.otel import OpenTelemetry


def pytest_replay_importers() -> list[Importer]:
    return [Vcr(), Har(), Tau(), Tau2(), Langfuse(), OpenTelemetry(), Chats()]
