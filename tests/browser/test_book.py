"""The built book in desktop and phone viewports, in the dark theme."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.inspection import VIEWPORTS, find_broken_links, find_page_faults, open_page

SITE = Path(__file__).parents[2] / "_build/html"
PAGES = sorted(page.relative_to(SITE).as_posix() for page in SITE.glob("book/**/*.html"))
CHAPTERS_WITH_SLIDERS = [
    "02_bayes_decision",
    "03_measuring_cost",
    "04_reduction_to_regression",
    "07_solving_the_dual",
    "10_thresholded_likelihood",
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(serve):
    """The book's URL. As on GitHub Pages, it is not the root of its server."""
    assert PAGES, "There is no book to test: run `make book` first."
    return f"{serve(SITE.parent)}/{SITE.name}"


@pytest.fixture
def tab_without_mathjax(tab):
    """A tab that blocks MathJax, which takes most of a chapter's load time."""
    tab.route("**/mathjax/**", lambda route: route.abort())
    return tab


@pytest.mark.parametrize("page", [*PAGES, "genindex.html", "_modules/cstext/plotting/frames.html"])
def test_a_page_has_no_fault(tab, site, page):
    faults = find_page_faults(tab, f"{site}/{page}")
    assert not faults, "\n".join(faults)
    assert tab.locator("html").get_attribute("data-theme") == "dark"


@pytest.mark.usefixtures("site")
def test_site_has_no_broken_links():
    assert find_broken_links(SITE) == []


@pytest.mark.parametrize("viewport", VIEWPORTS)
def test_menu_toggles_and_links_to_chapter(tab_without_mathjax, site, viewport):
    open_page(tab_without_mathjax, f"{site}/book/preface.html", viewport)
    button = tab_without_mathjax.locator("button.primary-toggle:visible")
    chapter = (
        tab_without_mathjax.locator(".bd-links").get_by_role("link", name="Measuring cost").first
    )
    if viewport == "desktop":
        expect(chapter).to_be_in_viewport()
        button.click()
    expect(chapter).not_to_be_in_viewport()
    button.click()
    expect(chapter).to_be_in_viewport()
    chapter.click()
    expect(tab_without_mathjax.locator("article h1")).to_contain_text("Measuring cost")


@pytest.mark.parametrize("viewport", VIEWPORTS)
def test_search_finds_a_chapter(tab_without_mathjax, site, viewport):
    open_page(tab_without_mathjax, f"{site}/book/preface.html", viewport)
    tab_without_mathjax.locator("button.search-button__button:visible").last.click()
    field = tab_without_mathjax.locator("input[type=search]:visible")
    field.fill("certificate")
    field.press("Enter")
    tab_without_mathjax.locator("#search-results a[href*='chapters/07_']").first.click()
    expect(tab_without_mathjax.locator("article h1")).to_contain_text("Solving the dual")


@pytest.mark.parametrize("chapter", CHAPTERS_WITH_SLIDERS)
def test_a_slider_moves_by_keyboard_and_by_pointer(tab_without_mathjax, site, chapter):
    open_page(tab_without_mathjax, f"{site}/book/chapters/{chapter}.html", "desktop")
    figure = tab_without_mathjax.locator("figure .cstext-slider").first
    control, visible_frame = figure.get_by_role("slider"), figure.locator("img:visible")
    frames = figure.locator("img").evaluate_all("frames => frames.map(frame => frame.src)")
    assert len(set(frames)) == len(frames) >= 5

    for size in VIEWPORTS.values():
        tab_without_mathjax.set_viewport_size(size)
        for key, index in [("End", -1), ("Home", 0), ("ArrowRight", 1)]:
            control.press(key)
            assert visible_frame.get_attribute("src") == frames[index]
            value = visible_frame.get_attribute("data-value")
            assert figure.locator("output").inner_text() == value
            assert control.get_attribute("aria-valuetext") == value
        control.click(position={"x": control.bounding_box()["width"] - 2, "y": 15})
        assert visible_frame.get_attribute("src") == frames[-1]
        for box in (visible_frame.bounding_box(), control.bounding_box()):
            assert 0 <= box["x"] < box["x"] + box["width"] <= size["width"]
