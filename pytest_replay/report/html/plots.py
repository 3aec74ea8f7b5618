"""The page's plots. They are SVG laid out in percentages, so they fit any width and their text keeps its size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from pytest_replay.formats.wording import listed, plural
from pytest_replay.judging.gates.figures import Figures
from pytest_replay.judging.result import Result
from pytest_replay.report.html.labels import anchor, counted, rank, signed, status_of, title
from pytest_replay.report.html.markup import Html, tag, unseen

_MOST_TILES = 120
_CELLS = 7  # grid cells per 100% on each axis; the tests in one cell share a point


def _at(share: float) -> str:
    return f"{100 * min(max(share, 0), 1):.2f}%"


def bar(share: float, tone: str) -> Html:
    parts = tag("rect.track", width="100%", height=8, rx=4), tag("rect.fill", width=_at(share), height=8, rx=4)
    return tag(f"svg.bar.{tone}", parts, height=8, aria_hidden="true")


def verdict_plot(results: Sequence[Result]) -> Html:
    """A tile for each test, or a stacked bar if there are many. The counts beside it say the same in words."""
    if len(results) <= _MOST_TILES:
        return tag("div.tiles", map(_tile, sorted(results, key=rank)), aria_hidden="true")
    parts, start = [], 0.0
    for status, count in counted(results).items():
        parts.append(tag(f"rect.{status.tone}", x=_at(start), width=_at(count / len(results)), height=28))
        start += count / len(results)
    return tag("svg.stack", parts, height=28, aria_hidden="true")


def _tile(result: Result) -> Html:
    status = status_of(result)
    hint = f"{title(result.id)}: {status.name}"
    return tag(f"a.{status.tone}", status.sign, href=f"#{anchor(result)}", title=hint, tabindex=-1)


def excess_plot(figures: Figures, tone: str) -> Html:
    """Two bars: the golden's noise, and the candidate's distance from the golden. The difference is the excess."""
    noise, apart = figures.noise, figures.noise + figures.excess
    low, high = (_at(noise + end) for end in figures.interval)
    parts = [
        tag("text", "Two golden runs differ ", tag("tspan.figure", f"{noise:.1%}"), " of the time", y=20),
        tag("rect.track", y=30, width="100%", height=34, rx=3),
        tag("rect.noise", y=30, width=_at(noise), height=34),
        tag("text", "Candidate and golden differ ", tag("tspan.figure", f"{apart:.1%}"), " of the time", y=96),
        tag("rect.track", y=106, width="100%", height=34, rx=3),
        tag("rect.noise", y=106, width=_at(min(noise, apart)), height=34),
        tag("rect.fill", x=_at(noise), y=106, width=_at(figures.excess), height=34),
        tag("line.zero", x1=_at(noise), x2=_at(noise), y1=106, y2=170),
        tag("line.interval", x1=low, x2=high, y1=157, y2=157),
        *(tag("line.interval", x1=end, x2=end, y1=151, y2=163) for end in (low, high)),
        tag("circle.mean", cx=_at(apart), cy=157, r=4),
        tag("text.tick", "0%", y=188),
        tag("text.tick", "50%", x="50%", y=188, text_anchor="middle"),
        tag("text.tick", "100%", x="100%", y=188, text_anchor="end"),
    ]
    label = f"Two golden runs differ {noise:.1%} of the time. Candidate and golden differ {apart:.1%} of the time."
    return tag(f"svg.plot.{tone}", parts, height=192, role="img", aria_label=label)


def scatter_plot(results: Sequence[Result], figures: Figures) -> Html:
    """Each test's excess against its noise, and the suite's mean with its interval."""
    points: dict[tuple[int, int], list[tuple[Result, float, float]]] = defaultdict(list)
    for result in results:
        if sample := result.evidence and result.evidence.sample:
            noise, excess = sample.noise, sample.excess
            points[round(noise * _CELLS), round(excess * _CELLS)].append((result, noise, excess))
    excesses = [excess for found in points.values() for _, _, excess in found]
    floor = -1.0 if min(*excesses, figures.interval[0]) < -0.5 else -0.5

    def y(excess: float) -> float:
        return round(14 + 216 * (1 - min(excess, 1)) / (1 - floor), 1)

    def marks() -> Iterator[Html]:
        for level in (each / 2 for each in range(int(2 * floor), 3)):
            yield tag("line.rule" if level else "line.zero", x1=0, x2="100%", y1=y(level), y2=y(level))
            yield tag("text.tick", signed(level, 0) if level else "0", x=-16, y=y(level) + 4, text_anchor="end")
        for share in (0, 0.5, 1):
            yield tag("text.tick", f"{share:.0%}", x=_at(share), y=250, text_anchor="middle")
        yield tag("text.tick", "noise: how often the test's golden runs differ", x="46%", y=268, text_anchor="middle")
        for found in sorted(points.values(), key=len, reverse=True):
            noise, excess = fmean(each[1] for each in found), fmean(each[2] for each in found)
            yield _point([each[0] for each in found], noise, excess, y(excess))
        x, (low, high) = _at(figures.noise), figures.interval
        yield tag("line.interval", x1=x, x2=x, y1=y(low), y2=y(high))
        yield tag("rect.mean", x=x, y=y(figures.excess) - 4, width=8, height=8, transform="translate(-4)")

    above, below = sum(each > 0 for each in excesses), sum(each < 0 for each in excesses)
    label = (
        f"Of {plural(len(excesses), 'test')}, {above} differ from the golden more than their noise, and {below} less."
    )
    return tag("div.axes", tag("svg.plot", marks(), height=272, aria_hidden="true"), unseen(label))


def _point(results: list[Result], noise: float, excess: float, y: float) -> Html:
    worst, x = min(results, key=rank), _at(noise)
    hint = f"{listed([title(each.id) for each in results])}: noise {noise:.0%}, excess {signed(excess, 0)}"
    parts = [
        tag("title", hint),
        tag("circle", cx=x, cy=y, r=4.5 if len(results) == 1 else 6 + 2 * len(f"{len(results)}")),
    ]
    if results[1:]:
        parts.append(tag("text", str(len(results)), x=x, y=y + 3.5, text_anchor="middle"))
    return tag(f"a.point.{status_of(worst).tone}", parts, href=f"#{anchor(worst)}", tabindex=-1)
