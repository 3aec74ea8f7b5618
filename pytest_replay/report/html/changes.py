"""Differences: one at a time, and grouped by commit and field so that one cause reads as one."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_replay.formats.values import canonical
from pytest_replay.formats.wording import cut, plural
from pytest_replay.judging.explain.departure import call_text
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.judging.result import Difference
from pytest_replay.report.groups import Group, groups_of
from pytest_replay.report.html.labels import link, sign, status_of, title
from pytest_replay.report.html.markup import Html, joined, tag, unseen
from pytest_replay.report.html.plots import bar
from pytest_replay.report.html.words import diffed
from pytest_replay.report.rules import rule_step_lines
from pytest_replay.report.text import commit_text, contrast, value_text

_IN_VIEW, _MOST_GROUPS, _MOST_TESTS = 8, 100, 50


def place(kind: str, name: str) -> Html:
    first, *rest = name.split(".")
    breakable = [first, *([Html("<wbr>"), f".{part}"] for part in rest)]
    return tag("span.place", tag("span.kind", kind), " ", tag("code", breakable))


def sides(difference: Difference, width: int) -> tuple[Html, Html]:
    """What the golden and the candidate have there. Values are spelled as JSON spells them."""
    values = difference.golden, difference.candidate
    if difference.kind == "order":
        old, new = (commit_text(each["name"], each["fields"]) for each in values)
        return diffed(*contrast(old, new, width))
    if difference.kind != "changed":
        fields = values[difference.kind == "extra"]
        made = joined(cut(call_text("", fields)[1:-1], width)) or tag("i.faint", "made, with no fields")
        nothing = tag("i.faint", "no such commit")
        return (made, nothing) if difference.kind == "missing" else (nothing, made)
    old, new = contrast(value_text(values[0]), value_text(values[1]), width)
    if difference.absent:
        absent = tag("i.faint", "absent")
        return (absent, tag("ins", new)) if difference.absent == "golden" else (tag("del", old), absent)
    return diffed(old, new, always=True)


def broken(difference: Difference) -> Html:
    steps = [tag("li", tag("code", line)) for line in rule_step_lines(difference)]
    return joined([difference.reason, tag("ul.steps", steps) if steps else None])


def _brief(difference: Difference) -> Html:
    if difference.kind == "rule":
        return tag("span.values", cut(difference.reason or "", 200))
    old, new = sides(difference, 140)
    if difference.kind in ("missing", "extra"):
        return tag("code.values", old if difference.kind == "missing" else new)
    return tag("code.values", old, tag("span.faint", " → ", aria_hidden="true"), unseen(" became "), new)


def changes(outcome: Outcome) -> Html | None:
    parts = []
    for candidate in outcome.candidates:
        if groups := groups_of(candidate):
            heading = tag("h3", candidate.name) if outcome.candidates[1:] else None
            parts.append([heading, tag("div.card.groups", _groups(groups))])
    about = tag("p.note", "Differences by commit and field, from one run of each test. A test can be in several.")
    return tag("section", tag("h2", "What changed"), about, parts, id="changes") if parts else None


def _groups(groups: Sequence[Group]) -> Iterator[Html]:
    most = max(len(group.found) for group in groups)
    shown = [_group(group, most) for group in groups[:_MOST_GROUPS]]
    yield from shown[:_IN_VIEW]
    if rest := groups[_IN_VIEW:]:
        left_out = _left_out(len(groups) - _MOST_GROUPS, "place")
        yield tag("details.rest", tag("summary", plural(len(rest), "more place")), shown[_IN_VIEW:], left_out)


def _left_out(count: int, noun: str) -> Html | None:
    return tag("p.note", f"And {plural(count, f'more {noun}')}. Search the tests to see them.") if count > 0 else None


def _how_often(times: int, total: int) -> str:
    if total == 1:
        return ""
    if times == total:
        return "in each, "
    return f"in {times:,} of them, " if times > 1 else "such as "


def _group(group: Group, most: int) -> Html:
    values = [canonical([each.golden, each.candidate, each.absent, each.reason]) for _, each in group.found]
    [(commonest, times)] = Counter(values).most_common(1)
    usual, total = _brief(group.found[values.index(commonest)][1]), len(values)
    how = _how_often(times, total)
    what = tag("span.what", place(*group.place.split(" ", 1)), " ", tag("span.example", tag("span.faint", how), usual))
    size = tag(
        "span.size", bar(total / most, "bad" if group.failing else "unsure"), tag("b", " ", plural(total, "test"))
    )
    tests = []
    for result, difference in group.found[:_MOST_TESTS]:
        status = status_of(result)
        name = link(result, sign(status), title(result.id), unseen(f": {status.name}"))
        tests.append(tag("li", name, " ", _brief(difference)))
    return tag("details.group", tag("summary", what, size), tag("ul", tests), _left_out(total - _MOST_TESTS, "test"))
