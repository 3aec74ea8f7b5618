"""Moving a suite from vcrpy whose requests have drifted, and exporting goldens to it."""

import shutil

import pytest

from tests.dialects import clients
from tests.scripts import LOOK, refund

TEST = """
import os, httpx, pytest, shop

@pytest.mark.vcr
def test_it():
    httpx.get(os.environ["API"] + "/orders", params={"nonce": os.environ.get("NONCE", "1")})
    shop.agent("Charged twice", prompt=os.environ.get("PROMPT"))
"""
CONFIG = """
import pytest

def blank(request):
    request.body = None
    return request

def pytest_recording_configure(config, vcr):
    vcr.register_matcher("mine", lambda one, other: one.method == other.method)

@pytest.fixture(scope="module")
def vcr_config():
    return {"filter_query_parameters": ["nonce"], "filter_headers": ["authorization"], SETTINGS}
"""
RECORDING = ("-p", "pytest_recording.plugin")


@pytest.fixture
def moved(project, provider, api):
    def move(settings, test=TEST, old="@pytest.mark.vcr"):
        project.install_neighbours()
        project.env["PYTEST_ADDOPTS"] = " ".join(RECORDING)
        project.write("conftest.py", CONFIG.replace("SETTINGS", settings))
        project.write("test_it.py", test)
        provider.scripts["old"] = [LOOK, refund()]
        assert project.pytest("--record-mode=once", report=False, fresh=True).status == 0
        project.env |= {"PROMPT": "Edited since", "NONCE": "2"}
        del project.env["OPENAI_API_KEY"]
        provider.requests.clear()
        api.requests.clear()
        assert (imported := project.command("import", "--pytest-recording")).status == 0, imported.text
        project.edit("test_it.py", old, "@pytest.mark.replay")
        return project.follow(project.pytest(fresh=True).expect("stale"))

    return move


@pytest.mark.parametrize(
    "settings",
    [
        "",
        '"cassette_library_dir": "tapes", "serializer": "json"',
        '"filter_post_data_parameters": ["messages"], "match_on": ["method", "path", "body"]',
        '"before_record_request": blank, "match_on": ["uri", "raw_body"]',
        '"match_on": ["mine"]',
    ],
)
def test_the_first_accept_matches_as_the_suite_did_and_says_what_drifted(project, provider, api, moved, settings):
    moved(settings).expect("recorded", "model call 1 had drifted from its VCR cassette")
    assert project.pytest().expect("same").only["seen"]["commits"] == 1
    assert provider.requests == api.requests == []
    project.env["PROMPT"] = "Edited again"
    project.pytest("--replay-accept").expect("stale")


def test_a_suite_that_matched_bodies_still_does(moved):
    moved('"match_on": ["method", "path", "body"]').expect("stale", "Edited since")


def test_a_suite_on_vcrpys_own_decorator(moved):
    decorator = '@vcr.VCR(cassette_library_dir="tapes").use_cassette("one.yaml", filter_query_parameters=["nonce"])'
    moved("", "import vcr" + TEST.replace("@pytest.mark.vcr", decorator), decorator).expect("recorded", "Edited since")


def test_an_export_replaces_only_its_own(project):
    project.write("test_it.py", "import pytest, shop\n@pytest.mark.replay\ndef test_it():\n    shop.agent('Hi')\n")
    project.record()
    for _ in range(2):
        assert project.command("export", "cassettes", "--out", "out").says("wrote 1 VCR cassette").status == 0
    own = project.write("out/test_it/test_it.yaml", "interactions: []")
    assert project.command("export", "cassettes", "--out", "out").status == 2 and own.read_text() == "interactions: []"


EVERY_SDK = """
import json, os, pytest, clients, vcr
from functools import partial

ASK = {name[4:]: ask for name, ask in vars(clients).items() if name.startswith("ask_")}
ALL = ["method", "uri", "body"]
ASK["invoke"] = partial(clients.ask_anthropic, bedrock=True)

@pytest.mark.replay(commits=["issue_refund"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", ASK)
def test_ours(name, stream):
    json.dump(ASK[name](os.environ["PROVIDER"], stream), open(f"{name}-{stream}.json", "w"))

@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", ASK)
def test_vcrpy(name, stream):
    with vcr.use_cassette(f"out/test_it/test_ours[{name}-{stream}].yaml", record_mode="none", match_on=ALL) as cassette:
        assert json.dumps(ASK[name]("http://localhost", stream)) == open(f"{name}-{stream}.json").read()
        assert cassette.all_played
"""


def test_vcrpy_replays_what_export_writes_in_each_dialect(project, provider):
    shutil.copy(clients.__file__, project.folder)
    provider.scripts[clients.MODEL] = [refund()]
    project.write("test_it.py", EVERY_SDK)
    project.record("-k", "ours")
    project.command("export", "cassettes", "--out", "out").says("wrote 16 VCR cassettes")
    project.pytest("-k", "vcrpy", report=False).says(" 16 passed, 16 deselected")
