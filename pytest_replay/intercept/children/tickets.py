"""Each child gets a ticket, which tells whose run its requests belong to."""

import functools
import itertools
import secrets
import types
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.scope import Scope
from pytest_replay.session.session import Session

# Whom it serves once its own run has ended: nobody, later marked tests, or those and everyone between them.
Kind: TypeAlias = Literal["one-off", "server", "worker", "service"]

# All that any marker lists, by `source_of`. A child may outlive the test that started it, so it watches them all.
FUNCTIONS: dict[tuple[str, str], types.FunctionType] = {}
_numbers = itertools.count()
_tickets: dict[str, "Ticket"] = {}
_jobs: dict[Session, list[tuple[Callable[[], bool], Iterable[int]]]] = {}
_late_pids: set[int] = set()


@functools.cache
def secret() -> str:
    return secrets.token_hex(16)


@dataclass(eq=False)
class Ticket:
    name: str  # of the program
    kind: Kind
    origin: Session | None  # until that run ends
    scope: Scope
    environment: Mapping[str, str] = field(default_factory=dict)  # its own, which says how to reach the world
    number: str = field(default_factory=lambda: str(next(_numbers)))
    uses: int = 0
    calls_models: bool = False

    @property
    def credential(self) -> str:
        return f"{self.number}:{secret()}"


@dataclass(frozen=True)
class Visit:
    """Where one request of a child belongs. With no `session` it passes, unless it `is_late`."""

    ticket: Ticket
    session: Session | None = None
    scope: Scope = field(default_factory=Scope)
    is_late: bool = False


def issue(ticket: Ticket) -> Ticket:
    _tickets[ticket.number] = ticket
    return ticket


def ticket_of(credential: str) -> Ticket | None:
    """None without the secret. A ticket that has been dropped is one whose run has ended."""
    number, _, given = credential.partition(":")
    if not secrets.compare_digest(given.encode(), secret().encode()):
        return None
    return _tickets.get(number) or Ticket("a child process", "one-off", None, Scope())


def visit(ticket: Ticket, pid: int = 0, *, is_use: bool = True) -> Visit:
    origin, active = ticket.origin, RUNS.active
    ticket.uses += is_use
    if pid in _late_pids:
        return Visit(ticket, is_late=True)
    if origin and ticket.kind in ("one-off", "server"):
        return Visit(ticket, origin, ticket.scope)
    if active and ticket.kind != "one-off" and RUNS.work[active].is_watched:
        # A pool's job may end after the body that gave it does.
        from_body = ticket.kind == "worker" and active.recorder.phase != "setup"
        return Visit(ticket, active, replace(Scope(active.recorder), from_body=from_body))
    return Visit(ticket, is_late=ticket.kind in ("one-off", "server"))


def services() -> list[Ticket]:
    return [ticket for ticket in list(_tickets.values()) if ticket.kind == "service"]


def calling_models(session: Session) -> list[Ticket]:
    known = list(_tickets.values())
    return [each for each in known if each.calls_models and (each.origin is session or each.kind == "service")]


def note_job(session: Session, is_pending: Callable[[], bool], pids: Iterable[int]) -> None:
    """If it outlasts the run, those processes are refused from then on, whatever their tickets say."""
    _jobs.setdefault(session, []).append((is_pending, pids))


def end_run(session: Session) -> None:
    for is_pending, pids in _jobs.pop(session, ()):
        _late_pids.update(pids if is_pending() else ())
    for ticket in [each for each in list(_tickets.values()) if each.origin is session]:
        ticket.origin, ticket.scope = None, Scope()
        if ticket.kind == "one-off":
            del _tickets[ticket.number]
