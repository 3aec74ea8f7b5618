"""The HTML report, in headless Chromium."""

import functools
import json
from dataclasses import replace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from pytest_replay import Never
from pytest_replay.cassette.events import Commit, Input, Run
from pytest_replay.judging.gates.suite import Shard
from pytest_replay.judging.result import Effort
from pytest_replay.report.html import render
from tests.importers.samples import chat, lines
from tests.needs import need
from tests.report.browser import CHROMIUM, chromium
from tests.report.samples import ACCEPT, compared, data_of, every_verdict, scripted, suite, support
from tests.scripts import LOOK, email, refund, write_test
from tests.servers import Server

expect.set_options(timeout=30_000)
REFUND = "test_shop.py::test_refund@new"


@pytest.fixture(scope="module")
def browser():
    need(CHROMIUM, "chromium is not on PATH")
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def tabs(browser):
    """A tab for each set of options, since opening one takes longer than most tests, and what they have heard."""
    heard = []

    @functools.cache
    def tab(**options):
        page = browser.new_page(**{name: json.loads(value) for name, value in options.items()})
        page.on("request", lambda request: heard.append(request.url.partition("#")[0]))
        page.on("console", lambda message: heard.append(message.text))
        page.on("pageerror", lambda error: heard.append(error))
        return page

    return tab, heard


@pytest.fixture
def show(tabs, tmp_path):
    """Opens data or a written report. The page may make no request, log nothing and raise nothing."""
    (tab, heard), urls = tabs, []
    heard.clear()

    def show(report, fragment="", **options):
        path = tmp_path / f"{len(urls)}.html" if isinstance(report, dict) else report
        if isinstance(report, dict):
            path.write_bytes(render(json.loads(json.dumps(report))).encode())
        urls.append(path.as_uri())
        page = tab(**{name: json.dumps(value) for name, value in options.items()})
        page.goto(f"{urls[-1]}#{fragment}" if fragment else urls[-1])
        return page

    yield show
    assert heard == urls


def listed(page):
    return page.locator(".grid tbody tr:not([hidden]) .name").all_text_contents()


def opened(page):
    page.locator(".entry").first.click()
    expect(dialog := page.get_by_role("dialog")).to_be_visible()
    return dialog


def effort(page):
    rows = page.locator("main .effort tbody tr").all()
    return {name: rest for name, *rest in (row.locator("th, td").all_text_contents() for row in rows)}


def noisy_suite():
    goldens = [[support(), support(), support(25.0 if n % 4 else 5.0)] for n in range(16)]
    runs = [[support(250.0 if n < 12 else 25.0)] * 2 for n in range(16)]
    return [
        compared(old, new, str(n), gate="statistical") for n, (old, new) in enumerate(zip(goldens, runs, strict=True))
    ]


def test_a_live_comparison_opens_to_its_runs_and_ends_with_a_command_that_works(show, project, provider):
    write_test(project, body='agent("Charged twice. My key is sk-Abc123def456ghi789jkl012")')
    project.record()
    provider.scripts |= {"new": [LOOK, refund(250.0), email()], "steady": [refund(), email()]}
    project.pytest("--replay-model=new", "--replay-model=steady", "--replay-report=report.html")
    page = show(path := project.folder / "report.html")
    assert "sk-Abc123" not in path.read_text("utf-8")
    assert page.locator(".answer").all_text_contents() == ["Do not ship yet", "Nothing here stops you shipping"]
    dialog = opened(page)
    assert dialog.locator("tr.departs :is(del, ins)").all_text_contents() == ["25.0", "250.0"]
    expect(dialog).to_contain_text("Charged twice. My key is [secret]")
    command = dialog.locator(".command code").text_content().split()
    page.keyboard.press("j")
    expect(dialog.locator(".badge")).to_contain_text("same")
    expect(dialog.locator(".runs .none")).to_have_count(2)  # the look-up that it did without
    assert command[0] == "pytest-replay" and project.command(*command[1:]).status == 0


def test_an_offline_replay_lays_out_its_runs_only_when_it_fails(project):
    write_test(project, body='agent("Charged twice"); replay_run.commit("note", n=1)', fixtures="replay_run")
    project.record()
    assert project.pytest().expect("same").only["alignment"] is None
    project.edit("test_shop.py", "n=1", "n=2")
    rows = project.pytest().expect("diverged").only["alignment"]["rows"]
    assert [row["candidate"]["text"] for row in rows if row["departs"]] == ["n: 2"]


def test_turns_replayed_with_no_application_are_shown_reply_by_reply(show, project, provider):
    project.write("golden.jsonl", lines(chat((*LOOK, "found"), (*refund(), "refunded"))))
    provider.scripts["new"] = [LOOK, refund(250.0)]
    options = ["--model=new", f"--api-base={provider.url}/v1", "--report=report.html"]
    project.command("run", "golden.jsonl", *options).says("diverged")
    dialog = opened(show(project.folder / "report.html"))
    expect(dialog).to_contain_text("the candidate was given the golden's history")
    assert dialog.locator("tr.departs.counts :is(del, ins)").all_text_contents() == ["25.0", "250.0"]


def test_every_verdict_is_said_in_words_and_opens_to_its_reason(show):
    page = show(data_of(every_verdict()))
    expect(page.locator(".reason").first).to_have_text("3 of 11 tests diverged or failed, and 3 could not be judged.")
    for name, texts in {
        "refund": ["diverged", "replay_divergence", "proposer", "3 of 3 reruns left the golden", ACCEPT],
        "failed": ["AssertionError: assert 1 == 2"],
        "error": ["This is not a divergence", "the provider answered 503", "pytest -k error"],
        "stale": ["- Be brief. + Be kind."],
        "unrecorded": ["There is no cassette"],
        "unproven": ["not provably more", "issue_refund.amount"],
        "expected": ["expected failure", "Its verdict is diverged"],
        "unaffected": ["touches none"],
        "recorded": ["commits=[issue_refund]"],
    }.items():
        page.evaluate("hash => location.hash = hash", f"test_shop.py::test_{name}@new")
        for text in [f"test_{name}", *texts]:
            expect(page.get_by_role("dialog")).to_contain_text(text)


def test_a_suite_that_is_not_whole_is_never_shown_as_a_pass(show):
    same, diverged = compared(support(), support()), compared(support(), support(1))
    for data, answer, text in [
        (data_of([], ["new"]), "No answer yet", "No test ran"),
        (data_of([same], unfinished="It was interrupted."), "No answer yet", "It was interrupted."),
        (data_of([diverged], unfinished="It was interrupted."), "Do not ship yet", "It was interrupted."),
        (data_of([same], shard=Shard(1, 2, "x")), "No answer yet", "shard 1 of 2"),
        (data_of([replace(same, verdict="error", message="over budget")]), "No answer yet", "over budget"),
    ]:
        page = show(data)
        assert (page.locator(".answer").text_content(), page.locator(".verdict.good").count()) == (answer, 0)
        expect(page.locator(".verdict > header")).to_contain_text(text)


def test_a_pass_that_left_something_out_is_not_green(show):
    page = show(data_of([compared(support(), support())], skipped={"new": 4}))
    assert (page.locator(".answer").text_content(), page.locator(".verdict.good").count()) == ("A partial pass", 0)
    expect(page.locator(".verdict > header")).to_contain_text("pytest skipped 4 marked tests")


def test_a_suite_that_fails_alone_ends_with_a_command(show):
    advice = {"new": ["To see each difference, offline: pytest --replay-from=.replay/new"]}
    page = show(data_of(noisy_suite(), advice=advice), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "pytest --replay-from=.replay/new"
    assert show(data_of(suite(2), advice=advice)).locator("main .command").count() == 0


def test_six_candidates_are_all_in_view(show):
    names = [f"a-maker/a-model-with-a-long-name-{n}" for n in range(6)]
    page = show(data_of([replace(result, candidate=name) for result in suite(2) for name in names]))
    assert page.locator(".scroll").evaluate("grid => grid.scrollWidth - grid.clientWidth") == 0


def test_the_departure_is_diffed_however_little_its_sides_share(show):
    asks = (" ".join(f"{word}{n}" for n in range(14)) + " order-7" for word in ("old", "new"))
    old, new = (scripted(refund(n), ask=ask) for n, ask in enumerate(asks))
    dialog = opened(show(data_of([compared(old, new)])))
    for place in ("tr.departs", ".pair"):
        [marked] = dialog.locator(f"{place} ins").all_text_contents()
        assert marked.startswith("new0") and "order-7" not in marked


def test_the_plots_draw_the_gates_figures(show):
    page = show(data := data_of(noisy_suite()))
    [figures] = data["candidates"]
    expect(page.locator(".headline")).to_contain_text(f"{figures['excess']:+.1%} 95% interval")
    bars = page.get_by_role("img", name="Two golden runs differ")
    ends = [float(bars.locator(".interval").first.get_attribute(x)[:-1]) / 100 for x in ("x1", "x2")]
    assert ends == pytest.approx([min(figures["noise"] + end, 1) for end in figures["interval"]], abs=1e-4)
    assert (
        sum(
            int(point.locator("text").text_content()) if point.locator("text").count() else 1
            for point in page.locator(".point").all()
        )
        == 16
    )
    expect(page.locator(".axes")).to_contain_text("Of 16 tests, 12 differ")
    strict = show(data_of(suite(2)))
    expect(strict.locator(".verdict")).to_contain_text("Noise was not measured")
    assert strict.locator(".plot").count() == 0


def test_what_is_unknown_stays_unknown(show):
    old, new = Effort(calls=2, tokens=100, seconds=0, usd=0.5), Effort(calls=3, tokens=50, seconds=2)
    assert effort(show(data_of([replace(suite(1)[0], golden_effort=old, candidate_effort=new)]))) == {
        "Cost": ["$0.5000", "unknown", "–"],
        "Tokens": ["100", "50", "−50%"],
        "Latency": ["unknown", "2.0 s", "–"],
        "Model calls": ["2", "3", "+50%"],
    }


def test_a_thousand_tests_open_filter_and_show_one_cause_once(show):
    page = show(data_of(suite(1000)))
    assert listed(page)[:2] == ["test_case[0]", "test_case[10]"]
    expect(page.locator(".group > summary")).to_have_text(
        ["changed issue_refund.amount in each, 25.0 →  became 250.0 100 tests"]
    )
    page.get_by_role("searchbox").fill("CASE[99")
    expect(page.get_by_role("status")).to_have_text("11 of 1,000 tests match")
    page.get_by_role("button", name="diverged").click()
    assert listed(page) == ["test_case[990]"]
    page.get_by_role("searchbox").fill("250.0")
    page.get_by_role("button", name="Show 88 more").click()
    assert len(listed(page)) == 100
    page.get_by_role("searchbox").fill("nothing like it")
    expect(page.get_by_role("status")).to_have_text("No test matches.")


def test_the_keyboard_alone_reaches_a_departure_and_comes_back(show):
    page = show(data_of(every_verdict()))
    press, focused = page.keyboard.press, page.locator(":focus")
    press("/")
    page.keyboard.type("refund")
    press("Tab")
    press("ArrowDown")  # the first candidate
    for _ in range(page.locator(".chips button").count() + 1):
        press("Tab")
    press("ArrowDown")
    expect(focused).to_have_accessible_name("test_refund: diverged changed issue_refund.amount")
    press("Enter")
    expect(page.get_by_role("dialog", name="test_refund")).to_be_visible()
    assert page.url.endswith(f"#{REFUND}?q=refund&candidate=new")
    press("d")
    expect(focused).to_contain_text("First departure")
    press("k")
    expect(page.get_by_role("dialog", name="test_partial_refund")).to_be_visible()
    press("Escape")
    expect(focused).to_have_attribute("href", "#test_shop.py::test_partial_refund@new")
    assert page.url.endswith("#?q=refund&candidate=new")


def test_a_link_opens_its_test_however_it_was_escaped(show):
    page = show(data_of(every_verdict()), quote(REFUND), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == ACCEPT
    page.get_by_label("Hide identical steps").check()
    assert page.locator(".runs tbody tr:visible").count() == 2


def test_with_scripts_off_the_whole_report_can_still_be_read(show):
    page = show(data_of(suite(30)), java_script_enabled=False)
    assert page.locator(".answer").inner_text() == "Do not ship yet"
    assert (page.locator(".entry:visible").count(), page.locator("button:visible, .test:visible").count()) == (30, 0)
    page.locator(".entry").first.click()
    expect(page.locator("tr.departs:visible")).to_contain_text("250.0")
    page.get_by_role("link", name="Back to the tests").click()
    expect(page.locator(".test:visible")).to_have_count(0)


def test_any_text_stays_visible_text(show):
    text = "</script></noscript><!--<img src=x>\"'&amp;\x1b[31m\x00\r\u202e\u200b\ud800|@team"
    visible = "</script></noscript><!--<img src=x>\"'&amp;\\x1b[31m\\x00\\r\\u202e\\u200b\\ud800|@team"
    runs = (scripted(text + n, ("send" + text, {text: text + n}), model=text, ask=text, event=text) for n in "12")
    result = compared(*runs, f"{text}::{text}", text)
    result = replace(result, message=text, notes=(text,), advice=(f"{text}: pytest {text}",))
    page = show(data_of([result, replace(result, id="other")]))
    assert page.title().startswith(visible)
    dialog = opened(page)
    for part in (
        ".who",
        ".grid tbody",
        ".group",
        "h2:visible",
        ".message",
        ".differences",
        ".command",
        ".prose",
    ):
        assert visible in " ".join(page.locator(part).all_text_contents()), part
    assert dialog.locator(".runs").count() == page.locator("script").count() == 1 and not page.locator("img").count()


def test_numbers_are_shown_as_they_are(show):
    old, new = ({"big": 2**70 + n, "amount": amount} for n, amount in ((0, 25.0), (1, 25)))
    dialog = opened(show(data_of([compared(scripted(("pay", old)), scripted(("pay", new)))])))
    assert dialog.locator(".differences td").all_text_contents() == [str(2**70), str(2**70 + 1)]
    assert dialog.locator("tr.counts ins").all_text_contents() == ["25", str(2**70 + 1)]
    assert dialog.locator("tr.counts del").all_text_contents() == ["25.0", str(2**70)]


def test_the_page_says_what_it_leaves_out(show):
    def log(word):
        steps = (Input(event=f"e{n}", data={}) for n in range(100))
        return Run((*steps, Commit(event="e99", name="note", fields={"text": "a " * 5000 + word})))

    runs = opened(show(data_of([compared(log("yes"), log("no"))]))).locator(".runs")
    expect(runs).to_contain_text("88 events left out")
    expect(runs.locator("tr.departs .cut")).to_have_text(["9,507 characters left out"] * 2)


def test_a_step_that_both_runs_took_is_flagged_for_the_rule_that_it_breaks(show):
    dialog = opened(show(data_of([compared(support(), support(), rules=[Never("send_email")])])))
    expect(dialog.locator("tr.counts")).to_contain_text(["Rule broken"])


def test_a_suite_cannot_be_accepted_from_a_page_that_leaves_part_of_it_out(show):
    look, accept = "pytest --replay-from=.replay/new", "pytest-replay accept --seen=abc"
    advice = {"new": [f"To see each difference: {look}", f"If this is the behaviour you want: {accept}"]}
    first, *rest = noisy_suite()
    data = data_of([first, *rest], advice=advice)
    data["candidates"][0]["folder"] = "shop"
    page = show(data)
    assert page.locator("div.command > code").all_text_contents() == [look, accept]
    assert page.locator(".folder b").all_text_contents() == ["shop", "shop"]
    page = show(data_of([replace(first, differences=first.differences * 1001), *rest], advice=advice))
    assert page.locator("div.command > code").all_text_contents() == [look]
    expect(page.locator(".verdict")).to_contain_text("could not show all that differs in task 0")


def test_commits_that_changed_places_are_shown_whole(show):
    note = ("send_note", {"text": "word " * 100 + "the end"})
    result = compared(scripted(note, refund()), scripted(refund(), note), order="strict")
    assert [each.kind for each in result.differences] == ["order"]
    expect(opened(show(data_of([result]))).locator(".differences")).to_contain_text("the end")


def test_candidates_that_were_judged_statistically_show_their_excess_beside_the_noise(show):
    data = data_of([replace(result, candidate=name) for result in noisy_suite() for name in "ab"])
    figures = data["candidates"][0]
    card = show(data).locator(".overview a").first
    expect(card).to_contain_text(f"Excess{figures['excess']:+.1%} noise {figures['noise']:.1%}")


def test_the_policy_keeps_markup_from_running_or_fetching(browser, tmp_path):
    with Server() as server:
        added = f"<script>document.title = 'ran'</script><img src='{server.url}/x'><main>"
        (path := tmp_path / "report.html").write_text(render(data_of(suite(1))).replace("<main>", added), "utf-8")
        page = browser.new_page()
        page.goto(path.as_uri())
        assert (page.title() == "ran", server.requests, page.locator("html.js").count()) == (False, [], 1)
        page.close()


def test_it_fits_a_phone_and_follows_or_overrides_the_systems_theme(show):
    long = [replace(result, id=result.id + "x" * 200) for result in [*noisy_suite(), *every_verdict()]]
    page = show(data_of(long), viewport={"width": 360, "height": 700}, color_scheme="dark")
    paper = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    dark = page.evaluate(paper)
    page.get_by_role("button", name="Light theme").click()
    assert dark < 50 < 200 < page.evaluate(paper)
    opened(page)
    assert page.evaluate("[document.documentElement.scrollWidth, sheet.scrollWidth]") == [360, 360]
