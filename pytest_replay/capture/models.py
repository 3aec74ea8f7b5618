"""Decides who answers each of a run's model calls: the cassette, a provider, or nobody."""

from dataclasses import replace

from pytest_replay.capture.live_models import LiveModels
from pytest_replay.capture.model_log import ModelLog
from pytest_replay.capture.recorder import Problem, Recorder
from pytest_replay.capture.setup import Setup
from pytest_replay.capture.taps import Collector
from pytest_replay.cassette.events import ModelCall, Response
from pytest_replay.cassette.values import Json
from pytest_replay.compare.entries import without_loopback_port
from pytest_replay.dialects.base import Dialect, read_request
from pytest_replay.dialects.neutral import Chat
from pytest_replay.errors import ReplayError
from pytest_replay.upstream.playback import Playback
from pytest_replay.upstream.reroute import error_answer
from pytest_replay.upstream.rewriting import rewritten
from pytest_replay.upstream.wire import Action, Answer, Request

# A reply that is not an outage, so that SDKs do not retry it.
_REFUSED = 400


class Models:
    def __init__(self, setup: Setup, recorder: Recorder, playback: Playback | None, open: set[Collector]) -> None:
        self._setup, self._recorder, self._playback = setup, recorder, playback
        self._log = ModelLog(recorder)
        self._live = LiveModels(setup, recorder, self._log, open)
        self._calls = 0
        self.results = self._log.results

    def route(self, request: Request, dialect: Dialect, body: dict[str, Json]) -> Action:
        recorder = self._recorder
        try:
            with recorder.lock:
                asked, chat = self._read(request, dialect, body)
                if problem := self._count(request, dialect):
                    return self._refuse(dialect, problem)
                if self._playback:
                    return self._replay(self._playback, asked, chat, dialect)
                if halted := [each for each in recorder.problems if each.kind != "runaway"]:
                    return self._refuse(dialect, halted[0])  # the run is void, so pay for no more of it
                return self._live.send(request, dialect, body, asked, chat)
        except ReplayError as error:
            return self._refuse(dialect, Problem("error", str(error)))

    def finish(self) -> None:
        self._log.mark_last()
        self._live.finish()

    def _read(self, request: Request, dialect: Dialect, body: dict[str, Json]) -> tuple[ModelCall, Chat]:
        scrubber = self._recorder.scrubber
        url, clean = scrubber.text(without_loopback_port(request.url)), scrubber.request(body)
        chat = read_request(dialect, url, clean)
        asked = ModelCall(
            model=chat.model,
            offered=tuple(tool.name for tool in chat.tools),
            embedding=dialect.embedding,
            dialect=dialect.name,
            url=url,
            headers=scrubber.value(self._setup.network.matched_headers(request)),
            request=clean,
            response=Response(0),
            **self._recorder.place(),
        )
        return asked, chat

    def _count(self, request: Request, dialect: Dialect) -> Problem | None:
        self._calls += not (self._live.is_retry(request) or dialect.embedding)
        most = self._setup.max_calls
        if most is not None and self._calls > most:
            return Problem("runaway", f"The run was stopped after {most} model calls, far past the golden's.")
        return None

    def _refuse(self, dialect: Dialect, problem: Problem) -> Answer:
        return error_answer(dialect, _REFUSED, self._recorder.refuse(problem))

    def _replay(self, playback: Playback, asked: ModelCall, chat: Chat, dialect: Dialect) -> Answer:
        found = playback.model_call(asked)
        if found is None:
            # Only the first miss is explained: the later ones follow from it.
            first = next((each for each in self._recorder.problems if each.kind == "stale"), None)
            if first is None:
                miss = playback.model_miss(asked)
                which = "An embedding call" if asked.embedding else f"Model call {self._calls}"
                first = Problem("stale", f"{which} is not in the cassette. {miss.detail}", miss.volatile)
            return self._refuse(dialect, first)
        self._log.add(replace(found, url=asked.url, request=asked.request, event=asked.event, phase=asked.phase), chat)
        response = rewritten(found, self._recorder.with_tmp_path).response
        return Answer(response.status, response.headers, response.body.content())
