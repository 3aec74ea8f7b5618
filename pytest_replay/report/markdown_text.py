"""Quotes untrusted text for GitHub Markdown, so that it makes no link, mention or formatting.

Escaping is not enough: GitHub finds mentions, references and emoji in the rendered page, everywhere but in code.
"""

import html
import re
from collections.abc import Iterable

from pytest_replay.report.text import safe

_PLAIN_WORD = re.compile(r"(?![0-9a-fA-F]{7})([A-Za-z]+('[a-z]+)?|[0-9]{1,6})")


def code(text: str) -> str:
    text = safe(text)
    ticks = _ticks(text, 1)
    padding = " " if text.strip(" ") and text != text.strip("` ") else ""
    return f"{ticks}{padding}{text or ' '}{padding}{ticks}"


def sentence(text: str) -> str:
    """Puts each word that GitHub could interpret in a code span. The result must not start a line."""
    return " ".join(map(_word, safe(text).split(" ")))


def row(cells: Iterable[str]) -> str:
    """A bar ends a cell even inside code."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def folded(label: str, name: str, lines: Iterable[str], is_open: bool = False) -> str:
    body = "\n".join(map(safe, lines))
    fence, title = _ticks(body, 3), f"{html.escape(label)} <code>{html.escape(safe(name))}</code>"
    start = "<details open>" if is_open else "<details>"
    return f"\n{start}<summary>{title}</summary>\n\n{fence}text\n{body}\n{fence}\n\n</details>\n"


def _word(word: str) -> str:
    stem = word[:-1] if word.endswith(tuple(".,;:")) else word
    return word if not stem or _PLAIN_WORD.fullmatch(stem) else code(stem) + word[len(stem) :]


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
