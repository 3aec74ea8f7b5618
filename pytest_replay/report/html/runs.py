"""Two runs side by side. A step that is the same in both is shown once, across the two columns."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_replay.formats.wording import plural
from pytest_replay.judging.result import Alignment, Cell, Result, Row
from pytest_replay.report.html.markup import Content, Html, table, tag
from pytest_replay.report.html.words import diffed

_KINDS = {"http": "HTTP", "given": "in short"}
_PROSE = ("system", "user", "model", "failure")
_BY_TURN = "At each model call the candidate was given the golden's history, so only the replies can differ."


def runs(result: Result, alignment: Alignment) -> Iterator[Html]:
    rows = alignment.rows
    tools = []
    if any(row.departs or row.counts for row in rows):
        tools.append(tag("button", "Next marked step", type="button", data_do="jump", aria_keyshortcuts="d"))
    if any(row.same for row in rows):
        tools.append(tag("label", tag("input", type="checkbox", data_do="fold"), " Hide identical steps"))
    yield tag("div.heading", tag("h3", "The two runs"), tag("div.tools.scripted", tools))
    if alignment.by_turn:
        yield tag("p.note", _BY_TURN)
    if not rows:
        yield tag("p.note", "Neither run took a step.")
        return
    golden = _heading("Golden", result.golden_models, alignment.golden_run, alignment.golden_runs)
    candidate = _heading("Candidate", result.candidate_models, alignment.candidate_run, result.runs)
    yield table("table.runs", "The two runs, step by step", ["Step", golden, candidate], _rows(result, rows))


def _heading(side: str, models: tuple[str, ...], run: int, of: int) -> Content:
    about = [model for model in models if model]
    if of > 1:
        about.append(f"run {run} of {of}")
    return [side, " ", tag("span.faint", ", ".join(about))]


def _rows(result: Result, rows: tuple[Row, ...]) -> Iterator[Html]:
    event = None
    for row, following in zip(rows, [*rows[1:], Row()], strict=True):
        if row.event is not None and row.event != event:
            event = row.event
            yield tag("tr.event", tag("th", "Event ", tag("code", event), colspan=3))
        if row.left_out:
            yield tag("tr.gap", tag("td", f"{row.left_out} left out", colspan=3))
        else:
            yield _row(row, _flag(result, row), repeated=not row.departs and _is_committed(row, following))


def _flag(result: Result, row: Row) -> str:
    """The label of a marked row. If it is the same in both runs, only a rule or the order can be at fault."""
    if not row.same:
        return "≠ Difference"
    return "Rule broken" if result.broken_rule else "Out of order"


def _is_committed(row: Row, following: Row) -> bool:
    """Whether these are tool calls whose very fields the next row commits."""
    sides = (row.golden, following.golden), (row.candidate, following.candidate)
    return all(call is None or (call.kind == "tool" and replace(call, kind="commit") == made) for call, made in sides)


def _row(row: Row, flag: str, *, repeated: bool) -> Html:
    old, new = row.golden, row.candidate
    if repeated:
        old, new = (replace(cell, text="", before=0, after=0) if cell else None for cell in (old, new))
    step = new or old
    assert step
    flags = [tag("span.flag", "First departure")] if row.departs else []
    if row.counts:
        flags.append(tag("span.flag.counts", flag))
    kinds = dict.fromkeys(_KINDS.get(cell.kind, cell.kind) for cell in (old, new) if cell)
    calls = " / ".join(dict.fromkeys(str(cell.call) for cell in (old, new) if cell))
    number = tag("span.call", f" call {calls}") if step.kind in ("model", "tool") else None
    head = tag("th", tag(f"span.step.{step.kind}-step", " / ".join(kinds)), number, flags, scope="row")
    if row.same:
        cells = [tag("td", tag("span.both", "same in both"), " ", _cell(step, step.text), colspan=2)]
    else:
        texts: tuple[str, str] = (old.text if old else "", new.text if new else "")
        if old and new and (row.departs or (old.kind, old.name) == (new.kind, new.name)):
            texts = diffed(*texts, always=row.departs or row.counts)
        cells = [
            tag(f"td.{side}", _cell(cell, text)) if cell else tag(f"td.{side}.none", "no such step")
            for side, cell, text in zip(("old", "new"), (old, new), texts, strict=True)
        ]
    classes = {".same": row.same, ".departs": row.departs, ".counts": row.counts}
    return tag("tr" + "".join(name for name, applies in classes.items() if applies), head, cells)


def _cell(cell: Cell, text: str) -> Content:
    before, after = (
        tag("span.cut", f"{plural(n, 'character')} left out") if n else None for n in (cell.before, cell.after)
    )
    is_prose = cell.kind in _PROSE and not cell.text.startswith(("{", "["))
    body = tag("div.prose" if is_prose else "div.code", before, text, after)
    empty = None if cell.name or cell.text else tag("i.faint", "empty")
    return [cell.name and tag("b.name", cell.name), empty or body]
