"""The responders that keep a request from being sent. Each logs a problem, which decides the verdict."""

import json
from collections.abc import Callable
from functools import partial

from pytest_replay.cassette.effects import request_line
from pytest_replay.cassette.events import Exchange, ModelCall
from pytest_replay.contract.entries import http_entry
from pytest_replay.contract.reads import mcp_tool
from pytest_replay.dialects.swaps import as_sent
from pytest_replay.errors import ReplayError
from pytest_replay.session.recorder import Problem
from pytest_replay.session.responder import HttpAsk, ModelAsk, Responder
from pytest_replay.session.side_traffic import SideTraffic, sign_in_answer
from pytest_replay.upstream.playback.recorded_run import Miss
from pytest_replay.upstream.playback.request_forms import request_digest
from pytest_replay.upstream.wire import REFUSED, Action, HttpReply, Request, error_answer, refusal


class HeldWrites(Responder):
    """Keeps from the live responders after it any write that those before it could not answer."""

    holds_back_writes = True

    def write(self, ask: HttpAsk) -> Action:
        raise ReplayError(
            f"{request_line(ask.exchange)} is a new write outside any commit. "
            f"It was not sent, and has no true answer.\n{_undeclared_advice(ask.exchange)}"
        )


class Offline(Responder):
    """Takes every request. What the cassette does not hold makes the test stale."""

    holds_back_writes = True

    def model_call(self, ask: ModelAsk) -> Action:
        call = self.recorder.scrubbed(ask.call)  # looking for it may have brought more secrets to light
        as_sent(call)  # one of the wrong shape is an error, and not stale
        which = "An embedding call" if call.embedding else f"Model call {ask.number}"
        return error_answer(
            ask.dialect, REFUSED, self._stale(call, which, lambda: self.run.playbacks[0].model_miss(call))
        )

    def read(self, ask: HttpAsk, advice: str = "") -> Action:
        miss = partial(self.run.playbacks[0].http_miss, ask.exchange)
        return refusal(self._stale(ask.exchange, request_line(ask.exchange), miss, advice))

    def write(self, ask: HttpAsk) -> Action:
        return self.read(ask, "\n" + _undeclared_advice(ask.exchange))

    def _stale(self, asked: ModelCall | Exchange, what: str, explain: Callable[[], Miss], advice: str = "") -> str:
        """Only the first miss is explained: the later ones follow from it."""
        problem = next((each for each in self.recorder.problems if each.kind == "stale"), None)
        if problem is None:
            miss = explain()
            message = f"{what} is not in the cassette. {miss.detail}" + ("" if miss.volatile else advice)
            problem = Problem("stale", message, miss.volatile, request_digest(asked))
        self.run.pacer.let_go()
        return self.recorder.refuse(problem)

    def side_traffic(self, request: Request, kind: SideTraffic) -> Action:
        if kind == "mcp-session":
            return HttpReply(405 if request.method == "GET" else 200)
        if kind == "sign-in":
            return sign_in_answer(request)
        # Most libraries fall back on a copy on disk, so this is no failure in itself.
        reason = f"a download from {request.host} was refused, as this run is offline"
        self.recorder.note(f"{reason}; if the test needs it, fetch it beforehand or use replay_passthrough")
        return HttpReply(0, content=f"pytest-replay: {reason}".encode())


def _undeclared_advice(asked: Exchange) -> str:
    entry = json.dumps(tool) if (tool := mcp_tool(asked)) else http_entry(asked.method, asked.url)
    return f"If it only looks, add to the marker: reads=[{entry}]. If it acts, list it under commits."
