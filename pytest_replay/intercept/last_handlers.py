"""Calls, after the last test, the exit handlers that could not be called sooner. A write in one is a fault."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_replay.cassette.effects import effect_of, request_line
from pytest_replay.cassette.events import Exchange, Run
from pytest_replay.contract.reads import is_read
from pytest_replay.intercept.guard import guarding
from pytest_replay.intercept.tasks.at_exit import POSTPONED, call_handler
from pytest_replay.session.responders.orders import OFFLINE
from pytest_replay.session.session import Session


def late_writes() -> Iterator[str]:
    while POSTPONED:
        last = POSTPONED.pop()
        session = Session(replace(last.setup, responders=OFFLINE, recorded=[Run()], swap=None))
        with guarding(session), session.body():
            call_handler(session, last.handler)
        for event in session.finish().run.events:
            if (effect := effect_of(event)) and not (
                isinstance(event, Exchange) and is_read(event, last.setup.contract)
            ):
                what = request_line(event) if isinstance(event, Exchange) else effect.name
                yield (
                    f"A marked test left {last.name} to the interpreter's exit, and that writes: {what}. It was held "
                    f"back, and no verdict covers it. Call it in the test, or if it cannot matter, put in the ini "
                    f"file: replay_passthrough = {last.name}"
                )
