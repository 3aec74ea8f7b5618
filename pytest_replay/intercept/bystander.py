"""Sees a process's HTTP and email for a while, and leaves its sockets, threads and children alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pytest_replay.errors import ReplayError
from pytest_replay.intercept.guard import guarding
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.intercept.tasks.work import Work
from pytest_replay.session.session import Session
from pytest_replay.session.taps import ReplyTap


class Bystander(Session):
    def refuse_socket(self, host: str, port: object) -> None:
        return None

    def refuse_client(self, host: str, port: object, what: str) -> None:
        return None


class Onlooker(ReplyTap):
    """A reply over a limit is not kept, and still reaches the application."""

    def feed(self, chunk: bytes) -> None:
        try:
            super().feed(chunk)
        except ReplayError as refusal:
            self.end(refusal)

    def finish(self) -> None:
        with suppress(ReplayError):
            super().finish()


class _Unwatched(Work):
    """Threads and tasks that outlive the block are neither waited for nor refused."""

    is_watched = False

    def is_running(self) -> bool:
        return False

    def wait(self) -> bool:
        return False


@contextmanager
def standing_by(bystander: Bystander) -> Iterator[None]:
    with guarding(bystander):
        RUNS.work[bystander] = _Unwatched()
        yield
