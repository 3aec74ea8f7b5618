"""pytest's own options: -x, --lf, --sw and --pdb."""

import sys

import pexpect
import pytest

from tests.engine.test_gate import STATISTICAL, amounts, record
from tests.scripts import refund, write_test

BOTH = ["--replay-model=good", "--replay-model=bad"]


def ran(outcome):
    return sorted(f"{test['id'][-2]} {test['candidate']}" for test in outcome.tests)


@pytest.fixture
def suite(project, provider):
    record(project, provider, "abc")
    provider.scripts |= {"good": amounts(), "bad": amounts(b=[99])}
    provider.requests.clear()


def test_x_pays_for_nothing_after_the_first_failure(project, provider, suite):
    outcome = project.pytest(*BOTH, "-x").says("1 failed, 3 passed", "unfinished")
    assert (len(provider.requests), [each["passed"] for each in outcome.report["candidates"]]) == (4, [False, False])


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "1"]])
def test_lf_reruns_the_candidate_that_failed_beside_other_failures(project, provider, suite, workers):
    project.edit("test_suite.py", "@replay", "def test_plain(): assert 'FIXED' in os.environ\n\n@replay")
    project.pytest(*BOTH, cache=True).says("2 failed, 5 passed")
    project.env["FIXED"] = "1"
    again = project.pytest(*BOTH, "--lf", *workers, cache=True).expect("diverged", "1 failed, 1 passed")
    assert ran(again) == ["b bad"]
    provider.scripts["bad"] = amounts()
    mended = project.pytest(*BOTH, "--lf", cache=True).expect("same", "1 passed")
    assert ran(mended) == ["b bad"]


def test_sw_goes_on_from_the_candidate_that_failed(project, provider, suite):
    project.pytest(*BOTH, "--sw", cache=True).says("1 failed, 3 passed")
    provider.scripts["bad"] = amounts()
    assert ran(project.pytest(*BOTH, "--sw", cache=True).expect("same")) == ["b bad", "c bad", "c good"]


@pytest.mark.parametrize("option", ["--lf", "--sw"])
def test_a_suite_that_failed_as_a_whole_is_rerun_as_a_whole(project, provider, option):
    record(project, provider, "abcdef")
    project.write("test_a_plain.py", "import os\ndef test_plain(): assert 'FIXED' in os.environ")
    project.env |= {"FIXED": "1"} if option == "--sw" else {}

    def run(*options, bad):
        provider.scripts |= {"good": amounts(), "bad": amounts(**dict.fromkeys("abcdef", bad))}
        return project.pytest(*BOTH, STATISTICAL, option, *options, cache=True)

    run(bad=[99, 25, 25, 25]).says("FAILED replay::suite")
    project.env["FIXED"] = "1"
    again = run(bad=[99, 25, 25, 25]).says("FAILED replay::suite")
    assert [each for each in ran(again) if "bad" in each] == [f"{ticket} bad" for ticket in "abcdef"]
    assert len(ran(again)) == (6 if option == "--lf" else 12)
    assert run(bad=[25]).status == 0
    assert option == "--sw" or ran(run("--lfnf=none", bad=[25])) == []


def test_pdb_stops_once_in_the_tests_own_frame_and_the_verdict_follows(project, provider):
    write_test(project, body='CALLS.clear()\nagent("Hi")\namount = CALLS[0][1]\nassert amount == 25')
    project.record()
    project.edit("test_shop.py", '"Hi"', '"Hello"')
    provider.scripts["old"] = [refund(250)]
    # The offline run that finds the test stale, and the reruns that diagnose it, raise too.
    arguments = ["-m", "pytest", "-p", "replay_divergence", "--pdb", "--replay-changed", "--replay-diagnose"]
    options = {"cwd": project.folder, "env": project.env, "encoding": "utf-8", "timeout": 120}
    with pexpect.spawn(sys.executable, arguments, **options) as child:
        child.expect_exact("(Pdb) ")
        assert "test_refund()\r\n-> assert amount == 25" in child.before
        child.sendline("p amount + 1")
        child.expect_exact("251")
        child.sendline("continue")
        assert child.expect_exact([pexpect.EOF, "entering PDB"]) == 0
    assert "25.0 -> 250" in child.before and child.exitstatus == 1
