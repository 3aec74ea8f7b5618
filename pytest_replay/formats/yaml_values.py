"""YAML as JSON values. Only JSON's own numbers, booleans and null are converted, and a tag executes nothing.

Values are built from the parser's events. PyYAML's loaders would turn NO into false and 1:30 into 90,
drop duplicate keys, and put no bound on aliases or depth.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from pytest_replay.formats import limits
from pytest_replay.formats.bad_file import BadFile, line_at, over, quoted
from pytest_replay.formats.values import Json, Place, parse

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, Json] = {"~": None} | {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_HASH_NUMBER = re.compile(r" #\d+")
_HARMLESS_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)


def yaml_documents(text: str, *, typed: bool) -> list[tuple[Json, dict[Place, int]]]:
    """Each document that is not empty, with the line of every value near its top. Raises BadFile.

    A file that a person `typed` is refused where YAML would not read it as they meant. One that a program wrote may
    hold tags, which stand for the plain data under them, and infinity or NaN, which are read as null.
    """
    if bad := yaml.reader.Reader.NON_PRINTABLE.search(text):
        cause = f"YAML does not allow the character {bad[0]!r}. Delete it, or escape it in double quotes."
        raise BadFile(line_at(text, bad.start()), cause)
    try:
        return list(_Builder(text, typed).documents())
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, typed) from None


def _syntax_fault(error: yaml.MarkedYAMLError, typed: bool) -> BadFile:
    # The scanner notices an unclosed quote or a missing colon late, but knows where it began.
    began = error.context_mark if "quoted scalar" in str(error.context) or "simple key" in str(error.context) else None
    mark = began or error.problem_mark
    problem = ", ".join(filter(None, (error.context, error.problem)))
    advice = "Indent with spaces, close each quote and bracket, and quote text that holds ': '."
    return BadFile(
        mark.line + 1 if mark else 1, f"bad YAML ({problem}). {advice}" if typed else f"it is not YAML ({problem})"
    )


class _Builder:
    def __init__(self, text: str, typed: bool) -> None:
        self._text, self._typed = text, typed
        self._events: Iterator[Any] = yaml.parse(text, _PARSER)
        self._anchors: dict[str, Json] = {}
        self._open: list[str | None] = []  # the anchors of the lists and objects that are being read
        self._lines: dict[Place, int] = {}
        # Enough for defaults shared by every row, while reading stays linear in the file's size.
        self._copies_left = limits.ALIASES.allowance(len(text))

    def documents(self) -> Iterator[tuple[Json, dict[Place, int]]]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors, self._lines = {}, {}
                root = next(self._events)
                if not _is_blank(root):
                    yield self._value(root, ()), self._lines

    def _value(self, event: Any, place: Place) -> Json:
        line = _line(event)
        if len(place) <= 2:
            self._lines[place] = line
        if isinstance(event, yaml.AliasEvent):
            if event.anchor in self._open and not self._typed:  # within its own anchor, so it has no end
                raise over(limits.ALIASES, line)
            if event.anchor not in self._anchors:
                cause = f"*{event.anchor} refers to no finished anchor above it."
                raise BadFile(line, f"{cause} Define &{event.anchor} first, or quote the text.")
            return self._copy(self._anchors[event.anchor], len(place), line)
        if self._typed and event.tag not in _HARMLESS_TAGS:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            raise BadFile(line, f"the tag {quoted(tag)} is not supported. Delete it, or quote the text.")
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        else:
            _check_depth(len(place), line)
            self._open.append(event.anchor)
            if isinstance(event, yaml.MappingStartEvent):
                value = self._mapping(place, flow=bool(event.flow_style))
            else:
                value = [self._value(item, (*place, index)) for index, item in enumerate(self._children())]
            self._open.pop()
        if event.tag not in _HARMLESS_TAGS:
            value = _untagged(event.tag, value, line)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _scalar(self, event: Any) -> Json:
        text = event.value
        if not (event.tag or "").endswith((":int", ":float", ":bool", ":null")) and (event.style or event.tag):
            return text
        if text in _WORDS:
            return _WORDS[text]
        # PyYAML writes an id such as 12e3 without quotes, and gives each of its own exponents a decimal point.
        if _NUMBER.fullmatch(text) and (self._typed or "." in text or "e" not in text.lower()):
            # What overflows is an id such as 12e45678.
            with suppress(ValueError):
                return parse(text)
        if not self._typed:
            return None if _NOT_FINITE.fullmatch(text) else text or None
        if cut := _HASH_NUMBER.match(self._text, event.end_mark.index):
            cause = f"YAML would drop {quoted(cut[0].strip())} and the rest of the line as a comment."
            raise BadFile(event.end_mark.line + 1, f"{cause} Quote the text, or put a space after the '#'.")
        return text or None

    def _mapping(self, place: Place, *, flow: bool) -> dict[str, Json]:
        own: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        for key in self._children():
            line = _line(key)
            if not isinstance(key, yaml.ScalarEvent) or key.tag not in _HARMLESS_TAGS:
                key = self._text_key(key, place)
            if self._typed and key.value in own:
                raise BadFile(line, f"duplicate key {quoted(key.value)}. Keep one, or start a new row with '- '.")
            event = next(self._events)
            if self._typed and flow and _is_blank(event):
                cause = f"{quoted(key.value)} has no value."
                raise BadFile(line, f"{cause} Inside braces, quote text that holds a comma, and spell out null.")
            value = self._value(event, (*place, key.value))
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise BadFile(line, "'<<' merges only objects. Point it at one, or quote the key.")
                for name, item in source.items():
                    merged.setdefault(name, item)
        return merged | own

    def _text_key(self, event: Any, place: Place) -> Any:
        """A key that a program wrote as an object or as bytes."""
        value = None if self._typed else self._value(event, (*place, ""))
        if not isinstance(value, str | bytes):
            raise BadFile(_line(event), "a key must be plain text. If this is text such as {{name}}, quote it.")
        return yaml.ScalarEvent(None, None, (True, True), value if isinstance(value, str) else value.decode("latin-1"))

    def _copy(self, value: Json, depth: int, line: int) -> Json:
        """Rows must share nothing, or a consumer that edits one would change the next."""
        self._copies_left -= 1 + (len(value) // 100 if isinstance(value, str) else 0)
        if self._copies_left < 0:
            raise over(limits.ALIASES, line)
        if not isinstance(value, dict | list):
            return value
        _check_depth(depth, line)
        if isinstance(value, list):
            return [self._copy(item, depth + 1, line) for item in value]
        return {self._copy(key, depth, line): self._copy(item, depth + 1, line) for key, item in value.items()}


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_blank(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not (event.value or event.style or event.tag)


def _check_depth(depth: int, line: int) -> None:
    if depth >= limits.NESTING.most:
        raise over(limits.NESTING, line)


def _untagged(tag: str, value: Json, line: int) -> Json:
    """Recorders dump objects such as `!!python/object/apply:multidict.istr [name]`, which stand for their text."""
    if "object" in tag and isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        return value[0]
    try:
        return base64.b64decode(value) if tag.endswith(":binary") else value
    except (TypeError, ValueError):
        raise BadFile(line, "it is not YAML (a !!binary value is not base64)") from None
