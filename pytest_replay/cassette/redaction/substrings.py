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


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _ANCHOR] for start in range(len(text) - _ANCHOR + 1))
