"""Answers a Python child that has joined the run. `joined/line.py` is the other end."""

import functools
import itertools
import pickle
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from pytest_replay.cassette.events import Doubt
from pytest_replay.contract.functions import Target
from pytest_replay.errors import ReplayError
from pytest_replay.formats.python.outcomes import Ready
from pytest_replay.formats.values import Json
from pytest_replay.intercept.children import tickets
from pytest_replay.intercept.children.routing import in_scope, late_reason, routed
from pytest_replay.intercept.children.tickets import Ticket, Visit
from pytest_replay.session.calls.observation import Observation
from pytest_replay.session.recorder import FILL_IN, Problem
from pytest_replay.session.scope import SCOPE, Scope, noted_return
from pytest_replay.session.session import Session
from pytest_replay.upstream.wire import Request, Send, Tap

# What a child may ask of its session, and the answer where it has none.
_QUESTIONS: dict[str, tuple[Callable[..., Any], Any]] = {
    "passes": (lambda session, *place: session.setup.network.passes(*place), True),
    "holds_back_writes": (lambda session: session.setup.holds_back_writes, False),
    "learn_environment": (lambda session, given: session.recorder.learn_environment(given), None),
    "note_socket": (Session.note_socket, None),
    "refuse_socket": (Session.refuse_socket, None),
    "refuse_client": (Session.refuse_client, None),
    "refuse_websocket": (Session.refuse_websocket, None),
    "refuse_transport": (Session.refuse_transport, None),
    "add_effect": (lambda session, *effect: session.effects.add(*effect), None),
    "recorded_refusal": (lambda session, *effect: session.effects.recorded_refusal(*effect), None),
}
_LATE = {"passes": False, "holds_back_writes": True, "refuse_socket": late_reason("a connection")}
_LATE["refuse_client"] = _LATE["refuse_socket"]
_calls = itertools.count(1)
_scopes: dict[int, Scope] = {}  # within each call of a watched function that is under way in a child
JOINED: set[int] = set()  # pids


class ChildLine:
    """One connection. `host` answers what a child asks before it starts a process of its own."""

    def __init__(self, sock: socket.socket, ticket: Ticket, pid: int, host: Callable[..., Any]) -> None:
        self._sock, self._file, self._ticket, self._pid, self._host = sock, sock.makefile("rb"), ticket, pid, host
        JOINED.add(pid)

    def serve(self) -> None:
        with self._file, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                name, call, args = pickle.load(self._file)
                visit = tickets.visit(self._ticket, self._pid, is_use=name != "functions")
                if visit.session and (scope := _scopes.get(call)) and scope.run is visit.session.recorder:
                    visit = replace(visit, scope=scope)
                try:
                    self._answer(visit, name, args)
                except (ReplayError, PermissionError) as error:
                    self._say(error)

    def _say(self, answer: Any) -> None:
        self._sock.sendall(pickle.dumps(answer))

    def _answer(self, visit: Visit, name: str, args: tuple[Any, ...]) -> None:
        if name == "route":
            self._route(visit, *args)
        elif name == "call":
            in_scope(visit, lambda: self._call(visit, *args))
        elif name == "functions":
            self._say([(str(function.__module__), *source) for source, function in list(tickets.FUNCTIONS.items())])
        elif name not in _QUESTIONS:
            self._say(self._host(visit, name, *args))
        elif session := visit.session:
            self._say(in_scope(visit, lambda: _QUESTIONS[name][0](session, *args)))
        else:
            self._say(_LATE.get(name) if visit.is_late else _QUESTIONS[name][1])

    def _route(self, visit: Visit, request: Request) -> None:
        action = routed(visit, request)
        if isinstance(action, Future):
            self._say("later")
            self._say(action.result())
        elif isinstance(action, Send) and action.tap:
            self._tap(visit, action.tap, action.changed)
        else:
            self._say(action)

    def _tap(self, visit: Visit, tap: Tap, changed: Request | None) -> None:
        """The child sends the request itself, and shows us the reply."""
        try:
            self._say(("tapped", changed))
            step = "start"
            while step in ("start", "feed"):
                step, *args = pickle.load(self._file)
                if step == "end" and args[0]:
                    args = [_error(*args[0])]
                self._say(in_scope(visit, functools.partial(getattr(tap, step), *args)))
        except ReplayError as error:
            tap.end(error)
            raise
        finally:
            in_scope(visit, lambda: tap.end(ConnectionError(f"{self._ticket.name} ended before the reply did")))

    def _call(self, visit: Visit, source: tuple[str, str]) -> None:
        """Asks for the arguments only of a function that this run watches."""
        if visit.is_late:
            raise ReplayError(late_reason(f"a call of {source[1]}"))
        if not (visit.session and (target := visit.session.calls.target_at(source))):
            return self._say(None)
        self._say("arguments")
        seen = _observed(visit.session, target, *pickle.load(self._file))
        with suppress(_Raised), seen.around:
            _scopes[number := next(_calls)] = SCOPE.get()
            try:
                self._say((number, seen.run, seen.returns, seen.outcome, target.replay and seen.run))
                failure, outcome = pickle.load(self._file)
            except (EOFError, OSError):  # it was killed within the function, which may well have acted
                failure, outcome = None, ReplayError(f"{self._ticket.name} ended within it")
            finally:
                del _scopes[number]
            if failure:
                raise _error(*failure, Ready(outcome), base=_Raised)
            noted_return(Ready(outcome))
        return self._say(None)


class _Raised(Exception):
    """Stands for what a function raised in a child. Its last argument is the outcome."""

    def __str__(self) -> str:
        return str(self.args[0])


def _error(kind: str, *args: Any, base: type[Exception] = Exception) -> Exception:
    """One that reads as the child's did."""
    error: Exception = type(kind, (base,), {})(*args)
    return error


def _observed(session: Session, target: Target, fields: dict[str, Json] | str, unread: Any) -> Observation:
    """`fields` may instead say why there are none."""
    recorder, name = session.recorder, target.watched.name
    try:
        pickle.dumps(target.returns)
    except Exception as error:
        fields = f"returns= cannot be sent to a child process ({error})"
    if isinstance(fields, str):
        raise ReplayError(recorder.report(Problem("error", f"A call of {name} cannot be recorded: {fields}")))
    if not session.setup.thorough:
        recorder.doubt(Doubt(f"{name} ran in a child process, which the golden did not watch. {FILL_IN}"))
        return Observation(nullcontext(), target.run, target.returns)
    recorder.doubt_unread(name, unread)
    return session.calls.of_target(target, fields, fields)
