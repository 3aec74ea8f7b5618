"""Gives the witnesses in Python children their orders, and turns what they report into doubt."""

import atexit
import functools
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_replay.cassette.events import Doubt
from pytest_replay.intercept.children.startup import replay_witness
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.recorder import Problem
from pytest_replay.session.session import Session

_STARTUP = str(Path(replay_witness.__file__).parent)
_runs = itertools.count()
_numbers: dict[Session, int] = {}


@functools.cache
def _folder() -> Path:
    """Made for the first child. From then on, every run gives orders, as that child may still be there."""
    folder, owner = Path(tempfile.mkdtemp(prefix="pytest-replay-")), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def holds_children(session: Session) -> bool:
    """`allow_no_model` speaks for a test's children only where it has no model of its own."""
    setup = session.setup
    return setup.holds_back_writes and not (setup.contract.allow_no_model and not any(r.chats for r in setup.recorded))


def functions_of(session: Session) -> set[tuple[str, str, bool]]:
    codes = ((target.function.__code__, target.run) for target in session.setup.functions)
    return {(os.path.realpath(code.co_filename), code.co_name, runs) for code, runs in codes}


def variables(session: Session, name: str, environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to the `environment` of a Python child, so that it has a witness."""
    _give_orders(session, "now")
    files = (str(_folder() / each) for each in ("now", f"after-{_numbers.get(session)}"))
    path = os.pathsep.join(filter(None, [_STARTUP, environment.get("PYTHONPATH")]))
    return {replay_witness.VARIABLE: json.dumps([name, *files]), "PYTHONPATH": path}


def _give_orders(session: Session, file: str) -> None:
    orders = {
        "log": str(_folder() / f"log-{_numbers.get(session)}"),
        "holds": holds_children(session),
        "passes": list(session.setup.network.passthrough),
        "functions": sorted(functions_of(session)),
    }
    if not (path := _folder() / file).exists():
        path.with_suffix(".new").write_text(json.dumps(orders), "utf-8")
        path.with_suffix(".new").replace(path)


@contextmanager
def witnessing(session: Session) -> Iterator[None]:
    _numbers[session] = next(_runs)
    if _folder.cache_info().currsize:
        _give_orders(session, "now")
    try:
        yield
    finally:
        if _folder.cache_info().currsize:
            if any(each.is_process and not each.is_upkeep for each in RUNS.work[session].pending()):
                _give_orders(session, f"after-{_numbers[session]}")
            (_folder() / "now").unlink(missing_ok=True)
            _read_reports(session)
        del _numbers[session]


def _read_reports(session: Session) -> None:
    with suppress(FileNotFoundError):
        for line in dict.fromkeys((_folder() / f"log-{_numbers[session]}").read_text("utf-8").splitlines()):
            child, what, name, was_refused = json.loads(line)
            _unseen(session, f"A child process ({child}) {what}", name, was_refused)


def doubt_or_refuse(session: Session, what: str, name: str) -> None:
    """For a process with no witness. Raises PermissionError where it could send a write that is to be held back."""
    refused = holds_children(session) and (session.setup.thorough or session.setup.calls_out)
    message = _unseen(session, what, name, refused)
    if refused:
        raise PermissionError(message)


def _unseen(session: Session, what: str, name: str, was_refused: bool) -> str:
    """Logs something that another process did, or would have done. Returns the message."""
    message = (
        f"{what}{', which was refused' * was_refused}. What other processes do is neither recorded nor compared, so "
        f"do it in the test's own process. If it calls no model, and is safe to repeat, put in the ini file: "
        f"replay_passthrough = {name}"
    )
    if was_refused:
        return session.recorder.report(Problem("error", message))
    session.recorder.doubt(Doubt(message, "program"))
    return message
