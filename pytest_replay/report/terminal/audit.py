"""What the audit found, as a terminal shows it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_replay.formats.wording import cut, listed, plural
from pytest_replay.judging.result import Gap, Result
from pytest_replay.report.text import safe, short_name, value_text


def audit_lines(results: Sequence[Result]) -> list[str]:
    return [safe(line) for line in _lines(results)]


def _lines(results: Sequence[Result]) -> Iterator[str]:
    audits = [result.audit for result in results if result.audit]
    # The cases of a corpus share a marker, and so their gaps.
    gaps: dict[str, dict[tuple[str | None, ...], Gap]] = defaultdict(dict)
    unaudited: dict[str, list[str]] = defaultdict(list)
    for result in results:
        for gap in result.audit.gaps if result.audit else ():
            gaps[result.id.partition("[")[0]].setdefault(gap.kind, gap)
        for what in result.audit.unaudited if result.audit else ["anything, as the golden did not replay"]:
            unaudited[what].append(short_name(result))
    seeded, found = sum(audit.seeded for audit in audits), sum(map(len, gaps.values()))
    finding = f"{plural(found, 'kind')} would pass" if found else "none would pass"
    heading = f"audit: {plural(seeded, 'fault')} seeded in {plural(len(audits), 'test')}"
    yield f"{heading}; {finding}" if seeded else heading
    for test, each in gaps.items():
        yield f"  {test}"
        yield from (f"    {gap.fault:<8} {_described(gap)}   {gap.allowed}" for gap in each.values())
    for what, tests in unaudited.items():
        yield f"  not audited in {listed(tests)}: {what}"
    if found:
        yield "  Where one of these matters, narrow what allows it, or add a rule. Before(a, b) fixes one order."


def _described(gap: Gap) -> str:
    if gap.fault == "reorder":
        return f"{gap.other} before {'an earlier ' if gap.other == gap.commit else ''}{gap.commit}"
    if gap.fault != "change":
        return gap.commit
    return f"{gap.commit}.{gap.path}   {cut(value_text(gap.golden), 40)} -> {cut(value_text(gap.candidate), 40)}"
