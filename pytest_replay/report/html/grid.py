"""The grid of tests by candidates, the worst first, and its filters."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pytest_replay.formats.wording import cut, listed
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.judging.result import Result
from pytest_replay.report.html.differences import LONGEST_VALUE, MOST_DIFFERENCES, texts
from pytest_replay.report.html.labels import anchor, badge, counted, rank, sign, signed, status_of, title
from pytest_replay.report.html.markup import Html, tag, unseen
from pytest_replay.report.rules import rule_step_lines
from pytest_replay.report.text import contrast, places_of


def grid(outcome: Outcome) -> Html:
    names = [candidate.name for candidate in outcome.candidates]
    by_test: dict[str, list[Result]] = {}
    for result in outcome.results:
        by_test.setdefault(result.id, []).append(result)
    ordered = sorted(by_test.values(), key=lambda results: (min(map(rank, results)), _natural(results[0].id)))
    worst_first = sorted(outcome.results, key=lambda result: (rank(result), _natural(result.id)))
    ranks = {anchor(result): number for number, result in enumerate(worst_first)}
    headings = (tag("th", name, scope="col", data_candidate=number) for number, name in enumerate(names, 1))
    listing = tag(
        "table.grid.several" if names[1:] else "table.grid",
        tag("thead", tag("tr", tag("th", "Test", scope="col"), headings)),
        tag("tbody", (_row(results, names, ranks) for results in ordered)),
        aria_label="Tests by candidates",
    )
    return tag(
        "section",
        tag("h2", "Tests"),
        tag("div.filters.scripted", _filters(outcome), role="search"),
        tag(
            "div.card",
            tag("div.scroll", listing),
            tag("p.more.scripted", tag("span", id="count", role="status"), tag("button", id="more", type="button")),
        ),
        id="tests",
    )


def _natural(test: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", test)]


def _filters(outcome: Outcome) -> Iterator[Html]:
    hint = "Search tests, events and values"
    yield tag("input", id="search", type="search", placeholder=hint, aria_label=hint, aria_keyshortcuts="/")
    if outcome.candidates[1:]:
        options = (tag("option", each.name, value=number) for number, each in enumerate(outcome.candidates, 1))
        yield tag("select", tag("option", "All candidates", value=0), options, id="candidate", aria_label="Candidate")
    chips = (
        tag("button", sign(status), f"{status.name} ", tag("b", f"{count:,}"), value=status.name, aria_pressed="false")
        for status, count in counted(outcome.results).items()
    )
    yield tag("div.chips", chips, role="group", aria_label="Show only these verdicts")


def _row(results: Sequence[Result], names: Sequence[str], ranks: Mapping[str, int]) -> Html:
    test = results[0].id
    file = tag("span.file", test.partition("::")[0]) if "::" in test else None
    cells = []
    for number, name in enumerate(names, 1):
        found = [_entry(result, ranks[anchor(result)]) for result in results if result.candidate == name]
        content = found or tag("span.faint", "not run")
        cells.append(tag("td", content, data_label=name, data_candidate=number) if names[1:] else tag("td", content))
    return tag("tr", tag("th", tag("span.name", title(test)), " ", file, scope="row"), cells)


def _entry(result: Result, position: int) -> Html:
    """`position` orders the rows when its candidate alone is shown."""
    status = status_of(result)
    gist = listed(places_of(result), 2) or result.message.partition("\n")[0] or ", ".join(result.more_effort)
    excess = result.evidence.sample.excess if result.evidence else 0
    return tag(
        "a.entry",
        unseen(f"{title(result.id)}: "),
        badge(status),
        tag("span.gist", " ", cut(gist, 160)),
        tag("span.excess", f" excess {signed(excess, 0)}") if excess else None,
        href=f"#{anchor(result)}",
        data_status=status.name,
        data_rank=position,
        data_words=" ".join(dict.fromkeys(word for text in _searched(result) if text for word in text.split())),
    )


def _searched(result: Result) -> Iterator[str | None]:
    """Not the candidate's name, which every test would match."""
    yield from (result.id, title(result.id), status_of(result).name, result.verdict, cut(result.message, 300))
    yield result.departure.stage if result.departure else None
    yield result.diagnosis.cause if result.diagnosis else None
    yield from result.differing_events
    yield from places_of(result)
    for each in result.differences[:MOST_DIFFERENCES]:
        yield from contrast(*texts(each), LONGEST_VALUE)
        yield from (each.event, each.key, each.reason, *rule_step_lines(each))
