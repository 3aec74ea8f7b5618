"""How the page names a verdict, a test and a figure. No meaning rests on colour alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias
from urllib.parse import quote

from pytest_replay.judging.result import Result
from pytest_replay.report.html.markup import Content, Html, tag

Tone: TypeAlias = Literal["bad", "warn", "unsure", "quiet", "good"]


@dataclass(frozen=True)
class Status:
    name: str
    tone: Tone
    sign: str
    meaning: str


STATUSES = (  # the worst first
    Status("diverged", "bad", "≠", "Its commits are beyond tolerance."),
    Status("failed", "bad", "✕", "The test's own assertion failed, or it raised an exception."),
    Status("error", "warn", "!", "It could not be judged. This is not a divergence."),
    Status("stale", "warn", "↻", "The cassette no longer holds what the test asks for, so it could not be judged."),
    Status("unrecorded", "warn", "?", "There is no golden to compare it with."),
    Status("unproven", "unsure", "≈", "It differs, but not provably more than the golden differs from itself."),
    Status("expected failure", "quiet", "×", "The test is marked to expect this, so it fails nothing."),
    Status("recorded", "good", "●", "A golden was written."),
    Status("same", "good", "✓", "Its commits are within tolerance."),
    Status("unaffected", "quiet", "–", "The swap touches none of this test's requests."),
)
_MARKS = {"good": "✓", "bad": "✕", "warn": "?"}
_BY_NAME = {status.name: status for status in STATUSES}


def status_of(result: Result) -> Status:
    return _BY_NAME["expected failure" if result.expected and not result.passed else result.verdict]


def rank(result: Result) -> tuple[int, float]:
    """Sorts the worst first."""
    return STATUSES.index(status_of(result)), -result.evidence.sample.excess if result.evidence else 0


def counted(results: Iterable[Result]) -> dict[Status, int]:
    found = [status_of(result).name for result in results]
    return {status: count for status in STATUSES if (count := found.count(status.name))}


def sign(status: Status) -> Html:
    return tag(f"span.sign.{status.tone}", status.sign, aria_hidden="true")


def mark(tone: Tone) -> Html:
    """The sign of a candidate's decision."""
    return tag("span.mark", _MARKS[tone], aria_hidden="true")


def badge(status: Status) -> Html:
    return tag(f"span.badge.{status.tone}", sign(status), status.name)


def anchor(result: Result) -> str:
    """The URL fragment that opens a result. It is the same in every report."""
    return "@".join(quote(part, safe="/:[]=,", errors="surrogatepass") for part in (result.id, result.candidate))


def link(result: Result, *content: Content) -> Html:
    return tag("a", *content, href=f"#{anchor(result)}")


def title(test: str) -> str:
    """An imported task may have only a number for a name."""
    return f"task {test}" if test.isdigit() else test.partition("::")[2] or test


def signed(share: float, digits: int = 1) -> str:
    return f"{share:+.{digits}%}".replace("-", "−")
