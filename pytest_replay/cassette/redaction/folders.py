"""Stand-ins for the folders that differ from one machine or run to the next."""

import itertools
import os
import re
from collections.abc import Callable

from pytest_replay.formats.values import Json, map_strings

TMP_PATH, ROOT, HOME, TEMPORARY = "<tmp_path>", "<replay:root>", "<replay:home>", "<replay:tmp>"
_STAND_IN = re.compile(rf"{TMP_PATH}|{TEMPORARY}/[^/\s]+?#\d+|<replay:\w+>")


class Folders:
    """`is_in_golden` tells whether a path is in the golden as it is. Then it stays so, or the two would differ."""

    def __init__(self, is_in_golden: Callable[[str], bool]) -> None:
        self._is_in_golden = is_in_golden
        self._paths: dict[str, str] = {}  # by stand-in
        self._older: set[str] = set()
        self._sought: list[tuple[str, str, re.Pattern[str]]] = []

    def add(self, path: str, stand_in: str) -> None:
        """Add pytest's temporary folder again whenever what it holds by then is not the run's own."""
        self._paths[stand_in] = path
        self._sought = [each for each in self._sought if each[1] != stand_in]
        if stand_in == TEMPORARY:
            self._older = set(os.listdir(path))
        # A short one, such as /app, is also a route or a word.
        end = r"(?![\w-]|\.\w)" if path.count("/") > 1 or "\\" in path else "(?=/)"
        numbered = r"(?:/(?P<name>[\w.-]*?)(?P<number>\d+)(?![\w.-]*\w))?" if stand_in == TEMPORARY else ""
        whole = re.compile(rf"(?:(?<![\w.-])|(?<=\\[nt])){re.escape(path)}{end}{numbered}")
        if len(path) > 1 and stand_in != TMP_PATH:  # the scrubber replaces that one wherever it is
            self._sought = sorted([*self._sought, (path, stand_in, whole)], key=lambda each: -len(each[0]))

    def hidden(self, text: str) -> str:
        for path, stand_in, whole in self._sought:
            if path in text and not self._is_in_golden(path):
                text = whole.sub(self._temporary if stand_in == TEMPORARY else stand_in, text)
        return text

    def _temporary(self, found: re.Match[str]) -> str:
        """pytest numbers its folders through the whole session, and we do within the run."""
        if (name := found["name"]) is None or name + found["number"] in self._older:
            return TEMPORARY + found[0].removeprefix(self._paths[TEMPORARY])
        first = next(number for number in itertools.count() if f"{name}{number}" not in self._older)
        self._paths[stand_in := f"{TEMPORARY}/{name}#{int(found['number']) - first}"] = found[0]
        return stand_in

    def restored(self, value: Json) -> Json:
        return map_strings(value, lambda text: _STAND_IN.sub(lambda found: self._paths.get(found[0], found[0]), text))


def has_stand_in(text: str) -> bool:
    return TMP_PATH in text or "<replay:" in text
