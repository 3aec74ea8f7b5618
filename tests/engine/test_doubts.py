"""Doubt is an error and never a pass. Each message names what settles it, and that does."""

import json

import pytest

from tests.scripts import GOLDEN, LOOK, email, refund, write_test
from tests.servers import Raw

RUN = 'agent("Charged twice")'
HTTP = "import httpx, os\nAPI = os.environ['API']\n"


def test_the_report_and_the_summary_count_what_was_seen(project, provider, api):
    write_test(project, "", f"{HTTP}import os\n{RUN}\nhttpx.post(API + '/audit')\nos.system('true')")
    project.record()
    provider.scripts["new"] = GOLDEN
    outcome = project.pytest("--replay-model=new", "--replay-runs=2").expect("same")
    assert outcome.only["seen"] == {"model_calls": 8, "swapped": 8, "commits": 6, "writes_held": 2, "processes": 2}
    outcome.says("seen: 8 model calls (8 swapped), 6 commits, 2 writes held back, 2 programs started")
    project.command("diff", "cassettes", ".replay", "--report=diff.json")
    assert json.loads((project.folder / "diff.json").read_text())["tests"][0]["seen"] == outcome.only["seen"]


@pytest.mark.parametrize(
    ("body", "sign"),
    [
        ("httpx.post(API + '/chat', json={'q': 'refund'})", "sent POST http://localhost/chat"),
        ("import subprocess; subprocess.run(['mkdir', '-p', 'x'])", "started mkdir"),
        ("import socket; socket.create_connection(('127.0.0.1', int(API.split(':')[2]))).close()", "connected to 127"),
    ],
    ids=["service", "program", "socket"],
)
def test_a_run_with_no_model_call_may_have_had_it_made_elsewhere(project, api, body, sign):
    body = f"{HTTP}{body}\nreplay_run.commit('done')"
    write_test(project, "", body, "replay_run")
    project.pytest("--replay-record").expect("error", "No model call was seen", sign, "allow_no_model=True")
    assert project.cassettes() == []
    write_test(project, "allow_no_model=True", body, "replay_run")
    project.record()
    project.pytest().expect("same")
    project.pytest("--replay-live").expect("same")
    assert project.pytest("--replay-model=new").only["verdict"] == "unaffected"
    write_test(project, "", body, "replay_run")
    for mode in ("--replay-live", "--replay-model=new", "--replay-changed"):
        project.pytest(mode).expect("error")


def test_a_swap_that_passes_over_a_model_call_which_we_cannot_read(project, provider, api):
    ask = "httpx.post(API + '/v1/generate', json={'model': 'judge', 'prompt': 'Refund?'})"
    write_test(project, 'reads=[Http("POST */generate")]', f"{HTTP}{ask}\n{RUN}")
    project.record()
    provider.scripts["new"] = GOLDEN
    project.pytest("--replay-model=new").expect("error", "the swap passed over it", "--replay-model=old=new")
    project.pytest("--replay-model=judge=new").expect("error", "the swap passed over it")
    project.pytest("--replay-model=old=new").expect("same")


CACHED = """
import json, pathlib, shop
def cached(text, prompt):
    if not (path := pathlib.Path("cache.json")).exists():
        path.write_text(json.dumps(shop.agent(text, {}, prompt=prompt)))
    return json.loads(path.read_text())
"""


def test_a_commit_that_a_cache_decided_is_not_the_candidates(project, provider):
    project.write("cache.py", CACHED)
    provider.scripts.update(old=["25"], new=["250"])
    body = 'from cache import cached\nagent("Hello", {}, prompt="Greet.")\n'
    body += 'issue_refund("1042", cached("How much?", "Decide."))'
    write_test(project, "commits=[issue_refund]", body)
    project.record()
    project.pytest("--replay-model=new").expect("error", "issue_refund follows a reply that no model call", "cache off")
    assert project.command("diff", "cassettes", ".replay").status == 2
    assert project.command("accept", "--all").status == 2
    (project.folder / "cache.json").unlink()
    project.pytest("--replay-model=new").expect("diverged")


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ('agent("Is this safe?", {}, model="guard")', 'model call 1 ("Is this safe?")'),
        ("httpx.post(API + '/audit/7')", "POST /audit/*"),
    ],
    ids=["model call", "write"],
)
def test_offline_a_recorded_call_that_is_no_longer_made_is_stale_until_accepted(project, provider, api, call, named):
    provider.scripts["guard"] = ["Yes."]
    write_test(project, body=f"{HTTP}{call}\n{RUN}")
    project.record()
    write_test(project)
    provider.requests.clear()
    project.follow(project.pytest().expect("stale", f"no longer asks for {named}")).expect("recorded")
    project.pytest().expect("same")
    assert provider.requests == []


def test_a_read_that_is_no_longer_made_is_a_note(project, api):
    write_test(project, body=f"{HTTP}httpx.get(API + '/fraud')\n{RUN}")
    project.record()
    write_test(project)
    project.pytest().expect("same", "no longer asks for GET /fraud")


def test_a_value_that_cannot_be_read_is_an_error_until_it_has_a_tolerance(project):
    project.write("ledger.py", "def post(order, lines, connection): pass")
    body = f"import ledger, sqlite3\n{RUN}\nledger.post('1042', [iter([25])], sqlite3.connect(':memory:'))"
    marker = "commits=[__import__('ledger').post]"
    write_test(project, marker, body)
    cure = 'tolerances={"post.lines.*": Ignore()}'
    assert (
        "connection" not in project.pytest("--replay-record").expect("error", "a list_iterator", cure).only["message"]
    )
    write_test(project, f"{marker}, {cure}", body)
    project.record()
    project.pytest("--replay-live").expect("same")


def test_a_method_with_no_arguments_is_compared_by_its_object(project, provider):
    project.write(
        "ledger.py", "class Slip:\n    def __init__(self, **k): vars(self).update(k)\n    def post(self): pass"
    )
    tools = '{**TOOLS, "issue_refund": lambda **k: Slip(**k).post()}'
    write_test(project, "commits=[__import__('ledger').Slip.post]", f"from ledger import Slip\nagent('Hi', {tools})")
    project.record()
    provider.scripts["new"] = [refund(250.0)]
    assert project.pytest("--replay-model=new").differences == [("changed", "post", "self.amount")]


def test_a_result_that_reads_like_a_failure_in_unknown_wording(project, provider):
    tools = '{**TOOLS, "issue_refund": lambda **k: "paid" if CALLS else "The bank has declined it."}'
    body = f"CALLS.clear()\nagent('Hi', {tools})"
    provider.scripts.update(old=[email(), refund()], new=[refund(), email()])
    write_test(project, "", body)
    project.record()
    project.pytest("--replay-model=new").expect("error", "reads like a failure", 'rejected="(?i)declined"')
    write_test(project, 'rejected="(?i)declined"', body)
    assert project.pytest("--replay-model=new").differences == [("missing", "issue_refund", None)]


@pytest.mark.parametrize("sign_in", ["token", "cookie"])
def test_a_new_read_after_a_replayed_sign_in(project, provider, api, sign_in):
    secret = "made-up-Qx7Lm2Vb9Tz4"

    def answer(request):
        if request.path == "/login":
            return Raw(content=json.dumps({"access_token": secret}).encode(), headers={"set-cookie": f"sid={secret}"})
        return {"open": True} if secret in str(request.headers) else Raw(401)

    api.answer = answer
    header = "{'authorization': 'Bearer ' + token}" if sign_in == "token" else "{}"
    look = f"lambda order_id: client.get(API + '/orders/' + order_id, headers={header}).text"
    body = f"{HTTP}client = httpx.Client()\ntoken = client.get(API + '/login').json()['access_token']\n"
    write_test(project, body=body + f"agent('Hi', {{**TOOLS, 'get_order': {look}}})")
    project.record()
    provider.scripts["new"] = [("get_order", {"order_id": "7"}), refund(), email()]
    project.pytest("--replay-model=new").expect("error", "status 401", "replay_passthrough = 127.0.0.1")
    project.ini("replay_passthrough = 127.0.0.1")
    project.pytest("--replay-model=new").expect("same")


def test_runs_that_were_made_with_a_prompts_earlier_text_are_not_judged_or_accepted(project):
    write_test(project)
    project.record()
    project.write("prompt.txt", "Be careful.")
    project.pytest("--replay-prompt=prompt.txt").expect("same")
    project.pytest("--replay-from=.replay", "--replay-prompt=prompt.txt").expect("same")
    project.write("prompt.txt", "Be generous.")
    project.pytest("--replay-from=.replay").expect("error", "prompt.txt has been edited")
    assert project.command("accept", "--all").says("prompt.txt has been edited").status == 2
    project.follow(project.pytest("--replay-from=.replay", "--replay-prompt=prompt.txt").expect("error")).expect("same")


def test_doubt_does_not_hide_a_divergence_and_is_never_accepted(project, provider):
    write_test(
        project,
        "commits=[issue_refund]",
        f"import threading\n{RUN}\nif CALLS[-1][1] == 9: threading.Timer(5, print).start()",
    )
    provider.scripts.update(old=[LOOK, refund()], new=[LOOK, refund(9)])
    project.record()
    project.pytest("--replay-model=new").expect("diverged", "note: The test ended before print did")
    assert project.command("accept", "--all").says("The test ended before").status == 2
