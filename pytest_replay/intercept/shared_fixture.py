"""What becomes of the requests of a fixture that is wider than a function."""

import re

from pytest_replay.cassette.events import Doubt, Effect, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.intercept.bystander import Bystander
from pytest_replay.session.network import Network
from pytest_replay.session.recorder import Problem
from pytest_replay.session.responders.orders import OFFLINE, RECORDING
from pytest_replay.session.session import Session
from pytest_replay.session.setup import Setup
from pytest_replay.upstream.wire import JSON_HEADERS, Action, HttpReply, Request, Send, refusal

_DOCKER = re.compile(r"/v1\.\d\d/(build|containers|exec|images|networks|volumes)\b")  # a container must really start


class _SharedFixture(Bystander):
    def refuse_transport(self, what: str) -> str:
        return ""

    def _acts(self, request: Request, judge: Session) -> bool:
        return judge.acts(request) and not _DOCKER.search(request.url)


class SharedSetUp(_SharedFixture):
    """From the fixture's first model call or write on, its requests are those of the test's `run`.

    With no run, or one whose golden is older and lacks them, they are only seen.
    """

    def __init__(self, name: str, run: Session | None, network: Network) -> None:
        super().__init__(Setup(Contract(), RECORDING, network=network))
        self._name, self._test_run, self._has_asked = name, run, False
        self.is_recorded = bool(run and run.setup.thorough)
        if run and self.is_recorded:
            self.setup, self.effects = run.setup, run.effects
        self._effects_before = self._effects()

    def _effects(self) -> int:
        recorder = (self._test_run if self._test_run and self.is_recorded else self).recorder
        return sum(isinstance(event, Effect) for event in recorder.events())

    @property
    def has_acted(self) -> bool:
        return self._has_asked or self._effects() > self._effects_before

    def route(self, request: Request) -> Action:
        run = self._test_run
        acts = self._acts(request, run or self)
        self._has_asked |= acts
        if run and self.is_recorded and self._has_asked and not _DOCKER.search(request.url):
            return run.route(request)
        if run and acts and run.setup.calls_out and run.setup.swap:
            return refusal(run.recorder.refuse(Problem("error", lacking(self._name))))
        return Send()


class SharedTearDown(_SharedFixture):
    """Holds its writes back. On loopback it may be stopping its own server, unless its set-up `has_acted`."""

    def __init__(self, network: Network, *, has_acted: bool) -> None:
        super().__init__(Setup(Contract(), OFFLINE, recorded=[Run()], network=network))
        self._has_acted = has_acted

    def route(self, request: Request) -> Action:
        is_write = self._acts(request, self) and not self.is_model_call(request)
        is_held = is_write and (self._has_acted or not self.is_local(request.host))
        return HttpReply(200, JSON_HEADERS, b"{}") if is_held else Send()


def lacking(fixture: str) -> str:
    return (
        f"the golden is older, and lacks the model calls or writes of the shared fixture {fixture}, so they can be "
        f"neither replayed nor swapped. Record it again with --replay-rerecord"
    )


def note_lacking(run: Session, fixture: str) -> None:
    run.recorder.note(lacking(fixture))
    run.recorder.doubt(Doubt(lacking(fixture), "swap"))
