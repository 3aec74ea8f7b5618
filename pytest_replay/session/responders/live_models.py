"""Sends a run's model calls to their providers, swapped as the candidate asks and within the budget."""

import json
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from pytest_replay.cassette.events import ModelCall, Response, Swap, ToolCall
from pytest_replay.cassette.redaction.secrets import credentials
from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.edits import ModelRequest, edited
from pytest_replay.dialects.neutral import BadReply, Chat, Reply
from pytest_replay.dialects.swaps import as_sent, check_one_model, edits_of, route_of
from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits
from pytest_replay.judging.tool_results import new_results
from pytest_replay.session.failures import too_deep, whole_reply
from pytest_replay.session.order.timeline import Interval
from pytest_replay.session.recorder import Problem
from pytest_replay.session.responder import ModelAsk, Responder, RunState
from pytest_replay.session.taps import Ending, ReplyTap
from pytest_replay.upstream.live.budget import Charge
from pytest_replay.upstream.live.keys import Caller
from pytest_replay.upstream.live.reroute import Rerouted, Rerouter
from pytest_replay.upstream.rewriting import body_of
from pytest_replay.upstream.wire import REFUSED, Action, HttpReply, Send, error_answer


@dataclass
class _Live:
    """A call on its way to a provider."""

    ask: ModelAsk
    call: ModelCall
    charge: Charge
    after: int  # how many replies its event had had when it began
    started: float
    span: Interval


class LiveModels(Responder):
    calls_out = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._rerouter = Rerouter(run.network.api_base, run.network.drop_params, run.recorder.note)
        self._dialects = {call.dialect for each in run.playbacks for call in each.run.of(ModelCall)}
        self._asked_models: set[str] = set()
        self._streams: dict[ReplyTap, Dialect] = {}
        self._rerouting: set[Future[HttpReply]] = set()
        run.model_log.tools.is_streaming = lambda: bool(self._streams)

    def finish(self) -> None:
        if self._rerouting:
            self.recorder.report(Problem("error", "a model call was still under way when the test ended"))

    def _finish_streams_behind(self, chat: Chat) -> None:
        """An application may act on a streamed tool call, and answer it, without reading the stream's end."""
        if self._streams and not all(self.run.model_log.results.knows(call) for call, _ in new_results(chat.messages)):
            wanted = {call.name for call, _ in new_results(chat.messages)}
            for stream, dialect in list(self._streams.items()):
                if wanted & {call.name for call in _tool_calls_so_far(stream, dialect)}:
                    stream.end()

    def model_call(self, ask: ModelAsk) -> Action:
        request, dialect, chat = ask.request, ask.dialect, as_sent(ask.call)
        if halted := [each for each in self.recorder.problems if each.kind != "runaway"]:
            return error_answer(dialect, REFUSED, self.recorder.refuse(halted[0]))  # pay for no more of a void run
        self._finish_streams_behind(chat)
        self._check_remote_tools(chat)
        if len(request.content) > limits.BODY.most:
            raise ReplayError(f"a request to {chat.model} was not sent: {limits.BODY.refusal()}")
        self._dialects.add(dialect.name)
        caller = Caller(request.host, tuple(credentials(request.headers, request.query)), frozenset(self._dialects))
        self.run.callers.add(caller)

        model = chat.model if dialect.embedding else self._answering(chat.model)
        outgoing = edited(original := ModelRequest(dialect, request.url, ask.body), edits_of(self.run.swap))
        if model != chat.model and not outgoing.rerouted_to:
            dialect.check_model(request.url, model)
        call = replace(ask.call, model=model, offered=tuple(tool.name for tool in chat.tools))
        self.run.model_log.tools.asked(call)
        charge = self.run.network.meter.begin(model, request.content)
        run = self.run
        live = _Live(ask, call, charge, run.model_log.replies_in(call.event), time.perf_counter(), run.timeline.ask())
        if outgoing.rerouted_to:
            return self._reroute(live, outgoing, caller)
        tap = ReplyTap(
            lambda ending: self._sent(live, tap, ending), run.open_replies, run.timeline, live.span, stream=chat.stream
        )
        if chat.stream:
            self._streams[tap] = dialect
        if outgoing == original:
            return Send(tap)
        return Send(tap, replace(request, url=outgoing.url, content=json.dumps(outgoing.body).encode()))

    def _answering(self, asked: str) -> str:
        """The model that answers for the one that was asked for. Raises ReplayError where the swap is unclear."""
        route = route_of(self.run.swap, asked)
        if route and not route.rerouted and self.run.network.api_base:
            raise ReplayError(
                f"{route.model} replaces {asked} in the application's own request, so --replay-api-base "
                f"would not be used. To go through litellm, write litellm:provider/name"
            )
        self._asked_models.add(asked)
        check_one_model(self._asked_models, self.run.swap or Swap())
        return route.model if route else asked

    def _check_remote_tools(self, chat: Chat) -> None:
        for server in chat.remote_tools if self.run.holds_back_writes else ():
            parts = urlsplit(server)
            if not self.run.network.passes(host := parts.hostname or server, parts.port):
                raise ReplayError(
                    f"a request lets the provider itself call the tools at {server}, and we cannot keep those "
                    f"calls from acting. If they are safe to repeat, put in the ini file: replay_passthrough = {host}"
                )

    def _reroute(self, live: _Live, outgoing: ModelRequest, caller: Caller) -> Future[HttpReply]:
        request = live.ask.request
        try:
            sent = self._rerouter.send(live.call.model, outgoing, caller, request.timeout)
        except ReplayError:
            live.charge.failed()
            raise
        answer: Future[HttpReply] = Future()
        self._rerouting.add(answer)
        who = f"the call to {live.call.model} through litellm"

        def cancelled(_: Future[HttpReply]) -> None:
            if answer.cancelled():
                self._rerouting.discard(answer)
                self.run.failures.add(request, f"{who} gave no reply before the application cancelled it")

        def done(future: Future[Rerouted]) -> None:
            outcome = future.result()
            if not answer.set_running_or_notify_cancel():  # paid for, though nobody will see it
                live.charge.failed(billed=outcome.reply is not None)
                return
            try:
                if outcome.reply:
                    self.run.timeline.answer(live.span)
                    self._succeed(live, outcome.answer, outcome.reply, outcome.seconds)
                elif outcome.refused:
                    live.charge.failed()
                    self.recorder.report(Problem("error", outcome.failure or ""))
                else:
                    live.charge.failed()
                    self.run.failures.add(request, f"{who} failed: {outcome.failure}")
            finally:
                self._rerouting.discard(answer)
                answer.set_result(outcome.answer)

        answer.add_done_callback(cancelled)
        sent.add_done_callback(done)
        return answer

    def _sent(self, live: _Live, tap: ReplyTap, ending: Ending) -> None:
        self._streams.pop(tap, None)
        who, status = f"{live.call.model} at {urlsplit(live.ask.request.url).netloc}", ending.answer.status
        try:
            reply = whole_reply(ending, live.ask.dialect)
        except BadReply as failure:
            live.charge.failed(billed=ending.refused or 200 <= status < 300)
            if ending.refused:
                self.recorder.report(Problem("error", f"the reply of {who} is refused: {ending.cause}"))
            elif 300 <= status < 400:
                self.run.failures.add_redirect(f"{who} {failure}")
            else:
                self.run.failures.add(live.ask.request, f"{who} {failure}")
        else:
            self._succeed(live, ending.answer, reply, time.perf_counter() - live.started)

    def _succeed(self, live: _Live, answer: HttpReply, reply: Reply, seconds: float) -> None:
        model, usd = live.call.model, live.charge.answered(reply)
        if not reply.usage and self.run.network.meter.budget is not None:
            self.recorder.note(f"{model} reported no usage, so the budget counts an estimate from the text's length")
        if refusal := too_deep(reply):
            self.recorder.report(Problem("error", f"{model} {refusal}"))
        headers = {"content-type": answer.headers.get("content-type", "application/json")}
        call = replace(
            live.call,
            text=reply.text,
            tool_calls=reply.tool_calls,
            usage=reply.usage,
            usd=usd if reply.usage else None,
            seconds=round(seconds, 3),
            response=Response(answer.status, headers, body_of(answer.content)),
        )
        with self.recorder.lock:
            self.recorder.learn_cookies(answer)
            live.span.slot = self.run.model_log.add(self.recorder.scrubbed(call), live.after)


def _tool_calls_so_far(stream: ReplyTap, dialect: Dialect) -> tuple[ToolCall, ...]:
    try:
        return dialect.read_reply(stream.so_far().content).tool_calls
    except (BadReply, ReplayError):
        return ()
