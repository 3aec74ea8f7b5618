"""Finds which of many strings occur in a text, in time that does not grow with their number."""

from collections.abc import Iterator

_ANCHOR = 8
_FEW = 64


class Substrings:
    """The first few are each looked for. The rest are filed under a piece of themselves that few others have."""

    def __init__(self) -> None:
        self._direct: list[str] = []
        self._by_anchor: dict[str, list[str]] = {}

    def add(self, needle: str) -> None:
        if len(self._direct) < _FEW or len(needle) < _ANCHOR:
            self._direct.append(needle)
        else:
            anchor = min(_pieces(needle), key=lambda piece: len(self._by_anchor.get(piece, ())))
            self._by_anchor.setdefault(anchor, []).append(needle)

    def found_in(self, text: str) -> list[str]:
        """The longest first."""
        likely = self._direct
        if self._by_anchor:
            anchors = self._by_anchor.keys() & _pieces(text)
            likely = likely + [needle for anchor in sorted(anchors) for needle in self._by_anchor[anchor]]
        found = [needle for needle in likely if needle in text]
        found.sort(key=len, reverse=True)
        return found


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _ANCHOR] for start in range(len(text) - _ANCHOR + 1))
