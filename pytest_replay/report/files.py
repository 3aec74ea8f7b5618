"""Writes a report in the format that its file's suffix names."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json
from pytest_replay.hookspecs import provided
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.report import markdown
from pytest_replay.report.data import report_data

Render = Callable[[dict[str, Json]], str]
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # which `json` leaves for a terminal to obey


def pytest_replay_reporters() -> dict[str, Render]:
    return {".html": _html, ".md": markdown.render, ".json": _json}


def _html(data: dict[str, Json]) -> str:
    from pytest_replay.report import html  # most runs write no page

    return html.render(data)


def _json(data: dict[str, Json]) -> str:
    text = json.dumps(data, indent=1, ensure_ascii=False)
    return _UNESCAPED_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def _reporters() -> dict[str, Render]:
    return {suffix: render for group in reversed(provided("reporters")) for suffix, render in group.items()}


def check_path(path: Path) -> None:
    """Raises ReplayError now for a report that could not be written at the end."""
    if path.suffix.lower() not in _reporters():
        *others, last = _reporters()
        raise ReplayError(f"a report's name must end in {', '.join(others)} or {last}, and {path.name!r} does not")
    if path.is_dir() or not next(folder for folder in path.absolute().parents if folder.exists()).is_dir():
        raise ReplayError(f"a report cannot be written to {files.shown(path)}: a folder or a file is in the way")


def write_report(path: Path, outcome: Outcome) -> None:
    text = _reporters()[path.suffix.lower()](report_data(outcome))
    files.write_bytes(path, text.encode("utf-8", "backslashreplace"))
