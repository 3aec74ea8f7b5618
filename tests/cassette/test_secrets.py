"""Made-up secrets reach nothing that we write or print, and scrubbing them causes no wrong match in silence."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest

from pytest_replay.cassette.redaction.scrubber import MARK, Scrubber
from tests.project import KEY
from tests.scripts import refund, write_test
from tests.servers import Raw

# Each has a core that no encoding changes, amid characters that every encoding does.
PLACES = "variable database fixture bearer basic query form cookie argument issued repr late".split()
SECRETS = {place: f'p/+é"{place}4Qz7 &' for place in ("variable", "fixture", "query", "form", "database")}
SECRETS = {place: SECRETS.get(place, f"Tk+{place}4Qz7/=") for place in PLACES}
BASIC = base64.b64encode(f"ana:{SECRETS['basic']}".encode()).decode()

APPLICATION = """
import json, os, httpx, pytest
from urllib.parse import quote, quote_plus
from pytest_replay import *
from shop import agent

SECRETS = json.load(open(os.environ["GIVEN"]))
API = os.environ["API"]

def log_in(new_password):
    httpx.get(API + "/a", headers={"authorization": "Bearer " + SECRETS["bearer"]})
    basic = httpx.get(API + "/b", auth=("ana", SECRETS["basic"])).request.headers["authorization"]
    httpx.get(API + "/c", params={"api_key": SECRETS["query"]}, headers={"cookie": "sid=" + SECRETS["cookie"]})
    token = httpx.post(API + "/login", data={"password": SECRETS["form"]}).json()["access_token"]
    said = [SECRETS[each] for each in ("variable", "database", "fixture", "bearer", "basic", "query", "form", "cookie")]
    spelt = [spell(each) for each in said for spell in (str, repr, json.dumps, quote, quote_plus)]
    return [basic, f"issued {token}", str({"password": SECRETS["repr"]}), *spelt]

def issue_refund(order_id, amount):
    httpx.get(API + "/late", headers={"x-api-key": SECRETS["late"]})

@pytest.fixture
def vault(monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", SECRETS["fixture"])

@replay(commits=[log_in, issue_refund], reads=[Http("POST */login")])
def test_it(vault, replay_run):
    text = f"Charged twice. I am {SECRETS['late']} and go by {SECRETS['argument']} here"
    agent(text, {"log_in": log_in, "issue_refund": issue_refund})
    replay_run.commit("audit", line=f"by {SECRETS['variable']}")
    if "FAIL" in os.environ:
        raise RuntimeError(f"refused {SECRETS['late']}")
"""


def leaks(*texts):
    found = [place for place in PLACES for text in texts if f"{place}4Qz7" in text]
    return {*found, *(each for each in (KEY, BASIC) for text in texts if each in text)}


def assert_clean(folder, *outcomes):
    for outcome in outcomes:
        assert not leaks(outcome.text), outcome.text
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert not leaks(path.read_text(errors="replace")), path.read_text()


@pytest.fixture
def application(project, provider, api, tmp_path):
    (given := tmp_path / "given.json").write_text(json.dumps(SECRETS))
    database = f"postgres://app:{quote(SECRETS['database'], safe='')}@db/shop"
    project.env |= {"GIVEN": str(given), "SHOP_SECRET": SECRETS["variable"], "DATABASE_URL": database}
    project.write("test_it.py", APPLICATION)
    log_in = ("log_in", {"new_password": SECRETS["argument"]})
    provider.scripts |= {"old": [log_in, refund()], "new": [log_in, refund(250), f"Your key is {KEY}"]}
    api.answer = lambda request: {"access_token": SECRETS["issued"]} if request.method == "POST" else request.headers
    return project


def reports(name):
    return [f"--junitxml={name}.xml", *(f"--replay-report={name}.{kind}" for kind in ("json", "md", "html"))]


def test_no_file_or_message_holds_a_secret(application, provider):
    project = application
    said = [project.record(*reports("record")), project.pytest(*reports("offline")).expect("same")]
    said.append(project.pytest("--replay-model=new", *reports("live")).expect("diverged"))
    [golden], [candidate] = project.cassettes(), project.cassettes(".replay")
    said += [project.command("show", how, candidate) for how in ("--full", "--json")]
    said.append(project.command("diff", golden, candidate, "--report", "diff.html").says("amount"))
    base = provider.url.replace("//", f"//ana:{quote_plus(SECRETS['form'])}@") + "/v1"
    said.append(project.command("run", golden, "--model=openai/new", f"--api-base={base}", "--report", "run.json"))
    assert said[-1].status == 1, said[-1].text

    provider.scripts["new"] = lambda request: Raw(401, json.dumps({"error": request.headers}).encode())
    said.append(project.pytest("--replay-model=new", *reports("error")).expect("error", "401", MARK))
    project.edit("test_it.py", "Charged twice", "Charged thrice")
    said.append(project.pytest(*reports("stale")).expect("stale", f"thrice. I am [hidden] and go by {MARK}"))
    assert_clean(project.folder, *said)


def test_the_runs_of_a_recording_that_failed_hold_no_secret(application, provider):
    project = application
    project.edit("test_it.py", '"FAIL" in os.environ', "os.path.exists('ran') or open('ran', 'w').close()")
    outcome = project.pytest("--replay-record", "--replay-runs=2", "--tb=no", "-rN", "--replay-report=failed.json")
    assert outcome.only["message"] and outcome.only["verdict"] == "failed"
    assert len([*project.folder.rglob("*.unfinished")]) == 1
    assert_clean(project.folder, outcome)


def test_an_import_holds_no_secret(project, tmp_path):
    call = {"id": "1", "function": {"name": "log_in", "arguments": json.dumps({"password": SECRETS["argument"]})}}
    messages = [
        {"role": "user", "content": f"It is {SECRETS['argument']}, or Basic {BASIC}, or {KEY}"},
        {"role": "assistant", "tool_calls": [call]},
    ]
    (path := tmp_path / "chat.json").write_text(json.dumps({"messages": messages}))
    outcome = project.command("import", path, "--out", "imported")
    assert f"It is {MARK}, or Basic {MARK}, or {MARK}" in project.written()
    assert_clean(project.folder, outcome)


def test_the_password_of_an_api_base_is_in_no_header_or_advice(project, provider):
    base = provider.url.replace("//", f"//ana:{quote_plus(SECRETS['form'])}@")
    write_test(project, body="pytest.fail('before any call')")
    outcome = project.pytest("--replay-record", "--replay-model=a/b", f"--replay-api-base={base}", *reports("base"))
    assert_clean(project.folder, outcome.expect("failed", f"at http://ana:{MARK}@", f"api-base=http://ana:{MARK}@"))


USERS = """
import os, httpx
from pytest_replay import *
from shop import agent

def by_token(secret):
    return httpx.get(os.environ["API"] + "/me", headers={"authorization": "Bearer " + secret}).text

def by_password(secret):
    return httpx.post(os.environ["API"] + "/me", json={"password": secret}).text

def by_prompt(secret):
    return agent(f"Who has /me?password={secret}", {})

@replay(commits=[], reads=[Http("POST */me")])
def test_it(replay_run):
    for secret in os.environ["ASKING"].split():
        replay_run.commit("seen", user=globals()[os.environ["HOW"]](secret))
"""
IN_ORDER = "differ only in a secret"


@pytest.fixture
def users(project, provider, api):
    def whose(request):
        return "Ana" if "ana1" in f"{request.headers}{request.content}" else "Ben"

    api.answer = provider.scripts["old"] = whose
    project.env |= {"HOW": "by_token", "ASKING": "ana1 ben2"}
    project.write("test_it.py", USERS)
    return project


@pytest.mark.parametrize("how", ["by_token", "by_password", "by_prompt"])
def test_requests_that_differ_only_in_a_secret_are_said_to(users, how):
    users.env["HOW"] = how
    users.record()
    for asking in ("ben2 ana1", "ben2 ben2"):
        users.env["ASKING"] = asking
        users.pytest().expect("same", IN_ORDER)


def test_that_is_said_wherever_the_verdict_is_shown(users):
    users.env["ASKING"] = "ana1"
    users.record()
    users.env["ASKING"] = "ben2"
    users.pytest("--replay-live", *reports("live")).says("same", "credentials cannot be checked")
    for kind in ("json", "md", "html", "xml"):
        assert "credentials cannot be checked" in (users.folder / f"live.{kind}").read_text(), kind


def test_a_cassette_is_the_same_whatever_the_secrets_were(users):
    """So none can be guessed from it."""
    written = []
    for asking in ("ana1 ben2", "ana1-and-More 0000"):
        users.env |= {"ASKING": asking, "HOW": "by_password"}
        users.pytest("--replay-rerecord").expect("recorded", IN_ORDER)
        written.append(users.cassettes()[0].read_text())
    assert written[0] == written[1]


def test_rotated_and_missing_keys_replay_without_a_word(users):
    users.env["ASKING"] = "ana1 ana1"
    users.edit("test_it.py", "    for secret", "    agent('Hello', {})\n    for secret")
    users.record()
    users.env |= {"ASKING": "ana1-rotated ana1-rotated", "OPENAI_API_KEY": "key-rotated-0000"}
    rotated = users.pytest().expect("same")
    del users.env["OPENAI_API_KEY"]
    assert rotated.only["notes"] == users.pytest().expect("same").only["notes"] == []


def test_a_scrubbed_commit_and_a_scrubbed_reply_are_said_to_be(project, provider, api):
    api.answer = lambda request: {"access_token": SECRETS["issued"]}
    provider.scripts |= {model: [("set_pin", {"password": pin})] for model, pin in (("old", 1234), ("new", 9999))}
    body = "import httpx, os\nhttpx.get(os.environ['API'])\nagent('Reset it', {'set_pin': lambda password: 'ok'})"
    write_test(project, "commits=['set_pin']", body)
    project.record()
    assert ": 1234" not in project.written() and ":1234" not in project.written()
    project.pytest().expect("same", f"GET http://localhost/ holds {MARK}", f"model's replayed reply holds {MARK}")
    project.pytest("--replay-model=new").expect("same", "set_pin holds a secret")


def test_a_secret_that_is_learnt_late_replays_and_another_word_in_its_place_is_noted(project, api):
    body = (
        "import httpx, os\nshown, sent = os.environ['WORDS'].split()\nagent('Use ' + shown)\n"
        "httpx.get(os.environ['API'] + '/check/' + shown)\nhttpx.get(os.environ['API'], headers={'x-api-key': sent})"
    )
    write_test(project, body=body)
    project.env["WORDS"] = "late4Qz7 late4Qz7"
    project.record()
    assert not leaks(project.written())
    assert project.pytest().expect("same").only["notes"] == []
    project.env["WORDS"] = "Something-else late4Qz7"
    project.pytest().expect("same", "was taken for that secret")


@pytest.mark.parametrize(
    "text",
    ["Basic internationalization", '{"next_page_token": "abc123"}', "http://host/a:b@c", "The password is wrong"],
)
def test_what_only_resembles_a_secret_stays(text):
    assert Scrubber({}).text(text) == text


def test_words_in_a_secret_field_are_not_scrubbed_elsewhere():
    scrubber = Scrubber({})
    scrubber.value({"authorization": "Approved", "secret": "pending_manual_review"})
    assert not scrubber.learn_from_fields()
