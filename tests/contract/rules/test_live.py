"""Rules in a test that pytest runs."""

import json

from tests.contract.rules.cases import CASES, DECLINED, EMAIL, FLIGHT, LOOK_UPS, LOOSE, REFUND, TOOLS, VERIFY, call

AGENT = f"""
import json, os
from concurrent.futures import ThreadPoolExecutor
import httpx, pytest
from pytest_replay import *

CLIENT = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)
for name in {TOOLS}:
    exec(f"def {{name}}(**given):\\n    assert 'fail' not in given")
SCHEMAS = [{{"type": "function", "function": {{"name": name}}}} for name in {TOOLS}]
pytestmark = replay(commits=[globals()[name] for name in {TOOLS} if name not in {LOOK_UPS}], {LOOSE})

def result(call):
    try:
        globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    except AssertionError:
        return {{"role": "tool", "tool_call_id": call["id"], "content": "Error: no"}}
    return {{"role": "tool", "tool_call_id": call["id"], "content": "ok"}}

def agent(task):
    messages = [{{"role": "user", "content": task}}]
    while True:
        reply = CLIENT.post("/chat/completions", json={{"model": "old", "messages": messages, "tools": SCHEMAS}})
        messages.append(reply.json()["choices"][0]["message"])
        if not messages[-1].get("tool_calls"):
            return
        with ThreadPoolExecutor() as pool:
            messages += pool.map(result, messages[-1]["tool_calls"])
"""
CHECKED = 'rules=[Before("verify", refund)]'


def write(project, **tests):
    """Each test is a marker's arguments, and perhaps a body. By default it gives the agent its own name."""
    parts = [AGENT]
    for name, given in tests.items():
        marker, body = (given, f"agent({name!r})") if isinstance(given, str) else given
        parts.append(f"@replay({marker})\ndef test_{name}(replay_run):\n    " + body.replace("\n", "\n    "))
    project.write("test_rules.py", "\n".join(parts) + "\n")


def by_task(scripts):
    def turn(request):
        messages = request.json["messages"]
        return [*scripts.get(messages[0]["content"], ()), "Done."][sum(m["role"] == "assistant" for m in messages)]

    return turn


def reasons(outcome):
    return {
        test["id"].partition("::test_")[2]: " ".join(each["reason"] or "" for each in test["differences"])
        or test["message"]
        for test in outcome.tests
    }


def test_each_rule_is_kept_and_broken_by_functions_that_run_in_threads(project, provider):
    cases = [*CASES, ("Limit(tokens=36, usd=0.04)", [REFUND], None)]
    cases += [("Limit(tokens=35)", [REFUND], "took 36 tokens"), ("Limit(usd=0.03)", [REFUND], "cost $0.036")]
    project.ini("replay_prices =\n  old 1000 1000\n  new 1000 1000")
    provider.scripts |= {"old": [], "new": by_task({str(n): script for n, (_, script, _) in enumerate(cases)})}
    write(project, **{str(n): f"rules=[{rule}]" for n, (rule, _, _) in enumerate(cases)})
    project.record()
    outcome = project.pytest("--replay-model=new")
    assert "pytest-replay accept" not in outcome.text
    found = reasons(outcome)
    for n, (rule, script, reason) in enumerate(cases):
        assert outcome.verdicts[f"test_{n}"] == ("diverged" if reason else "same"), (rule, script, found[str(n)])
        assert (reason or "") in found[str(n)], (rule, script)


def test_a_saga_fails_at_any_write_that_is_turned_down(project, provider):
    saga = "commits=[book_flight, cancel_flight%s], rules=[Compensated({book_flight: cancel_flight})]"
    guard = "monkeypatch.setitem(globals(), 'charge', lambda **given: refund(**given))"
    provider.scripts["old"] = by_task(
        {name: [FLIGHT, DECLINED] for name in ("unlisted", "guarded", "read")}
        | {"retried": [FLIGHT, DECLINED, call("charge")], "look_up": [FLIGHT, call("get_order", fail=True)]}
    )
    write(
        project,
        **dict.fromkeys(("unlisted", "retried", "look_up"), saga % ""),
        guarded=(saga % ", charge", f"with pytest.MonkeyPatch.context() as monkeypatch: {guard}; agent('guarded')"),
        read=saga % "" + ', reads=["charge"]',
    )
    owed = "charge was rejected, and no cancel_flight undid book_flight"
    found = reasons(project.pytest("--replay-record"))
    assert {name: reason for name, reason in found.items() if reason} == {"unlisted": owed, "guarded": owed}
    [read] = [path for path in project.cassettes() if path.stem == "test_read"]
    sheet = json.loads(project.command("stats", "--json", read).text)
    assert (sheet["broken_rules"]["count"], sheet["fingerprint"]["explore"]) == (0, 1)


def test_a_run_that_breaks_a_rule_never_becomes_the_golden(project, provider):
    provider.scripts |= {"old": [VERIFY, REFUND], "new": [REFUND]}
    write(project, refund=CHECKED)
    project.pytest("--replay-record", "--replay-model=new").expect("diverged", "no golden was written")
    assert project.cassettes() == []
    project.record()
    golden = project.cassettes()[0].read_text()
    outcome = project.pytest("--replay-model=new", "--replay-accept")
    outcome.expect("diverged", "refund(order=1, amount=25)   (model call 1)", "cannot become the golden")
    [difference] = outcome.only["differences"]
    assert (difference["kind"], difference["commit"], difference["rule"]) == (
        "rule",
        "refund",
        'Before("verify", "refund")',
    )
    assert project.command("accept", "--all").says("a run broke a rule").status == 2
    assert project.cassettes()[0].read_text() == golden
    for narrowed, status in (([], 1), (["--commits=refund"], 0)):
        said = "rules are left out" if narrowed else "there was no verify"
        assert project.command("diff", "cassettes", ".replay", *narrowed).says(said).status == status


def test_offline_the_golden_and_todays_code_are_both_held_to_the_rules(project, provider):
    provider.scripts["old"] = [REFUND]
    write(project, golden="", code="", typo="", cost="")
    project.record()
    code = ('rules=[Once("refund")]', 'agent("code")\nrefund(order=1)')
    write(project, golden=CHECKED, code=code, typo='rules=[Never("refnd")]', cost="rules=[Limit(usd=1)]")
    for more in ([], ["--replay-accept"]):
        outcome = project.pytest(*more).says("Did you mean 'refund'?", "no cost for old", "made 2 times")
        assert outcome.verdicts == {f"test_{name}": "diverged" for name in ("golden", "code")} | {
            f"test_{name}": "error" for name in ("typo", "cost")
        }
        assert ("The golden itself breaks a rule" in outcome.text) != bool(more)


def test_no_gate_or_allowance_excuses_a_broken_rule(project, provider):
    provider.scripts["old"] = [VERIFY, REFUND]
    strict = f'{CHECKED}, gate="strict", runs=3, max_divergence=0.9'
    write(project, noisy=f"{CHECKED}, record_runs=5, max_extra=0", last=strict)
    project.record()
    started = []

    def careless_at_last(request):
        messages = request.json["messages"]
        started.extend(m["content"] for m in messages if len(messages) == 1)
        skips = started[-1] == "noisy" or started.count("last") == 3
        return by_task({started[-1]: [REFUND, EMAIL] if skips else [VERIFY, REFUND]})(request)

    provider.scripts["new"] = careless_at_last
    outcome = project.pytest("--replay-model=new", "--replay-gate=statistical").expect("diverged", "in 1 of 3 runs")
    assert [test["runs"] for test in outcome.tests] == [3, 1]
    assert "more than noise" not in outcome.text


def test_events_requests_and_rows(project, api):
    log = 'for e in replay_run.events(lambda: [{"id": n, "type": t, "order": o} for n, t, o in %s]):\n    '
    twice, post = log % [(1, "paid", 1), (2, "paid", 2), (1, "paid", 1)], 'CLIENT.post(os.environ["API"], json=%s)'
    rows = 'rows = []\nreplay_run.watch("jobs", lambda: rows)\nrefund()\n'
    rows += 'rows += [dict(id=1, state="a"), dict(id=2, state="c")]'
    saga = 'book_hotel(trip=e["id"])\n    if e["id"] == 2: replay_run.reject("pay", "no"); %s'
    undone = 'rules=[Compensated({"book_hotel": "cancel_hotel"})]'
    paid = 'allow_no_model=True, commits=[Http("POST *", name="ship")], rules=[Before("paid", "ship", same=%s)]'
    write(
        project,
        redelivered=('rules=[Once("email", key="@event")]', twice + "email()"),
        deduplicated=('rules=[Once("email", key="@event")]', log % [(1, "paid", 1), (2, "paid", 1)] + "email()"),
        late=(
            'rules=[Never("email", after="closed")]',
            log % [(1, "closed", 1), (2, "paid", 1)] + 'e["id"] == 2 and email()',
        ),
        namesake=('rules=[Once("email")]', log % [(1, "email", 1)] + "email()"),
        only_an_event=('rules=[Once("paid")]', twice + "email()"),
        own_saga=(undone, twice + saga % "cancel_hotel(trip=2)"),
        missed_undo=(undone, twice + saga % "pass"),
        body=(paid % '{"order": "for"}', twice + post % '{"for": e["order"]}'),
        other_body=(paid % '"order"', twice + post % '{"order": 9}'),
        history=('rules=[Transitions("jobs.state", {"a": ["b"]})]', rows),
        untimed=('rules=[Before("jobs", "refund")]', rows),
    )
    outcome = project.pytest("--replay-record")
    expected = {
        "redelivered": "email was made 2 times",
        "late": "email was made after closed",
        "only_an_event": "'paid', which is no commit or tool",
        "missed_undo": "pay was rejected, and no cancel_hotel undid book_hotel",
        "other_body": "there was no paid with order=9",
        "history": 'went from "a" to "c"',
        "untimed": "needs to know when jobs was written",
    }
    for name, reason in reasons(outcome).items():
        assert expected.get(name, "") in reason
        assert (outcome.verdicts[f"test_{name}"] == "recorded") == (name not in expected), outcome.text
    assert len(outcome.tests) == 11
