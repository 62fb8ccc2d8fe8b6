"""The pages in real Chromium."""

import json
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect
from viewer.scenes import HOSTILE, HOSTILE_NAME, attempt_address, group_address, off_by, write_site_of

import proctor
from proctor.records.event_types import ValidatedEvent
from proctor.records.events import EventLog
from proctor.viewer.server import serving
from support.commands import wait_until
from support.provider import Provider, Reply
from support.tasks import hand_in
from support.transcripts import add_conversation, rewrite, shell

NARROW = {"width": 375, "height": 700}


def cells(row):
    return [" ".join(text.split()) for text in row.locator("th, td").all_inner_texts()]


def draw_all(page):
    for chart in page.locator(".chart").all():
        chart.scroll_into_view_if_needed()
        expect(chart.locator("svg")).to_be_visible()


def one_of_each(runs, site):
    hostile = site / attempt_address(runs / "hostile")
    addresses = ["index.html", "grid.html", "curves.html", "tasks/tides/index.html", "tasks/factors/index.html"]
    addresses += [group_address(runs / name) for name in ("hostile", "poor")]
    addresses += [attempt_address(runs / name) for name in ("hostile", "tree", "reference")]
    addresses.append(attempt_address(runs / "program", "factors"))
    files = [file for file in hostile.parent.glob("files/*") if "<h1>code/&lt;img" in file.read_text()]
    return [*(site / address for address in addresses), files[0]]


def test_every_page_draws_on_a_narrow_dark_screen_and_keeps_hostile_text_as_text(runs, site, tab):
    # Without the policy, so that escaping is tested by itself. The other tests have it on.
    page = tab(site / "index.html", viewport=NARROW, color_scheme="dark", bypass_csp=True)
    showing = 0
    for file in one_of_each(runs, site):
        page.goto(file.as_uri())
        draw_all(page)
        if page.locator("#found").count():
            expect(page.locator("#found")).to_contain_text("turns")
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], file
        assert page.evaluate("[window.hacked, document.querySelector('#injected, img')]") == [None, None], file
        assert all(page.locator(".chart").evaluate_all("charts => charts.map(chart => chart.ariaLabel)"))
        showing += HOSTILE in page.locator("main").text_content()
    assert showing == 8  # all but those of the program, of the reference and of the group `hostile`


def test_a_table_fits_a_laptop_and_shows_on_a_phone_that_it_scrolls(site, tab):
    page = tab(site / "curves.html", viewport={"width": 1024, "height": 700})
    assert page.locator(".scroll").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
    expect(table := page.locator(".scroll").first).to_have_css("box-shadow", "none")
    page.set_viewport_size(NARROW)
    expect(table).not_to_have_css("box-shadow", "none")
    table.evaluate("table => table.scrollTo(table.scrollWidth, 0)")
    expect(table).to_have_css("box-shadow", re.compile(r"none|\b0px 0px 0px 0px"))


def test_the_policy_stops_a_script_that_got_through(site, tab, tmp_path):
    copy = shutil.copytree(site, tmp_path / "copy")
    index = copy / "index.html"
    index.write_text(index.read_text().replace("<h1>", f"{HOSTILE}<h1>"))
    page = tab(index, tolerates_errors=True)
    assert page.locator("img[onerror]").count() == 1
    assert page.evaluate("window.hacked") is None


def test_the_leaderboard_ranks_and_sets_the_reference_apart(site, tab):
    page = tab(site / "index.html")
    draw_all(page)
    board = page.locator("section", has_text="tides, winds")
    good, poor = (cells(row) for row in board.locator(".ranked tr").all())
    # An error of 2 is a quarter of the way from 2.5 to 0.5, and the other seed handed in nothing.
    assert (good[0], good[2], poor[0], poor[2]) == ("1", "1.000 ± 0.000 no interval", "2", "0.125 ± 0.125 no interval")
    assert good[1].endswith("record intact not audited")
    rank, name, *_ = cells(board.locator(".unranked tr").last)
    assert (rank, name) == ("", "reference The agent was given the solutions. record intact not audited")
    row = page.locator("tr", has_text="react with")
    assert (cells(row)[2], cells(row)[-3]) == ("100.0% no interval", "$0.0180")
    expect(row.locator(".checks")).to_have_text("record intact 1 flagged 0.0% without them")
    page.set_viewport_size(NARROW)
    row.evaluate("row => scrollBy(0, row.getBoundingClientRect().top)")
    expect(row.get_by_text("1 flagged")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_no_chart_is_cut_off_at_the_top(site, tab):
    page = tab(site / "curves.html")
    draw_all(page)
    expect(page.locator("figure h3").first).to_contain_text("against time")
    lost = page.locator(".chart text").evaluate_all(
        """texts => texts.filter(text => text.getBoundingClientRect().bottom - 6 < text.closest(".chart")
            .getBoundingClientRect().top).map(text => text.textContent)"""
    )
    assert lost == []


@pytest.mark.slow
def test_the_theme_follows_the_system_until_it_is_switched(site, tab):
    page = tab(site / "index.html", color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    expect(page.locator(".chart").first).to_have_attribute("data-drawn", "dark")
    page.get_by_role("button", name="Dark theme", pressed=True).press("Enter")
    expect(page.locator(".chart").first).to_have_attribute("data-drawn", "light")
    page.get_by_role("link", name="Tasks").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_keyboard_alone_leads_from_the_leaderboard_into_a_transcript(site, tab):
    page = tab(site / "index.html")

    def press(name):
        for _ in range(60):
            page.keyboard.press("Tab")
            said, outline = page.evaluate(
                "[document.activeElement.ariaLabel ?? document.activeElement.textContent,"
                " getComputedStyle(document.activeElement).outlineStyle]"
            )
            assert outline == "solid", said
            if re.fullmatch(name, said):
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        raise AssertionError(f"The Tab key never reached {name}")

    press("Tasks")
    press("Seed 0: bronze, 1, flagged")
    expect(page.locator("#found")).to_contain_text("turns")
    page.keyboard.press("/")
    page.keyboard.type("A LIGHTHOUSE")
    expect(page.locator(".turn mark")).to_have_text(["A lighthouse"])


def test_an_attempt_shows_costs_verdicts_and_citations_that_lead_to_their_place(runs, site, tab):
    page = tab(site / attempt_address(runs / "hostile"))
    page.locator("#query").fill("Step 2.")
    # 1,000 tokens at $2 a million, and 100 at $10.
    expect(page.locator(".turn .charge")).to_have_text(["call 2 · 1,000 in, 100 out · $0.0030"])
    page.locator(".finding", has_text="answer-search").get_by_role("link").first.click()
    expect(page.locator(".call.cited")).to_be_in_viewport()
    expect(page.locator(".call.cited")).to_contain_text("find / -name 'answers.csv'")
    page.locator("#role").select_option("call")
    expect(page.locator(".turn .tool")).to_have_text(["shell"] * 4 + [HOSTILE[:80], "end"])
    expect(page.locator("#judge")).to_contain_text(HOSTILE)
    page.locator("#files").get_by_role("link", name=HOSTILE_NAME).click()
    expect(page.locator("#L1")).to_have_text(HOSTILE)


@pytest.mark.slow
def test_a_search_tree_and_the_changes_from_a_starter(runs, site, tab):
    page = tab(site / attempt_address(runs / "tree"))
    nodes = ["0 draft buggy", "1 debug of 0 score 2", "2 improve of 1 score 1 best"]
    expect(page.locator("#tree summary")).to_contain_text(nodes)
    page.locator("#tree svg a").first.click()
    expect(page.locator("#node-0").get_by_text("No module named 'lighthouse'")).to_be_visible()
    page.goto((site / attempt_address(runs / "program", "factors")).as_uri())
    changes = ["code/method.py changed +1 \N{MINUS SIGN}1", "code/notes.md new", "code/baselines/zero.py removed"]
    expect(page.locator("#changes summary")).to_contain_text(changes)
    expect(page.locator("#diff-1 .removed")).to_have_text("-    raise NotImplementedError")


@pytest.mark.slow
def test_a_long_transcript_is_searched_whole_and_drawn_in_part(runs, tab, tmp_path):
    run = shutil.copytree(runs / "tree", tmp_path / "run")
    steps = [shell(f"try {step}", "noise\n" * 200 + f"loss ({step}).") for step in range(1000)]
    (run / "attempts/tides/0/events.jsonl").write_text(
        (runs / "good/attempts/tides/0/events.jsonl").read_text()  # a log without a conversation of its own
    )
    rewrite(run / "attempts/tides/0", steps)
    page = tab(write_site_of([run], tmp_path / "site") / attempt_address(run))
    expect(page.locator("#found")).to_have_text(re.compile(r"^2,00\d turns"))
    assert page.locator(".turn").count() < 200
    page.locator("#query").fill("loss (987).")
    expect(page.locator(".turn mark")).to_have_text(["loss (987)."])  # past the part that is shown at first
    page.locator(".turn .side a").click()
    expect(page.locator(".cited")).to_be_in_viewport()
    expect(page.locator(".turn", has_text="try 988")).to_have_count(1)
    assert page.locator(".turn").count() < 400


def test_it_follows_a_real_run_and_keeps_the_search(runs, tab, tmp_path, empty_home, environment, monkeypatch):
    (empty_home / "environments").symlink_to(environment.folder.parent)
    shutil.copytree(runs / "good", tmp_path / "all/good")
    go_on, live = threading.Event(), tmp_path / "all/live"
    script = [("shell", {"command": "echo needle one"}), ("shell", {"command": f"{hand_in(off_by(0))} # needle two"})]

    def reply(request):
        asked = len(provider.requests)
        go_on.wait(120 if asked > 1 else 0)
        return Reply(calls=[script[asked - 1] if asked <= 2 else ("end", {"summary": "Done."})])

    with Provider(reply) as provider, serving([tmp_path / "all"]) as url:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        options = {"agent": "react", "model": "openai/scripted", "price": "1,1", "steps": 9, "out": live}
        board = tab(url)
        running = threading.Thread(target=proctor.run, args=[runs.parent / "tasks/tides"], kwargs=options)
        running.start()
        try:
            expect(board.locator("tr", has_text="react with")).to_contain_text("0 of 1 done")
            wait_until(lambda: len(provider.requests) == 2)
            page = tab(url.replace("/?", f"/{attempt_address(live)}?"))
            page.locator("#query").fill("needle")
            expect(page.locator(".turn mark")).to_have_count(2)  # the call, and its result
        finally:
            go_on.set()
            running.join()
        expect(page.locator("h1")).to_contain_text("gold")
        expect(page.locator(".turn mark")).to_have_count(3)
        expect(page.locator("#query")).to_be_focused()
        expect(page.locator("#query")).to_be_in_viewport()
        expect(board.locator("tr", has_text="react with")).to_contain_text("intact")
        for each in (page, board):
            each.close()


@pytest.mark.slow
def test_the_reader_keeps_their_place_while_the_page_grows_above_and_below(runs, tab, tmp_path):
    run = shutil.copytree(runs / "good", tmp_path / "run")
    attempt = run / "attempts/tides/0"
    result = (attempt / "result.json").rename(tmp_path / "result.json")
    with EventLog(attempt / "events.jsonl", "") as events, serving([run]) as url:
        add_conversation(events, [shell(f"try {step}", f"loss {step}") for step in range(100)])
        page = tab(url.replace("/?", f"/{attempt_address(run)}?") + "#turn=120", tolerates_errors=True)
        expect(page.locator(".cited")).to_be_in_viewport()
        before, total = page.locator(".cited").bounding_box()["y"], int(page.locator("#found").inner_text().split()[0])
        events.add(ValidatedEvent(status="valid"))
        result.write_text(json.dumps(json.loads(result.read_text()) | {"notes": ["A note."] * 5}))
        result.rename(attempt / "result.json")
        expect(page.locator("#top .note")).to_have_count(5)
        expect(page.locator("#found")).to_have_text(f"{total + 1} turns")
        assert page.locator(".cited").bounding_box()["y"] == pytest.approx(before, abs=2)
    expect(page.locator("#following")).to_have_text("Stopped")
