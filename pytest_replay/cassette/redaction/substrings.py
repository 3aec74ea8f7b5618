"""Finds which of many strings occur in a text, in time that does not grow with their number."""

from collections.abc import Iterator

_ANCHOR = 8
_FEW = 64


class Substrings:
    """The first few are each searched for. The rest are indexed by a piece that few of the others have."""

    def __init__(self) -> None:
        self._direct: list[str] = []
        self._by_anchor: dict[str, list[str]] = {}

    def add(self, string: str) -> None:
        if len(self._direct) < _FEW or len(string) < _ANCHOR:
            self._direct.append(string)
        else:
            anchor = min(_pieces(string), key=lambda piece: len(self._by_anchor.get(piece, ())))
            self._by_anchor.setdefault(anchor, []).append(string)

    def found_in(self, text: str) -> list[str]:
        """The longest first."""
        likely = self._direct
        if self._by_anchor:
            anchors = self._by_anchor.keys() & _pieces(text)
            likely = likely + [string for anchor in sorted(anchors) for string in self._by_anchor[anchor]]
        found = [string for string in likely if string in text]
        found.sort(key=len, reverse=True)
        return found


class LongText:
    """The first few strings are each searched for. After that, an index of its pieces rules most others out."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._answers: dict[str, bool] = {}
        self._pieces: set[str] | None = None

    def holds(self, string: str) -> bool:
        if string not in self._answers:
            if self._pieces is None and len(self._answers) > _FEW:
                self._pieces = set(_pieces(self._text))
            is_possible = self._pieces is None or self._pieces.issuperset(_pieces(string))
            self._answers[string] = is_possible and string in self._text
        return self._answers[string]


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _ANCHOR] for start in range(len(text) - _ANCHOR + 1))
