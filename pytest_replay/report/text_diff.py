"""Two texts of several lines, such as a file's, as a unified diff."""

import difflib

from pytest_replay.judging.result import Difference


def diff_lines(difference: Difference) -> list[str]:
    """Empty for a difference that one line shows as well. It holds every line that the candidate has anew."""
    old, new = difference.golden, difference.candidate
    if difference.kind in ("missing", "extra"):
        old, new = (_file_text(side, difference.key) for side in (old, new))
        if not (old or new):
            return []
    elif (
        difference.kind != "changed"
        or not all(isinstance(side, str | None) for side in (old, new))
        or (
            not (difference.key and difference.path == "content")
            and not all("\n" in (side or "") for side in (old, new))
        )
    ):
        return []
    lines = difflib.unified_diff(_lines(old), _lines(new), lineterm="")
    name = difference.key or difference.path
    return [f"--- golden/{name}", f"+++ candidate/{name}", *list(lines)[2:]]


def _file_text(fields: object, key: str | None) -> str | None:
    content = fields.get("content") if isinstance(fields, dict) and fields.get("path") == key else None
    return content if isinstance(content, str) else None


def _lines(text: str | None) -> list[str]:
    """A line end that is missing, or of another kind, stays in view."""
    *whole, last = (text or "").split("\n")
    return [*whole, *[f"{last} (no line end)"] * bool(last)]
