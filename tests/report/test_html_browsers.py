"""The HTML report as an approver uses it: from a file, in Chromium and Firefox, at desktop and phone width."""

import re
import shlex
import shutil
from dataclasses import replace
from urllib.parse import quote

import pytest
from selenium.webdriver import Keys

from pytest_replay import Never
from pytest_replay.judging.result import Difference, Effort
from pytest_replay.report.html import render
from tests.engine.test_accepting import erratic, values_in
from tests.engine.test_facts import plain, record
from tests.report import drivers
from tests.report.drivers import Tab, soon
from tests.report.samples import ACCEPT, compared, data_of, one_odd_run, rivals, scripted, suite, support
from tests.scripts import LOOK, refund

SCREENS = {"desktop": (1280, 720), "phone": (360, 640)}
ROWS, TITLE = ".grid tbody .name", "dialog h2"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with getattr(drivers, request.param)() as driver:
        yield Tab(driver)


@pytest.fixture(params=SCREENS)
def tab(browser, request):
    browser.errors.clear()
    browser.resize(*SCREENS[request.param])
    yield browser
    assert not browser.errors


@pytest.fixture
def show(tab, tmp_path):
    def show(results, fragment="", folder=None):
        data = data_of(results)
        for candidate in data["candidates"]:
            candidate["folder"] = folder
        (path := tmp_path / "report.html").write_text(render(data), "utf-8")
        tab.visit(path.as_uri() + fragment)
        return path.as_uri()

    return show


def case(number):
    return f"#test_shop.py::test_case[{number}]@new"


def shows(tab, *titles):
    soon(lambda: tab.texts(TITLE), [*titles])


def returns_to(tab, selector, fragment):
    shows(tab)
    soon(lambda: tab.focused(f'{selector}[href="{fragment}"]'), True)


def test_the_view_outlasts_a_reload_and_a_visit_elsewhere(tab, show):
    def view():
        controls = tab.value("[search.value, candidate.selectedIndex, getComputedStyle(document.body).colorScheme]")
        return controls, tab.texts("[aria-pressed=true]"), len(tab.texts(ROWS)), len(tab.texts(".group[open]"))

    show(rivals())
    tab.click("#theme")
    tab.click(".overview a", "terse")
    tab.search("case send_")
    tab.click(".chips button", "diverged")
    tab.click("#more")
    tab.click(".group > summary")
    chosen = (["case send_", 3, "dark"], ["≠diverged 20"], 20, 1)
    soon(lambda: "open=" in tab.driver.current_url, True)
    assert view() == chosen
    tab.driver.refresh()
    assert view() == chosen
    tab.click("nav a", "What changed")
    soon(lambda: "#changes?" in tab.driver.current_url, True)
    shared = tab.driver.current_url
    tab.driver.get("about:blank")
    tab.driver.back()
    soon(view, chosen)
    tab.visit(shared)
    assert view() == chosen and tab.boxes("#changes")[0]["top"] < tab.value("innerHeight")


def test_back_closes_a_test_and_closing_leaves_no_step_behind(tab, show):
    show(suite(30))
    tab.search("diverged")
    for close in (tab.driver.back, lambda: tab.press(Keys.ESCAPE), lambda: tab.click("dialog button", "Close")):
        tab.click(".entry")
        shows(tab, "test_case[0]")
        tab.press("j")
        shows(tab, "test_case[10]")
        close()
        returns_to(tab, ".entry", case(10))
    tab.click(".grid .name")
    shows(tab, "test_case[0]")
    tab.driver.refresh()
    shows(tab, "test_case[0]")
    tab.press(Keys.ESCAPE)
    returns_to(tab, ".entry", case(0))
    assert len(tab.texts(ROWS)) == 3
    tab.driver.back()
    soon(lambda: tab.driver.current_url, "about:blank")


def test_a_released_link_opens_with_the_keys_working_and_closes_to_its_row(tab, show):
    show(suite(200), case(150))
    shows(tab, "test_case[150]")
    soon(lambda: tab.focused("#sheet"), True)
    tab.press("j", "j", "k", "d")
    shows(tab, "test_case[160]")
    assert tab.focused("tr.departs")
    tab.press(Keys.ESCAPE)
    returns_to(tab, ".entry", case(160))
    assert len(tab.texts(ROWS)) == 17
    tab.driver.back()
    soon(lambda: tab.driver.current_url, "about:blank")


def test_a_link_finds_its_test_however_it_is_spelled_or_says_that_it_is_absent(tab, show):
    name = "test_get[/é?q=1]"
    url = show([replace(suite(1)[0], id=f"t.py::{name}")], f"#t.py::{name}@new")
    shows(tab, name)
    assert not tab.texts("#missing")
    gone = "t.py::<img src=x>@new"
    tab.driver.get(f"{url}#{quote(gone)}?q={quote(gone)}&candidate=x&rows=x&verdict=x&theme=x&open=x&in=x")
    soon(lambda: tab.texts("#missing"), [f"The link is to a test that is not in this report: {gone}"])
    assert (tab.texts(TITLE), tab.value("[search.value, document.images.length]")) == ([], [gone, 0])
    tab.driver.get(f"{url}#{quote(f't.py::{name}@new', safe='')}")
    shows(tab, name)
    assert not tab.texts("#missing")


def test_next_stays_in_the_group_and_closing_returns_to_it(tab, show):
    larger, silent = (compared(support(), run) for run in (support(250.0), scripted(LOOK, refund(25.0))))
    show([replace(silent if n % 2 else larger, id=f"test_shop.py::test_case[{n}]") for n in range(104)])
    tab.click(".group > summary", "issue_refund")
    last = tab.value("document.querySelector('.group[open] .rest li:last-child a').hash")
    tab.click(".group > ul > li:last-child a")
    soon(lambda: tab.texts("#position"), ["50 of 52 in this group"])
    tab.driver.refresh()
    soon(lambda: tab.texts("#position"), ["50 of 52 in this group"])
    tab.press("j", "j", "j")
    assert tab.texts("#position") == ["52 of 52 in this group"]
    assert tab.texts(".differences .place") == ["changed issue_refund.amount"]
    tab.press(Keys.ESCAPE)
    returns_to(tab, ".group a", last)
    tab.click(".tiles a")
    soon(lambda: tab.texts("#position"), ["1 of 104"])
    tab.press(Keys.ESCAPE)
    returns_to(tab, ".tiles a", case(0))


def test_candidates_stand_side_by_side_and_choosing_one_narrows_the_page(tab, show):
    def narrowed():
        return (
            tab.texts(".chips button"),
            tab.texts("#changes h3"),
            len(tab.texts(".grid tbody td")),
            tab.texts(ROWS)[0],
        )

    cheaper = Effort(calls=4, seconds=1, usd=0.001)
    show([replace(each, candidate_effort=cheaper) if each.candidate == "cheap" else each for each in rivals()])
    first, second, _, last = tab.boxes(".overview a")
    assert first["top"] == second["top"] and last["bottom"] <= tab.value("innerHeight")
    assert tab.texts(".overview a")[1] == (
        "cheap ✕ Do not ship yet Diverged 3 of 30 Cost $0.0300 golden $0.2400 Time 30.0 s golden 60.0 s"
    )
    assert "Diverged 0 of 30 (1 not judged)" in tab.texts(".overview a")[3]
    assert tab.value("document.documentElement.scrollWidth <= innerWidth")
    everything = narrowed()
    assert everything[0] == ["≠diverged 23", "!error 1", "✓same 96"]
    tab.click(".overview a", "terse")
    assert narrowed() == (["≠diverged 20", "✓same 10"], ["terse"], 12, "test_case[10]")
    tab.click(".overview a", "terse")
    assert narrowed() == everything
    tab.choose("cheap")
    assert narrowed() == (["≠diverged 3", "✓same 27"], ["cheap"], 12, "test_case[0]")
    assert 0 < tab.boxes("select")[0]["top"] < tab.value("innerHeight")
    assert tab.texts("[aria-current=true] .name") == ["cheap"]


def test_search_finds_events_and_every_runs_values_but_not_the_candidate(tab, show):
    log = replace(suite(1)[0], id="test_log", events=500, differing_events=tuple(f"evt-{n}" for n in range(300)))
    odd = one_odd_run()
    late = [Difference("changed", "note", f"f{n}", "", "x " * 300 + f"word{n}") for n in range(60)]
    results = [log, replace(odd, differences=(*odd.differences, *late))]
    show([replace(each, candidate="gpt-9") for each in results])
    assert tab.texts(".counts") == ["300 of 500 events differed."]
    for text, found in {"evt-299": ["test_log"], "stranger word59": ["test_refund"], "gpt-9": []}.items():
        tab.search(text)
        assert tab.texts(ROWS) == found


def test_a_broken_rules_steps_stand_under_the_run_that_broke_it(tab, show):
    result = compared(support(), support(), rules=[Never("send_email")])
    rule = result.differences[0]
    both = replace(rule, runs=0, first_run=2), replace(rule, runs=3, first_run=4)
    show([replace(result, runs=5, differences=both)], "#test_shop.py::test_refund@new")
    shows(tab, "test_refund")
    assert tab.texts("li.counts") == ["1 test broke a rule. In 1 test, the golden broke a rule."]
    for row, side, who in ((1, "old", "golden run 2"), (2, "new", "run 4")):
        [cell] = tab.texts(f".differences tr:nth-child({row}) td:has(.steps)")
        assert tab.texts(f".differences .{side}:has(.steps)") == [cell]
        assert cell.startswith(f"How {who} broke it") and "send_email(to=" in cell
    assert tab.texts(".differences .often") == ["in 3 of 5 runs"]


def test_every_runs_differences_are_in_view_beside_the_command_that_accepts_them(tab, show):
    show([one_odd_run()], folder="shop/tests")
    tab.click(".group > summary", "in 2 ways")
    assert tab.texts(".group .often") == ["in 9 of 10 runs", "only in run 7 of 10"]
    tab.click(".entry")
    shows(tab, "test_refund")
    assert tab.texts(".differences .often") == ["in 9 of 10 runs", "only in run 7 of 10", "only in run 7 of 10"]
    assert tab.texts(".differences .new") == ["30.0", "2500.0", 'to="stranger@example.com"']
    assert tab.texts("div.command > code") == [ACCEPT]
    assert tab.texts(".command + .folder") == ["Run it in the folder shop/tests."]


def test_up_to_its_limits_the_page_shows_everything_and_past_them_offers_no_accept(tab, show):
    many = [Difference("changed", "pay", f"f{n}", 1, 2) for n in range(1000)]
    long = Difference("changed", "note", "text", "", "x" * 19_990 + " the end")
    tests = {"1": (long, *many[1:]), "2": (*many, many[0]), "3": (replace(long, candidate="x" * 20_001),)}
    show([replace(one_odd_run(), id=name, differences=found) for name, found in tests.items()], "#1@new")
    shows(tab, "task 1")
    values = tab.texts(".differences .new")
    assert (len(values), values[0]) == (1000, f'"{long.candidate}"')
    assert tab.value("sheet.scrollWidth <= sheet.clientWidth")
    assert (tab.texts(".notice"), tab.texts("div.command > code")) == ([], [ACCEPT])
    for gap in ("1 more difference", "part of 1 value of over 20,000 characters"):
        tab.press("j")
        assert tab.texts(".notice") == [f"This page leaves out {gap}. The JSON report has them all."]
        assert "pytest-replay accept" not in tab.texts("#sheet")[0]


def test_a_test_that_passes_can_be_accepted_too(tab, show):
    show([replace(compared(support(), support()), accept=ACCEPT)], "#test_shop.py::test_refund@new")
    soon(lambda: tab.texts("div.command > code"), [ACCEPT])
    assert not tab.texts(".folder")


def test_each_command_on_a_real_page_does_what_the_page_showed(browser, project, provider):
    record(project, provider, plain(25), "abcd", runs=3)
    old, provider.scripts["new"] = values_in(project), erratic(4, chance=0.7)
    options = ["--replay-model=new", "--replay-gate=statistical", "--replay-runs=2", "--replay-report=r.html"]
    tests = project.pytest(*options).says("replay::suite").tests
    url, shown = (project.folder / "r.html").as_uri(), {}
    browser.visit(url)
    commands = dict.fromkeys(browser.texts("div.command > code"))
    assert browser.texts(".folder")[0] == f"Run it in the folder {project.folder.name}."
    for test in tests:
        browser.visit(f"{url}#{test['id']}@new")
        shows(browser, test["id"].partition("::")[2])
        shown[test["id"]] = " ".join(browser.texts(".differences .new"))
        commands |= dict.fromkeys(browser.texts("#sheet div.command > code"), test["id"])
    shutil.copytree(project.folder, saved := project.folder.with_name("saved"))

    assert sum("--seen=" in command for command in commands) == 5
    for command, test in commands.items():
        provider.requests.clear()
        program, *arguments = shlex.split(command)
        outcome = project.pytest(*arguments) if program == "pytest" else project.command(*arguments)
        seen = shown.get(test) if test else " ".join(shown.values())
        new = values_in(project) - old
        if "--seen=" in command:
            assert (outcome.status, provider.requests) == (0, [])
            assert set(re.findall(r"700\d\d", " ".join(new))) == set(re.findall(r"700\d\d", seen))
        else:
            assert outcome.tests and not new
        shutil.rmtree(project.folder)
        shutil.copytree(saved, project.folder)
