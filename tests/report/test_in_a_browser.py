"""The pages in real Chromium, which is taken from the PATH and never downloaded."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.documents import baseline, case, document, lay_out
from support.pages import viewing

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


def test_the_first_screen_has_the_verdict_and_the_worst_row(tab, report):
    tab.goto(report)
    assert tab.get_by_role("heading", level=1).inner_text() == "Worse than the reference"
    box = tab.locator("#worse article").first.bounding_box()
    assert box["y"] + box["height"] < tab.viewport_size["height"]
    assert tab.get_by_text("<script>alert(1)</script>").is_visible()
    assert tab.get_by_role("img", name="Cases that scored lower: 5. Higher: 0.").is_visible()


def test_a_closed_section_opens_without_a_script(tab, report):
    tab.goto(report)
    row = tab.get_by_text("steady-000")
    assert not row.is_visible()
    tab.get_by_text("What did not change").click()
    assert row.is_visible()


def test_dark_is_for_screens_and_print_is_light(tab, report):
    def background(**media):
        tab.emulate_media(**media)
        return tab.evaluate("getComputedStyle(document.body).backgroundColor")

    tab.goto(report)
    assert background(color_scheme="light") == "rgb(246, 247, 249)"
    assert background(color_scheme="dark") == "rgb(17, 20, 25)"
    assert background(color_scheme="dark", media="print") == "rgb(255, 255, 255)"


def test_print_has_the_regressions_that_a_screen_folds_away(tab, folder):
    now, before = ([case(f"case-{n}", score) for n in range(8)] for score in (0.1, 0.9))
    lay_out(folder, document(*now), baseline(*before))
    folder.digline("report", "--out", "report.html", exits=1)
    tab.goto((folder.path / "report.html").as_uri())
    seen = "rows => rows.filter(row => row.checkVisibility()).length"
    assert tab.locator("#worse article").evaluate_all(seen) == 6
    tab.emulate_media(media="print")
    assert tab.locator("#worse article").evaluate_all(seen) == 8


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
    tab.get_by_text("51 to 100 of 121").wait_for()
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
