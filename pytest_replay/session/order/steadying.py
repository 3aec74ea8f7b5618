"""Keeps chance out of a cassette's order, where the order means nothing."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_replay.cassette.effects import http_fields
from pytest_replay.cassette.events import Event, Exchange, FunctionCall, ModelCall
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.reads import is_read
from pytest_replay.formats.values import canonical
from pytest_replay.session.scope import Strand


def steady_order(events: Sequence[Event], strands: Mapping[int, Strand], contract: Contract) -> Sequence[int]:
    """The events' slots, with the reads in a row that threads or tasks made sorted by their `strands`."""
    if not strands or any(isinstance(event, FunctionCall) and event.inner for event in events):
        return range(len(events))
    reads = {s: e for s in strands if s < len(events) and isinstance(e := events[s], Exchange) and is_read(e, contract)}
    order: list[int] = []
    for are_reads, grouped in itertools.groupby(range(len(events)), reads.__contains__):
        row = list(grouped)
        # Equal requests are answered in the order in which they were asked.
        are_distinct = are_reads and len({canonical(http_fields(reads[slot])) for slot in row}) == len(row)
        order += sorted(row, key=strands.__getitem__) if are_distinct else row
    return order


def with_strands(events: Sequence[Event], strands: Mapping[int, Strand]) -> list[Event]:
    """Model calls that only their strands may tell apart say which that was."""
    alike, marked = defaultdict(list), list(events)
    for slot in strands:
        if 0 <= slot < len(events) and isinstance(call := events[slot], ModelCall):
            endings = [value[-1:] for value in call.request.values() if isinstance(value, list)]
            alike[canonical(endings)].append((slot, call))
    for calls in (each for each in alike.values() if len({strands[slot] for slot, _ in each}) > 1):
        for slot, call in calls:
            marked[slot] = replace(call, strand=strands[slot])
    return marked
