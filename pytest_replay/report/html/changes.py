"""Differences grouped by commit and field so that one cause reads as one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pytest_replay.formats.values import canonical
from pytest_replay.formats.wording import cut, plural
from pytest_replay.judging.gates.suite import CandidateOutcome, Outcome
from pytest_replay.judging.result import Difference, Result
from pytest_replay.report.groups import Group, groups_of
from pytest_replay.report.html.differences import how_often, place, sides
from pytest_replay.report.html.labels import link, sign, status_of, title
from pytest_replay.report.html.markup import Html, tag, unseen
from pytest_replay.report.html.plots import bar
from pytest_replay.report.text import place_text

_IN_VIEW, _MOST_GROUPS, _TESTS_IN_VIEW, _MOST_VALUES = 8, 100, 50, 3


def _brief(difference: Difference) -> Html:
    if difference.kind == "rule":
        return tag("span.values", cut(difference.reason or "", 200))
    old, new = sides(difference, 140)
    if difference.kind in ("missing", "extra"):
        return tag("code.values", old if difference.kind == "missing" else new)
    return tag("code.values", old, tag("span.faint", " → ", aria_hidden="true"), unseen(" became "), new)


def changes(outcome: Outcome) -> Html | None:
    found = [(candidate, groups_of(candidate)) for candidate in outcome.candidates]
    if not any(groups for _, groups in found):
        return None
    parts = []
    for number, (candidate, groups) in enumerate(found, 1):
        heading = tag("h3", candidate.name) if outcome.candidates[1:] else None
        card = (
            tag("div.card.groups", _groups(candidate, groups)) if groups else tag("p.note", "No differences to list.")
        )
        parts.append(tag("div", heading, card, data_candidate=number))
    about = tag("p.note", "Differences by commit and field, from every run of each test. A test can be in several.")
    return tag("section", tag("h2", "What changed"), about, parts, id="changes")


def _groups(candidate: CandidateOutcome, groups: Sequence[Group]) -> Iterator[Html]:
    """A `data-key` names a fold in the page's address."""
    by_place: dict[str, dict[str, list[Difference]]] = defaultdict(lambda: defaultdict(list))
    for result in candidate.results:
        for each in result.differences:
            by_place[place_text(each)][result.id].append(each)
    most = max(len(group.found) for group in groups)
    shown = [
        _group(each, by_place[each.place], most, f"{each.place}@{candidate.name}") for each in groups[:_MOST_GROUPS]
    ]
    yield from shown[:_IN_VIEW]
    if rest := groups[_IN_VIEW:]:
        unlisted = len(groups) - len(shown)
        note = (
            tag("p.note", f"And {plural(unlisted, 'more place')}. Search the tests to see them.") if unlisted else None
        )
        summary = tag("summary", plural(len(rest), "more place"))
        yield tag("details.rest", summary, shown[_IN_VIEW:], note, data_key=f"more@{candidate.name}")


def _in_how_many(times: int, total: int) -> str:
    if total == 1:
        return ""
    if times == total:
        return "in each, "
    return f"in {times:,} of them, " if times > 1 else "such as "


def _group(group: Group, by_test: Mapping[str, Sequence[Difference]], most: int, key: str) -> Html:
    results = [result for result, _ in group.found]
    distinct = [
        {canonical([each.golden, each.candidate, each.absent, each.reason]): each for each in by_test[result.id]}
        for result in results
    ]
    counts = Counter(value for values in distinct for value in values)
    [(commonest, times)] = counts.most_common(1)
    usual, total = next(values[commonest] for values in distinct if commonest in values), len(results)
    ways = tag("span.kind", f" in {len(counts):,} ways") if len(counts) > 1 else None
    example = tag("span.example", tag("span.faint", _in_how_many(times, total)), _brief(usual))
    what = tag("span.what", place(*group.place.split(" ", 1)), ways, " ", example)
    size = tag(
        "span.size", bar(total / most, "bad" if group.failing else "unsure"), tag("b", " ", plural(total, "test"))
    )
    tests = [_test(result, by_test[result.id]) for result in results]
    more = None
    if rest := tests[_TESTS_IN_VIEW:]:
        summary = tag("summary", plural(len(rest), "more test"))
        more = tag("details.rest", summary, tag("ul", rest), data_key=f"more {key}")
    return tag("details.group", tag("summary", what, size), tag("ul", tests[:_TESTS_IN_VIEW]), more, data_key=key)


def _test(result: Result, differences: Sequence[Difference]) -> Html:
    status = status_of(result)
    name = link(result, sign(status), title(result.id), unseen(f": {status.name}"))
    values = [tag("div", _brief(each), " ", how_often(each, result)) for each in differences[:_MOST_VALUES]]
    if rest := differences[_MOST_VALUES:]:
        values.append(tag("div.faint", f"and {len(rest):,} more in this test"))
    return tag("li", name, " ", tag("div", values))
