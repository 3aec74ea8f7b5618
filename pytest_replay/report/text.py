"""Values as short lines that are safe to print."""

import json
import os.path
import re
from collections.abc import Iterable

from pytest_replay.formats.values import Json
from pytest_replay.formats.wording import cut
from pytest_replay.judging.result import Difference, Result

_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_INDEX = re.compile(r"\.\d+(?=\.|$)")
_WIDTH = 90


def safe(text: str) -> str:
    """One line, with no character that a terminal would obey."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def value_text(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def contrast(old: str, new: str, width: int = _WIDTH) -> tuple[str, str]:
    """Two texts, cut so that the place where they first differ is in view."""
    start = len(os.path.commonprefix([old, new])) - width // 3
    if max(len(old), len(new)) > width and start > 3:
        old, new = "..." + old[start:], "..." + new[start:]
    return cut(old, width), cut(new, width)


def commit_text(name: str, fields: dict[str, Json]) -> str:
    shown = (f"{key}={cut(value_text(v), 2 * _WIDTH if isinstance(v, dict) else 60)}" for key, v in fields.items())
    return f"{name}({', '.join(shown)})"


def seconds_text(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def tally(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts)


def short_name(result: Result) -> str:
    return result.id.partition("::")[2] or result.id


def place_text(difference: Difference) -> str:
    """Such as `changed refund.items.*.price`. List indexes become `*`, as one cause may affect any item."""
    if difference.rule:
        return f"rule {difference.rule}"
    path = _INDEX.sub(".*", f".{difference.path}") if difference.path else ""
    return f"{difference.kind} {difference.commit}{path}"


def places_of(result: Result) -> list[str]:
    return list(dict.fromkeys(map(place_text, result.differences)))
