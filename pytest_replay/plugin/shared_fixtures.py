"""Class, module and session fixtures that call a model or write.

What one did goes into the cassette of each marked test that uses it. Its value is shared for as long as each test
would have got the same, and otherwise it is torn down, so that pytest sets it up again.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import pytest

from pytest_replay.cassette.events import Effect, Event, Exchange, ModelCall
from pytest_replay.intercept import guard
from pytest_replay.intercept.bystander import standing_by
from pytest_replay.intercept.shared_fixture import SharedSetUp, SharedTearDown, note_lacking
from pytest_replay.plugin import internals
from pytest_replay.session.network import Network
from pytest_replay.session.recorder import Recorder
from pytest_replay.session.session import Session
from pytest_replay.session.setup import Setup


@dataclass
class _Value:
    """One set-up of a fixture. `setup` is that of the run which logged its requests, in those `slots`."""

    request: Any
    setup: Setup | None = None
    recorder: Recorder | None = None
    slots: slice = field(default_factory=lambda: slice(0))
    has_acted: bool = False
    holds_teardown: bool = False
    is_whole: bool = False  # whether it ended well, and was asked for by name
    users: set[str] = field(default_factory=set)

    @property
    def events(self) -> list[Event]:
        logged = self.recorder.events()[self.slots] if self.recorder else ()
        return [event for event in logged if isinstance(event, ModelCall | Exchange | Effect)]

    @property
    def is_real(self) -> bool:
        return self.setup is None or not (self.setup.holds_back_writes or self.setup.swap)

    def fits(self, test: str, setup: Setup | None) -> bool:
        if setup is None or not setup.thorough:
            return self.is_real
        if self.setup is None:
            return False
        if not setup.calls_out:
            return all(event in setup.recorded[0].events for event in self.events)
        # A test's second run must be as independent as its first.
        is_like = self.setup.responders == setup.responders and (self.setup.swap or None) == (setup.swap or None)
        return is_like and test not in self.users


class SharedFixtures:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._values: dict[pytest.FixtureDef[Any], _Value] = {}
        self._of_marked: set[str] | None = None

    def drop_unfit(self, item: pytest.Item, setup: Setup | None) -> None:
        """Before a run, or an unmarked test."""
        for fixture, value in reversed(list(self._values.items())):
            is_used = internals.uses(item, fixture)
            value.holds_teardown &= setup is not None or not is_used or value.has_acted
            if not value.has_acted or (value.is_whole and not is_used):
                continue
            if not (value.is_whole and _has_its_param(item, fixture, value) and value.fits(item.nodeid, setup)):
                fixture.finish(value.request)

    def lend(self, item: pytest.Item, run: Session) -> None:
        """At a run's start, gives it what the fixtures that it shares have done."""
        for fixture, value in list(self._values.items()):
            if not (value.has_acted and internals.uses(item, fixture)):
                continue
            value.users.add(item.nodeid)
            if value.recorder and run.setup.thorough:
                run.recorder.scrubber.learn(value.recorder.scrubber.met())
                run.adopt(value.events)
            else:
                note_lacking(run, fixture.argname)

    @contextmanager
    def setting_up(self, fixture: pytest.FixtureDef[Any], request: Any, run: Session | None) -> Iterator[None]:
        item = internals.item_of(request)
        if str(fixture.func.__module__).startswith(("_pytest.", "pytest_")) or not (run or self._is_wanted(request)):
            with guard.paused() if run else nullcontext():
                yield
            return
        self._values[fixture] = value = _Value(request, users={item.nodeid})
        request.addfinalizer(lambda: self._values.pop(fixture, None))
        request.addfinalizer((tearing_down := ExitStack()).close)
        watcher, first = SharedSetUp(fixture.argname, run, self._network), run.recorder.size if run else 0
        try:
            with guard.paused(), standing_by(watcher):
                yield
            value.is_whole = internals.uses(item, fixture) and not (run and run.recorder.problems)
        finally:
            value.has_acted = watcher.has_acted
            if run and watcher.is_recorded:
                value.holds_teardown = run.setup.holds_back_writes
            if run and watcher.is_recorded and value.has_acted:
                value.setup, value.recorder, value.slots = run.setup, run.recorder, slice(first, run.recorder.size)
            elif run and value.has_acted:
                note_lacking(run, fixture.argname)
            request.addfinalizer(lambda: self._hold(value, tearing_down))  # which runs before its own teardown

    def _hold(self, value: _Value, stack: ExitStack) -> None:
        if value.holds_teardown:
            stack.enter_context(guard.paused())
            stack.enter_context(standing_by(SharedTearDown(self._network, has_acted=value.has_acted)))

    def _is_wanted(self, request: Any) -> bool:
        """Whether a marked test uses a fixture that an unmarked one is the first to ask for."""
        if self._of_marked is None:
            items: Sequence[Any] = request.session.items
            marked = (item for item in items if item.get_closest_marker("replay"))
            self._of_marked = {name for item in marked for name in getattr(item, "fixturenames", ())}
        return request.fixturename in self._of_marked


def _has_its_param(item: Any, fixture: pytest.FixtureDef[Any], value: _Value) -> bool:
    params = item.callspec.params if hasattr(item, "callspec") else {}
    return params.get(fixture.argname) is getattr(value.request, "param", None)
