"""The grid of tests by candidates, the worst first, and its filters."""

import re
from collections.abc import Iterator, Sequence

from pytest_replay.formats.wording import cut, listed
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.judging.result import Result
from pytest_replay.report.html.labels import anchor, badge, counted, rank, sign, signed, status_of, title
from pytest_replay.report.html.markup import Html, table, tag, unseen
from pytest_replay.report.text import places_of, value_text

_MOST_SEARCHED = 20  # differences of one result


def grid(outcome: Outcome) -> Html:
    names = [candidate.name for candidate in outcome.candidates]
    by_test: dict[str, list[Result]] = {}
    for result in outcome.results:
        by_test.setdefault(result.id, []).append(result)
    ordered = sorted(by_test.values(), key=lambda results: (min(map(rank, results)), _natural(results[0].id)))
    rows = (_row(results, names) for results in ordered)
    listing = table("table.grid.several" if names[1:] else "table.grid", "Tests by candidates", ["Test", *names], rows)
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
    hint = "Search tests, commits and values"
    yield tag("input", id="search", type="search", placeholder=hint, aria_label=hint, aria_keyshortcuts="/")
    if outcome.candidates[1:]:
        options = (tag("option", each.name, value=number) for number, each in enumerate(outcome.candidates, 1))
        yield tag("select", tag("option", "All candidates", value=0), options, id="candidate", aria_label="Candidate")
    chips = (
        tag("button", sign(status), f"{status.name} ", tag("b", f"{count:,}"), value=status.name, aria_pressed="false")
        for status, count in counted(outcome.results).items()
    )
    yield tag("div.chips", chips, role="group", aria_label="Show only these verdicts")


def _row(results: Sequence[Result], names: Sequence[str]) -> Html:
    test = results[0].id
    file = tag("span.file", test.partition("::")[0]) if "::" in test else None
    cells = []
    for name in names:
        found = [_entry(result) for result in results if result.candidate == name]
        cells.append(tag("td", found or tag("span.faint", "not run"), data_label=name if names[1:] else None))
    return tag("tr", tag("th", tag("span.name", title(test)), " ", file, scope="row"), cells)


def _entry(result: Result) -> Html:
    status = status_of(result)
    places = places_of(result)
    gist = listed(places, 2) or result.message.partition("\n")[0] or ", ".join(result.more_effort)
    excess = result.evidence.sample.excess if result.evidence else 0
    values = [
        cut(value_text(value), 200)
        for each in result.differences[:_MOST_SEARCHED]
        for value in (each.golden, each.candidate)
        if value is not None
    ]
    stage = result.departure.stage if result.departure else ""
    cause = result.diagnosis.cause if result.diagnosis else ""
    words = [result.id, title(result.id), result.candidate, status.name, result.verdict, stage, cause]
    return tag(
        "a.entry",
        unseen(f"{title(result.id)}: "),
        badge(status),
        tag("span.gist", " ", cut(gist, 160)),
        tag("span.excess", f" excess {signed(excess, 0)}") if excess else None,
        href=f"#{anchor(result)}",
        data_status=status.name,
        data_words=" ".join(filter(None, [*words, *places[:_MOST_SEARCHED], *values, cut(result.message, 300)])),
    )
