"""Which spans of a trace enclose which."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from pytest_replay.importers.traces.spans import CallKind, Span, call_kind


class SpanTree:
    """A root is a span whose parent is not in the trace. Raises ValueError where the ids make no tree."""

    def __init__(self, pieces: Iterable[Span]) -> None:
        by_id: dict[str, list[Span]] = defaultdict(list)
        for piece in pieces:
            by_id[piece.id].append(piece)
        self._all = {name: _joined(found) for name, found in by_id.items()}
        self.kinds = {name: call_kind(span) for name, span in self._all.items()}
        self.roots: list[Span] = []
        children: dict[str, list[Span]] = defaultdict(list)
        for span in self._all.values():
            has_parent = span.parent in self._all and span.parent != span.id
            (children[span.parent] if has_parent else self.roots).append(span)
        self.root_of = {span.id: span.id for span in self.roots}
        self.above: dict[str, str] = {}  # the nearest enclosing span that is a model call's or a tool's
        self.top_down = list(self.roots)
        for span in self.top_down:
            for child in children[span.id]:
                self.top_down.append(child)
                self.root_of[child.id] = self.root_of[span.id]
                if nearest := span.id if self.kinds[span.id] else self.above.get(span.id):
                    self.above[child.id] = nearest
        if lost := next((name for name in self._all if name not in self.root_of), None):
            raise ValueError(f"the parents of span {lost} go round in a circle")

    def of(self, kind: CallKind) -> list[Span]:
        """In the order of their starts."""
        return sorted((span for span in self._all.values() if self.kinds[span.id] == kind), key=lambda s: s.start)

    def outer(self, name: str) -> str | None:
        """The nearest model or tool span that encloses this one, if it is of the same kind."""
        nearest = self.above.get(name)
        return nearest if nearest and self.kinds[nearest] == self.kinds[name] else None


def _joined(pieces: list[Span]) -> Span:
    """Log records, updates and repeats share a span's id. Two calls that begin at different times must not."""
    if len(pieces) == 1:
        return pieces[0]
    main = next((piece for piece in pieces if piece.name), pieces[-1])
    if len({piece.start for piece in pieces if piece.start and call_kind(piece)}) > 1:
        raise ValueError(f"different spans have the id {main.id}")
    lists = {repr(piece.events): piece.events for piece in pieces}
    return replace(
        main,
        attributes={key: value for piece in pieces for key, value in piece.attributes.items()},
        events=tuple(event for events in lists.values() for event in events),
        error=next((piece.error for piece in pieces if piece.error is not None), None),
    )
