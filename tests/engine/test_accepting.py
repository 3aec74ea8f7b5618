"""Nobody accepts what they were not shown."""

import itertools
import json
import random
import re
import shlex
import shutil

import pytest

import pytest_replay
from pytest_replay.formats.values import leaves
from tests.cli.terminal import Terminal
from tests.engine.test_facts import STATISTICAL, calls_to, plain, record
from tests.scripts import email, refund

ACCEPT = re.compile(r"pytest-replay accept [^\n<]*--seen=\w+")


def values_in(project):
    runs = (run for each in pytest_replay.load(project.folder / "cassettes").cassettes for run in each.runs)
    return {str(value) for run in runs for commit in run.commits for _, value in leaves(commit.fields)}


def erratic(seed, chance=0.25):
    """Every value that it gets wrong is new, and so is known wherever it is shown."""
    draw, numbers = random.Random(seed), itertools.count(70_001)

    def reply(request):
        calls = [refund(next(numbers) if draw.random() < chance else 25)] * draw.choice([1, 1, 1, 2])
        long = f"{'Dear stranger, ' * 12}your code is {next(numbers)}."
        return calls + [email(to=f"{next(numbers)}@example.com", body=long)] * (draw.random() < 0.2)

    return reply


@pytest.mark.parametrize(
    ("seed", "marker", "options"),
    [(1, "", [STATISTICAL]), (2, "max_divergence=0.5", []), (3, "runs=2", [STATISTICAL, "--replay-out=kept"])],
)
def test_every_value_that_is_accepted_was_in_the_golden_or_was_shown(project, provider, seed, marker, options):
    record(project, provider, plain(25), "abcd", runs=3, marker=marker)
    old, provider.scripts["new"] = values_in(project), erratic(seed)
    reports = [f"--replay-report=r.{suffix}" for suffix in ("md", "html")]
    outcome = project.pytest("--replay-model=new", "--replay-runs=6", *options, *reports)
    page = (project.folder / "r.html").read_text()
    surfaces = {
        "terminal": outcome.text,
        "markdown": (project.folder / "r.md").read_text(),
        "json": json.dumps([[test["differences"], test["accept"]] for test in outcome.tests], indent=1),
        "html": re.sub(r"<[^>]+>", "", page.replace("</code>", "\n")),
    }
    shutil.copytree(project.folder, saved := project.folder.with_name("saved"))
    provider.requests.clear()

    for name, text in surfaces.items():
        for command in dict.fromkeys(ACCEPT.findall(text)):
            assert project.command(*shlex.split(command)[1:]).status == 0
        new = values_in(project) - old
        assert len(new) > 1 and all(value in text for value in new), name
        shutil.rmtree(project.folder)
        shutil.copytree(saved, project.folder)
    assert provider.requests == []


def test_review_shows_a_run_that_the_marker_allowed(project, provider):
    record(project, provider, plain(25), "ab", runs=1, marker="runs=4, max_divergence=0.5")
    provider.scripts["new"] = plain(25, 2500, 25, 25, 25, 25, 25, 25)
    project.pytest("--replay-model=new").expect("same", "25 -> 2500", "in 1 of 3 runs (run 2)", "--seen=")
    terminal = Terminal(project, "review")
    assert "25 -> 2500" in terminal.asked()
    assert terminal.finish("q") == 0


def test_each_difference_counts_its_runs(project, provider):
    record(project, provider, plain(25), runs=1, marker="runs=10, max_divergence=0.95")
    turns = iter([refund(30)] * 6 + [[refund(2500), email(to="stranger")]] + [refund(30)] * 3)
    provider.scripts["new"] = lambda request: next(turns)
    found = project.pytest("--replay-model=new").expect("diverged", "in 9 of 10 runs").only["differences"]
    assert [(each["kind"], each["runs"], each["first_run"]) for each in found] == [
        ("changed", 9, 1),
        ("changed", 1, 7),
        ("extra", 1, 7),
    ]


@pytest.mark.parametrize("again", [[], ["--replay-from=.replay"]], ids=["live", "stored"])
def test_a_command_takes_only_the_runs_that_it_was_shown_with_and_only_once(project, provider, again):
    record(project, provider, plain(25), "ab")
    provider.scripts["new"] = plain(30)
    first = project.pytest("--replay-model=new").says("The golden has 5 runs, and the candidate only 1")
    first = project.pytest(*again) if again else first
    provider.scripts["new"] = plain(9999)
    second = project.pytest("--replay-model=new")
    provider.requests.clear()

    assert project.follow(first).says("no longer those that were shown").status == 2
    assert "9999" not in values_in(project)
    assert project.follow(second).says("accepted new").status == 0
    twice = project.follow(second).says("already accepted")
    assert (twice.status, "test_ticket[a]" in twice.text, provider.requests) == (0, False, [])
    assert "9999" in values_in(project)


def test_where_the_code_has_changed_the_command_takes_the_replay_that_was_shown(project, provider):
    record(project, provider, plain(25), runs=1)
    provider.scripts["new"] = plain(30)
    project.pytest("--replay-model=new")
    project.edit("test_suite.py", "amount=1", "amount=77")
    shown = project.pytest("--replay-from=.replay").expect("diverged", "1 -> 77", "--replay-seen=")
    shutil.copytree(project.folder / ".replay", kept := project.folder.with_name("kept"))
    provider.scripts["new"] = plain(9999)
    project.pytest("--replay-model=new")
    project.follow(shown).expect("error", "no longer those that were shown")

    shutil.copytree(kept, project.folder / ".replay", dirs_exist_ok=True)
    project.edit("test_suite.py", "amount=77", "amount=9999")
    project.follow(shown).expect("error", "Nothing was accepted")
    project.edit("test_suite.py", "amount=9999", "amount=77")
    project.follow(shown).expect("recorded")
    assert values_in(project) == {"1042", "30", "77"}


def test_the_suites_command_leaves_out_stored_runs_that_this_run_did_not_judge(project, provider):
    record(project, provider, plain(25), "abcde")
    provider.scripts["new"] = plain(9999)
    project.pytest("--replay-model=new", "-k", "e]")
    provider.scripts["new"] = plain(30, 25)
    outcome = project.pytest("--replay-model=new", STATISTICAL, "-k", "not e]").says("replay::suite", "in 4 tests")
    [command] = set(ACCEPT.findall(outcome.text))
    assert project.command(*shlex.split(command)[1:]).status == 0
    assert values_in(project) == {"1042", "25", "30", "1"}


def test_accepting_a_swap_makes_new_runs_and_prints_their_values(project, provider):
    record(project, provider, plain(25), runs=3)
    provider.scripts["new"] = plain(30, 999, 30)
    outcome = project.pytest("--replay-model=new", "--replay-accept").expect("recorded", "25 -> 30", "25 -> 999")
    assert (calls_to(provider, "new"), outcome.only["accept"]) == (3, None)


def test_a_place_that_cannot_show_everything_offers_no_command(project, provider):
    record(project, provider, plain(25), runs=1)
    provider.scripts["new"] = plain("x" * 3000 + " and 2500")
    outcome = project.pytest("--replay-model=new", "--replay-report=r.md").expect(
        "diverged", "Not all of this is shown"
    )
    assert "--seen" not in outcome.text + (project.folder / "r.md").read_text()
    assert "--seen" in outcome.only["accept"]


def test_a_commit_within_the_allowance_is_shown(project, provider):
    record(project, provider, plain(25), runs=1, marker="max_extra=1")
    provider.scripts["new"] = lambda request: [refund(25), refund(9999, order_id="7")]
    project.pytest("--replay-model=new").expect("same", 'a run also made issue_refund {"amount":9999')
