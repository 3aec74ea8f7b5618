"""Finds secrets that text gives a name to: `name <separator> value` in settings, source, logs, markup and JSON."""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from pytest_replay.cassette.redaction import looks, names
from pytest_replay.cassette.redaction.looks import MARK
from pytest_replay.cassette.redaction.names import Meaning


class Pair(NamedTuple):
    """A secret and its name. It `is_certain` where the name alone decides, and the value's look played no part."""

    name: str
    value: str  # without the escapes of its JSON or URL
    is_certain: bool
    start: int = 0  # of the value as it is spelt
    end: int = 0
    stand_in: str = MARK
    is_number: bool = False  # in JSON


# Text is often JSON that holds more text, so a quote or a line end may be escaped, several times over.
_QUOTE = r"""(?:\\{0,7}+["'`])"""
_GAP = r"(?:[ \t]|\\{1,4}t){0,40}+"
_SPACE = r"(?:\s|\\{1,4}n){0,80}+"
_LINE_END = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
_SEPARATOR = rf"""
    (?P<assigns>
        {_QUOTE}? ,? (?: [ ]{_QUOTE}type{_QUOTE}:[ ]{_QUOTE}\w{{1,20}}{_QUOTE}, )?
        (?:\s|\\{{1,4}}n){{1,40}}+ {_QUOTE}? value {_QUOTE}? {_GAP} [:=] {_GAP}  # name: x, value: y
      | "\s*+:\s*+(?=["\d])
      | {_QUOTE}? (?:\]|\*\*)? {_GAP}
        (?: :[ ]\w{{1,20}}(?:[ ]\|[ ]none)?[ ]=[ ] | := | => | =(?!=) | :(?!:) (?:\*\*(?=[ ]))? ) {_GAP}
        (?: [|>]-? {_LINE_END} {_GAP} )?  # a YAML block
    )
  | (?P<tag> (?:[ ][\w:]{{1,30}}={_QUOTE}[^<>"]{{0,200}}+"){{0,3}} > (?:<!\[cdata\[)? )
  | (?: [ ](?:is|was|to):?[ ] | {_QUOTE},[ ]? | \( | {_GAP}\|{_GAP} | (?:[ \t]|\\{{1,4}}t){{1,40}}+ )
"""
# It reads text in lower case. It starts within the name, since trying every word would take several times as long.
_NAME_AND_SEPARATOR = re.compile(
    rf"""(?:{"|".join(stem.replace("=", "(?==)") for stem in names.STEMS)}) [\w-]{{0,40}}+
    (?=(?P<separator>{_SEPARATOR}) (?: (?:[bfru] | (?P<list>\[{_SPACE})) (?={_QUOTE}) )? (?P<quote>{_QUOTE})? )""",
    re.VERBOSE,
)
_NAME_BACKWARDS = re.compile(r"([\w-]*?)(?:(?=[nrt]\\)|(?![\w-]))((?:[. ][A-Za-z]+)?)")
_LONGEST_NAME = 100
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|api-?key) ", re.IGNORECASE)
_IN_QUERY = re.compile(r"""[^&\s"'\\]+""")
_IN_TAG = re.compile(r"(?:\[secret\]|(?!\]\]>)[^<>\s])++(?=</|\]\]>|\Z)")
# Punctuation is part of a value unless it ends it, or starts the next pair.
_BARE = re.compile(
    r"""(?: [^\s"'`\\,;&)\]}<.\[]++ | \[(?:secret\])? | \\{1,4}(?:u[0-9a-f]{4}|/) | <(?![/a-z])
    | [,;&)\]}.]{1,3}+ (?=[^\s"'`\\,;&)\]}<.{]) (?!(?<=[,;&])[\w-]{1,30}[=:]) )++""",
    re.VERBOSE,
)
_COOKIES = re.compile(r"""[^\s"'\\;]++(?:;[ ][^\s"'\\;]++)*+""")
_NEXT_ITEM = re.compile(rf"{_QUOTE},{_SPACE}{_QUOTE}")
_JSON_COLON = re.compile(r'\\*+"\s*+:\s*+')
_JSON_NUMBER = re.compile(r"\d++(?=\s*+[,}])")
_CODE = re.compile(r"os\.(?:environ|getenv)\b|\$\{")
_ENDS_ARGUMENT = re.compile(r"[,)]")


def in_field(name: str, value: str) -> Pair | None:
    """The secret in a field of parsed data, if it holds one."""
    return Pair(name, value, is_certain=True) if names.is_secret_field(name) else by_look(name, value)


def by_look(name: str, value: str) -> Pair | None:
    token = value[scheme.end() :] if (scheme := _SCHEME.match(value)) else value
    return Pair(name, value, is_certain=False) if names.is_secret(name, token) else None


def in_text(text: str) -> Iterator[Pair]:
    """In order, and none within another."""
    # Other letters may change a text's length when their case does.
    lower = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    if not any(map(lower.__contains__, names.STEMS)):
        return
    at = 0
    while found := _NAME_AND_SEPARATOR.search(lower, at):
        at = found.end()
        for pair in _pairs(text, found):
            yield pair
            at = pair.end


def _pairs(text: str, found: re.Match[str]) -> list[Pair]:
    backwards = _NAME_BACKWARDS.match(text[max(found.end() - _LONGEST_NAME, 0) : found.end()][::-1])
    name, word_before = (part[::-1] for part in backwards.groups()) if backwards else ("", "")
    start = found.end() - len(name)
    before = text[start - 1] if start else ""
    place = _Place(text, found, name, before)
    if names.is_secret_field(name) and not found["list"] and (pair := place.whatever_it_holds()):
        # In `authorization=Bearer abc`, the query's value ends at the space and the secret comes after it.
        token = name.lower() == "authorization" and text.startswith(" ", pair.end) and _BARE.match(text, pair.end + 1)
        return [pair, Pair(name, token[0], False, *token.span())] if token and looks.is_random(token[0]) else [pair]
    if before in ("?", "&") and name in names.QUERY_NAMES:
        name = "token"
    elif name.isalpha() and before in (" ", "."):  # as in `API key` and `boarding pass`
        name = word_before + name
    if names.meaning(name) is Meaning.NOTHING:
        return []
    if found["list"] and found["assigns"]:
        return [item for item in place.items() if by_look(name, item.value)]
    return [pair] if (pair := place.judged(name)) else []


class _Place:
    """A name and a separator in a text, and the value that may follow."""

    def __init__(self, text: str, found: re.Match[str], name: str, before: str) -> None:
        self._text, self._found, self._name, self._before = text, found, name, before
        self._separator, self._quote = found["separator"], found["quote"] or ""
        self._start = found.end("quote" if self._quote else "separator")
        self._is_json = self._separator.strip("\\").startswith('"') and self._separator.rstrip().endswith(":")

    def whatever_it_holds(self) -> Pair | None:
        """The value of a field in JSON, a `repr` or a query."""
        quote, separator = self._quote, self._separator
        is_escaped = "\\" in separator
        if self._before == '"' and _JSON_COLON.fullmatch(separator):
            if quote.endswith('"'):
                return self._quoted(is_certain=not is_escaped)
            if number := _JSON_NUMBER.match(self._text, self._start):
                return self._bare(number, is_certain=not is_escaped)
        elif quote == "'" and separator in ("=", "': ") and self._start == self._found.end("separator") + 1:
            return self._quoted(is_certain=True)
        elif separator == "=" and not quote and self._before in ("", "?", "&", "#"):
            value = _IN_QUERY.match(self._text, self._start)
            if value and (self._before or not _CODE.match(value[0])):
                return Pair(self._name, unquote(value[0]), True, *value.span())
        return None

    def judged(self, name: str) -> Pair | None:
        """The value, if it looks like what `name` would hold as a secret."""
        text, start, found = self._text, self._start, self._found
        is_tag = found["tag"] is not None and self._before in ("<", ":", ".")
        is_assigned = is_tag or found["assigns"] is not None or self._name.startswith("--")
        if not is_assigned and names.meaning(name) is not Meaning.SECRET:
            return None
        if self._quote and (pair := self._quoted(is_certain=False)):
            return pair if by_look(name, pair.value) and (is_assigned or looks.is_random(pair.value)) else None
        start = scheme.end() if (scheme := _SCHEME.match(text, start)) else start
        is_cookies = name.lower().endswith("cookie")
        pattern = _IN_TAG if is_tag else _COOKIES if is_cookies else _BARE
        if not (head := pattern.match(text, start, start + looks.JUDGED)):
            return None
        value = _unescaped(head[0])
        value = unquote(value) if self._before in ("?", "&") else value
        # In source, `password=word,` passes a variable.
        is_literal = is_tag or (self._separator == "=" and not _ENDS_ARGUMENT.match(text, head.end()))
        is_secret = names.is_secret(name, value.replace(" ", "") if is_cookies else value, is_literal=is_literal)
        # A replayed mark may come back encoded, where the recording has a plain one.
        is_mark = value == MARK != head[0]
        if is_mark or (is_secret and (is_assigned or looks.is_random(value))):
            return self._bare(pattern.match(text, start) or head, is_certain=False)
        return None

    def items(self) -> Iterator[Pair]:
        """Those of a list of strings."""
        while item := self._quoted(is_certain=False):
            yield item
            if not (between := _NEXT_ITEM.match(self._text, item.end)):
                return
            self._start = between.end()

    def _quoted(self, *, is_certain: bool) -> Pair | None:
        value = _in_quotes(self._quote).match(self._text, self._start)
        if not value:
            return None
        spelt = value[0]
        for _ in range(len(self._quote).bit_length()):  # each level of JSON doubles the length of a quote
            spelt = _unescaped(spelt)
        return Pair(self._name, spelt, is_certain, *value.span())

    def _bare(self, value: re.Match[str], *, is_certain: bool) -> Pair:
        spelt = _unescaped(value[0])
        quote = self._separator[: self._separator.index('"') + 1] if self._is_json and not self._quote else ""
        spelt = unquote(spelt) if self._before in ("?", "&") else spelt
        stand_in = quote + MARK + quote  # so that JSON stays JSON
        return Pair(self._name, spelt, is_certain, *value.span(), stand_in, is_number=bool(quote))


@functools.cache
def _in_quotes(quote: str) -> re.Pattern[str]:
    """What stands between this quote and the one that closes it."""
    if len(quote) > 1:
        return re.compile(rf"(?:(?!(?<!\\){re.escape(quote)}).)++(?={re.escape(quote)})")
    line_end = "" if quote == '"' else "\n"
    return re.compile(rf"(?:[^{quote}{line_end}\\]|\\.)++(?={quote})")


def _unescaped(spelt: str) -> str:
    if "\\" in spelt:
        with suppress(ValueError):
            return str(json.loads(f'"{spelt}"'))
    return spelt
