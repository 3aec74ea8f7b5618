"""Matches a live request to a recorded one whose secrets were redacted.

A recording is scrubbed of every secret that its run learnt, even late. A replay meets the early requests before it has
learnt those, so it takes for a secret any word that stands where the recording has our mark.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pytest_replay.cassette.redaction.scrubber import MARK
from pytest_replay.cassette.redaction.secrets import is_distinctive
from pytest_replay.formats.values import Json, canonical

_BEFORE, _AFTER = 16, 4  # characters on each side by which a mark is known
_WORD = r'((?:[^\s"\\]|\\[^nrt]){1,4096}?)'  # in JSON


class RedactedValues:
    def __init__(self, recorded: Iterable[dict[str, Json]]) -> None:
        messages = {id(each): each for request in recorded for each in _pieces(request)}
        sides: set[tuple[str, str]] = set()
        for text in map(canonical, messages.values()):
            between = text.split(MARK)
            sides.update((before[-_BEFORE:], after[:_AFTER]) for before, after in itertools.pairwise(between))
        self._patterns = [
            re.compile(f"{re.escape(before)}{_WORD}(?={re.escape(after)})")
            for before, after in sorted(sides)
            if before and after
        ]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def words_in(self, request: dict[str, Json]) -> list[str]:
        """The words that `request` has where the recorded ones have a mark."""
        found = []
        for text in map(canonical, _pieces(request)):
            for word in (word for pattern in self._patterns for word in pattern.findall(text)):
                with suppress(ValueError):  # cut within an escape
                    found.append(json.loads(f'"{word}"'))
        return [word for word in found if is_distinctive(word) and MARK not in word]


def _pieces(request: dict[str, Json]) -> Iterator[Json]:
    """Requests share their messages, which are then read once."""
    for name, member in request.items():
        yield from member if isinstance(member, list) else [{name: member}]
