"""Time and memory for logs of 1,000 and 10,000 events. Each event makes a model call, an HTTP write and a row.

Growth is linear if the cost of each event stays level: a ratio of 1 between the two sizes.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.servers import Provider, Server

TEST = """
import os, uuid, httpx
from pytest_replay import UUID, Http, Within, replay

NEAR = {"*.*.amount": Within(abs=1)}

@replay(commits=[Http("POST */pay")], tolerances=NEAR, volatile=[UUID], max_event_divergence=0.02)
def test_log(replay_run):
    rows, client = [], httpx.Client()
    replay_run.watch("rows", lambda: rows)
    for event in replay_run.events("log.jsonl"):
        body = {"model": "old", "messages": [{"role": "user", "content": event["id"]}]}
        reply = client.post(os.environ["PROVIDER"] + "/v1/chat/completions", json=body).json()
        decision = {"id": event["id"], "amount": reply["choices"][0]["message"]["content"]}
        client.post(os.environ["API"] + "/pay", json={**decision, "key": str(uuid.uuid4())})
        rows.append(decision)
"""
MODES = {"record": ["--replay-record"], "replay": [], "compare": ["--replay-model=new"]}


def measure(events, environment):
    """CPU seconds and peak megabytes for each mode."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_log.py").write_text(TEST)
        Path(folder, "log.jsonl").write_text("".join(json.dumps({"id": f"e{n}"}) + "\n" for n in range(1, events + 1)))
        for mode, arguments in MODES.items():
            command = [sys.executable, "-m", "pytest", "-p", "replay_divergence", "-q", *arguments]
            child = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0, f"{mode} failed on {events} events"
            found[mode] = (usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    return found


def main():
    with Provider() as provider, Server() as api:
        provider.scripts["old"] = ["1"]
        provider.scripts["new"] = lambda request: "9" if request.json["messages"][0]["content"].endswith("00") else "2"
        environment = {**os.environ, "PROVIDER": provider.url, "API": api.url, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        base, small, large = (measure(events, environment) for events in (1, 1_000, 10_000))
    print("mode     10,000 events      cost of an event at 10,000 over that at 1,000 (start-up taken off)")
    for mode in MODES:
        time, memory = ((large[mode][i] - base[mode][i]) / (small[mode][i] - base[mode][i]) / 10 for i in (0, 1))
        print(f"{mode:<8} {large[mode][0]:5.1f} s {large[mode][1]:5.0f} MB   time {time:.2f}, memory {memory:.2f}")


if __name__ == "__main__":
    main()
