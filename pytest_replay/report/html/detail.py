"""A test's detail view: its verdict, differences and cause, what to type next, and the two runs."""

import re
from collections.abc import Iterator, Sequence

from pytest_replay.formats.wording import cut, plural
from pytest_replay.judging.result import STAGES, Departure, Diagnosis, Difference, Result
from pytest_replay.report.html.changes import broken, place, sides
from pytest_replay.report.html.effort import effort_table
from pytest_replay.report.html.labels import anchor, badge, signed, status_of, title
from pytest_replay.report.html.markup import Content, Html, table, tag
from pytest_replay.report.html.runs import runs
from pytest_replay.report.html.words import diffed
from pytest_replay.report.statistics import beyond_noise_line
from pytest_replay.report.terminal.audit import audit_lines
from pytest_replay.report.terminal.results import departure_place, events_line, reruns_text
from pytest_replay.report.text import contrast

_MOST_DIFFERENCES, _MOST_LISTED, _LONGEST = 50, 10, 20_000
_COMMAND = re.compile(r"(.*?:) (pytest(?:-replay)? .*)", re.DOTALL)


def detail(result: Result) -> Html:
    """A browser that runs scripts keeps what is in `noscript` as unparsed text, so a long report opens fast."""
    close = tag("a.close.unscripted", "Back to the tests", href="#tests")
    return tag("noscript", tag("article.test", close, _head(result), _sections(result)), id=anchor(result))


def _head(result: Result) -> Iterator[Html]:
    status = status_of(result)
    yield tag("header", tag("h2", title(result.id)), " ", badge(status))
    where = [tag("code", result.id), " · "] if "::" in result.id else None
    yield tag("p.note", where, "candidate ", tag("b", result.candidate))
    facts = [status.meaning]
    if status.name == "diverged" and (result.broken_rule or not result.differences):
        facts = ["A rule was broken." if result.broken_rule else "It left the golden."]
    if status.name != result.verdict:
        facts.append(f"Its verdict is {result.verdict}.")
    if result.runs > 1 and result.diverged_runs:
        how = "broke a rule or matched no golden run" if result.broken_rule else "matched no golden run"
        facts.append(f"{result.diverged_runs} of {result.runs} runs {how}.")
    facts += [f"{line}." for line in events_line(result)]
    if evidence := result.evidence:
        facts.append(f"Its noise is {evidence.sample.noise:.0%}, and its excess {signed(evidence.sample.excess, 0)}.")
        facts += [f"That is {line}." for line in beyond_noise_line(result)]
        if evidence.limit == "noise":
            facts.append("It is too noisy to judge alone.")
    yield tag("p.reason", " ".join(facts))
    if result.message:
        yield tag("pre.message", cut(result.message, _LONGEST))


def _section(heading: str, *content: Content) -> Html:
    return tag("section", tag("h3", heading), content)


def _sections(result: Result) -> Iterator[Html]:
    if result.differences:
        how = {"recorded": " that were accepted", "same": " that are allowed"}.get(result.verdict, "")
        yield _section(f"Differences{how}", _differences(result.differences))
    if result.departure:
        yield _section("First departure", _departure(result.departure))
    if result.diagnosis:
        yield _section("Cause", _diagnosis(result.diagnosis))
    if result.advice:
        yield _section("What to do next", map(advice, result.advice))
    notes = [*result.notes, *(f"More effort for the same commits: {each}" for each in result.more_effort)]
    notes += [f"Rejected: {cut(line, 400)}" for line in result.rejects[:_MOST_LISTED]]
    notes += [f"And {plural(len(rest), 'more reject')}." for rest in [result.rejects[_MOST_LISTED:]] if rest]
    if notes:
        yield _section("Notes", tag("ul.limits", (tag("li", note) for note in notes)))
    if result.audit:
        yield _section("Audit", tag("pre.message", "\n".join(audit_lines([result]))))
    if result.alignment:
        yield tag("section", runs(result, result.alignment))
    elif result.verdict in ("same", "unaffected") and result.runs:
        yield tag("p.note", "The golden was replayed and gave its own commits, so there is no second run to show.")
    if result.candidate_effort and result.candidate != "offline":
        yield _section("An average run", effort_table(result.golden_effort, result.candidate_effort, [result]))


def _differences(differences: Sequence[Difference]) -> Iterator[Html]:
    rows = []
    for each in differences[:_MOST_DIFFERENCES]:
        about = [] if each.event is None else [f"event {each.event}"]
        if each.allowed and each.allowed != "exact":
            about.append(f"allowed: {each.allowed}")
        name = each.rule or each.commit + (f"[{each.key}]" if each.key else "") + (f".{each.path}" if each.path else "")
        head = tag("th", place(each.kind, name), [tag("span.about", text) for text in about], scope="row")
        if each.kind == "rule":
            rows.append(tag("tr", head, tag("td", tag("span.about", "How it was broken"), broken(each), colspan=2)))
            continue
        old, new = sides(each, 1000)
        why = each.rejected and tag("span.about", f"It was attempted and rejected: {cut(each.rejected, 400)}")
        rows.append(tag("tr", head, tag("td.old", tag("div.code", old)), tag("td.new", tag("div.code", new), why)))
    headings = ["Commit", "Golden", "Candidate"]
    yield table("table.differences", "Differences", headings, rows[:_MOST_LISTED])
    if rest := differences[_MOST_LISTED:]:
        more = table("table.differences", "More differences", headings, rows[_MOST_LISTED:])
        unlisted = len(differences) - len(rows)
        note = tag("p.note", f"And {unlisted:,} more. A JSON report lists them all.") if unlisted else None
        yield tag("details.rest", tag("summary", plural(len(rest), "more difference")), more, note)


def _departure(left: Departure) -> Iterator[Html]:
    yield tag("p", f"It left {departure_place(left)}, in the ", tag("b", left.stage), f" stage: {STAGES[left.stage]}.")
    texts = zip(("Golden", "Candidate"), diffed(*contrast(left.golden, left.candidate, 240), always=True), strict=True)
    yield tag("dl.pair", ([tag("dt", side), tag("dd.code", text)] for side, text in texts))


def _diagnosis(diagnosis: Diagnosis) -> Iterator[Html]:
    yield tag("p", tag("b", diagnosis.cause), f": {diagnosis.finding}")
    if diagnosis.reruns:
        yield tag("ul.limits", (tag("li", reruns_text(each)) for each in diagnosis.reruns))
    if diagnosis.advice:
        yield advice(diagnosis.advice)


def advice(line: str) -> Html:
    found = _COMMAND.fullmatch(line)
    if not (found or line.startswith(" ")):
        return tag("p", line)
    copy = tag("button.scripted", "Copy", type="button", data_do="copy", aria_live="polite")
    command = tag("div.command", tag("code", found[2] if found else line.strip()), copy)
    return tag("div", tag("p", found[1]) if found else None, command)
