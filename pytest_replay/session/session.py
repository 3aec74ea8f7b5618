"""One run in progress: decides what becomes of each request, and collects the run."""

import ipaddress
import types
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from pytest_replay.cassette.events import FunctionCall, ModelCall, Run, Swap, ToolResult
from pytest_replay.contract.functions import Target
from pytest_replay.contract.volatile import UUID, Patterns, uuid_key
from pytest_replay.dialects.base import detect
from pytest_replay.errors import ReplayError
from pytest_replay.judging.diff.volatile import Sightings
from pytest_replay.session import side_traffic
from pytest_replay.session.effects import Effects
from pytest_replay.session.event_logs import Logs
from pytest_replay.session.failures import Failures
from pytest_replay.session.model_log import ModelLog
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.redacted_requests import RedactedRequests
from pytest_replay.session.request_parser import RequestParser
from pytest_replay.session.responder import RunState
from pytest_replay.session.router import Router
from pytest_replay.session.scope import scoped
from pytest_replay.session.setup import Setup
from pytest_replay.session.watches import Watch
from pytest_replay.upstream.playback.recorded_run import Playback
from pytest_replay.upstream.wire import Action, Request, Send, refusal


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return host.lower().rstrip(".").rpartition(".")[2] in ("", "localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Captured:
    run: Run
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Observation:
    """`around` is entered for the call. If `target` is not to run, the caller gets its `returns`."""

    target: Target
    around: AbstractContextManager[None]


class Session:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.recorder = recorder = Recorder(setup.contract)
        self.logs = Logs(recorder, setup.recorded[0] if setup.recorded else None)
        self.effects = Effects(recorder, setup.recorded[0] if setup.recorded else Run())
        self.watches: list[Watch] = []
        self._parser = RequestParser()
        self._functions = {target.function: target for target in setup.functions}
        playbacks = [Playback(run, recorder.sightings) for run in setup.recorded]
        self._run = RunState(
            recorder=recorder,
            network=setup.network,
            swap=setup.swap,
            playbacks=playbacks,
            model_log=ModelLog(recorder),
            failures=Failures(recorder),
            redacted=RedactedRequests(recorder, playbacks, is_live=setup.calls_out),
            callers=setup.callers,
            calls_out=setup.calls_out,
            holds_back_writes=setup.holds_back_writes,
        )
        self._router = Router(self._run, setup.responders, setup.max_calls)

    def route(self, request: Request) -> Action:
        self.recorder.learn_credentials(request)
        body = self._parser.parse(request.content) if request.method == "POST" else None
        if body is not None and (dialect := detect(request.url, body)):
            self.recorder.setting_up = False
            return self._router.model_call(request, dialect, body)
        if request.headers.get("upgrade", "").lower() == "websocket":
            path = urlsplit(request.url).path
            reason = self.refuse_websocket(request.host, path) or self.refuse_socket(request.host, request.port)
            return refusal(reason) if reason else Send()
        return Send() if self.setup.network.passes(request.host, request.port) else self._router.other(request)

    def refuse_socket(self, host: str, port: object) -> str | None:
        """Why a connection that no HTTP client of ours opened may not be made, if it may not."""
        if self.setup.network.passes(host, port) or is_loopback(host):
            return None
        if side_traffic.is_model_host(host):
            return self.refuse_transport(f"a connection to {host} from a client that we do not intercept")
        if not self.setup.holds_back_writes:
            self.recorder.note(f"the connection to {host}:{port} is not recorded, and later runs will refuse it")
            return None
        message = (
            f"a connection to {host}:{port} was refused: it is not HTTP or SMTP through a client that we "
            f"intercept, so it cannot be replayed. If it is safe to repeat, such as a test database, put in the "
            f"ini file: replay_passthrough = {host}"
        )
        return self.recorder.refuse(Problem("error", message))

    def refuse_websocket(self, host: str, path: str) -> str | None:
        if side_traffic.is_model_socket(host, path):
            return self.refuse_transport(f"a WebSocket to {host}{path.partition('?')[0]}")
        return None

    def refuse_transport(self, what: str) -> str:
        message = (
            f"a model call over {what} can be neither recorded nor compared, so it was not made. "
            f"Have the client use plain HTTP in tests; docs/providers.md lists what works"
        )
        return self.recorder.refuse(Problem("error", message))

    def observe(self, function: types.FunctionType, arguments: dict[str, Any]) -> Observation | None:
        target = self._functions.get(function)
        return Observation(target, self._calling(target, arguments)) if target else None

    @contextmanager
    def _calling(self, target: Target, arguments: dict[str, Any]) -> Iterator[None]:
        __tracebackhide__ = True
        fields = self.recorder.fields(arguments, f"the arguments of {target.watched.name}")
        call = FunctionCall(function=target.watched.identity, arguments=fields, **self.recorder.place())
        slot = self.recorder.add(call)
        try:
            with scoped(self.recorder, in_commit=True):
                yield
        except BaseException as error:
            self.recorder.amend(slot, replace(call, error=f"{type(error).__name__}: {error}".removesuffix(": ")))
            raise

    @contextmanager
    def body(self) -> Iterator[None]:
        """The test's body, which alone makes commits."""
        with self.reporting():
            for watch in self.watches:  # rows that later fixtures added are not the test's doing
                watch.restart()
        self.recorder.learn_environment()
        self.recorder.phase = "call"
        try:
            yield
        finally:
            self.recorder.learn_environment()
            with self.reporting():
                for watch in self.watches:
                    for commit in watch.commits(self.logs.of_row):
                        self.recorder.add(commit)
            self.recorder.phase = "teardown"

    @contextmanager
    def reporting(self, *, and_raise: bool = False) -> Iterator[None]:
        try:
            yield
        except ReplayError as error:
            self.recorder.report(Problem("error", str(error)))
            if and_raise:
                raise

    def so_far(self) -> Run:
        setup = self.setup
        return Run(
            events=self.recorder.events(),
            swap=setup.swap or None,
            functions={target.watched.identity: target.watched.name for target in setup.functions},
            watches=tuple(watch.name for watch in self.watches),
        )

    def finish(self) -> Captured:
        for tap in list(self._run.open_replies):
            tap.end()
        self._run.model_log.mark_last()
        self._run.failures.report()
        self._router.finish()
        self.recorder.note_guesses()
        scrub = self.recorder.scrubber.text
        problems = tuple(replace(each, message=scrub(each.message)) for each in self.recorder.problems)
        run = self.so_far()
        run = replace(run, minted=self._uuids_shown_in(run))
        if run.swap:
            prompts = (text and scrub(text) for text in (run.swap.prompt, run.swap.old_prompt))
            run = replace(run, swap=Swap(run.swap.models, *prompts))
        return Captured(run, problems, tuple(map(scrub, self.recorder.notes)))

    def _uuids_shown_in(self, run: Run) -> dict[str, str]:
        """Those of the UUIDs that the run made which its events show."""
        if not (made := self.recorder.uuids):
            return {}
        # SDKs make a UUID for each call. A request that matched the golden's exactly holds no new one.
        exact = not (self.setup.calls_out or self.setup.contract.volatile)
        events = [each for each in run.events if not (exact and isinstance(each, ModelCall | ToolResult))]
        shown = map(uuid_key, Sightings(Patterns([UUID]), self.setup.contract).add(events).generated)
        return {value: made[value] for value in shown if value in made}
