"""pytest, `pytest-replay diff` and `compare()` give the same runs the same verdict and the same differences."""

import json
import random
from dataclasses import asdict

import pytest

import pytest_replay
from tests.scripts import LOOK, email, refund, write_test

BOTH = 'commits=["issue_refund", "send_email"]'
TOOL_NAMES = [BOTH, 'commits=["issue_refund"]', 'commits=["issue_*"]', "", 'reads=["send_email"]', 'rejected="sent"']
FUNCTIONS = ["commits=[issue_refund, send_email]", "commits=[issue_refund]", 'commits=[Call(issue_refund), "send_*"]']
OPTIONS = [
    'tolerances={"issue_refund.amount": Within(abs=5)}',
    'order="strict"',
    "max_missing=1",
    "max_extra=1",
    "max_divergence=0.4",
    "runs=3",
    'rules=[Once("issue_refund")]',
]
WATCH = 'replay_run.watch("calls", lambda: [{"id": i, "what": call} for i, call in enumerate(CALLS)])'
USUAL = [LOOK, refund(), email()]
VARIED = [USUAL, USUAL, [refund(28.0), email()], [email(), refund()], [refund(), email(body="Sorry.")]]
WRONG = [[refund()], [refund(250.0), email()], [refund(), refund(), email()], [refund(order_id="7"), email()], []]
CRASH = [("crash", {})]
TEST = """
@replay({marker})
def test_{name}(replay_run):
    CALLS.clear()
    {watch}
    agent("{name}", {{**TOOLS, "crash": lambda: pytest.fail("crashed")}})
"""


def scripted(plans, seed):
    """Each run of a test makes the calls of one of that test's plans."""
    draw = random.Random(seed)

    def turn(request):
        _, ticket, *later = request.json["messages"]
        return (not later and draw.choice(plans[ticket["content"]])) or "Done."

    return turn


def write(project, tests):
    header = "import pytest\nfrom pytest_replay import *\nfrom shop import *\n"
    tests = (TEST.format(name=name, marker=marker, watch=watch) for name, (marker, watch) in tests.items())
    project.write("test_shop.py", header + "".join(tests))


def marker(*arguments):
    return ", ".join(filter(None, arguments))


def findings(tests):
    return {test["id"]: (test["verdict"], test["differences"]) for test in tests}


def by_command(project, gate="strict"):
    project.command("diff", "cassettes", ".replay/new", f"--gate={gate}", "--report=diff.json")
    return findings(json.loads((project.folder / "diff.json").read_text())["tests"])


def by_api(project, gate):
    results = pytest_replay.compare(project.folder / "cassettes", project.folder / ".replay/new", gate=gate).results
    return {each.id: (each.verdict, json.loads(json.dumps([*map(asdict, each.differences)]))) for each in results}


@pytest.mark.parametrize(("seed", "gate"), [(1, "strict"), (2, "strict"), (3, "statistical"), (4, "statistical")])
def test_every_way_in_agrees_even_after_the_marker_has_changed(project, provider, seed, gate):
    draw = random.Random(seed)
    # The marker is narrowed to the refund, and the candidate sends no email.
    then, now = {"narrowed": (BOTH, "")}, {"narrowed": ('commits=["issue_refund"]', "")}
    old, new = {"narrowed": [USUAL]}, {"narrowed": [[LOOK, refund()]]}
    for name in map(str, range(20)):
        markers, watch = draw.choice([TOOL_NAMES, FUNCTIONS]), draw.choice(["", "", WATCH])
        then[name] = marker(markers[0], f"record_runs={draw.choice([1, 3, 5])}", draw.choice(["", *OPTIONS])), watch
        now[name] = marker(draw.choice(markers), *draw.sample(OPTIONS, draw.randrange(4))), draw.choice(["", watch])
        old[name] = draw.choice([[USUAL], [USUAL], VARIED])
        new[name] = draw.choice([old[name], VARIED, [USUAL, *WRONG], [draw.choice(WRONG)], [USUAL, CRASH]])
    provider.scripts.update(old=scripted(old, seed), new=scripted(new, seed))
    write(project, then)
    project.record()
    write(project, now)

    expected = findings(project.pytest("--replay-model=new", f"--replay-gate={gate}").tests)
    assert expected["test_shop.py::test_narrowed"] == ("same", [])
    verdicts = {verdict for verdict, _ in expected.values()}
    assert {"same", "diverged", "failed"} <= verdicts <= {"same", "diverged", "failed", "unproven"}
    assert findings(project.pytest("--replay-from=.replay", f"--replay-gate={gate}").tests) == expected
    assert by_command(project, gate) == expected
    assert by_api(project, gate) == expected


@pytest.mark.parametrize(
    ("code", "calls", "verdict"),
    [
        ('tolerances={"*.amount": lambda golden, candidate: True}', [refund(30.0), email()], "same"),
        ("rules=[lambda run: len(run.steps) > 2]", [refund(), email()], "diverged"),
        ('rejected=lambda result: "sent" in result', [refund()], "same"),
    ],
    ids=["tolerance", "rule", "rejected"],
)
def test_where_a_function_in_the_marker_decided_the_command_says_that_it_cannot_tell(
    project, provider, code, calls, verdict
):
    write_test(project, BOTH)
    project.record()
    write_test(project, marker(BOTH, code))
    provider.scripts["new"] = calls
    project.pytest("--replay-model=new").expect(verdict)
    said = project.command("diff", "cassettes", ".replay").says("cannot be told here", "pytest --replay-from=")
    assert said.status == 2
    assert pytest_replay.compare(project.folder / "cassettes", project.folder / ".replay").verdict == "error"


def test_a_golden_that_has_since_taken_more_for_commits_is_not_judged_by_the_older_marker(project, provider):
    write_test(project, 'commits=["issue_refund"]')
    project.record()
    provider.scripts["new"] = [LOOK, refund()]
    project.pytest("--replay-model=new").expect("same")
    write_test(project, BOTH)
    project.pytest("--replay-accept").expect("recorded")
    project.pytest("--replay-from=.replay").expect("diverged")
    assert project.command("diff", "cassettes", ".replay").says("which commits count").status == 2


def test_a_test_that_the_swap_does_not_touch_is_unaffected_everywhere(project):
    write_test(project)
    project.record()
    expected = findings(project.pytest("--replay-model=other=new").tests)
    [folder] = (each for each in (project.folder / ".replay").iterdir() if each.is_dir())
    folder.rename(folder.with_name("new"))
    assert by_command(project) == by_api(project, "strict") == expected == {next(iter(expected)): ("unaffected", [])}


def test_a_tolerance_that_is_a_function_is_not_taken_for_noise(project, provider):
    bodies = iter(range(10**6))

    def script(start):
        def turn(request):
            step = sum(message["role"] == "assistant" for message in request.json["messages"])
            return [refund(), ("send_email", {"to": "ana", "body": f"{start} {next(bodies)}"}), "Done."][step]

        return turn

    provider.scripts.update(old=script("Yes"), new=script("No"))
    write_test(project, marker(BOTH, "record_runs=5", 'tolerances={"*.body": lambda old, new: old[0] == new[0]}'))
    project.record()
    project.pytest("--replay-model=new", "--replay-gate=statistical").expect("diverged")
    assert project.command("diff", "cassettes", ".replay", "--gate=statistical").says("cannot be told").status == 2


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (marker(BOTH, 'tolerances={"*.amount": Ignore()}'), BOTH),
        ('commits=["send_email"], rejected=lambda text: False', marker(BOTH, "rejected=lambda text: False")),
    ],
    ids=["tolerance dropped", "commits widened"],
)
def test_a_golden_recorded_again_under_a_stricter_marker_is_not_passed_by_the_older_one(project, provider, then, now):
    write_test(project, then)
    project.record()
    provider.scripts["new"] = [LOOK, refund(250.0), email()]
    project.pytest("--replay-model=new").expect("same")
    write_test(project, now)
    project.pytest("--replay-rerecord").expect("recorded")
    assert project.command("diff", "cassettes", ".replay").says("cannot be told here").status == 2


def test_an_unrelated_argument_does_not_hide_a_rule_that_pytest_found_broken(project, provider):
    write_test(project, marker(BOTH, "rules=[lambda run: len(run.steps) > 2]"))
    project.record()
    provider.scripts["new"] = [refund(), email()]
    project.pytest("--replay-model=new").expect("diverged")
    assert pytest_replay.compare(project.folder / "cassettes", project.folder / ".replay", runs=1).verdict == "error"
