import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import skip_or_fail
from tests.deployment import runs

pytestmark = [pytest.mark.slow, pytest.mark.integration]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        skip_or_fail("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as instance:
        yield instance


@pytest.fixture
def page(browser, client):
    """The open page. The test fails if it requests anything from another server, or raises an error."""
    base_url, errors = str(client.base_url), []

    def block_external_request(route):
        errors.append(route.request.url)
        route.abort()

    def record_policy_violation(message):
        if "Security Policy" in message.text:
            errors.append(message.text)

    with browser.new_context(base_url=base_url) as context:
        context.route(lambda url: not url.startswith(base_url), block_external_request)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", record_policy_violation)
        new_page = context.new_page()
        new_page.goto("/")
        yield new_page
    assert errors == []


def test_page_updates_while_typing_and_links_to_the_tracker(page, report_rows):
    for component in ("Storage", "Editor"):
        row = next(row for row in report_rows[440:] if row["component"] == component)
        page.get_by_label("Summary").fill("")
        expect(page.get_by_role("status")).to_contain_text("Type a report")
        page.get_by_label("Summary").press_sequentially(row["summary"])
        expect(page.locator(".components strong").first).to_have_text(row["component"])
        link = page.locator(".duplicates").get_by_role("link", name=row["key"], include_hidden=True).first
        expect(link).to_have_attribute("href", runs.LINK.format(key=row["key"]))
    expect(page.locator(".fixers details a").first).to_be_visible()


def test_page_looks_up_a_key_and_excludes_a_fixer(page, report_rows):
    page.get_by_label("Or a filed report").fill(report_rows[runs.RESTRICTED_ROW_INDEX]["key"])
    expect(page.get_by_role("status")).to_contain_text("no public report")
    page.get_by_label("Or a filed report").fill(report_rows[400]["key"])
    expect(page.locator(".query")).to_contain_text(report_rows[400]["summary"])
    person = page.locator(".fixers strong").first.inner_text()
    button = page.get_by_role("button", name=f"Leave out {person}")
    button.click()
    expect(button).to_have_count(0)
    expect(page.locator(".fixers > ol > li")).to_have_count(5)
    expect(page.get_by_label("Unavailable")).to_have_value(person)


def test_page_shows_markup_in_a_report_as_text(page):
    page.get_by_label("Summary").fill(f"Marmalade {runs.MARKUP}")
    page.get_by_label("Reporter", exact=True).fill("<b>someone</b>")
    expect(page.locator("#suggestion")).to_contain_text("<b>someone</b>")
    expect(page.locator(".duplicates li").first).to_contain_text('<img src=x onerror="window.broken=1">')
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("window.broken") is None


def test_page_reports_a_failed_request_and_clears_the_suggestion(page):
    page.get_by_label("Summary").fill("Disk quota")
    expect(page.locator(".fixers")).to_be_visible()
    page.route("**/api/suggest", lambda route: route.abort())
    page.get_by_label("Summary").fill("Disk quota leaks")
    expect(page.get_by_role("status")).to_contain_text("does not answer")
    expect(page.locator(".fixers")).to_have_count(0)


def test_results_report_and_api_reference_render_at_phone_width(page, client):
    page.set_viewport_size({"width": 375, "height": 700})
    top_1 = client.get("/api/run").json()["results"][0]["scores"][0]["metrics"]["top_1"]
    page.get_by_role("link", name="Statistics and results").click()
    expect(page.get_by_role("row", name="ranker").first).to_contain_text(f"{top_1:.1%}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.goto("/report.html")
    assert page.evaluate("document.images[0].naturalWidth") > 0
    page.goto("/docs")
    expect(page.get_by_role("heading", name="POST /api/suggest")).to_be_visible()
