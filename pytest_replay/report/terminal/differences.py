"""A test's differences as lines, with each value that accepting would take."""

from collections.abc import Iterator

from pytest_replay.formats.values import Json
from pytest_replay.formats.wording import cut
from pytest_replay.judging.result import Difference, Result
from pytest_replay.report.rules import rule_step_lines
from pytest_replay.report.text import commit_text, contrast, value_text
from pytest_replay.report.text_diff import diff_lines

_MOST_DIFFERENCES, _MOST_LINES, _LONGEST = 200, 200, 2_000


def is_all_shown(result: Result) -> bool:
    """Whether `difference_lines` leaves nothing out, even when it is not asked for the whole."""
    return len(result.differences) <= _MOST_DIFFERENCES and all(map(_fits, result.differences))


def _fits(each: Difference) -> bool:
    lines = diff_lines(each)
    return len(lines) <= _MOST_LINES and all(len(t) <= _LONGEST for t in (*lines, *dict(_cut_values(each)).values()))


def difference_lines(result: Result, *, whole: bool = False) -> Iterator[str]:
    event, shown = None, result.differences if whole else result.differences[:_MOST_DIFFERENCES]
    for each in shown:
        if each.event != event:
            event = each.event
            yield "outside any event" if event is None else f"event {event}"
        indent = "  " if event is not None else ""
        allowed = f"   allowed: {each.allowed}" if each.allowed else ""
        yield f"{indent}{each.kind:<8} {difference_text(each)}{allowed}{_runs(each, result.runs)}"
        yield from (f"{indent}           {line}" for line in rule_step_lines(each))
        lines = diff_lines(each)
        for line in lines if whole else lines[:_MOST_LINES]:
            yield f"{indent}           {line if whole else cut(line, _LONGEST)}"
        if not whole and lines[_MOST_LINES:]:
            yield f"{indent}           and {len(lines) - _MOST_LINES} more lines"
        for name, text in _cut_values(each):
            yield f"{indent}         {name} in full: {text if whole else cut(text, _LONGEST)}"
        if each.rejected:
            yield f"{indent}         it was attempted and rejected: {cut(each.rejected, 200)}"
    if rest := len(result.differences) - len(shown):
        yield f"and {rest} more; a JSON report lists them all"


def difference_text(each: Difference) -> str:
    name = f"{each.commit}[{each.key}]" if each.key else each.commit
    if each.kind == "rule":
        return f"{each.rule}: {each.reason}"
    if each.kind == "order":
        made, expected = (commit_text(side["name"], side["fields"]) for side in (each.candidate, each.golden))
        return f"{made} came where the golden has {expected}"
    if each.kind != "changed":
        return commit_text(name, each.golden if each.kind == "missing" else each.candidate)
    old = "(absent)" if each.absent == "golden" else value_text(each.golden)
    new = "(absent)" if each.absent == "candidate" else value_text(each.candidate)
    place = f"{name}.{each.path}" if each.path else name
    return f"{place}   {' -> '.join(contrast(old, new))}"


def _runs(each: Difference, runs: int) -> str:
    if runs < 2 or not each.runs:
        return ""
    return f"   in {each.runs} of {runs} runs" if each.runs > 1 else f"   in 1 of {runs} runs (run {each.first_run})"


def _cut_values(each: Difference) -> list[tuple[str, str]]:
    """The candidate's new values that the difference's own line does not hold whole."""
    values: dict[str, Json] = each.candidate if each.kind == "extra" else {}
    if each.kind == "changed" and each.absent != "candidate":
        values = {"now": each.candidate}
    if values and diff_lines(each):
        values = {name: value for name, value in values.items() if name not in ("now", "content")}
    line = difference_text(each)
    return [(name, text) for name, value in values.items() if (text := value_text(value)) not in line]
