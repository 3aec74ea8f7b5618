import socket
import subprocess
import sys

import httpx
import pytest
from desk import issue_refund

from pytest_replay import replay


@pytest.fixture(scope="session")
def url(replay_proxy):
    with socket.create_server(("127.0.0.1", 0)) as sock:
        command = [sys.executable, "-m", "uvicorn", "desk:app", "--fd", str(sock.fileno())]
        with subprocess.Popen(command, env=replay_proxy.env, pass_fds=[sock.fileno()]) as server:
            address = f"http://127.0.0.1:{sock.getsockname()[1]}"
            replay_proxy.service(address)
            yield address
            server.terminate()


@replay(commits=[issue_refund])
def test_double_charge(url):
    reply = httpx.post(f"{url}/tickets", json={"text": "I was charged twice for order 1042"}, timeout=60)
    assert reply.json() == {"refunds": 1}
