"""Counts, lists and long texts, as a message gives them."""

import difflib
from collections.abc import Sequence


def cut(text: str, width: int = 90) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def plural(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def did_you_mean(name: str, names: list[str], cutoff: float = 0.6) -> str:
    close = difflib.get_close_matches(name, names, n=1, cutoff=cutoff)
    return f" Did you mean {close[0]!r}?" if close else ""
