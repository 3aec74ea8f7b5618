"""The HTML report: one file that works offline, drawn from the JSON report's data alone.

All of the page is rendered here. Its scripts only filter it, open a test in a dialog, and keep both in the address.
"""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files

from pytest_replay.formats.values import Json
from pytest_replay.judging.gates.suite import Outcome
from pytest_replay.report.data import outcome_from
from pytest_replay.report.html.changes import changes
from pytest_replay.report.html.detail import detail
from pytest_replay.report.html.grid import grid
from pytest_replay.report.html.markup import Html, tag
from pytest_replay.report.html.verdicts import answer, verdicts

_SCRIPTS = ("address.js", "theme.js", "candidates.js", "groups.js", "grid.js", "dialog.js", "missing.js")
_TERMS = {
    "Golden": "the recorded runs that a test is held to.",
    "Candidate": "the model, prompt or code on trial.",
    "Commit": "something a run did that matters, such as a refund or an email. Only commits are compared.",
}


def render(data: dict[str, Json]) -> str:
    outcome = outcome_from(data)
    style, script = _inlined("page.css", "test.css"), _inlined(*_SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    answers = [f"{each.name}: {answer(each, outcome.shard)[1]}" for each in outcome.candidates]
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", " · ".join([*answers, "Replay report"])),
        tag("link", rel="icon", href="data:,"),  # or a browser asks the server for one
        tag("style", style),
    ]
    details = (detail(result, each.folder) for each in outcome.candidates for result in each.results)
    body = [_body(outcome), tag("script", script), details]
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', body), lang='en')}\n"


def _inlined(*names: str) -> Html:
    return Html("".join(files(__name__).joinpath(name).read_text(encoding="utf-8") for name in names))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _body(outcome: Outcome) -> Iterator[Html]:
    tests, changed = grid(outcome) if outcome.results else None, changes(outcome)
    links = [tests and tag("a", "Tests", href="#tests"), changed and tag("a", "What changed", href="#changes")]
    theme = tag("button.scripted", "Dark", id="theme", type="button")
    part = outcome.shard
    shard = tag("span.faint", f" shard {part.number} of {part.count}") if part else None
    yield tag("header.top", tag("h1", "Replay report", shard), tag("nav", links, aria_label="Sections"), theme)
    missing = ["The link is to a test that is not in this report: ", tag("code")]
    yield tag("p.notice.warn", missing, id="missing", role="alert", hidden=True)
    yield tag("main", verdicts(outcome), tests, changed)
    terms = (tag("li", tag("b", term), f": {meaning}") for term, meaning in _TERMS.items())
    keys = [
        [tag("kbd", "/"), " searches; ", tag("kbd", "↑"), " ", tag("kbd", "↓"), " move through the grid. "],
        ["In a test, ", tag("kbd", "j"), " and ", tag("kbd", "k"), " go to the next and the one before, "],
        ["and ", tag("kbd", "d"), " to the next marked step."],
    ]
    yield tag("footer", tag("ul", terms), tag("p.scripted.keys", keys))
    bar = [
        tag("button", "← Previous", type="button", data_do="previous", aria_keyshortcuts="k"),
        tag("button", "Next →", type="button", data_do="next", aria_keyshortcuts="j"),
        tag("span.faint", id="position"),
        tag("button", "Close", type="button", data_do="close"),
    ]
    yield tag("dialog", tag("div.bar", bar), tag("div", id="sheet", tabindex=0, role="document"))
