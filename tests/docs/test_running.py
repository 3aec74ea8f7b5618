"""The pages on running pytest: the README, running, scale, gates, reports and patterns."""

import json
import re

from tests.dialects import recorded
from tests.docs.pages import ROOT, block, runs, text_of
from tests.docs.shell import commands, enter_example, shows, type_all, type_one
from tests.scripts import LOOK, email, refund


def first_test(shop):
    shop.write("test_support.py", block("README.md", "@replay(").text)


@runs("README.md", test="@replay(", typed="--replay-record")
def test_the_first_screen(shop, provider, test, typed):
    assert test.partition("@replay")[2] in (ROOT / "examples/support/test_support.py").read_text()
    shop.write("test_support.py", test)
    shop.write("new.txt", "Be brief.")
    recording, offline, model, prompt = type_all(shop, typed)
    recording.expect("recorded")
    offline.expect("same")
    model.expect("diverged", "25.0 -> 250.0")
    prompt.expect("same")
    assert provider.models == ["old"] * 4 + ["new"] * 4 + ["old"] * 4
    assert provider.requests[-1].json["messages"][0]["content"] == "Be brief."


def test_the_readmes_figures_are_the_measured_ones():
    red, cost = re.search(r"^\| 50 \|[^|]+\|[^|]+\| (\S+) \((\S+)\)", text_of("gates.md"), re.MULTILINE).groups()
    assert f"fails {red} where nothing changed, at {cost} runs" in text_of("README.md")
    speed = text_of("README.md").partition("**Speed:**")[2].partition("\n\n")[0]
    quoted, measured = (set(re.findall(r"\d+(?:[.,]\d+)*", text)) for text in (speed, text_of("speed.md")))
    assert quoted and quoted <= measured


@runs("running.md", typed="pytest-replay accept")
def test_three_ways_to_accept(shop, provider, typed):
    stored, at_once, offline = commands(typed)
    first_test(shop)
    shop.record()
    shop.pytest("--replay-model=new").expect("diverged")
    assert type_one(shop, stored).status == 0
    shop.command("show", "cassettes").says("amount=250.0")

    provider.scripts["new"] = [refund(30.0), email()]
    assert type_one(shop, at_once).status == 0
    shop.command("show", "cassettes").says("amount=30.0")

    provider.scripts.clear()
    shop.edit("shop.py", "def issue_refund(order_id, amount):", 'def issue_refund(order_id, amount, currency="EUR"):')
    assert type_one(shop, offline).status == 0
    shop.command("show", "cassettes").says('currency="EUR"')


@runs("scale.md", typed="-n 8", progress="replay: 41/200")
def test_workers_and_the_progress_line(shop, typed, progress):
    first_test(shop)
    shop.record()
    shop.ini("replay_prices = new 1 1", "replay_budget = 5", "addopts = -p xdist")
    shop.write("conftest.py", "from pytest_replay.plugin import progress\nprogress._IN_LOG = (0, 0.005)")
    [outcome] = type_all(shop, typed.replace("-n 8", "-n 1"))  # each worker takes seconds to start
    outcome.expect("diverged", "1 worker")
    shape = re.sub(r"\d+(,\d+)?", r"[\\d,]+", re.escape(progress.strip())).replace("s,", "s?,")
    assert re.search(shape, outcome.text), outcome.text


@runs("gates.md", typed="--replay-rerecord")
def test_the_statistical_gate_and_a_diagnosis(shop, typed):
    first_test(shop)
    recording, gated, diagnosed = type_all(shop, typed.replace("NEW", "new"))
    assert recording.expect("recorded").only["runs"] == 5
    horizon = re.search(r"^\| 5 \| (\d+) ", text_of("gates.md"), re.MULTILINE)[1]
    assert gated.expect("diverged").only["runs"] == int(horizon)
    assert diagnosed.only["cause"] == "replay_divergence"


@runs("gates.md", summary="grok-4-1")
def test_the_summary_of_two_real_models(project, summary):
    recorded.require()
    sides = [recorded.FOLDER.with_name("runs") / f"grok-4-1-fast-{x}reasoning-airline" for x in ("", "non-")]
    writes = re.findall(r"--commits '?([\w*]+)", block("datasheet.md", "gpt-4o-airline").text)
    outcome = project.command("diff", *sides, "--gate=statistical", *(f"--commits={name}" for name in writes))
    shows(outcome.text, summary, gaps=True)


def is_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_within, part, whole))
    return part == whole


@runs("reports.md", typed="--replay-shard", data='"format": 1')
def test_shards_merge_and_the_json_report_is_as_shown(shop, typed, data):
    first_test(shop)
    shop.record()
    first, second, merged = type_all(shop, typed)
    assert (first.status, second.status, merged.status) == (1, 0, 1)
    assert all("issue_refund" in (shop.folder / name).read_text() for name in ("all.html", "all.md"))
    assert is_within(json.loads(data.replace("gpt-5", "new")), first.report), first.report


@runs("command.md", data='"model_calls"')
def test_show_prints_json_as_shown(shop, provider, data):
    provider.scripts["old"] = [LOOK, refund()]
    first_test(shop)
    shop.record()
    [shown], [run] = json.loads(data)["runs"], json.loads(shop.command("show", "--json", "cassettes").text)["runs"]
    run["model_calls"] = [{**run["model_calls"][1], "model": "scripted-steady"}]
    assert is_within(shown, run) and shown.keys() == run.keys(), run


@runs("patterns.md", typed="cd examples/patterns", again="--replay-rerecord")
@runs("rules.md", failure="test_gate diverged")
def test_the_patterns(project, typed, again, failure):
    enter_example(project, "patterns")
    _, green, stored, live = type_all(project, typed)
    assert len(green.expect("same").tests) == 6
    shows(stored.expect("diverged").text, failure)
    live.expect("diverged")

    before = {path: path.stat().st_ino for path in project.cassettes() + project.cassettes("candidates")}
    recording, candidate = type_all(project, again)
    recording.expect("recorded")
    candidate.expect("diverged")
    assert len(before) == 12 and all(path.stat().st_ino != inode for path, inode in before.items())
