"""Several candidates side by side: each one's decision, divergence, cost and time."""

from collections import Counter
from collections.abc import Iterator

from pytest_replay.judging.gates.suite import CandidateOutcome
from pytest_replay.report.html.effort import measure, summed
from pytest_replay.report.html.labels import Tone, mark, signed, status_of
from pytest_replay.report.html.markup import Html, tag


def overview_card(candidate: CandidateOutcome, number: int, tone: Tone, headline: str) -> Html:
    facts = (
        [tag("dt", label), tag("dd", tag("b", value), " ", tag("span.faint", beside))]
        for label, value, beside in _facts(candidate)
    )
    parts = tag("span.name", candidate.name), tag("strong", mark(tone), headline), tag("dl", facts)
    return tag("li", tag(f"a.card.{tone}", parts, href=f"#candidate-{number}", data_name=candidate.name))


def _facts(candidate: CandidateOutcome) -> Iterator[tuple[str, str, str]]:
    """Each is a label, a figure and what to read it against."""
    counts = Counter(
        "not judged" if status.tone == "warn" else status.name for status in map(status_of, candidate.results)
    )
    others = ", ".join(f"{counts[name]:,} {name}" for name in ("failed", "unproven", "not judged") if counts[name])
    yield "Diverged", f"{counts['diverged']:,} of {len(candidate.results):,}", others and f"({others})"
    if figures := candidate.figures:
        yield "Excess", signed(figures.excess), f"noise {figures.noise:.1%}"
    golden, own = candidate.efforts
    if own and candidate.name != "offline":
        for label, name in (("Cost", "usd"), ("Time", "seconds")):
            old, new = measure(name, golden, own, summed(candidate))
            yield label, new, f"golden {old}" if golden else ""
