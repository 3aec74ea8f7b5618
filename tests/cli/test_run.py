"""`pytest-replay run` against a scripted provider."""

import json
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest

from pytest_replay.cassette.events import Run
from pytest_replay.cli.main import main
from pytest_replay.engine.turns import caller, endpoint
from pytest_replay.engine.turns.tools import inferred_tools
from pytest_replay.importers import conversation
from pytest_replay.upstream.live import litellm_process
from tests import wires
from tests.importers.samples import TOOLS, chat, interaction, lines, refunding
from tests.project import Outcome
from tests.scripts import LOOK, email, refund, write_test
from tests.servers import Raw, chat_reply

ORDER = (*LOOK, '{"total": 25.0}')
REFUND, EMAIL = (*refund(), "refunded"), (*email(), "sent")
GOLDEN = chat(ORDER, REFUND, EMAIL)


@pytest.fixture
def run(provider, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(caller, "_FIRST_PAUSE", 0.001)

    def run(script, *arguments, golden=(GOLDEN,)):
        provider.scripts["new"], report = script, tmp_path / "report.json"
        report.unlink(missing_ok=True)
        (tmp_path / "golden.jsonl").write_text(lines(*golden))
        base = ["--model", "new", "--api-base", provider.url + "/v1", "--report", str(report)]
        status = main(["run", "golden.jsonl", *base, *arguments])
        return Outcome(
            status, "".join(capsys.readouterr()), json.loads(report.read_text()) if report.exists() else None
        )

    return run


def results(request):
    return [message["content"] for message in request.json["messages"] if message["role"] == "tool"]


def acting(amount=25.0, looks=1, look=LOOK):
    """An agent that looks the order up so many times, refunds, and writes an email."""

    def turn(request):
        seen = results(request)
        if "refunded" not in seen:
            return look if len(seen) < looks else refund(amount)
        return "Done." if "sent" in seen else email()

    return turn


def test_each_turn_is_sent_once_with_its_recorded_history(run, provider):
    run(acting()).expect("same", "turns: 4 same", "calls: 4 made")
    sent = sorted((request.json["messages"] for request in provider.requests), key=len)
    assert sent == [GOLDEN["messages"][:count] for count in (2, 4, 6, 8)]
    assert [tool["function"]["name"] for tool in provider.requests[0].json["tools"]] == [
        t["function"]["name"] for t in TOOLS
    ]


@pytest.mark.parametrize("looks", [0, 1, 3])
def test_more_or_fewer_look_ups_neither_raise_an_alarm_nor_hide_a_wrong_amount(run, looks):
    run(acting(looks=looks)).expect("same")
    wrong = run(acting(250.0, looks), "--fresh").expect("diverged", "issue_refund.amount   25.0 -> 250.0")
    assert wrong.differences == [("changed", "issue_refund", "amount")]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (acting(looks=2, look=("get_order", {"order_id": "7"})), 'no result for get_order(order_id="7")'),
        (acting(looks=99), "still looking things up after 10 calls"),
    ],
)
def test_a_turn_that_the_recording_cannot_answer_is_not_judged(run, script, cause):
    outcome = run(script).says("could not be judged", cause)
    assert (outcome.status, outcome.only["verdict"], outcome.differences) == (2, "error", [])


def test_commits_may_be_batched_or_reordered_but_not_dropped_or_repeated(run):
    def by(order):
        return lambda request: next((call[:2] for call in order if call[2] not in results(request)), "Done.")

    run(by([EMAIL, REFUND]), golden=[chat([REFUND, EMAIL])]).expect("same")
    run(by([EMAIL, REFUND]), golden=[chat(REFUND, EMAIL)]).expect("same")
    run([[refund(), email()], email()], "--fresh", golden=[chat(REFUND, EMAIL)]).expect("same")
    assert run(by([REFUND]), "--fresh", golden=[chat([REFUND, EMAIL])]).differences == [("missing", "send_email", None)]
    assert run([refund(), refund()], "--fresh", golden=[chat(REFUND)]).differences == [("extra", "issue_refund", None)]


def test_an_attempt_that_the_recording_rejects_is_no_commit(run):
    golden = [chat((*refund(999), "Error: too much"), REFUND)]
    run([refund(), refund()], golden=golden).expect("same")
    run([refund(999), refund()], "--fresh", golden=golden).expect("same")


def test_commits_chooses_the_tools_and_nothing_to_compare_is_refused(run, provider):
    rude = [email(body="No."), refund()]
    run(rude, "--commits", "issue_*", golden=[chat(REFUND)]).says("no result for send_email")
    assert run(rude, golden=[chat(REFUND)]).differences[0] == ("extra", "send_email", None)
    provider.requests.clear()
    assert run([], "--commits", "refnd").says("matches no commit or tool").status == 2
    assert run([], golden=[chat(ORDER, tools=TOOLS[:1])]).says("no tool counts as a commit").status == 2
    assert provider.requests == []


def test_without_tools_the_answer_is_compared(run):
    asked = [{"role": "user", "content": "Triage"}, {"role": "assistant", "content": '{"action": "refund", "n": 1}'}]
    run(['{"n":1,"action":"refund"}'], golden=[{"messages": asked}]).expect("same")
    outcome = run(['{"n":1,"action":"cancel"}'], "--fresh", golden=[{"messages": asked}])
    assert outcome.differences == [("changed", "answer", "action")]


def test_tools_that_the_recording_lacks_are_inferred_or_given(run, provider, tmp_path):
    golden = [{"task_id": 1, "traj": GOLDEN["messages"]}]
    run(acting(), golden=golden).expect("same", "schemas are inferred")
    assert provider.requests[-1].json["tools"][1]["function"]["parameters"]["required"] == ["order_id", "amount"]
    (tmp_path / "tools.json").write_text(json.dumps(TOOLS[:1]))
    run(acting(), "--tools", "tools.json", golden=golden)
    assert len(provider.requests[-1].json["tools"]) == 1


def test_an_inferred_schema_fits_every_recorded_call():
    calls = [("pay", {"n": 1, "items": [{"id": "a"}], "memo": None}, ""), ("pay", {"n": 1.5, "items": []}, "")]
    [tool] = inferred_tools([conversation(chat(*calls)["messages"]), Run()])
    item = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    assert tool.parameters["properties"] == {
        "n": {"type": "number"},
        "items": {"type": "array", "items": item},
        "memo": {},
    }
    assert tool.parameters["required"] == ["n", "items"]


def test_a_history_that_the_provider_kept_is_sent_whole(run, provider):
    url, tools = "https://llm.example/v1/responses", [{"type": "function", "name": "issue_refund"}]
    first = wires.responses_reply("", [("c1", *refund())], False)[1]
    result = {"type": "function_call_output", "call_id": "c1", "output": "refunded"}
    bodies = [{"input": "Charged twice"}, {"input": [result], "previous_response_id": json.loads(first)["id"]}]
    replies = [first, wires.responses_reply("Done.", [], False)[1]]
    recorded = [
        interaction({"model": "old", "tools": tools, **body}, raw.decode(), url=url)
        for body, raw in zip(bodies, replies, strict=True)
    ]
    run([refund()], "--concurrency=1", golden=[{"interactions": recorded}]).expect("same")
    assert [message["role"] for message in provider.requests[-1].json["messages"]] == ["user", "assistant", "tool"]


def test_a_prompt_is_swapped_in_and_must_have_a_place(run, provider, tmp_path):
    (tmp_path / "new.txt").write_text("Be brief.\n")
    run(acting(), "--prompt", "new.txt").expect("same")
    assert {request.json["messages"][0]["content"] for request in provider.requests} == {"Be brief."}
    assert run(acting(), "--prompt", "new.txt=new.txt").says("would change nothing").status == 2


def test_calls_run_at_once(run):
    together = threading.Barrier(4, timeout=20)
    run(lambda request: [together.wait(), acting()(request)][1]).expect("same", "calls: 4 made")


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(run, monkeypatch):
    clock, refusals = [0.0], [Raw(429, headers={"retry-after": "7"}), Raw(503), Raw(200, b'{"choices": []}')]

    async def sleep(seconds):
        clock[0] += seconds

    monkeypatch.setattr(caller, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(caller, "asyncio", type("Asyncio", (), {"sleep": sleep, "Event": caller.asyncio.Event}))
    run(lambda request: refusals.pop(0) if refusals else acting()(request), "--concurrency=1").expect("same")
    assert 7 <= clock[0] < 8


@pytest.mark.parametrize(("status", "calls"), [(401, 1), (500, 18), (400, 4)])
def test_a_provider_failure_is_never_a_divergence(run, provider, status, calls):
    outcome = run(lambda request: Raw(status, b'{"error": {"message": "No.\\u001b[2J"}}'), "--concurrency=1")
    assert outcome.says(f"answered {status}: No.\\x1b[2J").status == 2
    assert (outcome.only["verdict"], len(provider.requests)) == ("error", calls)
    outcome.says("new: NO ANSWER: 1 error")


def test_the_budget_stops_the_calls_and_the_next_start_goes_on(run, provider):
    golden = [refunding(id=number) for number in range(10)]
    price = ["--price", "0", str(1e6 / wires.OUTPUT_TOKENS)]  # a dollar a call
    assert run([refund()], "--budget=5", golden=golden).says("price of new is unknown").status == 2
    assert run([refund()], "--budget=5.5", *price, golden=golden).says("budget of $5.5", "15 unfinished").status == 2
    assert len(provider.requests) == 5
    run([refund()], golden=golden).expect("same", "15 made; 5 replies reused")


def test_a_reply_that_is_billed_and_cannot_be_used_counts_against_the_budget(run, provider):
    def broken_after_one(request):
        return Raw(200, b'{"choices": []}') if provider.requests[1:] else refund()

    price = ["--price", "0", str(1e6 / wires.OUTPUT_TOKENS)]  # a dollar a call
    outcome = run(broken_after_one, "--budget=3.5", "--concurrency=1", *price, golden=[refunding()])
    assert (outcome.says("budget of $3.5").status, len(provider.requests)) == (2, 3)


def test_rules_are_said_to_be_unchecked(project):
    write_test(project, 'commits=["issue_refund"], rules=[Once("issue_refund")]')
    project.record()
    assert project.command("run", "cassettes", "--model=old").says("its rules are not checked").status == 0


def test_killed_halfway_it_repeats_no_finished_call(run, provider, tmp_path):
    golden = [refunding(asked=f"Order {number}") for number in range(10)]
    (tmp_path / "golden.jsonl").write_text(lines(*golden))

    def killing(request):
        if len(provider.requests) == 11:
            child.kill()
        return refund() if not results(request) else "Done."

    provider.scripts["new"] = killing
    program = "from pytest_replay.cli.main import main; main()"
    arguments = ["run", "golden.jsonl", "--model=new", f"--api-base={provider.url}/v1", "--concurrency=1"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as child:
        assert child.wait() != 0
    with (tmp_path / ".replay/new.replies").open("a") as journal:
        journal.write('{"key": "cut sho')
    finished = {request.content for request in provider.requests[:10]}
    provider.requests.clear()
    run([refund()], golden=golden).expect("same", "10 made; 10 replies reused")
    assert not finished & {request.content for request in provider.requests}
    run([], golden=golden).expect("same", "0 made; 20 replies reused")


def test_renamed_and_added_runs_pay_only_for_new_requests(run):
    run([refund()], golden=[refunding(id=1)]).expect("same", "2 made")
    golden = [refunding(id=2, asked="Another"), refunding(id=2), refunding(id=2)]
    run([refund()], golden=golden).expect("same", "4 made; 2 replies reused")


def test_a_request_not_to_think_is_left_out_where_the_server_refuses_it(run):
    body = {"model": "old", "messages": [{"role": "user", "content": "Hi"}], "thinking": {"type": "disabled"}}
    reply = wires.anthropic_reply("Done.", [], False)[1].decode()
    golden = [{"interactions": [interaction(body, reply, url="https://llm.example/v1/messages")]}]

    def script(request):
        unknown = request.json.keys() & {"thinking", "reasoning_effort"}
        return Raw(400, json.dumps({"error": f"unknown: {unknown}"}).encode()) if unknown else "Done."

    run(script, golden=golden).expect("same", "new takes no reasoning_effort=none")
    run(script, golden=golden).expect("same", "new takes no reasoning_effort=none", "0 made")


def test_schema_detail_is_lost_only_when_dropped_and_then_with_a_note(run, monkeypatch):
    def complete(arguments, environment):
        reply = json.loads(chat_reply("Done.", [], False)[1])
        outcome = Future()
        outcome.set_result(
            {"reply": reply, "notes": ["is not shown pattern in tool schemas"]}
            if "schema_detail" in arguments["may_drop"]
            else {"status": 400, "refused": ["schema_detail"], "detail": ["pattern"]}
        )
        return outcome

    monkeypatch.setattr(litellm_process, "complete", complete)
    run([], "--model=gemini/new", golden=[chat()]).says("schema_detail (pattern)", "add --drop schema_detail")
    outcome = run([], "--model=gemini/new", "--drop", "schema_detail", golden=[chat()])
    outcome.expect("same", "note: gemini/new is not shown pattern")


def test_a_reply_that_met_the_token_limit_is_pointed_out(run):
    cut = {"choices": [{"finish_reason": "length", "message": {"role": "assistant", "content": "I will"}}]}
    run([Raw(200, json.dumps(cut).encode())], golden=[refunding()]).expect("diverged", "cut off at a limit on tokens")


def test_a_malformed_server_url_is_refused(run):
    assert run([], "--api-base=http://[::1").says("--api-base takes a URL").status == 2


def test_openais_key_goes_only_where_its_own_variable_points(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    monkeypatch.delenv("REPLAY_API_KEY", raising=False)
    assert endpoint.endpoint_of("new", None).key == "theirs"
    assert endpoint.endpoint_of("openai/new", "http://localhost:2/v1").key is None
    monkeypatch.setenv("REPLAY_API_KEY", "ours")
    assert endpoint.endpoint_of("hosted_vllm/org/new", "http://localhost:2/v1") == endpoint.Endpoint(
        "org/new", "http://localhost:2/v1", True, "ours"
    )


def test_other_providers_are_reached_through_litellm(run, provider):
    refusals = [Raw(429, b'{"error": {"message": "Slow down"}}', {"retry-after": "0"})]

    def script(request):
        return refusals.pop() if refusals else refund(250.0) if len(request.json["messages"]) == 1 else "Done."

    outcome = run(script, "--model=anthropic/new", f"--api-base={provider.url}", golden=[refunding()])
    assert outcome.says("through litellm").differences == [("changed", "issue_refund", "amount")]
    assert [request.path for request in provider.requests] == ["/v1/messages"] * 3
