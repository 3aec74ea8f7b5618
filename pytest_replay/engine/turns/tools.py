"""Definitions for tools that a recording names and does not define."""

from collections import defaultdict
from collections.abc import Iterable

from pytest_replay.cassette.events import Run
from pytest_replay.dialects.neutral import Tool
from pytest_replay.formats.values import Json

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def inferred_tools(runs: Iterable[Run]) -> tuple[Tool, ...]:
    """Each tool that was called, with a schema that fits the arguments it was given."""
    seen: dict[str, list[Json]] = defaultdict(list)
    for call in (call for run in runs for chat in run.chats for call in chat.tool_calls):
        seen[call.name].append(call.arguments if isinstance(call.arguments, dict) else {})
    return tuple(Tool(name, parameters=_schema(values)) for name, values in sorted(seen.items()))


def _schema(values: list[Json]) -> dict[str, Json]:
    kinds = {_TYPES[type(value)] for value in values if value is not None}
    kinds -= {"integer"} if "number" in kinds else set()
    if len(kinds) != 1:
        return {}
    [kind], values = kinds, [value for value in values if value is not None]
    if kind == "array":
        return {"type": kind, "items": _schema([item for value in values for item in value])}
    if kind != "object":
        return {"type": kind}
    names = list(dict.fromkeys(name for value in values for name in value))
    return {
        "type": kind,
        "properties": {name: _schema([value[name] for value in values if name in value]) for name in names},
        "required": [name for name in names if all(name in value for value in values)],
    }
