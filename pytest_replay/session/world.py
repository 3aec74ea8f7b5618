"""The outside world: HTTP that is not a model call, and email. Once a golden exists, no write is sent."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Body, Exchange, Mail, Response
from pytest_replay.contract.entries import Http, http_entry, http_fields, without_loopback_port
from pytest_replay.contract.reads import commit_entry, is_commit_tool, is_mcp_upkeep, is_read, rpc_method
from pytest_replay.contract.tolerances import ask
from pytest_replay.errors import ReplayError
from pytest_replay.formats.http_bodies import decoded, fields_of
from pytest_replay.formats.plain import plain
from pytest_replay.formats.values import Json, canonical
from pytest_replay.judging.commits import http_commit_name
from pytest_replay.judging.tool_results import ToolResults
from pytest_replay.session import side_traffic
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.redacted_requests import RedactedRequests
from pytest_replay.session.scope import scope_in
from pytest_replay.session.setup import Setup
from pytest_replay.session.taps import Ending, ReplyTap, is_event_stream
from pytest_replay.upstream.playback.recorded_run import Playback
from pytest_replay.upstream.rewriting import rewritten_response
from pytest_replay.upstream.wire import Action, HttpReply, Request, Send

_KEPT_HEADERS = frozenset(
    "content-type content-disposition content-range etag last-modified link location retry-after mcp-session-id "
    "x-amzn-errortype x-amzn-query-error x-amz-version-id x-message-id x-next-page x-total-count "
    "www-authenticate x-request-id".split()
)
_KEPT_PREFIXES = ("x-amz-meta-", "x-ratelimit-", "ratelimit", "x-pagination-")
_MCP_HEADERS = {"mcp-session-id", "mcp-protocol-version"}
_JSON = {"content-type": "application/json"}


def refusal(message: str) -> HttpReply:
    """Not a failed connection, which clients would retry."""
    return HttpReply(400, _JSON, json.dumps({"error": {"message": message}}).encode())


class World:
    def __init__(
        self,
        setup: Setup,
        recorder: Recorder,
        playbacks: Sequence[Playback],
        open: set[ReplyTap],
        tools: ToolResults,
    ) -> None:
        self._setup, self._recorder, self._playbacks = setup, recorder, playbacks
        self._open, self._tools, self._contract = open, tools, setup.contract
        self._lookalikes = RedactedRequests(setup, recorder, playbacks)
        self._mail_replies: dict[str, list[str | None]] = {}
        for mail in setup.recorded[0].of(Mail) if setup.recorded else ():
            self._mail_replies.setdefault(canonical(mail.fields), []).append(mail.refusal)

    def route(self, request: Request) -> Action:
        if action := self._side_traffic(request):
            return action
        asked = self._lookalikes.scrubbed(
            Exchange(
                method=request.method,
                url=without_loopback_port(request.url.partition("?")[0]),
                query=request.query,
                headers=self._setup.network.matched_headers(request),
                body=_body_of(request),
                response=Response(0),
                **self._recorder.place(),
            ),
            request,
        )
        listed = (*self._contract.reads, *(self._contract.commits or ()))
        if side_traffic.looks_like_model_call(request, asked.body) and not any(
            isinstance(entry, Http) and entry._matches(asked) for entry in listed
        ):
            return self._refuse(Problem("error", _unknown_dialect(asked)))
        # An MCP session is the server's to open: a recorded one would be dead for any read that is new.
        if not self._setup.sealed or (is_mcp_upkeep(asked) and not self._setup.offline):
            return self._send(asked)
        with self._recorder.lock:
            return self._read(asked) if is_read(asked, self._contract) else self._write(asked, request)

    def _side_traffic(self, request: Request) -> Action | None:
        offline = self._setup.offline
        if request.method in ("GET", "DELETE") and request.headers.keys() & _MCP_HEADERS:
            return HttpReply(405 if request.method == "GET" else 200) if offline else Send()
        match side_traffic.kind_of(request):
            case "telemetry":
                return side_traffic.telemetry_answer(request)
            case "sign-in":
                return side_traffic.sign_in_answer(request) if offline else Send()
            case "download" if offline:
                # Most libraries fall back on a copy on disk, so this is no failure in itself.
                reason = f"a download from {request.host} was refused, as this run is offline"
                self._recorder.note(f"{reason}; if the test needs it, fetch it beforehand or use replay_passthrough")
                return HttpReply(0, content=f"pytest-replay: {reason}".encode())
            case "download":
                return Send()
        return None

    def _send(self, asked: Exchange) -> Send:
        # Logged now, so that requests keep the order in which they were made.
        slot = self._recorder.add(asked, clean=True)

        def done(ending: Ending) -> None:
            answer = ending.answer
            if isinstance(ending.error, Exception) and not is_event_stream(answer.headers):
                answer = HttpReply(0)  # half a document is no reply
            if ending.refused:
                self._recorder.report(Problem("error", f"the reply to {_shown(asked)} is refused: {ending.cause}"))
            self._recorder.learn_cookies(answer)
            own = [name.lower() for name in self._setup.network.keep_headers]
            headers = {k: v for k, v in answer.headers.items() if k in own or is_kept_header(k, asked.method)}
            body = Body.of(answer.content) if answer.status else Body("text", ending.cause)
            self._recorder.amend(slot, replace(asked, response=Response(answer.status, headers, body)))
            if answer.content.startswith(b"event: endpoint"):
                self._recorder.report(Problem("error", _old_mcp_transport(asked)))

        return Send(ReplyTap(done, self._open, stream=asked.method == "GET"))

    def _first(self, find: Callable[[Playback], Exchange | None]) -> Exchange | None:
        return next(filter(None, map(find, self._playbacks)), None)

    def _read(self, asked: Exchange) -> Action:
        offline = self._setup.offline
        # Live, an id that the model has seen may be another customer's, and must not get the golden's answer.
        if found := self._first(lambda playback: playback.exchange(asked, only_unseen=not offline)):
            return self._answer(found)
        return self._stale(asked, "") if offline else self._send(asked)

    def _write(self, asked: Exchange, request: Request) -> HttpReply:
        found = self._first(lambda playback: playback.exchange(asked))
        if found is None and not self._is_part_of_commit(asked):
            if self._setup.offline:
                return self._stale(asked, "\n" + _undeclared_advice(asked))
            message = f"{_shown(asked)} is a new write outside any commit. It was not sent, and has no true answer."
            return self._refuse(Problem("error", f"{message}\n{_undeclared_advice(asked)}"))
        found = found or self._first(lambda playback: playback.write_within_tolerance(asked))
        if found is None:
            found = self._invent(asked, request)
            self._recorder.note(f"{_shown(asked)} was not sent, and got an invented reply")
        return self._answer(found)

    def _is_part_of_commit(self, asked: Exchange) -> bool:
        return (
            http_commit_name(asked, self._contract) is not None
            or scope_in(self._recorder).in_commit
            or self._tools.is_running(lambda tool: is_commit_tool(tool, self._contract), asked.event)
        )

    def _invent(self, asked: Exchange, request: Request) -> Exchange:
        entry = commit_entry(asked, self._contract)
        if entry and entry.reply is not None:
            reply = ask(entry.reply, "reply=", http_fields(asked)) if callable(entry.reply) else entry.reply
            return replace(asked, response=_response_of(reply), invented=True)
        empty = {"jsonrpc": "2.0", "id": asked.body.get("id"), "result": {"content": []}} if rpc_method(asked) else {}
        # An empty JSON object, so that `.json()` works; AWS clients, which may expect XML, get nothing at all.
        response = _response_of(b"" if "x-amz-date" in request.headers else empty)
        return self._first(lambda p: p.last_success(asked)) or replace(asked, response=response, invented=True)

    def _answer(self, exchange: Exchange) -> HttpReply:
        self._recorder.add(exchange)
        self._lookalikes.answered(exchange)
        response = rewritten_response(exchange.response, self._recorder.with_tmp_path)
        return HttpReply(response.status, response.headers, response.body.content())

    def _stale(self, asked: Exchange, advice: str) -> HttpReply:
        first = next((problem for problem in self._recorder.problems if problem.kind == "stale"), None)
        if first is None:
            miss = self._playbacks[0].http_miss(asked)
            message = f"{_shown(asked)} is not in the cassette. {miss.detail}"
            first = Problem("stale", message + ("" if miss.volatile else advice), miss.volatile)
        return self._refuse(first)

    def _refuse(self, problem: Problem) -> HttpReply:
        return refusal(self._recorder.refuse(problem))

    def mail(self, fields: dict[str, Json], refusal: str | None) -> None:
        self._recorder.add(Mail(fields=fields, refusal=refusal, **self._recorder.place()))

    def recorded_refusal(self, fields: dict[str, Json]) -> str | None:
        """What the real mail server said, if it turned this sender, recipient or email down while recording."""
        with self._recorder.lock:
            said = self._mail_replies.get(canonical(self._recorder.scrubber.value(fields)), [])
            if not said:
                return None
            # A permanent refusal stands, and a passing one is given as often as it was.
            is_permanent = len(said) == 1 and (said[0] or "").startswith("5")
            return said[0] if is_permanent else said.pop(0)


def is_kept_header(header: str, method: str) -> bool:
    return (
        header in _KEPT_HEADERS or header.startswith(_KEPT_PREFIXES) or (header, method) == ("content-length", "HEAD")
    )


def _body_of(request: Request) -> Json:
    try:
        return fields_of(decoded(request.content, request.headers), request.headers.get("content-type", ""))
    except ReplayError as error:
        raise ReplayError(f"{request.method} {request.url.partition('?')[0]} was not sent: {error}") from None


def _response_of(reply: object) -> Response:
    if isinstance(reply, str | bytes):
        return Response(
            200, {"content-type": "text/plain"}, Body.of(reply.encode() if isinstance(reply, str) else reply)
        )
    return Response(200, _JSON, Body("text", json.dumps(plain(reply))))


def _shown(asked: Exchange) -> str:
    return f"{asked.method} {asked.url}"


def _undeclared_advice(asked: Exchange) -> str:
    entry = http_entry(asked.method, asked.url)
    return f"If it only looks, add to the marker: reads=[{entry}]. If it acts, list it under commits."


def _unknown_dialect(asked: Exchange) -> str:
    return (
        f"{_shown(asked)} looks like a model call, in a dialect that we do not know, so it was not sent. "
        f"docs/hooks.md shows how to add a dialect. If it is no model call, or you want it replayed and never "
        f"swapped, list {http_entry(asked.method, asked.url)} under reads= if it only looks, or commits= if it acts"
    )


def _old_mcp_transport(asked: Exchange) -> str:
    return (
        f"{asked.url} speaks MCP's older SSE transport, whose replies cannot be replayed. Use streamable HTTP, "
        f"or if its tools are safe to repeat, list the host in replay_passthrough"
    )
