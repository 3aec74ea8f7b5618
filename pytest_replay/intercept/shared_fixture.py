"""What becomes of the requests of a fixture that is wider than a function."""

import re
from collections.abc import Container

from pytest_replay.cassette.events import Doubt, Effect, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.formats.values import parse_object
from pytest_replay.intercept.bystander import Bystander, Onlooker
from pytest_replay.intercept.children.processes import listening_ports
from pytest_replay.session.network import Network
from pytest_replay.session.recorder import Problem
from pytest_replay.session.responders.orders import OFFLINE, RECORDING
from pytest_replay.session.session import Session
from pytest_replay.session.setup import Setup
from pytest_replay.session.taps import Ending
from pytest_replay.upstream.wire import JSON_HEADERS, Action, HttpReply, Request, Send, refusal

_DOCKER = re.compile(r"/v1\.\d\d/(build|containers|exec|images|networks|volumes)\b")  # a container must really start


class _SharedFixture(Bystander):
    """`older_ports` were listened on before the suite's first shared fixture."""

    def __init__(self, setup: Setup, older_ports: Container[int]) -> None:
        super().__init__(setup)
        self._older_ports = older_ports

    def refuse_transport(self, what: str) -> str:
        return ""

    def _is_own(self, request: Request) -> bool:
        """Whether it starts a container, or goes to a server that the suite has started."""
        is_new = self.is_local(request.host) and request.port not in self._older_ports
        is_own = _DOCKER.search(request.url) or (is_new and request.port in listening_ports())
        return bool(is_own) and not self.is_model_call(request)


class SharedSetUp(_SharedFixture):
    """From the fixture's first model call or write on, its requests are those of the test's `run`.

    With no run, or one whose golden is older and lacks them, they are only seen.
    """

    def __init__(self, name: str, run: Session | None, network: Network, older_ports: Container[int]) -> None:
        super().__init__(Setup(Contract(), RECORDING, network=network), older_ports)
        self._name, self._test_run = name, run
        self.has_asked = False
        self.is_recorded = bool(run and run.setup.thorough)
        if run and self.is_recorded:
            self.setup, self.effects = run.setup, run.effects
        self._effects_before = self._effects()

    def _effects(self) -> int:
        recorder = (self._test_run if self._test_run and self.is_recorded else self).recorder
        return sum(isinstance(event, Effect) for event in recorder.events())

    @property
    def has_acted(self) -> bool:
        return self.has_asked or self._effects() > self._effects_before

    def route(self, request: Request) -> Action:
        run = self._test_run
        if self._is_own(request):
            return Send()
        acts = (run or self).acts(request)
        self.has_asked |= acts
        if run and self.is_recorded and self.has_asked:
            run.recorder.scrubber.learn(self.recorder.scrubber.met())
            return run.route(request)
        if run and acts and run.setup.calls_out and run.setup.swap:
            return refusal(run.recorder.refuse(Problem("error", lacking(self._name))))
        timeline = self._run.timeline
        return Send(None if acts else Onlooker(self._learn, set(), timeline, timeline.ask(), stream=True))

    def _learn(self, ending: Ending) -> None:
        """A token that it reads may turn up in what is stored."""
        self.recorder.learn_cookies(ending.answer)
        with self.recorder.lock:
            self.recorder.scrubber.value(parse_object(ending.answer.content))
            self.recorder.scrubber.learn_from_fields()


class SharedTearDown(_SharedFixture):
    """Holds its writes back. On loopback it may be stopping its own server, unless its set-up `has_acted`."""

    def __init__(self, network: Network, older_ports: Container[int], *, has_acted: bool) -> None:
        super().__init__(Setup(Contract(), OFFLINE, recorded=[Run()], network=network), older_ports)
        self._has_acted = has_acted

    def route(self, request: Request) -> Action:
        is_write = self.acts(request) and not (self.is_model_call(request) or self._is_own(request))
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
