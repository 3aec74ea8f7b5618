"""Two steps side by side: how alike they are, and how they are cut to make a row."""

import os.path
from dataclasses import dataclass

from pytest_replay.formats.wording import plural
from pytest_replay.judging.explain.transcript import Said
from pytest_replay.judging.result import Cell, Row, StepKind

# Character limits for: a commit or a text that differs; a system prompt that is the same in both runs; any other text.
_LONG, _BRIEF, _SHORT = 2000, 200, 600
_ALTERNATIVES = ({"model", "tool"}, {"commit", "reject"})


@dataclass
class Line:
    """A row before its texts are cut. `calls` numbers the model call that each side belongs to."""

    old: Said | None
    new: Said | None
    calls: tuple[int, int]
    counts: bool = False
    departs: bool = False

    @property
    def steps(self) -> list[Said]:
        return [step for step in (self.old, self.new) if step]

    @property
    def kind(self) -> StepKind:
        return self.steps[-1].kind

    @property
    def same(self) -> bool:
        return bool(self.old and self.new and step_likeness(self.old, self.new) == 1)


def step_likeness(old: Said, new: Said) -> float:
    """1 for equal steps, and 0 for two that may not share a row."""
    if old.kind != new.kind:
        return 0.02 if {old.kind, new.kind} in _ALTERNATIVES else 0
    if old.name != new.name:
        return 0.04
    if old.text == new.text:
        return 1
    # Less than a half, so that one equal pair outweighs two similar ones.
    return 0.15 + 0.3 * len(old.words & new.words) / max(len(old.words | new.words), 1)


def row_of(line: Line) -> Row:
    """Long texts are cut so that the place where they first differ is in view."""
    room = _room(line)
    start = _start(line, room)
    old = _cell(line.old, line.calls[0], start, room) if line.old else None
    new = _cell(line.new, line.calls[1], start, room) if line.new else None
    return Row(old, new, same=line.same, counts=line.counts, departs=line.departs)


def failure_row(failure: str) -> Row:
    return Row(candidate=_cell(Said("failure", lead=failure), 0, 0, _LONG))


def gap_row(count: int, noun: str) -> Row:
    return Row(left_out=plural(count, noun))


def _room(line: Line) -> int:
    if line.same and line.kind == "system":
        return _BRIEF
    differs = len(line.steps) == 2 and not line.same
    return _LONG if differs or line.departs or line.kind == "commit" else _SHORT


def _start(line: Line, room: int) -> int:
    texts = [step.text for step in line.steps]
    if len(texts) == 1 or line.same or max(map(len, texts)) <= room:
        return 0
    shared = len(os.path.commonprefix(texts))
    return shared - room // 4 if shared > room // 2 else 0


def _cell(step: Said, call: int, start: int, room: int) -> Cell:
    text = step.text[start:]
    if len(text) > 1.2 * room:  # a few characters more are not worth a cut
        text = text[:room]
    return Cell(step.kind, step.name[:_SHORT], text, call, before=start, after=len(step.text) - start - len(text))
