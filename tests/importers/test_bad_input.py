"""What is broken is named with its place, what is hostile is refused, and the rest is imported."""

import gzip
import json

import pytest
import yaml

from pytest_replay.cassette import format
from pytest_replay.errors import ReplayError
from tests.importers.samples import CHAT, GENAI, exchanges, interaction, lines, otlp, refunding, span

GOOD = json.dumps(refunding())
_SIMULATION = {"task_id": 1, "messages": refunding()["messages"]}
_OUTLINE = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "issue_refund"}]}]
REFUSED = {
    "unknown": ({"rows": [1]}, "the format is unknown. The known ones are: .*VCR cassette; HAR; .*chat JSON Lines"),
    "empty": ("\n", "the file is empty"),
    "binary": (b"\x89PNG\0\0\0", "binary data"),
    "lfs": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "cut json": ('{\n "log": {\n  "entries": [', "line 3: the JSON is cut short"),
    "bad yaml": ("interactions:\n- request: [\n- b: c\n", r"line \d: it is not YAML"),
    "fenced": (f"```json\n{GOOD[:20]}\n```", "line 1: it is not JSON"),
    "own ancestor": (otlp(span(1, GENAI, 2), span(2, GENAI, 1), span(3, GENAI)), "span s1 go round in a circle"),
    "one id": (otlp(span(1, GENAI), span(2, GENAI, spanId="s1")), "different spans have the id s1"),
    "odd model": ({"info": {"agent_info": {"llm": [1]}}, "simulations": [_SIMULATION]}, "run 1: 'model' has the wrong"),
    "cut gzip": (gzip.compress(GOOD.encode())[:-20], "cut short"),
    "no requests": ("interactions: []", "it holds no request"),
    "no method": ({"interactions": [{**interaction({}, ""), "request": {"method": "POST."}}]}, "its method is 'POST.'"),
    "no content": (otlp(span(1, CHAT)), "trace t1: it was exported without message content"),
    "outline only": (otlp(span(1, CHAT | {"gen_ai.output.messages": _OUTLINE})), "without message content"),
    "no model": (otlp(span(1, {"http.method": "GET"})), "it holds no model call"),
    "traces alone": ({"data": [{"id": "t", "htmlPath": "/t", "observations": ["o1"]}]}, "without their observations"),
    "body dropped": ({"interactions": [interaction(exchanges()[0][0], "")]}, "interaction 1: the reply's body was not"),
    "other wire": (
        {"interactions": [interaction({"model": "m", "prompt": "Hi"}, "{}", url="https://llm.example/generate")]},
        "POST llm.example/generate is a model call in a dialect that we do not know",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, case):
    content, cause = REFUSED[case]
    with pytest.raises(ReplayError, match=f"^given.json: .*{cause}"):
        read(content)


def test_broken_lines_are_reported_and_the_rest_imported(read):
    broken = [GOOD[:50], GOOD, "", "7", '{"messages": [{"role": "robot", "content": ""}]}', "{}", GOOD, "caf\udce9"]
    found = read("\n".join(broken).encode(errors="surrogateescape"))
    assert len(found.runs) == 2
    assert found.errors == [
        "given.json: line 1: the JSON is cut short",
        "given.json: line 4: it is not an object",
        "given.json: line 5: message 1 has the unknown role 'robot'",
        "given.json: line 6: it has no messages",
        "given.json: line 8: the text is not UTF-8",
    ]


def test_a_run_that_cannot_be_stored_does_not_take_the_later_ones_with_it(read):
    found = read(
        lines(*({"info": {"agent_info": {"llm": m}}, "simulations": [_SIMULATION]} for m in ([1], "scripted")))
    )
    assert ([run.models for run in found.runs], len(found.errors)) == ([["scripted"]], 1)


def test_a_message_quotes_only_the_start_of_a_long_value(read):
    [error] = read(lines(refunding(), refunding(reward="x" * 100_000))).errors
    assert len(error) < 500


def test_what_only_yaml_can_say_becomes_json(read):
    call = "{name: pay, arguments: {1: .nan, null: !!set {a}, day: 2026-01-02}}"
    [run] = read(f"messages: [{{role: assistant, tool_calls: [{call}]}}]").runs
    assert run.commits[0].fields == {"1": None, "null": {"a": None}, "day": "2026-01-02"}


def test_an_array_that_is_cut_short_keeps_its_whole_records(read):
    trials = [{"task_id": 1, "traj": refunding()["messages"]}, {"task_id": 2}, {"task_id": 3, "traj": ["cut here"]}]
    found = read(json.dumps(trials)[:-8])
    assert [run.task for run in found.runs] == ["1"]
    assert found.errors == [
        "given.json: record 2 (line 1): it lacks 'traj'",
        "given.json: line 1: the JSON is cut short",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_files_as_windows_saves_them(read, encoding):
    found = read(lines(refunding(), refunding()).replace("\n", "\r\n").encode(encoding))
    assert (len(found.runs), found.errors) == (2, [])


def test_a_python_tag_executes_nothing(read, tmp_path):
    cassette = yaml.safe_dump({"interactions": [interaction(*exchanges()[0])]})
    found = read(f"{cassette}note: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']\n")
    assert len(found.runs[0].commits) == 1
    assert not (tmp_path / "made").exists()


def test_a_provider_failure_marks_the_run_unless_it_was_retried_away(read):
    first, second = exchanges()
    outage = interaction(second[0], '{"error": "overloaded"}', status=529)
    whole = [interaction(body, raw.decode()) for body, raw in (first, second)]
    [failed] = read({"interactions": [whole[0], outage]}).runs
    [retried] = read({"interactions": [whole[0], outage, whole[1]]}).runs
    assert failed.left_out and "answered 529" in failed.failure
    assert (retried.failure, len(retried.chats)) == (None, 2)
    [traced] = read(otlp(span(1, CHAT, status={"code": "STATUS_CODE_ERROR", "message": "overloaded"}))).runs
    assert traced.failure == "the call to scripted failed: overloaded"


def test_a_run_with_a_part_missing_is_not_taken_for_whole(read):
    body, raw = exchanges()[0]
    found = read({"interactions": [interaction(body, raw.decode()), {"request": {}}]})
    assert found.errors == ["given.json: interaction 2: it lacks 'response'"]
    assert found.runs[0].left_out
    assert read(otlp(span(1, GENAI), span(2, CHAT))).runs[0].left_out


def test_secrets_are_scrubbed_from_events_names_and_failures(read):
    key, shaped = "k3y-0f-the-gateway", "sk-" + "B2" * 15
    (first, raw), (second, _) = exchanges(result=f"refunded with {key}")
    cassette = [
        interaction(first, raw.decode(), headers={"Authorization": [f"Bearer {key}"]}),
        interaction(second, f"bad key {key}", status=401),
    ]
    for content in ({"interactions": cassette}, refunding(asked=f"{shaped} is my key")):
        written = format.dumps(read(content).cassettes[0]).decode()
        assert "[secret]" in written
        assert key not in written and "b2b2" not in written.lower()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-32"])
def test_a_recording_is_read_like_a_log_that_was_saved_the_same_way(read, encoding):
    call = "{name: pay, arguments: {to: José, code: 007, ref: 12e3, ok: NO}}"
    [run] = read(f"messages: [{{role: assistant, tool_calls: [{call}]}}]\n".encode(encoding)).runs
    assert run.commits[0].fields == {"to": "José", "code": "007", "ref": "12e3", "ok": "NO"}


def test_a_letter_that_the_first_read_cuts_in_two_does_not_change_the_encoding(read):
    for padding in range(4):
        said = [{"role": "user", "content": "x" * padding}, {"role": "assistant", "content": "é€" * 30_000}]
        content = json.dumps({"messages": said}, ensure_ascii=False)
        assert read(content).runs[0].chats[0].text.endswith("é€")
