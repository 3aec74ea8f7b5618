"""Parses requests without parsing again the turns that the one before held. A conversation repeats them all."""

import os
import re
from contextlib import suppress

from pytest_replay.formats.values import Json, parse_from, parse_object

_SMALL = 4096
_TURNS = re.compile(r'"(messages|input|contents)"\s*:\s*(?=\[)')
_STAND_IN = os.urandom(16).hex()


class RequestParser:
    """Gives what `parse_object` gives. The objects share their earlier turns, so change none of them."""

    def __init__(self) -> None:
        self._last: tuple[str, list[Json]] = ("", [])  # the text up to the end of the last turn, and the turns

    def parse(self, content: bytes) -> dict[str, Json] | None:
        if len(content) > _SMALL:
            with suppress(ValueError):
                if body := self._in_two_parts(content.decode()):
                    return body
        return parse_object(content)

    def _in_two_parts(self, text: str) -> dict[str, Json] | None:
        if not (found := _TURNS.search(text)):
            return None
        known, turns = self._last
        if known and text.startswith(known):
            new, size = parse_from("[{}" + text[len(known) :], 0, depth=1)
            turns, end = turns + new[1:], len(known) + size - len("[{}")
        else:
            turns, end = parse_from(text, found.end(), depth=1)
        body = parse_object(f'{text[: found.end()]}"{_STAND_IN}"{text[end:]}')
        if not body or body.get(found[1]) != _STAND_IN:  # the list lies deeper, or a later key replaces it
            return None
        if turns and isinstance(turns[-1], dict):
            self._last = text[: end - 1].rstrip(), turns
        return {**body, found[1]: turns}
