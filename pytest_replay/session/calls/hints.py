"""What MCP servers say of their tools: `readOnlyHint`."""

from collections.abc import Sequence

from pytest_replay.cassette.events import Exchange, Run
from pytest_replay.contract.reads import rpc_method
from pytest_replay.dialects import sse
from pytest_replay.formats.values import members, parse_object
from pytest_replay.session.recorder import Recorder


class Hints:
    """They go into the recorder's contract. A tool that the golden had is of the kind that it was there."""

    def __init__(self, recorder: Recorder, recorded: Sequence[Run]) -> None:
        self._hints, self._thorough = recorder.read_only, recorder.thorough
        self._settled = {name for run in recorded if run.thorough for name in run.tools}
        for run in recorded:
            self._hints.update(run.read_only)

    def learn(self, tool: object, read_only: object) -> None:
        if self._thorough and isinstance(tool, str) and isinstance(read_only, bool) and tool not in self._settled:
            self._hints[tool] = read_only

    def learn_from(self, exchange: Exchange) -> None:
        if rpc_method(exchange) != "tools/list" or exchange.response.body.kind == "base64":
            return
        content = exchange.response.body.content()
        for message in map(parse_object, sse.read(content) if sse.is_stream(content) else [content.decode()]):
            tools = members(members(message).get("result")).get("tools")
            for tool in map(members, tools if isinstance(tools, list) else ()):
                self.learn(tool.get("name"), members(tool.get("annotations")).get("readOnlyHint"))
