"""Keeps secrets out of everything that we write."""

import operator
import re
from collections.abc import Iterable, Mapping

from pytest_replay.cassette.redaction import secrets
from pytest_replay.cassette.redaction.substrings import Substrings
from pytest_replay.formats.values import Json, fingerprint
from pytest_replay.hookspecs import provided

MARK = "[secret]"
_SHORT = 256
_MOST_SHORT_TEXTS = 4096


def pytest_replay_secrets() -> list[re.Pattern[str]]:
    return [secrets.KNOWN_SHAPES]


class Scrubber:
    """Replaces secrets by `MARK`. It knows them by shape, by field name, and by value once it has learnt them."""

    def __init__(self, environment: Mapping[str, str]) -> None:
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
                self._hide(secret)
            else:
                self._patterns.append(secret)
        self.learn(secrets.in_environment(environment))

    def learn(self, found: Iterable[str]) -> None:
        for secret in found:
            if secret not in self._learnt and secrets.is_distinctive(secret) and MARK not in secret:
                self._hide(secret)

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

    def _hide(self, secret: str) -> None:
        self._learnt.add(secret)
        for spelling in sorted(secrets.spellings(secret)):
            self.alias(spelling, MARK)

    def alias(self, text: str, stand_in: str) -> None:
        if text and text not in self._stand_ins:
            self._stand_ins[text] = stand_in
            self._known.add(text)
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
            text = text.replace(secret, self._stand_ins[secret])
        if in_fields := secrets.field_patterns(text):
            for pattern in in_fields:
                text = pattern.sub(self._mark_in_field, text)
            text = secrets.NUMBER_IN_JSON.sub(rf'\g<before>"{MARK}"', text)
        for pattern in self._patterns:
            text = pattern.sub(MARK, text)
        if "://" in text:
            text = secrets.PASSWORD_IN_URL.sub(self._mark_in_field, text)
        if "Basic " in text:
            text = secrets.BASIC_AUTH.sub(lambda found: MARK if secrets.basic_password(found[0]) else found[0], text)
        return text

    def _mark_in_field(self, found: re.Match[str]) -> str:
        self._in_fields.add(secrets.value_in(found))
        return found["before"] + MARK

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(name): self._field(name, item) for name, item in value.items()}
        return value

    def _field(self, name: str, value: Json) -> Json:
        if not (value and secrets.is_secret_field(name)):
            return self.value(value)
        if isinstance(value, list):
            return [self._field(name, item) for item in value]
        if isinstance(value, str):
            self._in_fields.add(value)
            return MARK
        return MARK if type(value) is int else self.value(value)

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
