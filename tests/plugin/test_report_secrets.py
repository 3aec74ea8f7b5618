"""A marked test's traceback, messages and output are scrubbed, in the terminal and in JUnit. Every value is made up."""

import pytest

VALUES = {
    "variable": "Vb7Kq2Zx9Wm4Rt6Yp1Ln8Hd3Js5Fc0GaVb",
    "fixture": "Fx3Nw8Tz1Qr",
    "header": "Hd5Mk9Xv2Bq",
    "named": "Nm4Jy6Cw7Ps",
    "argument": "Ar8Gu2Ke5Dz",
}
TESTS = """
import json, logging, os, httpx, pytest
from pytest_replay import replay
from shop import agent

VALUES = json.load(open("values.json"))

@pytest.fixture
def vault(monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", VALUES["fixture"])
    print("set up with", VALUES["header"])
    yield
    print("torn down with", VALUES["fixture"])

def check(api_key):
    assert os.environ["SMTP_PASS"] == "what was expected", "db password: " + VALUES["named"]

@replay
def test_marked(vault, record_property):
    agent("Hi")
    httpx.get(os.environ["API"], headers={"x-api-key": VALUES["header"]})
    logging.error("sent %s", VALUES["header"])
    record_property("sent", VALUES["header"])
    check(VALUES["argument"])

@pytest.fixture
def broken(monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", VALUES["fixture"])
    raise RuntimeError("refused " + VALUES["fixture"])

@replay
def test_marked_setup(broken):
    pass

def test_plain():
    raise RuntimeError(os.environ["SMTP_PASS"])
"""


@pytest.fixture
def failing(project, api):
    project.write("values.json", str(VALUES).replace("'", '"'))
    project.write("test_it.py", TESTS)
    project.env["SMTP_PASS"] = VALUES["variable"]
    return project


def shown(project, *arguments):
    junit = ["--junitxml=junit.xml", "-o", "junit_logging=all"]
    outcome = project.pytest("--replay-record", *junit, *arguments)
    assert outcome.status == 1, outcome.text
    return outcome.text, (project.folder / "junit.xml").read_text()


@pytest.mark.parametrize("how", [[], ["-vv"], ["--tb=native"], ["-p", "xdist", "-n1"]], ids=str)
def test_no_secret_or_piece_of_one_is_shown(failing, how):
    for text in shown(failing, "-k", "marked", *how):
        for value in VALUES.values():
            assert value[:7] not in text and value[-7:] not in text, text
        for kept in ("set up with [secret]", "db password: [secret]", "refused [secret]", "what was expected"):
            assert kept in text, text


def test_an_unmarked_test_is_left_alone(failing):
    for text in shown(failing):
        assert f"RuntimeError: {VALUES['variable']}" in text


def test_the_output_of_a_test_that_diverged_is_scrubbed(failing, provider):
    failing.edit("test_it.py", '    check(VALUES["argument"])\n', "")
    failing.record("test_it.py::test_marked")
    provider.scripts["new"] = ["No."]
    outcome = failing.pytest("test_it.py::test_marked", "--replay-model=new").expect("diverged", "sent [secret]")
    assert VALUES["header"] not in outcome.text
