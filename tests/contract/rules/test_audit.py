"""`--replay-audit` lists what a test would let through."""

HEAD = """
from pytest_replay import *
from shop import *
pytestmark = replay(commits=[issue_refund, send_email], order="strict")
"""
AMOUNT, BODY = 'tolerances={"issue_refund.amount": %s}', 'tolerances={"send_email.body": %s}'
IGNORED = AMOUNT % "Ignore()"
TOO_MUCH = ("change", "issue_refund", "amount", 250.0)
MARKERS = {
    "exact": ("", []),
    "ignored": (IGNORED, [TOO_MUCH]),
    "narrow": (AMOUNT % "Within(abs=0.01)", []),
    "wide": (AMOUNT % "Within(rel=10)", [TOO_MUCH]),
    "one_sided": (AMOUNT % "lambda old, new: new <= old", [("change", "issue_refund", "amount", 0.0)]),
    "ruled": (IGNORED + ', rules=[Never("issue_refund", where=lambda f: not 1 < f["amount"] < 99)]', []),
    "any_order": ('order="any"', [("reorder", "issue_refund", None, None)]),
    "ordered_by_rule": ('order="any", rules=[Before(issue_refund, send_email)]', []),
    "missing": ("max_missing=1, rules=[Before(issue_refund, send_email)]", [("drop", "send_email", None, None)]),
    "extra": ("max_extra=1, rules=[Once(issue_refund)]", [("repeat", "send_email", None, None)]),
    "some_runs": ("max_divergence=0.5", []),
    "idle": ("commits=[], allow_empty=True", []),
    "judged": (BODY % 'Judge("Both say the same", model="openai/scripted-judge")', []),
    "similar": (BODY % "Similar(0.8)", []),
}
LOG = """
@replay(max_event_divergence={share})
def test_log_{name}(replay_run):
    for event in replay_run.events(lambda: [{{"id": n}} for n in range(60)]):
        replay_run.commit("tick", at=["2024-01-01T00:00:00"])
"""


def test_the_audit_finds_what_each_marker_lets_through(project, provider):
    tests = [f'@replay({marker})\ndef test_{name}():\n    agent("Hi")\n' for name, (marker, _) in MARKERS.items()]
    tests += [LOG.format(name="exact", share=0), LOG.format(name="loose", share=0.02)]
    project.write("test_shop.py", HEAD + "".join(tests))
    project.record()
    provider.requests.clear()
    project.write("test_shop.py", HEAD + "".join(tests) + "def test_new(): pass")
    outcome = project.pytest("--replay-audit")
    assert provider.requests == []
    assert [name for name, verdict in outcome.verdicts.items() if verdict != "same"] == ["test_new"]
    audits = {test["id"].partition("::test_")[2]: test["audit"] for test in outcome.tests}
    for name, (_, expected) in MARKERS.items():
        assert [(g["fault"], g["commit"], g["path"], g["candidate"]) for g in audits[name]["gaps"]] == expected, name
    assert audits["exact"] == {"seeded": 11, "gaps": [], "unaudited": []}
    assert audits["log_exact"]["gaps"] == []
    assert [(gap["fault"], gap["path"], gap["allowed"]) for gap in audits["log_loose"]["gaps"]] == [
        (fault, path, "max_event_divergence=0.02")
        for fault, path in (("drop", None), ("repeat", None), ("change", "at.*"))
    ]
    outcome.says(
        "change   issue_refund.amount   25.0 -> 250.0   the tolerance allows anything",
        'reorder  send_email before issue_refund   order="any"',
        "not audited in test_judged: send_email.body, as Judge needs a model",
        "not audited in test_similar: send_email.body, as Similar needs a model",
        "not audited in test_new: anything",
        "not audited in test_idle: anything, as the golden has no commit",
        "not audited in test_some_runs: a fault in only some runs",
        "tick, past a run's first 50",
    )


def test_the_audit_goes_with_no_live_mode(project):
    assert project.pytest("--replay-audit", "--replay-model=new").says("examines the goldens offline").status == 4
