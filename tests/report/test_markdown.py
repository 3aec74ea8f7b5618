"""The Markdown report, as GitHub's own parser renders it."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import cmarkgfm
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay.judging.gates.suite import Shard, outcome_of
from pytest_replay.judging.result import Departure, Difference, Result
from pytest_replay.report.data import report_data
from pytest_replay.report.markdown import render
from pytest_replay.report.text import safe
from tests.report.samples import compared, support
from tests.scripts import LOOK, refund, write_test

TRICKS = [
    *("@octocat", "#12", "GH-12", "a/b#1", ":x:", "www.example.com", "http://example.com", "a@example.com", "deadbeef"),
    *("|", "\\|", "\\", "`", "``", "```", "~~~", "**b**", "_i_", "$x$", "[a](b)", "![a](b)", "[^1]", "&amp;", "# h"),
    *(
        "<img src=x>",
        "</details>",
        "</code>",
        "<!--",
        "\n",
        "\n\n",
        "\r",
        " ",
        "\t",
        "\x1b[2J",
        "\x9b",
        "\u202e",
        "\ud800",
    ),
]


class Page(HTMLParser):
    """`prose` is the text in which GitHub looks for mentions, references and emoji."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.code, self.prose, self._inside = [], [], "", False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=cmarkgfm.Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attributes):
        self._inside = tag == "code"
        self.tags += [tag] * (not self._inside)

    def handle_endtag(self, tag):
        self._inside = False

    def handle_data(self, text):
        if self._inside:
            self.code.append(text)
        else:
            self.prose += text


def report(results, names=("new",), **options):
    return render(report_data(outcome_of(results, names, **options)))


def saying(text):
    changed = Difference("changed", text, text, "a", text, allowed=text)
    departure = Departure("proposer", 1, text, text)
    result = Result(
        f"t.py::t{text}", text, "diverged", 1, 1, differences=(changed,), departure=departure, notes=(text,)
    )
    return report([result], [text], unfinished=f"Stopped by {text}")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(TRICKS), min_size=1, max_size=4).map("".join))
def test_any_text_stays_text(text):
    markdown = saying(text)
    page = Page(markdown)
    assert page.tags == Page(saying("plain")).tags
    assert not re.search(r"[@#$<>|\\`*_&\[\]~]|:\w+:|www\.|GH-|\bdeadbeef\b", page.prose)
    assert page.code.count(safe(text)) >= 3  # the candidate's name: in its verdict, its row and its heading
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", markdown.encode().decode())


def failure(number, verdict="diverged", commit="refund"):
    differences = tuple(Difference("changed", commit, f"field{n}", "é" * 500, "😀") for n in range(60))
    return Result(f"t.py::test_{number:04}", "new", verdict, 1, differences=differences * (verdict == "diverged"))


def test_one_cause_reads_as_one_wherever_in_a_list_it_falls():
    places = [Difference("changed", "book", f"flights.{n % 3}.date", "May", "June") for n in range(40)]
    results = [Result(f"t.py::t{n}", "new", "diverged", differences=(each,)) for n, each in enumerate(places)]
    assert re.findall(r"\| `(changed .*?)` \| (\d+)", report(results)) == [("changed book.flights.*.date", "40")]


def test_a_large_report_fits_a_comment_and_keeps_the_worst():
    rule = Result("t.py::test_rule", "new", "diverged", differences=(Difference("rule", "pay", rule="Once(pay)"),))
    results = [*(failure(n, "error") for n in range(100)), *map(failure, range(100, 400)), failure(400, commit="mail")]

    markdown = report([*results, rule])

    assert 50_000 < len(markdown.encode()) <= 60_000
    shown = re.findall(r"<summary>\w+ <code>t.py::test_(\w+)", markdown)
    assert shown[:4] == ["rule", "0100", "0400", "0101"]  # each cause once, before any repeats
    assert f"Cut to fit: {402 - len(shown)} tests not shown" in Page(markdown).prose
    assert markdown.count("<details") == markdown.count("</details>")
    assert "302 diverged, 100 error" in markdown


def test_very_many_candidates_fit_too_with_those_that_fail_first():
    names = [f"{'😀' * 100}{number}" for number in range(300)]
    markdown = report([*(Result("t.py::t", name, "same") for name in names), failure(1)], [*names, "new"])
    assert len(markdown.encode()) <= 60_000
    assert markdown.startswith("## Replay report\n\n**❌ fails** `new`")


def test_only_a_whole_suite_passes():
    same = [Result("t.py::t", "new", "same")]
    assert "✅ passes" in report(same)
    for markdown in (report(same, unfinished="Stopped."), report(same, shard=Shard(1, 2, "")), report([])):
        assert "no answer" in markdown
        assert "passes" not in markdown


def test_a_pass_that_shows_little_has_no_tick():
    same, expected = Result("t.py::t", "new", "same"), Result("t.py::x", "new", "error", expected=True)
    tiny = compared([support(), support()], [support(1), support(1)], gate="statistical")
    for markdown, reason in [
        (report([same], skipped={"new": 4}), "pytest skipped 4 marked tests"),
        (report([same], other_failures=1), "1 test with no marker failed"),
        (report([expected]), "every test failed"),
        (report([tiny]), "the gate could not have failed"),
    ]:
        assert "⚠️ weak pass" in markdown and reason in markdown and "shipping" not in markdown
    assert "✅ passes" in report([same, expected])


def test_a_suite_that_fails_alone_ends_with_a_command():
    unproven = compared([support()] * 3, [support(1)] * 2, gate="statistical")
    results, advice = [replace(unproven, id=str(n)) for n in range(9)], {"new": ["To look: pytest -k @team"]}
    assert "To look: pytest -k @team\n" in Page(report(results, advice=advice)).code
    assert "To look" not in report([failure(1)], advice=advice)


def test_a_real_comparison_in_each_format(project, provider):
    text = "@octocat | <b>hi</b> \x1b[31m\x9b"
    provider.scripts["old"], provider.scripts["new"] = [LOOK, refund(25), "Done"], [LOOK, refund(text), "Done"]
    write_test(project)
    project.record()

    outcome = project.pytest("--replay-model=new", "--replay-report=out/r.md", "--replay-report=out/r.json")

    markdown, data = ((project.folder / f"out/r.{suffix}").read_text() for suffix in ("md", "json"))
    page = Page(markdown)
    assert "Do not ship yet" in page.prose
    assert "changed issue_refund.amount" in page.code
    assert outcome.next_command()[-1] in page.code[-1]
    assert "@octocat" not in page.prose
    assert not re.search("[\x1b\x9b]", markdown + data + outcome.text)
    assert json.loads(data)["tests"][0]["differences"][0]["candidate"] == text


def test_a_secret_on_the_command_line_stays_out_of_the_advice():
    advice = ("Again: pytest --replay-api-base=http://ci:hunter2pass@127.0.0.1:1/v1 -k sk-Abc123def456ghi789jkl012",)
    data = report_data(outcome_of([replace(failure(1), advice=advice)], ["new"], advice={"new": advice}))
    assert not re.search("hunter2pass|sk-Abc123", json.dumps(data))
    assert "--replay-api-base=http://" in data["tests"][0]["advice"][0]
