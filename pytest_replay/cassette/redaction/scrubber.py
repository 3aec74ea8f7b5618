"""Keeps secrets out of everything that we write."""

import functools
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Protocol
from urllib.parse import unquote

from pytest_replay.cassette.redaction import looks, names, pairs, secrets
from pytest_replay.cassette.redaction.folders import TMP_PATH, Folders
from pytest_replay.cassette.redaction.substrings import Substrings
from pytest_replay.formats.values import Json, fingerprint
from pytest_replay.hookspecs import provided

MARK = looks.MARK
_SHORT = 256
_LEAD = 40  # characters before a value that a shape may need, as in `Bearer `
_MOST_SHORT_TEXTS = 4096


def pytest_replay_secrets() -> list[re.Pattern[str]]:
    return [secrets.KNOWN_SHAPES]


def pytest_replay_not_secrets() -> list[str]:
    return []


class InClear(Protocol):
    """What a golden holds unscrubbed."""

    def anywhere(self, text: str) -> bool: ...

    def under_a_secret_name(self, value: str) -> bool: ...


class Scrubber:
    """Replaces secrets by `MARK`. It knows them by shape, by field name, and by value once it has learnt them.

    A secret that the `golden` holds in clear is left, or the run would no longer match it, and is added to `left`.
    With `certain_only`, no value is taken for a secret by its look. That is for text by which something is looked up.
    """

    def __init__(
        self, environment: Mapping[str, str], golden: InClear | None = None, *, certain_only: bool = False
    ) -> None:
        self._golden, self._certain_only = golden, certain_only
        self.left: set[str] = set()
        self.folders = Folders(functools.cache(golden.anywhere) if golden else lambda _: False)
        self._always: set[str] = set()  # replaced whatever the golden holds
        self._stand_ins: dict[str, str] = {}
        self._known = Substrings()
        self._learnt: set[str] = set()
        self._in_fields: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []
        # What is scrubbed already. All three are emptied whenever there is more to look for.
        self._messages: dict[bytes, Json] = {}
        self._last_lists: dict[str, tuple[tuple[Json, ...], list[Json]]] = {}  # by name: as given, and scrubbed
        self._short_texts: dict[str, str] = {}
        self.version = 0  # grows whenever earlier results may be out of date
        for secret in (secret for group in provided("secrets") for secret in group):
            if isinstance(secret, str):
                self._learnt.add(secret)
                for spelling in sorted(secrets.spellings(secret)):
                    self.alias(spelling, MARK)
            else:
                self._patterns.append(secret)
        self.learn(secrets.in_environment(environment, certain_only=certain_only))

    def learn(self, found: Iterable[str]) -> None:
        for secret in found:
            is_new = secret not in self._learnt and secrets.is_distinctive(secret) and MARK not in secret
            if is_new and not secrets.is_marked_safe(secret):
                self._learnt.add(secret)
                for spelling in sorted(secrets.spellings(secret)):
                    self._look_for(spelling, MARK)

    def learn_from_fields(self) -> bool:
        """Look everywhere for what secret fields have held so far. Returns whether any of that is new."""
        if not self._in_fields:
            return False
        before = self.version
        self.learn(sorted(value for value in self._in_fields if not secrets.is_words(value)))
        self._in_fields.clear()
        return self.version != before

    def has_learnt(self, text: str) -> bool:
        """Whether this spells a secret that was learnt, and was not merely given an alias."""
        return any(text in secrets.spellings(secret) for secret in self._learnt)

    def met(self) -> set[str]:
        """Every secret that it knows by value."""
        return self._learnt | self.left | {text for text in self._always if self._stand_ins[text] == MARK}

    def use_folder(self, path: str, stand_in: str) -> None:
        self.folders.add(path, stand_in)
        if stand_in == TMP_PATH:
            self.alias(path, stand_in)
        self._forget()

    def alias(self, text: str, stand_in: str) -> None:
        if text and text not in self._stand_ins:
            self._always.add(text)
            self._look_for(text, stand_in)

    def _look_for(self, text: str, stand_in: str) -> None:
        if text not in self._stand_ins:
            self._stand_ins[text] = stand_in
            self._known.add(text)
            self._forget()

    def _forget(self) -> None:
        self._messages, self._last_lists, self._short_texts = {}, {}, {}
        self.version += 1

    def text(self, text: str) -> str:
        if len(text) > _SHORT:
            return self._text(text)
        known = self._short_texts  # keys, roles and the like come again and again
        if (clean := known.get(text)) is None:
            if len(known) > _MOST_SHORT_TEXTS:
                known.clear()
            clean = known[text] = self._text(text)
        return clean

    def _text(self, text: str) -> str:
        for secret in self._known.found_in(text):
            if secret in self._always or not self._is_left(secret):
                text = text.replace(secret, self._stand_ins[secret])
        text = self._without_pairs(self.folders.hidden(text) if "/" in text or "\\" in text else text)
        for pattern in self._patterns:
            text = pattern.sub(self._mark_shape if pattern is secrets.KNOWN_SHAPES else MARK, text)
        if "://" in text:
            text = secrets.PASSWORD_IN_URL.sub(self._mark_in_url, text)
        if " -u " in text or " -p" in text or " --user " in text:
            text = secrets.PASSWORD_IN_COMMAND.sub(self._mark_in_url, text)
        if "Basic " in text:
            text = secrets.BASIC_AUTH.sub(self._mark_basic, text)
        return text

    def _is_left(self, secret: str) -> bool:
        if self._golden and self._golden.anywhere(secret):
            self.left.add(secret)
            return True
        return False

    def _mark_shape(self, found: re.Match[str]) -> str:
        stays = found[0] == MARK or secrets.is_marked_safe(found[0]) or self._is_left(found[0])
        return found[0] if stays else MARK

    def _mark_basic(self, found: re.Match[str]) -> str:
        return MARK if secrets.basic_password(found[0]) and not secrets.is_marked_safe(found[0]) else found[0]

    def _mark_in_url(self, found: re.Match[str]) -> str:
        if secrets.is_marked_safe(password := unquote(found["secret"])):
            return found[0]
        self._in_fields.add(password)
        return found["before"] + MARK

    def _without_pairs(self, text: str) -> str:
        pieces, at = [], 0
        for pair in pairs.in_text(text):
            if self._takes(pair, text[max(pair.start - _LEAD, at) : pair.start]):
                pieces += [text[at : pair.start], pair.stand_in]
                at = pair.end
        return "".join([*pieces, text[at:]]) if pieces else text

    def _takes(self, pair: pairs.Pair, lead: str = "") -> bool:
        """Whether to replace this value. `lead` is the text just before it."""
        if secrets.is_marked_safe(pair.name, pair.value):
            return False
        if not pair.is_certain and pair.value != MARK:
            if self._certain_only or self._has_shape(lead + pair.value, len(lead)):
                return False
            if self._golden and self._golden.under_a_secret_name(pair.value):
                self.left.add(pair.value)
                return False
        if not pair.is_number:  # other numbers are too easily equal to it
            self._in_fields.add(pair.value)
        return True

    def _has_shape(self, text: str, start: int) -> bool:
        """A shape says just where its secret ends, so it goes before a value's look."""
        shapes = (*self._patterns, secrets.PASSWORD_IN_URL, secrets.BASIC_AUTH)
        return any(pattern.search(text, start) for pattern in shapes)

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            clean = {self.text(name): self._field(name, item) for name, item in value.items()}
            if isinstance(held := clean.get("value"), str) and isinstance(name := _name_in(value), str):
                clean["value"] = self._named(pairs.by_look(name, held), held)
            return clean
        return value

    def _field(self, name: str, value: Json) -> Json:
        if not (value and names.may_be_secret(name)):
            return self.value(value)
        if isinstance(value, list):
            return [self._field(name, item) for item in value]
        if isinstance(value, str):
            if names.is_secret_field(name):
                return MARK if self._takes(pairs.Pair(name, value, is_certain=True)) else self.text(value)
            value = self.text(value)  # as in text, its look is judged once the known secrets are out of it
            return self._named(pairs.by_look(name, value), value)
        if type(value) is int and (pair := pairs.in_field(name, str(value))):
            return self._named(pair._replace(is_number=True), value)
        return self.value(value)

    def _named(self, pair: pairs.Pair | None, value: Json) -> Json:
        return MARK if pair and self._takes(pair) else value

    def request(self, body: dict[str, Json]) -> dict[str, Json]:
        """Like `value`, but a message that an earlier request held is scrubbed once, and shared."""
        return {
            name: self._list(name, item) if isinstance(item, list) else self._field(name, item)
            for name, item in body.items()
        }

    def _list(self, name: str, items: list[Json]) -> list[Json]:
        before, clean = self._last_lists.get(name, ((), []))
        goes_on = len(before) <= len(items) and all(map(operator.is_, before, items))
        clean = [*clean, *map(self._message, items[len(clean) :])] if goes_on else [*map(self._message, items)]
        self._last_lists[name] = tuple(items), clean
        return clean

    def _message(self, message: Json) -> Json:
        key = fingerprint(message)
        if key not in self._messages:
            self._messages[key] = self.value(message)
        return self._messages[key]


def _name_in(setting: dict[str, Json]) -> Json:
    """Of a header or variable that is written as `{"name": ..., "value": ...}`."""
    return setting.get("name") or setting.get("key")
