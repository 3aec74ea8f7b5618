"""Sends a run's model calls to their providers, swapped as the candidate asks and within the budget."""

import json
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from pytest_replay.cassette.events import ModelCall, Response, Swap, ToolCall
from pytest_replay.cassette.redaction.secrets import credentials
from pytest_replay.dialects import edits as swaps
from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.neutral import BadReply, Chat, Reply
from pytest_replay.dialects.prompts import with_prompt
from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits
from pytest_replay.formats.values import Json
from pytest_replay.judging.tool_results import new_results
from pytest_replay.session.failures import Failures, too_deep, whole_reply
from pytest_replay.session.model_log import ModelLog
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.setup import Setup
from pytest_replay.session.taps import Ending, ReplyTap
from pytest_replay.upstream.live import budget
from pytest_replay.upstream.live.keys import Caller
from pytest_replay.upstream.live.reroute import Rerouted, Rerouter
from pytest_replay.upstream.rewriting import body_of
from pytest_replay.upstream.wire import Action, HttpReply, Request, Send


@dataclass
class _Live:
    """A call on its way to a provider."""

    asked: ModelCall
    chat: Chat
    dialect: Dialect
    request: Request
    held: float
    started: float
    after: int  # how many replies its event had had when it began


class LiveModels:
    def __init__(self, setup: Setup, recorder: Recorder, log: ModelLog, open: set[ReplyTap]) -> None:
        self._setup, self._recorder, self._log, self._open = setup, recorder, log, open
        self._rerouter = Rerouter(setup.network.api_base, setup.network.drop_params, recorder.note)
        self._dialects = {call.dialect for run in setup.recorded for call in run.of(ModelCall)}
        self._asked_models: set[str] = set()
        self._failures = Failures(recorder)
        self._streams: dict[ReplyTap, Dialect] = {}
        self._rerouting: set[Future[HttpReply]] = set()

    def is_retry(self, request: Request) -> bool:
        return self._failures.retry(request)

    def finish(self) -> None:
        self._failures.report()
        if self._rerouting:
            self._recorder.report(Problem("error", "a model call was still under way when the test ended"))

    def _finish_streams_behind(self, chat: Chat) -> None:
        """An application may act on a streamed tool call, and answer it, without reading the stream's end."""
        if self._streams and not all(self._log.results.knows(call) for call, _ in new_results(chat.messages)):
            wanted = {call.name for call, _ in new_results(chat.messages)}
            for stream, dialect in list(self._streams.items()):
                if wanted & {call.name for call in _tool_calls_so_far(stream, dialect)}:
                    stream.end()

    def send(self, request: Request, dialect: Dialect, body: dict[str, Json], asked: ModelCall, chat: Chat) -> Action:
        self._finish_streams_behind(chat)
        self._check_remote_tools(chat)
        if len(request.content) > limits.BODY.most:
            raise ReplayError(f"a request to {chat.model} was not sent: {limits.BODY.refusal()}")
        self._dialects.add(dialect.name)
        caller = Caller(request.host, tuple(credentials(request.headers, request.query)), frozenset(self._dialects))
        self._setup.callers.add(caller)
        swap = None if dialect.embedding else self._setup.swap
        target = self._target(swap, chat.model)
        model, spending = target.model if target else chat.model, self._setup.network.budget
        held = spending.hold(model, request.content) if spending else 0
        after = self._log.replies_in(asked.event)
        live = _Live(replace(asked, model=model), chat, dialect, request, held, time.perf_counter(), after)
        url, changed = request.url, with_prompt(dialect, body, swap)
        if target and target.rerouted:
            return self._reroute(live, changed, caller)
        if target:
            url, changed = dialect.with_model(url, changed, model)
        tap = ReplyTap(lambda ending: self._sent(live, tap, ending), self._open, stream=chat.stream)
        if chat.stream:
            self._streams[tap] = dialect
        if (url, changed) == (request.url, body):
            return Send(tap)
        return Send(tap, replace(request, url=url, content=json.dumps(changed).encode()))

    def _target(self, swap: Swap | None, model: str) -> swaps.Route | None:
        target = swaps.target(swap, model)
        if target and not target.rerouted and self._setup.network.api_base:
            raise ReplayError(
                f"{target.model} replaces {model} in the application's own request, so --replay-api-base "
                f"would not be used. To go through litellm, write litellm:provider/name"
            )
        if swap and swaps.ANY_MODEL in swap.models:
            self._asked_models.add(model)
            if len(self._asked_models) > 1:
                raise ReplayError(swaps.several_models(sorted(self._asked_models), swap))
        return target

    def _check_remote_tools(self, chat: Chat) -> None:
        for server in chat.remote_tools if self._setup.sealed else ():
            parts = urlsplit(server)
            if not self._setup.network.passes(host := parts.hostname or server, parts.port):
                raise ReplayError(
                    f"a request lets the provider itself call the tools at {server}, and we cannot keep those "
                    f"calls from acting. If they are safe to repeat, put in the ini file: replay_passthrough = {host}"
                )

    def _reroute(self, live: _Live, body: dict[str, Json], caller: Caller) -> Future[HttpReply]:
        request = live.request
        try:
            sent = self._rerouter.send(live.asked.model, live.dialect, request.url, body, caller, request.timeout)
        except ReplayError:
            self._settle(live, 0)
            raise
        answer: Future[HttpReply] = Future()
        self._rerouting.add(answer)
        who = f"the call to {live.asked.model} through litellm"

        def cancelled(_: Future[HttpReply]) -> None:
            if answer.cancelled():
                self._rerouting.discard(answer)
                self._failures.add(request, f"{who} gave no reply before the application cancelled it")

        def done(future: Future[Rerouted]) -> None:
            outcome = future.result()
            if not answer.set_running_or_notify_cancel():  # paid for, though nobody will see it
                self._settle(live, live.held if outcome.reply else 0)
                return
            try:
                if outcome.reply:
                    self._succeed(live, outcome.answer, outcome.reply, outcome.seconds)
                elif outcome.refused:
                    self._settle(live, 0)
                    self._recorder.report(Problem("error", outcome.failure or ""))
                else:
                    self._settle(live, 0)
                    self._failures.add(request, f"{who} failed: {outcome.failure}")
            finally:
                self._rerouting.discard(answer)
                answer.set_result(outcome.answer)

        answer.add_done_callback(cancelled)
        sent.add_done_callback(done)
        return answer

    def _sent(self, live: _Live, tap: ReplyTap, ending: Ending) -> None:
        self._streams.pop(tap, None)
        who, status = f"{live.asked.model} at {urlsplit(live.request.url).netloc}", ending.answer.status
        try:
            reply = whole_reply(ending, live.dialect)
        except BadReply as failure:
            self._settle(live, live.held if ending.refused or 200 <= status < 300 else 0)
            if ending.refused:
                self._recorder.report(Problem("error", f"the reply of {who} is refused: {ending.cause}"))
            elif 300 <= status < 400:
                self._failures.add_redirect(f"{who} {failure}")
            else:
                self._failures.add(live.request, f"{who} {failure}")
        else:
            self._succeed(live, ending.answer, reply, time.perf_counter() - live.started)

    def _succeed(self, live: _Live, answer: HttpReply, reply: Reply, seconds: float) -> None:
        network, model = self._setup.network, live.asked.model
        usd = network.prices.cost(model, reply.usage)
        spent = usd
        if network.budget and usd is None:
            self._recorder.note(f"{model} reported no usage, so the budget counts an estimate from the text's length")
            guess = budget.estimate(live.request.content, reply.text + repr(reply.tool_calls))
            spent = network.prices.cost(model, guess)
        self._settle(live, spent or 0)
        if network.on_reply:
            network.on_reply(reply.usage, usd)
        if refusal := too_deep(reply):
            self._recorder.report(Problem("error", f"{model} {refusal}"))
        headers = {"content-type": answer.headers.get("content-type", "application/json")}
        call = replace(
            live.asked,
            text=reply.text,
            tool_calls=reply.tool_calls,
            usage=reply.usage,
            usd=usd,
            seconds=round(seconds, 3),
            response=Response(answer.status, headers, body_of(answer.content)),
        )
        with self._recorder.lock:
            self._recorder.learn_cookies(answer)
            self._log.add(self._recorder.scrubbed(call), live.after)

    def _settle(self, live: _Live, cost: float) -> None:
        if spending := self._setup.network.budget:
            spending.settle(live.held, cost)


def _tool_calls_so_far(stream: ReplyTap, dialect: Dialect) -> tuple[ToolCall, ...]:
    try:
        return dialect.read_reply(stream.so_far().content).tool_calls
    except (BadReply, ReplayError):
        return ()
