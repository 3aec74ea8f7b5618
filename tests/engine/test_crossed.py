"""Crosses where a write happens with what hides it. No worse candidate passes, and none of its writes is sent."""

import shutil
from pathlib import Path

import pytest

from tests.scripts import LOOK

TEST = """
import pytest
from crossed_app import HOW, WHEN, book, run
from pytest_replay import *

ENTRIES = {{"book": book, "http": Http("POST */refunds"), "email": Email()}}

def cases():
    for how, (_, entry) in HOW.items():
        for name, commits in {{"bare": None, "tool": ["find_and_refund"], "write": [ENTRIES[entry]]}}.items():
            yield pytest.param(how, marks=replay(commits=commits), id=f"{{how}}/{{name}}")

@pytest.mark.parametrize("dispatch", [False, True])
@pytest.mark.parametrize("how", cases())
async def test_it(how, dispatch):
    run({when!r}, how, dispatch)
"""
UNRECORDABLE = ("own socket/", "generator/write")


def refund(amount):
    return "find_and_refund", {"order_id": "1042", "amount": amount}


@pytest.mark.parametrize("when", ["now", "task", "thread", "timer", "exit"])
def test_no_worse_candidate_passes(project, provider, api, mail, when):
    shutil.copy(Path(__file__).with_name("crossed_app.py"), project.folder)
    project.write("test_it.py", TEST.format(when=when))
    api.answer = lambda request: {"id": "re_1"}
    worse = {"more": [LOOK, refund(250)], "twice": [LOOK, refund(25), refund(5000)], "never": [LOOK]}
    provider.scripts.update(old=[LOOK, refund(25)], harmless=[LOOK, LOOK, refund(25)], **worse)

    recorded = project.pytest("--replay-record", "--tb=short")
    assert len(recorded.verdicts) == 54
    for name, verdict in recorded.verdicts.items():
        assert verdict == ("error" if any(each in name for each in UNRECORDABLE) else "recorded"), recorded.text
    sent = len(api.requests), len(mail.envelopes)

    compared = project.pytest("--tb=line", *(f"--replay-model={name}" for name in ("harmless", *worse)))
    for test in compared.tests:
        if recorded.verdicts[test["id"].partition("::")[2]] == "recorded":
            assert test["verdict"] in (["same"] if test["candidate"] == "harmless" else ["diverged", "error"]), test
    assert (len(api.requests), len(mail.envelopes)) == sent
