"""The `Host` in pytest's own process: it gives out tickets, and keeps track of those who hold them."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import IO, Any

from pytest_replay.intercept.children import listener, processes, tickets
from pytest_replay.intercept.children import variables as names
from pytest_replay.intercept.children.commands import Needs
from pytest_replay.intercept.children.routing import late_reason
from pytest_replay.intercept.children.startup import VARIABLE
from pytest_replay.intercept.children.tickets import Kind, Ticket, Visit
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.work import Later, wait_while
from pytest_replay.session.recorder import Problem
from pytest_replay.session.scope import Scope, scope_in, sending
from pytest_replay.session.session import Session

POOLS = "multiprocessing"
_QUIET_STEPS = 40  # of `wait_while`: a fifth of a second
_NO_TICKET = Ticket("pytest", "one-off", None, Scope())


def port() -> int:
    return listener.port(_answer)


def _answer(visit: Visit, name: str, *args: Any) -> Any:
    """The `Host`'s methods, for a Python child."""
    with sending():
        return _METHODS[name](visit, *args)


def _here() -> Visit:
    if (session := RUNS.current()) is None or not RUNS.work[session].is_watched:
        return Visit(_NO_TICKET)
    if session is not RUNS.active:
        return Visit(_NO_TICKET, is_late=True)
    return Visit(_NO_TICKET, session, scope_in(session.recorder))


def variables(needs: Needs, environment: Mapping[str, str], is_server: bool) -> dict[str, str]:
    return _variables(_here(), needs, environment, is_server)


def for_fork() -> dict[str, str]:
    return _for_fork(_here())


def for_client(name: str) -> tuple[str, str] | None:
    return _for_client(_here(), name, dict(os.environ))


def for_mcp(name: str) -> dict[str, str]:
    return _for_mcp(_here(), name)


def for_pool(*, is_worker: bool) -> dict[str, str]:
    """For a process of `multiprocessing`."""
    visit = _here()
    if visit.session is None or visit.session.setup.network.passes(POOLS, None):
        return {}
    visit.session.recorder.programs.append(POOLS)
    return names.for_python(_issued(visit, POOLS, "worker" if is_worker else "one-off"), port(), os.environ, {})


def started(added: dict[str, str], pid: int, stdin: IO[Any] | None = None) -> None:
    """One that reads from us is at work, and no longer idle, once its input is closed."""
    ticket = tickets.ticket_of(json.loads(added[VARIABLE])[1])
    if ticket and ticket.origin and (ticket.kind == "one-off" or stdin):
        track(ticket.origin, ticket, lambda: (stdin is None or stdin.closed) and processes.is_running(pid))


def track(session: Session, ticket: Ticket, is_running: Callable[[], bool]) -> None:
    """A process that began before any model spoke, and has asked for nothing, is only upkeep."""
    if ticket.scope.from_body:
        is_early = session.recorder.setting_up
        later = Later(ticket.name, lambda: (bool(ticket.uses) or not is_early) and is_running(), is_upkeep=False)
        RUNS.work[session].add(later)


def _issued(visit: Visit, name: str, kind: Kind, environment: Mapping[str, str] | None = None) -> Ticket:
    """Outside any run, a child is whatever its parent is."""
    if (session := visit.session) is None:
        return tickets.issue(Ticket(name, visit.ticket.kind, None, Scope(), environment or {}))
    with session.recorder.lock:
        session.recorder.scrubber.learn([tickets.secret()])
        session.recorder.learn_environment(environment or {})
    from_body = visit.scope.from_body or session.recorder.phase == "call"
    scope = replace(visit.scope, run=session.recorder, from_body=from_body)
    kind = "server" if kind == "one-off" and not from_body else kind
    return tickets.issue(Ticket(name, kind, session, scope, environment or {}))


def _variables(visit: Visit, needs: Needs, environment: Mapping[str, str], is_server: bool) -> dict[str, str]:
    session = visit.session
    if f":{tickets.secret()}" in environment.get(VARIABLE, "") and _is_service(environment):
        return {}
    if session:
        session.recorder.programs.append(needs.name)
        needs = _checked(session, needs)
    if not (needs.programs or needs.pythons) or not (session or visit.is_late or visit.ticket.kind == "service"):
        return {}
    ticket = _issued(visit, needs.name, "server" if is_server else "one-off", environment)
    if session and ticket.kind == "one-off":
        track(session, ticket, lambda: bool(processes.holders(ticket)))
    if session and needs.programs:
        processes.watch(ticket)
    proxy = names.for_proxy(ticket, port(), environment) if needs.programs or needs.may_not_join else {}
    return names.for_python(ticket, port(), environment, proxy)


def _is_service(environment: Mapping[str, str]) -> bool:
    """Whether it is being started with `replay_proxy.env`, and not just by a process that was."""
    _, credential, undo = json.loads(environment[VARIABLE])
    ticket = tickets.ticket_of(credential)
    return bool(undo and ticket and ticket.kind == "service")


def _checked(session: Session, needs: Needs) -> Needs:
    """Without the programs that are to be left alone."""
    passes = session.setup.network.passes
    programs, pythons = (tuple(name for name in each if not passes(name, None)) for each in needs[1:3])
    if (name := needs.going_round) and not passes(name, None) and (session.setup.thorough or session.setup.calls_out):
        message = (
            f"{name} was not started: it would ignore our proxy, so what it sends could be neither recorded nor held "
            f"back. Let it use the proxy in its environment, or if it is safe to repeat, put in the ini file: "
            f"replay_passthrough = {name}"
        )
        raise PermissionError(session.recorder.report(Problem("error", message)))
    if programs and session.setup.holds_back_writes and session.setup.calls_out:
        session.recorder.note(
            f"the subprocess {programs[0]} really ran; only what it sends through our proxy is held back"
        )
    return needs._replace(programs=programs, pythons=pythons)


def _for_fork(visit: Visit) -> dict[str, str]:
    """A worker's fork, such as a fork server's, is a worker too."""
    if visit.session is None or visit.ticket.kind in ("worker", "service"):
        return _only_ticket(_issued(visit, POOLS, "one-off")) if visit.is_late else {}
    if visit.session.setup.network.passes(POOLS, None):
        return {}
    visit.session.recorder.programs.append(POOLS)
    return _only_ticket(_issued(visit, POOLS, "one-off"))


def _only_ticket(ticket: Ticket) -> dict[str, str]:
    return {VARIABLE: names.for_python(ticket, port(), {}, {})[VARIABLE]}


def _for_client(visit: Visit, name: str, environment: Mapping[str, str]) -> tuple[str, str] | None:
    if visit.is_late:
        raise PermissionError(late_reason(f"a request through {name}"))
    if visit.session is None:
        return None
    ticket = _issued(visit, name, "one-off", environment)
    return names.proxy_url(ticket, port()), names.for_proxy(ticket, port(), environment)["SSL_CERT_FILE"]


def _for_mcp(visit: Visit, name: str) -> dict[str, str]:
    session = visit.session
    if session and (not session.setup.thorough or session.setup.network.passes(name, None)):
        return {}
    if session:
        session.recorder.programs.append(name)
    elif not (visit.is_late or visit.ticket.kind == "service"):
        return {}
    # Like a worker, it serves whichever test is running, in whatever phase that is.
    return _only_ticket(tickets.issue(Ticket(name, "service" if session else visit.ticket.kind, None, Scope())))


def _check_services_named(session: Session) -> None:
    """A request to a child that calls the model would be replayed, and the child never be reached again."""
    for ticket in tickets.calling_models(session) if session.local_ports else ():
        for number in session.local_ports.intersection(processes.ports_of(ticket)):
            message = (
                f"The test's request to port {number} went to {ticket.name}, which calls the model. Say that it is the "
                f'application, so that it is always really called: replay_proxy.service("http://127.0.0.1:{number}")'
            )
            session.recorder.report(Problem("error", message))


def await_services(session: Session) -> None:
    """A service may go on after it has answered, as with a background task. We wait until it has been quiet."""
    uses, quiet = -1, 0

    def is_busy(_: bool) -> bool:
        nonlocal uses, quiet
        now = sum(ticket.uses for ticket in tickets.services())
        is_active = now != uses or session.has_open_replies or any(map(processes.is_working, pids))
        uses, quiet = now, 0 if is_active else quiet + 1
        return quiet < _QUIET_STEPS

    _check_services_named(session)
    if session.called_service:
        pids = [pid for ticket in tickets.services() for pid in processes.holders(ticket)]
        wait_while(is_busy)


_METHODS: dict[str, Any] = {
    "variables": _variables,
    "for_fork": _for_fork,
    "for_client": _for_client,
    "for_mcp": _for_mcp,
}
