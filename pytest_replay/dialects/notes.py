"""What every dialect needs to read a request without losing any of it in silence."""

import json
from collections.abc import Iterable, Mapping, Set
from typing import Literal

from pytest_replay.dialects.neutral import Media, Message, Part
from pytest_replay.formats.values import Json

THINKING = "thinking of earlier turns"
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)


class Notes:
    """Collects what one request holds that has no neutral form.

    At any depth, `harmless` keys are listed as ignored, and keys at their `defaults` are not listed at all.
    """

    def __init__(self, harmless: Set[str], defaults: Mapping[str, Json]) -> None:
        self._harmless, self._defaults = harmless, defaults
        self._lost: dict[str, None] = {}
        self._ignored: dict[str, None] = {}

    @property
    def untranslatable(self) -> tuple[str, ...]:
        return tuple(self._lost)

    @property
    def ignored(self) -> tuple[str, ...]:
        return tuple(self._ignored)

    def lose(self, what: str) -> None:
        self._lost[what] = None

    def ignore(self, what: str) -> None:
        self._ignored[what] = None

    def rest(self, raw: dict[str, Json], known: Set[str], where: str = "") -> None:
        """List each key of `raw` that is not `known` as ignored or untranslatable, with the prefix `where`."""
        if raw.keys() <= known:
            return
        for key, value in raw.items():
            if key in known or value is None or value == [] or value == self._defaults.get(key):
                continue
            (self._ignored if key in self._harmless else self._lost)[where + key] = None

    def options(
        self, raw: dict[str, Json], names: Mapping[str, str], known: Set[str] = frozenset(), where: str = ""
    ) -> dict[str, Json]:
        """The values of `raw` under their neutral `names`, accounting for the rest."""
        self.rest(raw, {*names, *known}, where)
        return {names[key]: value for key, value in raw.items() if key in names and value not in (None, [])}


def role_of(role: Json, notes: Notes) -> Literal["system", "user", "assistant"]:
    if role in ("assistant", "model"):
        return "assistant"
    if role in ("system", "developer"):
        return "system"
    if role != "user":
        notes.lose(f"a message with the role {role}")
    return "user"


def json_text(value: Json) -> str:
    return _ENCODER.encode(value)


def reports_error(result: Json) -> bool:
    return isinstance(result, dict) and bool(result.get("error"))


def inline(mime_type: str, data: str, name: str | None = None) -> Media:
    """Media from base64 `data`, which is never decoded: scrubbing may have left it invalid."""
    return linked(mime_type, f"data:{mime_type};base64,{data}", name)


def linked(mime_type: str, url: str, name: str | None = None) -> Media:
    if mime_type.startswith("image/"):
        return Media("image", url, name)
    return Media("audio" if mime_type.startswith("audio/") else "file", url, name)


def system_message(parts: Iterable[Part]) -> list[Message]:
    """The system prompt as one message, or as none where it is empty."""
    kept = tuple(part for part in parts if part)
    return [Message("system", kept)] if kept else []


def forced(name: str) -> dict[str, Json]:
    """The `tool_choice` that forces one tool."""
    return {"type": "function", "function": {"name": name}}


def allowed(mode: str, names: Iterable[str]) -> dict[str, Json]:
    """The `tool_choice` that narrows the tools. `mode` is `auto` or `required`."""
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [*map(forced, names)]}}


def schema_format(schema: Json, name: str | None = None, **more: Json) -> dict[str, Json]:
    """The `response_format` that asks for JSON in this schema."""
    given = {key: value for key, value in more.items() if value is not None}
    return {"type": "json_schema", "json_schema": {"name": name or "response", "schema": schema, **given}}
