"""What the proxy speaks, whom it trusts, and what it says of a program that will not use it."""

import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import trustme

from tests.intercept.children.agents import CURL, ON_FETCH
from tests.needs import need
from tests.servers import Raw, Server

ASKS = "shop.agent('Hi', {'issue_refund': shop.issue_refund, 'get_order': shop.get_order})\n"


@pytest.fixture
def secure(project, provider, api):
    """Both servers speak TLS, under an authority that the project trusts."""
    (authority := trustme.CA()).cert_pem.write_to_path(project.env["SSL_CERT_FILE"])
    project.env |= {"API": api.secure(authority), "PROVIDER": provider.secure(authority)}
    project.env["OPENAI_BASE_URL"] = provider.url + "/v1"


@pytest.mark.parametrize("option", ["--http1.1", "--http2"])
def test_https(write, judged_right, secure, option):
    write(CURL.replace('"-s"', f'"-s", "{option}"'))
    judged_right()


def test_https_from_node(project, write, judged_right, secure):
    need(shutil.which("node"), "needs node")
    project.write("agent.mjs", ON_FETCH)
    write("run('node', 'agent.mjs')")
    judged_right()


HTTP2 = """
const client = require("node:http2").connect(process.env.API);
const ask = (n) => new Promise((done) => {
  let size = 0;
  const stream = client.request({ ":method": "POST", ":path": `/notes/${n}` });
  stream.on("data", (data) => (size += data.length)).on("end", () => done(size)).end("x".repeat(200000));
});
Promise.all([1, 2, 3].map(ask)).then((sizes) => (console.log(sizes.join()), client.close()));
"""


@pytest.mark.parametrize("is_secure", [False, True])
def test_a_client_that_speaks_only_http2(request, project, write, api, is_secure):
    need(shutil.which("node"), "needs node")
    if is_secure:
        request.getfixturevalue("secure")
    api.answer = lambda request: Raw(content=b"y" * 300_000)  # more than one window of it
    project.write("client.cjs", HTTP2)
    write(ASKS + "assert run('node', 'client.cjs').split() == ['300000,300000,300000']")
    project.record()
    project.pytest().expect("same")
    assert [len(each.content) for each in api.writes] == [200_000] * 3


def test_a_stream_is_passed_on_as_it_arrives(project, write, api):
    def events():
        yield b"data: first\n\n"
        yield b"data: %s\n\n" % (b"second" if heard.wait(20) else b"never heard")

    def answer(request):
        return heard.set() if request.path == "/heard" else Raw(200, events(), {"content-type": "text/event-stream"})

    heard, api.answer = threading.Event(), answer
    body = """curl = subprocess.Popen(["curl", "-sN", API + "/events"], stdout=subprocess.PIPE, text=True)
assert curl.stdout.readline() == "data: first\\n"
run("curl", API + "/heard")
assert "second" in curl.stdout.read() and curl.wait() == 0"""
    write(ASKS + body)
    project.record()
    project.pytest().expect("same")


def test_an_upstream_with_a_bad_certificate_gets_no_request(project, write, api):
    project.env["API"] = api.secure(trustme.CA())
    write(ASKS + "print(run('curl', '-k', '-w', ' %{http_code}', '-d', 'a=1', API + '/refunds'))")
    assert re.search("CERTIFICATE_VERIFY_FAILED.* 502", project.pytest("--replay-record", "-s").text)
    assert api.requests == []


def test_a_client_without_the_secret_is_refused(project, write, api):
    body = """proxy = run("sh", "-c", "(printenv http_proxy)").strip()
number, secret, address = proxy.removeprefix("http://").replace("@", ":").split(":", 2)
for who in ("", f"{number}:{secret[::-1]}@"):
    for how in ("-s", "-sp"):
        said = subprocess.run(["curl", how, "-i", "-x", who + address, API], capture_output=True, text=True)
        assert " 407" in said.stdout, said
assert " 407" in run("curl", "-i", f"http://{address}/{number}.{secret[::-1]}/{API.replace(':/', '')}")
print("SECRET", secret)"""
    write(ASKS + body)
    project.ini("replay_passthrough = curl")  # so that it gets no variable, and may name its own proxy
    outcomes = project.record("-s", fresh=True), project.pytest("-s", fresh=True).expect("same")
    found = [re.search(r"SECRET (\w+)", each.text)[1] for each in outcomes]
    assert api.requests == [] and found[0] != found[1] and found[1] not in project.written()


def test_requests_go_on_through_the_companys_proxy(project, write, api):
    with Server() as company:
        project.env |= {"http_proxy": company.url.replace("//", "//ana:pass-4711@"), "no_proxy": "127.0.0.1"}
        write(ASKS + "run('curl', 'http://shop.example/orders/1'); run('curl', API + '/near')")
        project.record()
        project.pytest().expect("same")
    [asked] = company.requests
    assert (asked.path, asked.headers["proxy-authorization"]) == (
        "http://shop.example/orders/1",
        "Basic YW5hOnBhc3MtNDcxMQ==",
    )
    assert [each.path for each in api.requests] == ["/near"]


def test_a_program_that_refuses_our_certificate_is_named_and_the_remedy_works(project, write, secure, api):
    own = project.env["SSL_CERT_FILE"]
    write(ASKS + f"subprocess.call(['curl', '--cacert', {own!r}, API + '/orders/1'])")
    project.pytest("--replay-record").expect("error", "curl refused our certificate", "replay_passthrough = 127.0.0.1")
    assert api.requests == []
    project.ini("replay_passthrough = 127.0.0.1")
    project.record()
    assert len(api.requests) == 1


def test_a_program_that_is_told_to_ignore_the_proxy_is_not_started(project, write, api):
    write(ASKS + "try: run('curl', '--noproxy', '*', '-d', 'a=1', API)\nexcept OSError: pass")
    project.pytest("--replay-record").expect("error", "curl was not started", "replay_passthrough = curl")
    assert api.requests == []


ALONE = """
import os, socket, subprocess, sys
subprocess.run("ip link set lo up && ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
with socket.create_server(("192.0.2.1", 8000)):
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", "-p", "replay_divergence", "--replay-record"]))
"""


def test_a_program_that_is_seen_to_ignore_the_proxy_is_named(project, write):
    """In a network of its own, where this machine has an address that is not loopback."""
    need(shutil.which("ip") and not subprocess.call(["sh", "-c", "unshare -rn true"]), "needs ip and unshare")
    write("run('bash', '-c', 'exec 3<>/dev/tcp/192.0.2.1/8000; sleep 1; true')", "allow_no_model=True")
    command = ["unshare", "-rn", sys.executable, "-c", ALONE]
    done = subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True)
    assert done.returncode == 1 and "bash ignores our proxy: it connected to 192.0.2.1:8000" in done.stdout, done


def test_a_websocket_is_refused_by_name(project, write, api):
    write(ASKS + "run('curl', '-H', 'Upgrade: websocket', '-H', 'Connection: upgrade', API)")
    project.pytest("--replay-record").expect("error", "curl opened a WebSocket to 127.0.0.1")
    assert api.requests == []


def test_a_killed_pytest_leaves_no_port_or_key_and_its_child_sends_nothing(project, write, secure, api, tmp_path):
    project.env["TMPDIR"] = str(temporary := tmp_path / "temporary")
    temporary.mkdir()
    late = "(echo $http_proxy > proxy; while kill -0 $PPID; do sleep 0.05; done; curl -d a=1 $API; echo $? > ended) &"
    body = f"run('curl', API)\nos.system({late!r})\nwhile not os.path.exists('proxy'): pass\nos.kill(os.getpid(), 9)"
    write(body)
    assert project.pytest("--replay-record", fresh=True).status == -9
    subprocess.run(["sh", "-c", "until [ -s ended ]; do sleep 0.05; done"], cwd=project.folder, timeout=30)
    assert (project.folder / "ended").read_text() != "0\n" and api.writes == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int((project.folder / "proxy").read_text().rpartition(":")[2])))
    assert not [path for path in Path(temporary).rglob("*") if path.is_file() and b"PRIVATE" in path.read_bytes()]


def test_an_unmarked_tests_children_get_no_variable(project, write):
    after = """
def test_unmarked():
    for command in (["sh", "-c", "(env)"], [sys.executable, "-c", "import os; os.system('env')"]):
        names = {line.partition("=")[0] for line in run(*command).splitlines()}
        assert names - set(BEFORE) <= {"LINES", "PWD", "SHLVL", "_", "LC_CTYPE", "PYTEST_CURRENT_TEST"}
    assert {**os.environ, "PYTEST_CURRENT_TEST": ""} == {**BEFORE, "PYTEST_CURRENT_TEST": ""}
"""
    write(ASKS + "os.system('curl -s $API'); in_pool('fork')", before="BEFORE = dict(os.environ)", after=after)
    project.record().says("2 passed")
