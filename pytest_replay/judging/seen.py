"""Counts what a verdict rests on."""

from collections.abc import Iterable
from dataclasses import astuple

from pytest_replay.cassette.events import Effect, Exchange, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.reads import is_read
from pytest_replay.dialects.swaps import touches
from pytest_replay.judging.result import Seen


def seen_in(run: Run, contract: Contract, *, swapped: bool, held: bool) -> Seen:
    """For a classified run. `swapped` and `held` say whether its swap was applied, and its writes held back."""
    swap, chats = run.swap if swapped else None, run.chats
    return Seen(
        model_calls=len(chats),
        swapped=sum(touches(swap, [Run((call,))]) for call in chats) if swap else 0,
        commits=len(run.commits),
        writes_held=len(run.of(Effect)) + sum(not is_read(each, contract) for each in run.of(Exchange)) if held else 0,
        processes=len(run.programs),
    )


def total(counts: Iterable[Seen]) -> Seen:
    return Seen(*map(sum, zip(*map(astuple, counts), strict=True)))
