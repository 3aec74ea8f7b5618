"""Workers on other hosts: network namespaces that the test makes, which cannot see the controller's folder."""

import ctypes
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.engine.test_gate import STATISTICAL, SUITE, amounts, figures, judged
from tests.needs import need
from tests.servers import Provider, Server

CLONE_NEWNET = 0x40000000
HUB = "10.77.0.1"
SERVE = 'mount -t tmpfs hidden "$1" && exec "$2" -u -m execnet.script.socketserver 0.0.0.0:8888'


class HubProvider(Provider):
    def __init__(self):
        Server.__init__(self, HUB)
        self.scripts = {}


def ip(*commands, inside=None):
    enter = ["nsenter", f"--target={inside}", "--net"] if inside else []
    done = subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), capture_output=True, text=True)
    need(done.returncode == 0, f"the namespaces cannot be joined: {done.stderr}")


def enter_hub():
    """Gives this thread, and all that it starts, a network of its own. It goes when they do."""
    need(sys.platform == "linux" and all(map(shutil.which, ("ip", "unshare", "nsenter"))), "needs ip, unshare, nsenter")
    failed = ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET)
    need(not failed, f"a network namespace cannot be made: {os.strerror(ctypes.get_errno())}")
    ip("link set lo up", f"address add {HUB}/32 dev lo")


def start_host(stack, project, number):
    """A host with a checkout of the project. Returns its folder, and the option that sends tests there."""
    folder = shutil.copytree(project.folder, project.folder.with_name(f"host{number}"))
    command = ["unshare", "--net", "--mount", "sh", "-c", SERVE, "sh", project.folder, sys.executable]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    host = stack.enter_context(subprocess.Popen(command, cwd=folder, env=project.env, **pipes))
    stack.callback(host.kill)
    need("Accept loop" in (line := host.stdout.readline()), f"a host's namespaces cannot be made: {line}")
    assert os.listdir(f"/proc/{host.pid}/root{project.folder}") == []
    link, net = f"to{number}", f"10.77.{number}"
    ip(f"link add {link} type veth peer name eth0 netns {host.pid}", f"address add {net}.1/24 dev {link}")
    ip(f"link set {link} up")
    ip(f"address add {net}.2/24 dev eth0", "link set eth0 up", f"route add default via {net}.1", inside=host.pid)
    return folder, f"--tx=socket={net}.2:8888//chdir={folder}"


def compare_on_two_hosts(project):
    enter_hub()
    with HubProvider() as provider, ExitStack() as stack:
        project.env["OPENAI_BASE_URL"] = provider.url + "/v1"
        project.ini("testpaths = test_suite.py", "replay_prices =", "  new 0 10000")
        project.write("test_suite.py", SUITE.format(tickets=list("abcd"), marker=""))

        def run(*arguments, model="new", **script):
            provider.scripts[model] = amounts(**script)
            provider.requests.clear()
            return project.pytest(*arguments, fresh=True)

        # The checkouts have a golden that the controller has since replaced, and lack the others.
        run("--replay-record", "-k", "[a]", model="old", a=[99]).expect("recorded")
        folders, options = zip(*(start_host(stack, project, number) for number in (1, 2)), strict=True)
        hosts = ["-p", "xdist", "-d", *options]
        run("--replay-rerecord", "-k", "[a] or [b]", model="old").expect("recorded")
        goldens = {path: path.read_bytes() for path in project.cassettes()}
        recorded = run("--replay-record", *hosts, model="old", d=[1, 2, 3, 4, 5])
        assert judged(recorded) == {"a": ("same", 5), "b": ("same", 5), "c": ("recorded", 5), "d": ("recorded", 5)}
        assert len(project.cassettes()) == 4 and all(path.read_bytes() == goldens[path] for path in goldens)

        gates = {
            "strict": ["diverged", "diverged", "same", "diverged"],
            "statistical": ["diverged", "unproven", "same", "unproven"],
        }
        for gate, verdicts in gates.items():
            script = {"a": [99], "b": [99, 99, 25], "d": [6]}
            serial = run("--replay-model=new", f"--replay-gate={gate}", "--replay-out=serial", **script)
            spread = run("--replay-model=new", f"--replay-gate={gate}", "-v", *hosts, **script).says(
                "[gw0] [", "[gw1] ["
            )
            assert list(serial.verdicts.values()) == verdicts
            assert (spread.status, judged(spread)) == (serial.status, judged(serial))
            assert figures(spread.report) == figures(serial.report)
        assert judged(run("--replay-from=.replay", STATISTICAL, *hosts)) == judged(serial)

        # A call costs $0.07, and the first on each host starts before any cost is known.
        run("--replay-model=new", "--replay-runs=3", "--replay-budget=0.40", *hosts).says("the budget of $0.4")
        assert len(provider.requests) in (5, 6)
        assert [len(list(folder.rglob("*.jsonl"))) for folder in folders] == [1, 1]


def test_two_hosts_with_no_shared_disk_give_the_serial_runs_verdicts(project):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(compare_on_two_hosts, project).result()
