"""The report's page in a real browser."""

import os
import shutil
import unicodedata

import pytest

from bcmr.cli.main import bcmr
from tests.test_report import dated_rows
from tools.corpora import SUBJECTS
from tools.data import write_rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model_path):
    folder = tmp_path_factory.mktemp("page")
    source = write_rows(folder / "in.jsonl", dated_rows())
    outputs = "-o", folder / "report.html", "--csv", folder / "table.csv"
    arguments = "report", "-m", model_path, source, *outputs, "--by", "hotel", "--date-column", "date"
    bcmr.main(list(map(str, arguments)), standalone_mode=False)
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("BCMR_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not installed, so the report was not tested in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def page(browser, folder):
    """No test may cause an error, a request, or run what a review says."""
    page = browser.new_page()
    requests, problems = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.goto((folder / "report.html").as_uri())
    yield page
    assert page.title().startswith("What") and page.locator("img").count() == 0
    assert not problems and [url for url in requests if not url.startswith(("file:", "data:", "about:"))] == []
    page.close()


def expect(page, selector):
    from playwright.sync_api import expect

    return expect(page.locator(selector))


def test_search_and_back(page):
    page.click("nav >> text=Search")
    page.fill("#search", "onerror")
    expect(page, "#results").to_contain_text("<img src=x onerror=alert(1)> </template></script>")
    page.fill("#search", "rat*")
    expect(page, "#results strong").to_have_text(["rat", "rate"])
    page.fill("#search", "ring")
    expect(page, "#results q").to_have_text("Write to xxxxx or ring xxxxx.")
    page.fill("#search", '"arrived on monday"')
    expect(page, "#results .neutral >> nth=0").to_be_visible()
    assert page.locator("#results .neutral mark").count() == 0
    page.fill("#search", "rat")
    expect(page, "#results li").to_have_text("A rat ran by. Garden · 2024-01-15 · rated 1 · row 2404")

    page.fill("#search", "breakfast")
    page.select_option("#label", "negative")
    page.select_option("#within", "Harbour")
    expect(page, "#results li.negative:has-text('Harbour')").to_have_count(20)
    found = page.inner_text("#found")
    page.goto("about:blank")
    page.go_back()
    expect(page, "#found").to_have_text(found)
    page.click("#subject-1 >> text=Search for")
    expect(page, "#results strong >> nth=0").to_contain_text("queue")
    page.go_back()
    expect(page, "#search").to_have_value("breakfast")
    expect(page, "#found").to_have_text(found)


def test_choosing_and_sorting_groups_by_keyboard(page):
    names = "#group-table [data-group]"
    shares = [float(cell[:-1]) for cell in page.locator("#group-table td:nth-child(4)").all_inner_texts()]
    assert len(shares) == 3 and shares == sorted(shares, reverse=True)
    page.press("#group-table th:has-text('hotel') button", "Enter")
    expect(page, names).to_have_text(["<i>=Mill", "Garden", "Harbour"])
    for _ in range(7):  # past four more headings and two groups
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page, "#group").to_be_focused()
    expect(page, "#group h3").to_have_text("Harbour")
    assert all(word in page.inner_text("#group h4") for word in ("queue", "behind the others", "getting worse"))
    sources = page.locator("#group li small").all_inner_texts()
    assert sources and all(source.startswith("Harbour · 2024-") for source in sources)
    assert page.locator("#group svg").is_visible()
    for _ in range(3):  # past its two buttons
        page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page, "#group .reason").to_contain_text("reviews")
    page.go_back()
    expect(page, "#group").to_be_hidden()


def test_a_narrow_dark_screen(page, folder):
    page.set_viewport_size({"width": 320, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.click("#group-table >> text=Harbour")
    page.fill("#search", "onerror")
    expect(page, "#results li").to_have_count(1)
    page.click("text=rated positive but read as the opposite")
    assert page.locator("details[open] li", has_text="row 2402").first.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
    assert page.get_attribute("[data-chart='0'] path.con", "d").count("M") == 2  # March is a gap
    with page.expect_download() as download:
        page.click("text=Download the table")
    assert download.value.path().read_bytes() == (folder / "table.csv").read_bytes()


def test_the_printed_page_has_every_subjects_quotes_chart_and_bars(page, tmp_path):
    from pypdf import PdfReader

    page.pdf(path=tmp_path / "report.pdf")
    sheets = PdfReader(tmp_path / "report.pdf").pages
    text = " ".join(unicodedata.normalize("NFKC", " ".join(sheet.extract_text() for sheet in sheets)).split())
    assert all(f"The {subject} was" in text for subject in SUBJECTS) and "Search the reviews" not in text
    assert text.count("since 2024-07") > len(SUBJECTS)
    orange = b".7216 .2902 0 rg"
    assert sum(sheet.get_contents().get_data().count(orange) for sheet in sheets) > 2 * len(SUBJECTS)
    assert page.locator("details[open]").count() == 1
