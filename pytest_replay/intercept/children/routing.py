"""Takes a child's request to its run."""

import contextvars
from collections.abc import Callable
from typing import TypeVar

from pytest_replay.intercept.children.tickets import Visit
from pytest_replay.session.recorder import Problem
from pytest_replay.session.scope import SCOPE, sending
from pytest_replay.upstream.wire import Action, Request, Send, refusal

T = TypeVar("T")


def late_reason(what: str) -> str:
    return f"pytest-replay: {what} was refused: it comes from a process that an earlier test left running"


def in_scope(visit: Visit, work: Callable[[], T]) -> T:
    """Our own patches leave this alone, as it runs in a thread that serves the child."""

    def run() -> T:
        SCOPE.set(visit.scope)
        with sending():
            return work()

    return contextvars.Context().run(run)


def routed(visit: Visit, request: Request) -> Action:
    if (session := visit.session) is None:
        return refusal(late_reason(str(request))) if visit.is_late else Send()
    if not session.setup.thorough:
        return in_scope(visit, lambda: session.route_unwatched(request, visit.ticket.name))
    if not visit.ticket.calls_models:
        visit.ticket.calls_models = session.is_model_call(request)
    return in_scope(visit, lambda: session.route(request))


def report(visit: Visit, message: str) -> str:
    """Makes the run an error. Returns what to tell the child."""
    return visit.session.recorder.report(Problem("error", message)) if visit.session else f"pytest-replay: {message}"
