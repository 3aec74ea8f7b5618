"""Decides who answers each of a run's model calls: the cassette, a provider, or nobody."""

from dataclasses import replace

from pytest_replay.cassette.events import ModelCall, Response
from pytest_replay.cassette.redaction.scrubber import MARK
from pytest_replay.contract.entries import without_loopback_port
from pytest_replay.dialects.base import Dialect, read_request
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json
from pytest_replay.session.live_models import LiveModels
from pytest_replay.session.model_log import ModelLog
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.redacted_requests import IN_ORDER, IN_REPLY
from pytest_replay.session.setup import Setup
from pytest_replay.session.taps import ReplyTap
from pytest_replay.upstream.live.reroute import error_answer
from pytest_replay.upstream.playback.recorded_run import Playback
from pytest_replay.upstream.rewriting import rewritten
from pytest_replay.upstream.wire import Action, HttpReply, Request

# A reply that is not an outage, so that SDKs do not retry it.
_REFUSED = 400
_NO_RESPONSE = Response(0)
_MARK = MARK.encode()


class Models:
    def __init__(self, setup: Setup, recorder: Recorder, playback: Playback | None, open: set[ReplyTap]) -> None:
        self._setup, self._recorder, self._playback = setup, recorder, playback
        self._log = ModelLog(recorder)
        self._live = LiveModels(setup, recorder, self._log, open)
        self._calls = 0
        self.results = self._log.results

    def route(self, request: Request, dialect: Dialect, body: dict[str, Json]) -> Action:
        recorder = self._recorder
        try:
            with recorder.lock:
                asked = self._asked(request, dialect, body)
                if problem := self._count(request, dialect):
                    return self._refuse(dialect, problem)
                if self._playback:
                    return self._replay(self._playback, asked, dialect)
                chat = read_request(dialect, asked.url, asked.request)
                if halted := [each for each in recorder.problems if each.kind != "runaway"]:
                    return self._refuse(dialect, halted[0])  # the run is void, so pay for no more of it
                asked = replace(asked, model=chat.model, offered=tuple(tool.name for tool in chat.tools))
                return self._live.send(request, dialect, body, asked, chat)
        except ReplayError as error:
            return self._refuse(dialect, Problem("error", str(error)))

    def finish(self) -> None:
        self._log.mark_last()
        self._live.finish()
        if self._playback and self._calls > 1 and self._playback.has_lookalike_calls():
            self._recorder.note(f"some model calls seem to {IN_ORDER}")

    def _asked(self, request: Request, dialect: Dialect, body: dict[str, Json]) -> ModelCall:
        """Without its model and tools. Finding those means reading the request, which a replay can do without."""
        scrubber, network = self._recorder.scrubber, self._setup.network
        clean = scrubber.request(body)
        if scrubber.learn_from_fields():
            clean = scrubber.request(body)
        return ModelCall(
            model="",
            embedding=dialect.embedding,
            dialect=dialect.name,
            url=scrubber.text(without_loopback_port(request.url)),
            headers=scrubber.value(network.matched_headers(request)) if network.match_headers else {},
            request=clean,
            response=_NO_RESPONSE,
            **self._recorder.place(),
        )

    def _count(self, request: Request, dialect: Dialect) -> Problem | None:
        self._calls += not (self._live.is_retry(request) or dialect.embedding)
        most = self._setup.max_calls
        if most is not None and self._calls > most:
            return Problem("runaway", f"The run was stopped after {most} model calls, far past the golden's.")
        return None

    def _refuse(self, dialect: Dialect, problem: Problem) -> HttpReply:
        return error_answer(dialect, _REFUSED, self._recorder.refuse(problem))

    def _replay(self, playback: Playback, asked: ModelCall, dialect: Dialect) -> HttpReply:
        recorder = self._recorder
        found = playback.model_call(asked)
        if found is None and recorder.take_for_secrets(playback.unknown_secrets(asked)):
            asked = recorder.scrubbed(asked)
            found = playback.model_call(asked)
        if found is None:
            return self._refuse(dialect, self._stale(playback, asked, dialect))
        self._log.add(found)
        response = (rewritten(found, recorder.with_tmp_path) if recorder.tmp_path else found).response
        content = response.body.content()
        if _MARK in content:
            recorder.note(f"a model's replayed reply {IN_REPLY}")
        return HttpReply(response.status, response.headers, content)

    def _stale(self, playback: Playback, asked: ModelCall, dialect: Dialect) -> Problem:
        """Only the first miss is explained: the later ones follow from it."""
        read_request(dialect, asked.url, asked.request)  # one of the wrong shape is an error, and not stale
        if first := next((each for each in self._recorder.problems if each.kind == "stale"), None):
            return first
        miss = playback.model_miss(asked)
        which = "An embedding call" if asked.embedding else f"Model call {self._calls}"
        return Problem("stale", f"{which} is not in the cassette. {miss.detail}", miss.volatile)
