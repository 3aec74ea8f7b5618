"""The two runs of a result, side by side."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay import Never
from pytest_replay.cassette.events import Body, Commit, Exchange, Input, Response, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.formats.codec import from_data, to_data
from pytest_replay.judging.explain import transcript
from pytest_replay.judging.explain.sequences import excerpt, side_by_side
from pytest_replay.judging.result import Result
from pytest_replay.judging.verdict import stopped
from tests.report.samples import compared, scripted, support
from tests.scripts import LOOK, email, refund


def marked(result, flag):
    rows = [row for row in result.alignment.rows if getattr(row, flag)]
    return [tuple(cell and f"{cell.kind} {cell.name}".strip() for cell in (row.golden, row.candidate)) for row in rows]


def left_out(result):
    return [row.left_out for row in result.alignment.rows if row.left_out]


def with_events(run, *events):
    return replace(run, events=(*run.events, *events))


def test_a_changed_value_departs_at_the_proposal_and_counts_at_the_commit():
    result = compared(support(), support(250.0))
    assert marked(result, "departs") == [("tool issue_refund", "tool issue_refund")]
    assert marked(result, "counts") == [("commit issue_refund", "commit issue_refund")]
    [row] = [row for row in result.alignment.rows if row.departs]
    assert (row.candidate.call, row.candidate.text) == (result.departure.call, 'amount: 250.0\norder_id: "1042"')
    assert [row.golden.kind for row in result.alignment.rows[:3]] == ["system", "user", "tool"]
    assert from_data(Result, json.loads(json.dumps(to_data(result)))) == result


def test_a_detour_leaves_the_later_steps_side_by_side():
    result = compared(support(), scripted(("get_policy", {}), LOOK, refund(), email(), "Your refund is on its way."))
    alone = [(row.golden, row.candidate.name) for row in result.alignment.rows if not row.same]
    assert (result.verdict, alone) == ("same", [(None, "get_policy")] * 2)


@pytest.mark.parametrize(
    ("candidate", "stage", "row"),
    [
        (scripted((*LOOK, "paid twice"), refund(50)), "input", ("result get_order",) * 2),
        (scripted(LOOK, refund(50), ask="Refund 50."), "input", ("user",) * 2),
        (scripted(LOOK, refund(50), system="Be generous."), "input", ("system",) * 2),
        (scripted(LOOK, "I cannot help."), "proposer", ("tool issue_refund", "model")),
        (scripted(LOOK, (*refund(), "Error: no")), "verifier", ("commit issue_refund", "reject issue_refund")),
        (scripted(LOOK), "verifier", ("tool issue_refund", None)),
    ],
)
def test_the_row_that_departs_is_of_the_departures_stage(candidate, stage, row):
    result = compared(scripted(LOOK, refund()), candidate)
    assert (result.departure.stage, marked(result, "departs")) == (stage, [row])


def test_a_departure_that_no_step_shows_gets_a_row():
    run = scripted(refund(50))
    warmer = replace(run.events[0], request={**run.events[0].request, "temperature": 1})
    result = compared(scripted(refund()), replace(run, events=(warmer, *run.events[1:])))
    assert [row.candidate.text for row in result.alignment.rows if row.departs] == ["temperature: 1"]


def test_only_the_commit_at_fault_counts():
    other = refund(5, "7")
    result = compared(scripted(refund(), other), scripted(other, refund(26)))
    counted = [cell.text for row in result.alignment.rows if row.counts for cell in (row.golden, row.candidate) if cell]
    assert counted == ['amount: 25.0\norder_id: "1042"', 'amount: 26\norder_id: "1042"']


def test_the_step_that_breaks_a_rule_counts():
    result = compared(scripted(refund()), scripted(refund(), email()), rules=[Never("send_email")], max_extra=1)
    assert marked(result, "counts") == [(None, "commit send_email")]


def test_a_request_is_shown_with_its_reply():
    read = Exchange(method="GET", url="http://shop/orders", response=Response(200, body=Body("text", '{"total": 25}')))
    run = with_events(scripted(refund()), read)
    last = compared(run, run).alignment.rows[-1].golden
    assert (last.name, last.text) == ("GET http://shop/orders", 'status 200\nreply: {"total": 25}')


def test_a_run_that_passes_is_shown_beside_the_golden_run_that_it_matches():
    result = compared([support(1), support(2), support(3)], support(2))
    assert (result.alignment.golden_run, result.alignment.golden_runs) == (2, 3)
    assert all(row.same for row in result.alignment.rows)


def test_a_run_that_was_stopped_departs_where_it_went_on():
    golden, run = scripted(refund()), replace(scripted(refund(), LOOK, LOOK), failure="it would not end")
    result = stopped(compared(golden, run), [golden], run, Contract())
    assert (result.verdict, marked(result, "departs")) == ("diverged", [(None, "tool get_order")])
    assert result.alignment.rows[-1].candidate.text == "it would not end"


def test_a_long_text_is_cut_around_its_difference():
    golden, candidate = (scripted(email(body="a" * 50_000 + word + "z" * 50_000)) for word in ("yes", "no"))
    [row] = [row for row in compared(golden, candidate).alignment.rows if row.counts]
    assert "ayesz" in row.golden.text and "anoz" in row.candidate.text and len(row.golden.text) <= 2000
    whole = f'body: "{"a" * 100_000}yes"\nto: "ana@example.com"'
    assert row.golden.before + len(row.golden.text) + row.golden.after == len(whole)


def test_a_long_run_keeps_its_differences_and_reads_few_requests(monkeypatch):
    read, real = [], transcript.as_sent
    monkeypatch.setattr(transcript, "as_sent", lambda *arguments: read.append(1) or real(*arguments))
    looks = [("get_order", {"page": page}) for page in range(300)]
    result = compared(*(scripted(*looks, refund(n), *looks, email(body=str(n)), *looks) for n in (1, 2)))
    assert marked(result, "departs") == [("tool issue_refund",) * 2]
    assert marked(result, "counts") == [("commit issue_refund",) * 2, ("commit send_email",) * 2]
    shown = {row.golden.call for row in result.alignment.rows if row.golden}
    assert len(shown) + sum(int(text.split()[0]) for text in left_out(result)) == 902
    assert len(read) <= 120


def test_a_long_log_keeps_the_events_that_differ():
    def log(*wrong):
        steps = [
            (Input(event=f"e{n}", data={"n": n}), Commit(event=f"e{n}", name="charge", fields={"twice": n in wrong}))
            for n in range(5000)
        ]
        return Run(tuple(event for pair in steps for event in pair))

    result = compared(log(), log(2000, 4000))
    assert [(row.event, row.departs) for row in result.alignment.rows if row.counts] == [
        ("e2000", True),
        ("e4000", False),
    ]
    assert left_out(result) == ["1,994 events", "1,997 events", "997 events"]


def test_a_turn_of_many_commits_keeps_the_one_that_differs():
    rows = ([Commit(name="row", fields={"n": n, "v": v * (n == 700)}) for n in range(1000)] for v in (1, 2))
    result = compared(*(with_events(scripted("Done."), *each) for each in rows))
    assert [row.candidate.text for row in result.alignment.rows if row.counts] == ["n: 700\nv: 2"]
    assert len(result.alignment.rows) < 210 and all(text.endswith("steps") for text in left_out(result))


TURNS = st.lists(
    st.sampled_from([LOOK, (*LOOK, "gone"), refund(), refund(9), (*refund(), "Error: no"), email(), "Hello.", "Bye."]),
    max_size=6,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(TURNS, TURNS)
def test_any_two_runs_keep_every_step_and_mark_one_departure(old, new):
    runs = scripted(*old), scripted(*new)
    result = compared(*runs)
    rows = result.alignment.rows
    assert sum(row.departs for row in rows) == bool(result.departure)
    assert any(row.counts for row in rows) == bool(result.differences)
    for run, side in zip(runs, ("golden", "candidate"), strict=True):
        cells = [cell for row in rows if (cell := getattr(row, side))]
        assert [cell.name for cell in cells if cell.kind == "commit"] == [commit.name for commit in run.commits]
        assert [c.call for c in cells if c.kind in ("model", "tool")] == [*range(1, len(run.chats) + 1)]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(*[st.lists(st.integers(0, 5), max_size=150)] * 2, st.integers(1, 20))
def test_pairing_and_excerpts_lose_nothing(old, new, most):
    pairs = side_by_side(old, new, lambda a, b: float(a == b))
    assert [[pair[side] for pair in pairs if pair[side] is not None] for side in (0, 1)] == [old, new]
    assert all(a == b or None in (a, b) for a, b in pairs)
    parts = [*excerpt(pairs, [7], most)]
    assert sum(part if isinstance(part, int) else 1 for part in parts) == len(pairs)
    assert sum(not isinstance(part, int) for part in parts) == min(most, len(pairs))


def test_pairing_takes_linear_time_however_much_differs():
    asked = []
    side_by_side(range(1, 20_000), range(1, 20_000), lambda a, b: asked.append(1) or 0.5)
    assert len(asked) < 3 * 20_000
