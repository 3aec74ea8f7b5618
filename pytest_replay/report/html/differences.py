"""A test's differences, from all of its runs. An approver sees each one without opening anything."""

from collections.abc import Iterator

from pytest_replay.formats.wording import cut, plural
from pytest_replay.judging.explain.departure import call_text
from pytest_replay.judging.result import Difference, Result
from pytest_replay.report.html.markup import Html, joined, table, tag
from pytest_replay.report.html.words import diffed
from pytest_replay.report.rules import rule_step_lines
from pytest_replay.report.text import contrast, value_text
from pytest_replay.report.text_diff import diff_lines

MOST_DIFFERENCES, LONGEST_VALUE = 1000, 20_000


def place(kind: str, name: str) -> Html:
    first, *rest = name.split(".")
    breakable = [first, *([Html("<wbr>"), f".{part}"] for part in rest)]
    return tag("span.place", tag("span.kind", kind), " ", tag("code", breakable))


def texts(difference: Difference) -> tuple[str, str]:
    """All that the golden and the candidate have there, with values spelled as JSON spells them."""
    old, new = difference.golden, difference.candidate
    match difference.kind:
        case "changed":
            return value_text(old), value_text(new)
        case "order":
            return call_text(old["name"], old["fields"]), call_text(new["name"], new["fields"])
        case "missing":
            return call_text("", old)[1:-1], ""
        case "extra":
            return "", call_text("", new)[1:-1]
    return "", ""


def sides(difference: Difference, width: int) -> tuple[Html, Html]:
    """`texts`, each cut to `width`, with what differs marked."""
    old, new = contrast(*texts(difference), width)
    if difference.kind in ("missing", "extra"):
        made = joined(old or new) or tag("i.faint", "made, with no fields")
        nothing = tag("i.faint", "no such commit")
        return (made, nothing) if difference.kind == "missing" else (nothing, made)
    if difference.absent:
        absent = tag("i.faint", "absent")
        return (absent, tag("ins", new)) if difference.absent == "golden" else (tag("del", old), absent)
    return diffed(old, new, always=difference.kind == "changed")


def _is_cut(difference: Difference) -> bool:
    return max(map(len, texts(difference))) > LONGEST_VALUE


def is_whole(result: Result) -> bool:
    """Whether the page shows every difference, and all of each value."""
    return len(result.differences) <= MOST_DIFFERENCES and not any(map(_is_cut, result.differences))


def how_often(difference: Difference, result: Result) -> Html | None:
    if result.runs < 2 or not difference.runs:
        return None
    if difference.runs == 1:
        return tag("span.often.once", f"only in run {difference.first_run:,} of {result.runs:,}")
    return tag("span.often", f"in {difference.runs:,} of {result.runs:,} runs")


def differences(result: Result) -> Iterator[Html]:
    shown = result.differences[:MOST_DIFFERENCES]
    gaps = []
    if unlisted := len(result.differences) - len(shown):
        gaps.append(plural(unlisted, "more difference"))
    if long := sum(map(_is_cut, shown)):
        gaps.append(f"part of {plural(long, 'value')} of over {LONGEST_VALUE:,} characters")
    if gaps:
        yield tag("p.notice.warn", f"This page leaves out {', and '.join(gaps)}. The JSON report has them all.")
    rows = (tag("tr", _head(each, result), _cells(each, result)) for each in shown)
    yield table("table.differences", "Differences", ["Commit", "Golden", "Candidate"], rows)


def _head(each: Difference, result: Result) -> Html:
    about = [] if each.event is None else [f"event {each.event}"]
    if each.allowed and each.allowed != "exact":
        about.append(f"allowed: {each.allowed}")
    name = each.rule or each.commit + (f"[{each.key}]" if each.key else "") + (f".{each.path}" if each.path else "")
    notes = [tag("span.about", text) for text in about]
    return tag("th", place(each.kind, name), " ", how_often(each, result), notes, scope="row")


def _cells(each: Difference, result: Result) -> list[Html]:
    if each.kind == "rule":
        return _broken(each, result)
    if each.kind == "changed" and (lines := diff_lines(each)) and not _is_cut(each):
        marked = (tag({"-": "del", "+": "ins"}.get(line[:1], "span"), line, "\n") for line in lines[2:])
        return [tag("td.new", tag("div.code", "\n".join(lines[:2]), "\n", marked), colspan=2)]
    old, new = sides(each, LONGEST_VALUE)
    why = each.rejected and tag("span.about", f"It was attempted and rejected: {cut(each.rejected, 400)}")
    partly = tag("span.cut", "too long to show whole") if _is_cut(each) else None
    return [tag("td.old", tag("div.code", old)), tag("td.new", tag("div.code", new), partly, why)]


def _broken(rule: Difference, result: Result) -> list[Html]:
    """The steps stand under the side whose run took them."""
    steps = [tag("li", tag("code", line)) for line in rule_step_lines(rule)]
    how = [rule.reason, tag("ul.steps", steps) if steps else None]
    if not rule.runs:
        who = f"golden run {rule.first_run}"
        return [tag("td.old", tag("span.about", f"How {who} broke it"), how), tag("td.new")]
    who = f"run {rule.first_run}" if result.runs > 1 else "the candidate"
    return [tag("td.old"), tag("td.new", tag("span.about", f"How {who} broke it"), how)]
