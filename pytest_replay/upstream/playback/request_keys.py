"""Reduces requests to keys, by which equal ones find each other."""

from collections.abc import Callable, Hashable

from pytest_replay.contract.volatile import Patterns
from pytest_replay.formats.values import Json, canonical

Values = tuple[str, ...]  # the volatile values in a request


class Keys:
    """Requests share their messages, and each message is read once."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns
        self._numbers: dict[Hashable, int] = {}  # one for each distinct message or request
        self._by_identity: dict[int, int] = {}
        self._kept: list[Json] = []  # so that no id is used again
        self._masked: dict[int, tuple[Json, Json, list[str]]] = {}

    def exact(self, request: dict[str, Json]) -> int:
        parts: list[Hashable] = []
        known = self._by_identity.get
        for name in sorted(request):
            if type(value := request[name]) is list:
                parts += name, tuple([known(id(item)) or self._message(item) for item in value])
            else:
                parts += name, canonical(value) if value and type(value) is dict else repr(value)
        return self._number(tuple(parts))

    def _message(self, message: Json) -> int:
        self._kept.append(message)
        is_flat = type(message) is dict and set(map(type, message.values())) == {str}
        form = tuple(sorted(message.items())) if is_flat else canonical(message)
        number = self._by_identity[id(message)] = self._number(form)
        return number

    def _number(self, form: Hashable) -> int:
        return self._numbers.setdefault(form, len(self._numbers) + 1)

    def masked(self, request: dict[str, Json]) -> tuple[int, Values]:
        """The key with volatile values left out, and those values."""
        shape: dict[str, Json] = {}
        values: list[str] = []
        for name, member in sorted(request.items()):
            items = [self._mask(item) for item in (member if isinstance(member, list) else [member])]
            shape[name] = [masked for _, masked, _ in items]
            values += [value for _, _, found in items for value in found]
        return self.exact(shape), tuple(values)

    def _mask(self, item: Json) -> tuple[Json, Json, list[str]]:
        if id(item) not in self._masked:
            pieces = self._patterns.split
            found: list[str] = []
            self._masked[id(item)] = (item, canonical(_masked(item, pieces, found)), found)
        return self._masked[id(item)]


def _masked(value: Json, split: Callable[[str], list[str]], found: list[str]) -> Json:
    """Keys may be volatile too, so an object becomes a list of pairs, in an order that ignores their values."""
    if isinstance(value, str):
        pieces = split(value)
        found += pieces[1::2]
        return {"text": pieces[::2]}
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: split(key)[::2])
        return {"object": [[_masked(key, split, found), _masked(value[key], split, found)] for key in keys]}
    return [_masked(item, split, found) for item in value] if isinstance(value, list) else value
