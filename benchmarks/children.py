"""What a child pays for being part of a run, beside the same child in an unmarked test. Time on the clock."""

import json
import statistics
import tempfile
from pathlib import Path

from _measure import run, write

TEST = """
import json, os, statistics, subprocess, sys, time, pytest
from pytest_replay import replay

CLIENT = '''
import httpx, statistics, sys, time
times, client = [], httpx.Client()
for n in range(300):
    started = time.perf_counter()
    body = {"model": "old", "messages": [{"role": "user", "content": f"Question {n}"}]}
    client.post(sys.argv[1] + "/v1/chat/completions", json=body).raise_for_status()
    times.append(time.perf_counter() - started)
print(statistics.median(times))
'''

@pytest.fixture(scope="module", params=["http", "https"])
def url(request):
    with subprocess.Popen([sys.executable, "server.py", request.param], stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip()
        os.environ["SSL_CERT_FILE"] = f"{request.param}.pem"
        yield address
        server.kill()

def start(code):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - started

def note(side, what, seconds):
    with open("times.jsonl", "a") as file:
        print(json.dumps([side, what, seconds]), file=file)

def call(side, url, environment=None):
    proxied = [sys.executable, "-E", "-c", CLIENT, url]  # which keeps it from joining
    note(side, f"a model call over {url.partition(':')[0]}", float(subprocess.check_output(proxied, env=environment)))

def starts(side):
    for code in ("pass", "import httpx"):
        note(side, f"python -c {code!r}", statistics.median(start(code) for _ in range(9)))

def test_direct(url):
    call("direct", url)
    starts("direct")

def test_between_marked_tests(url, replay_proxy):
    call("through the proxy", url, replay_proxy.env)

@replay(commits=[], allow_empty=True)
def test_recorded(url):
    call("through the proxy, and recorded", url)
    starts("joining")
"""
SERVER = """
import sys, trustme
from tests.servers import Provider
provider, authority = Provider(), trustme.CA()
provider.scripts["old"] = ["Yes."]
authority.cert_pem.write_to_path(f"{sys.argv[1]}.pem")
print(provider.secure(authority) if sys.argv[1] == "https" else provider.url, flush=True)
provider.serve_forever()
"""


def main():
    times = {}
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, TEST)
            Path(folder, "server.py").write_text(SERVER)
            run(folder, "--replay-record", PYTHONPATH=str(Path(__file__).parents[1]))
            for side, what, seconds in map(json.loads, Path(folder, "times.jsonl").read_text().splitlines()):
                times.setdefault(what, {}).setdefault(side, []).append(seconds * 1000)
    for what, sides in times.items():
        direct = statistics.median(sides.pop("direct"))
        for side, found in sides.items():
            ours = statistics.median(found)
            print(f"{what}, {side}: {ours - direct:.1f} ms more than {direct:.1f} ms ({ours / direct:.2f} times)")


if __name__ == "__main__":
    main()
