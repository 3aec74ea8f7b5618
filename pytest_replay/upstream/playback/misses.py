"""Explains why a request is not in the cassette."""

import difflib
import itertools
import json
import operator
import os.path
import re
from collections.abc import Sequence

from pytest_replay.cassette.redaction.scrubber import MARK
from pytest_replay.formats.values import Json

_MOST_LINES = 30
_MOST_COMPARED = 1000
_WIDTH = 140
_LONG_WORD = re.compile(r'[^\s"]{8,}')


def json_lines(value: Json) -> list[str]:
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False).split("\n")


def closest(made: list[str], recorded: Sequence[list[str]]) -> int:
    """The index of the recorded request that shares most with `made`: first in lines, then in words."""
    lines, words = set(made), set(" ".join(made).split())
    return min(
        range(len(recorded)),
        key=lambda i: (len(lines ^ set(recorded[i])), len(words ^ set(" ".join(recorded[i]).split()))),
    )


def diff(recorded: list[str], made: list[str]) -> str:
    # difflib is quadratic, and only the first differences are shown.
    start = max(_shared(recorded, made) - 1, 0)
    recorded, made = recorded[start:], made[start:]
    end = max(_shared(recorded[:0:-1], made[:0:-1]) - 1, 0)
    is_cut = max(len(recorded), len(made)) - end > _MOST_COMPARED
    recorded, made = (lines[: len(lines) - end][:_MOST_COMPARED] for lines in (recorded, made))
    shown: list[str] = []
    for group in difflib.SequenceMatcher(None, recorded, made, autojunk=False).get_grouped_opcodes(1):
        shown += ["  ..."] if shown else []
        for tag, i1, i2, j1, j2 in group:
            old = recorded[i1:i2]
            new = _without_likely_secrets(made[j1:j2], "\n".join(old))
            if tag == "equal":
                shown += ["  " + _excerpt(line, "") for line in old]
                continue
            for sign, lines, others in (("- ", old, new), ("+ ", new, old)):
                shown += [sign + _excerpt(line, others[k] if k < len(others) else "") for k, line in enumerate(lines)]
    if is_cut:
        shown[_MOST_LINES:] = ["  ... and more, further on"]
    elif len(shown) > _MOST_LINES:
        shown[_MOST_LINES:] = [f"  ... and {len(shown) - _MOST_LINES} more lines"]
    return "\n".join(shown)


def _without_likely_secrets(made: list[str], recorded: str) -> list[str]:
    """The run stops here, perhaps before it learns of a secret that the recording was scrubbed of."""

    def hidden(found: re.Match[str]) -> str:
        word = found[0]
        could_be = len(word) >= 20 or any(map(str.isdigit, word))
        return "[hidden]" if could_be and MARK not in word and word not in recorded else word

    return [_LONG_WORD.sub(hidden, line) for line in made] if MARK in recorded else made


def _shared(old: list[str], new: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, old, new)))


def _excerpt(line: str, other: str) -> str:
    """A long line, cut to the place where it first differs from `other`."""
    if other and line.rstrip() == other.rstrip():
        return repr(line[-_WIDTH:])  # only the spaces at the end differ
    start = len(os.path.commonprefix([line, other])) - _WIDTH // 3 if len(line) > _WIDTH else 0
    line = "..." + line[start:] if start > 3 else line
    return line if len(line) <= _WIDTH else line[:_WIDTH] + "..."
