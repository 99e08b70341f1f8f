"""The pages in real Chromium, which is taken from the PATH and never downloaded."""

import shutil
from random import Random

import pytest
from playwright.sync_api import expect, sync_playwright

from support.documents import baseline, case, document, lay_out, verdict
from support.folder import Folder
from support.pages import answered, viewing

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PHONE = {"width": 360, "height": 740}

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def tab(browser):
    """A page that must raise no dialog, log no error and fetch nothing but documents."""
    tab, faults = browser.new_page(), []
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture(scope="module")
def report(site):
    site.project.digline("report", "--out", "report.html", exits=1)
    return (site.project.path / "report.html").as_uri()


def at(site, path):
    """The address of a page, with the token."""
    home, token = site.printed.split("?")
    return f"{home}{path}{'&' if '?' in path else '?'}{token}"


def test_the_first_screen_has_the_verdict_and_the_worst_card(tab, report):
    tab.goto(report)
    assert tab.get_by_role("heading", level=1).inner_text() == "Worse than the reference"
    box = tab.locator("#worse article").first.bounding_box()
    assert box["y"] + box["height"] < tab.viewport_size["height"]
    assert tab.locator(".now").get_by_text("<script>alert(1)</script>").is_visible()
    assert tab.get_by_role("img", name="Cases that scored lower: 5. Higher: 0.").is_visible()


def test_the_page_reads_without_its_script(browser, report):
    tab = browser.new_page(java_script_enabled=False)
    tab.goto(report)
    assert tab.locator("#worse .now").first.is_visible()
    assert not tab.locator("#filter").is_visible()
    row = tab.get_by_text("steady-000")
    assert not row.is_visible()
    tab.get_by_text("What did not change").click()
    assert row.is_visible()
    tab.close()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """2,000 cases that all got worse, with more text than a page has room for."""
    folder, chance = Folder(tmp_path_factory.mktemp("large")), Random(0)
    words = [f"w{n}" for n in range(50)]

    def side(make, is_now):
        def one(n):
            text = " ".join(chance.choices(words, k=150)) + (f" needle{n}." if is_now else "")
            fell = 0.4 - n / 10_000 if is_now else 0.9
            scores = verdict(fell), verdict(fell if n % 100 == 0 else 0.9, "tone", "bb")
            return case(f"c{n}", *scores, responses=answered(text), group=f"g{n % 4}")

        return make(*map(one, range(2000)))

    lay_out(folder, side(document, True), side(baseline, False))
    folder.digline("report", "--out", "report.html", exits=1)
    return (folder.path / "report.html").as_uri()


@pytest.mark.parametrize("screen", [{"width": 1280, "height": 720}, {"width": 390, "height": 844}])
def test_the_worst_of_2000_cases_has_both_answers_on_the_first_screen(tab, large, screen):
    tab.set_viewport_size(screen)
    tab.goto(large)
    worst = tab.locator("#worse article").first
    assert worst.locator(".case").inner_text() == "c1900"
    for side in (".before > pre", ".now > pre"):
        box = worst.locator(side).bounding_box()
        assert box["y"] + box["height"] <= screen["height"]


def test_the_filter_finds_every_case_that_changed(tab, large):
    tab.goto(large)
    cards, at_first = tab.locator("#worse .case"), tab.locator("#worse .case").count()
    assert at_first < 2000
    for case_id in ("c1", "c1001", "c1999"):  # with no card, with a cut one, with a whole one
        tab.get_by_label("Text").fill(f"NEEDLE{case_id[1:]}.")
        expect(cards).to_have_text([case_id])
    tab.get_by_label("Text").fill("")
    expect(cards).to_have_count(at_first)
    tab.get_by_label("Group").select_option("g1")
    expect(tab.locator("#found")).to_have_text("Cases found: 500")
    tab.get_by_label("Check").first.select_option("tone")
    expect(tab.locator("#found")).to_have_text("Cases found: 0")
    tab.get_by_label("Group").select_option("g0")
    expect(cards).to_have_text([f"c{n}" for n in range(1900, -1, -100)])


def test_dark_is_for_screens_and_print_is_light(tab, report):
    def background(**media):
        tab.emulate_media(**media)
        return tab.evaluate("getComputedStyle(document.body).backgroundColor")

    tab.goto(report)
    assert background(color_scheme="light") == "rgb(246, 247, 249)"
    assert background(color_scheme="dark") == "rgb(17, 20, 25)"
    assert background(color_scheme="dark", media="print") == "rgb(255, 255, 255)"


def test_print_has_the_regressions_that_a_screen_folds_away(tab, folder):
    now, before = ([case(f"case-{n}", score) for n in range(52)] for score in (0.1, 0.9))
    lay_out(folder, document(*now), baseline(*before))
    folder.digline("report", "--out", "report.html", exits=1)
    tab.goto((folder.path / "report.html").as_uri())
    seen = "rows => rows.filter(row => row.checkVisibility()).length"
    assert tab.locator("#worse article").evaluate_all(seen) == 50
    tab.emulate_media(media="print")
    assert tab.locator("#worse article").evaluate_all(seen) == 52


def test_no_page_or_table_is_wider_than_a_phone(tab, report, site):
    latest, earlier = site.project.latest, site.project.earlier
    paths = ["", "?locale=it", "case/refund", f"compare?run={latest}&locale=it"]
    paths.append(f"compare?run={latest}&against={earlier}")
    tab.set_viewport_size(PHONE)
    for address in (report, *(at(site, path) for path in paths)):
        tab.goto(address)
        assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"], address
        cut = "tables => tables.filter(table => table.scrollWidth > table.clientWidth).length"
        assert tab.locator(".scroll").evaluate_all(cut) == 0, address


def test_from_the_runs_to_a_comparison_its_pages_a_case_and_its_suspension(tab, site):
    tab.goto(site.printed)
    tab.get_by_role("button", name="Compare").click()
    tab.get_by_label("Section").select_option("unchanged")
    tab.get_by_role("button", name="Filter").click()
    tab.get_by_role("link", name="Next").click()
    tab.get_by_text("51 to 100 of 120").wait_for()
    tab.get_by_role("link", name="steady-050").click()
    tab.get_by_label("Why it is suspended").fill("flaky")
    tab.get_by_role("button", name="Show the line to paste").click()
    assert tab.locator("#snippet").inner_text() == "Case(id='steady-050', suspended='flaky')"


def test_the_link_of_any_case_leads_to_that_case(tab, site):
    tab.goto(at(site, f"compare?run={site.project.latest}"))
    links = tab.locator("#worse a.case").evaluate_all("links => links.map(link => link.href)")
    titles = set()
    for link in links:
        tab.goto(link)
        titles.add(tab.locator("h1").text_content())
    assert titles == {"refund", *site.project.odd_ids}


def test_the_button_promotes(tab, project):
    with viewing(project, "--allow-promote") as web:
        tab.goto(web.printed)
        tab.locator(f'[id="{project.earlier}"]').get_by_role("button").click()
        assert tab.locator("#outcome h1").inner_text() == "Promoted"
    assert project.json("compare", "--json", exits=1)["baseline_key"] == project.earlier
