"""What the operating system shows of a run's children. Where there is no /proc, that is only whether one has ended."""

import ipaddress
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_replay.formats.addresses import is_loopback
from pytest_replay.intercept.children import tickets
from pytest_replay.intercept.children.routing import report
from pytest_replay.intercept.children.serving import JOINED
from pytest_replay.intercept.children.startup import VARIABLE
from pytest_replay.intercept.children.tickets import Ticket
from pytest_replay.session.scope import sending

_STEP = 0.02
_LISTENING, _DNS = "0A", 53
_watched: list[Ticket] = []
_lock = threading.Lock()


def is_running(pid: int) -> bool:
    try:  # without taking its status from whoever waits for it
        return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except (ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13
        return False


def holders(ticket: Ticket) -> list[int]:
    """The processes that were started with it, even those whose parent has gone."""
    return [pid for pid, credential in _credentials() if credential == ticket.credential]


def is_working(pid: int) -> bool:
    """Whether a thread of it has the processor or the disk, or waits for them."""
    with suppress(OSError):
        return any(each.read_text().rpartition(")")[2][1] in "RD" for each in Path(f"/proc/{pid}/task").glob("*/stat"))
    return False


def _credentials() -> Iterator[tuple[int, str]]:
    start = f"{VARIABLE}=".encode()
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc/self") else ()):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/environ", "rb") as file:
            yield int(pid), file.read().partition(start)[2].split(b'"')[1].decode()


def watch(ticket: Ticket) -> None:
    """Until its run ends, looks now and then for a connection that goes round the proxy. A short one can slip by."""
    with _lock:
        _watched.append(ticket)
        if len(_watched) == 1:
            threading.Thread(target=sending()(_look), name="pytest-replay connections", daemon=True).start()


def _look() -> None:
    tick = threading.Event()
    while not tick.wait(_STEP):
        with _lock:
            _watched[:] = [ticket for ticket in _watched if ticket.origin]
            if not (by_credential := {ticket.credential: ticket for ticket in _watched}):
                return
        for pid, credential in _credentials():
            if pid not in JOINED and credential in by_credential:
                with suppress(OSError):
                    _check(by_credential[credential], pid)


def _check(ticket: Ticket, pid: int) -> None:
    visit, name = tickets.visit(ticket, is_use=False), Path(f"/proc/{pid}/comm").read_text().strip()
    if (session := visit.session) is None or session.setup.network.passes(name, None):
        return
    for host, port in _connections(pid):
        if is_loopback(host) or port == _DNS or session.setup.network.passes(host, port):
            continue  # loopback is also where the test's own database is
        message = (
            f"{name} ignores our proxy: it connected to {host}:{port} by itself, so that is neither recorded nor held "
            f"back. Give it replay_proxy.url(...) as its base URL, or if it is safe to repeat, put in the ini file: "
            f"replay_passthrough = {name}"
        )
        if session.setup.thorough or session.setup.calls_out:
            report(visit, message)
        else:
            session.recorder.note(message)


def _sockets(pid: int) -> tuple[list[list[str]], set[str]]:
    """The rows of its network's TCP tables, and the inodes of its own sockets."""
    inodes = {os.readlink(each).removeprefix("socket:[")[:-1] for each in Path(f"/proc/{pid}/fd").iterdir()}
    files = Path(f"/proc/{pid}/net").glob("tcp*") if any(map(str.isdigit, inodes)) else ()
    return [line.split() for path in files for line in path.read_text().splitlines()[1:]], inodes


def listening_ports() -> set[int]:
    """Of any process."""
    rows = (line.split() for path in Path("/proc/self/net").glob("tcp*") for line in path.read_text().splitlines()[1:])
    return {int(row[1][-4:], 16) for row in rows if row[3] == _LISTENING}


def ports_of(ticket: Ticket) -> Iterator[int]:
    """On which its holders listen."""
    for pid in holders(ticket):
        with suppress(OSError):
            rows, inodes = _sockets(pid)
            yield from (int(row[1][-4:], 16) for row in rows if row[3] == _LISTENING and row[9] in inodes)


def _connections(pid: int) -> Iterator[tuple[str, int]]:
    """Those that it made, and not those that it accepted."""
    rows, inodes = _sockets(pid)
    served = {row[1].partition(":")[2] for row in rows if row[3] == _LISTENING}
    for row in rows:
        if row[9] in inodes and row[3] != _LISTENING and row[1].partition(":")[2] not in served:
            address, _, port = row[2].partition(":")
            words = (int(address[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(address), 8))
            yield str(ipaddress.ip_address(b"".join(words))), int(port, 16)
