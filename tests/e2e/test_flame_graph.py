"""The SVG flame graph, in a real browser."""

import re

import pytest
from harness import emberline
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


@pytest.fixture
def page(saved_build, browser, tmp_path):
    emberline("export", saved_build.path, "-o", "flames.svg")
    browser.get((tmp_path / "flames.svg").as_uri())
    yield browser
    assert browser.get_log("browser") == []


def box(page, program):
    return page.find_element(
        By.XPATH, f"//*[@y='17'][*[local-name()='text']='{program}']/*[local-name()='rect']"
    )


def matched(page):
    return page.find_element(By.ID, "matched").get_property("textContent")


def test_zoom_and_search(page, saved_build):
    stacks = saved_build.stacks(inlined=True)
    whole = page.execute_script(
        "return document.querySelector('#frames rect').getBoundingClientRect().width"
    )
    share = stacks.where("^as;").total() / stacks.total()
    assert box(page, "as").rect["width"] == pytest.approx(whole * share, abs=3)

    ActionChains(page).send_keys("/", "^_INT_malloc$").perform()
    matching = stacks.where(";_int_malloc(;|$)")
    assert matched(page).startswith(f"{matching.total()} samples match")

    box(page, "as").click()
    assert box(page, "as").rect["width"] == pytest.approx(whole, abs=3)
    assert not box(page, "cc1").is_displayed()
    assert matched(page).startswith(f"{matching.where('^as;').total()} samples match")

    ActionChains(page).send_keys("/", "[", Keys.ESCAPE).perform()
    assert box(page, "cc1").is_displayed()
    assert matched(page) == ""


def test_long_names_keep_their_method(saved_methods, browser, tmp_path):
    emberline("export", saved_methods.path, "-o", "flames.svg")
    assert re.search(r">…[\w.]+\.Cart\.total</text>", (tmp_path / "flames.svg").read_text())
    browser.get((tmp_path / "flames.svg").as_uri())
    shown = browser.execute_script(
        "return [...document.querySelectorAll('svg:not(.narrow, .hidden) > [data-bare]')].map(t =>"
        " [t.textContent, t.previousSibling.getBBox().width - t.getComputedTextLength()])"
    )
    assert [text.split(".")[-2:] for text, _ in shown] == [["Shop", "checkout"], ["Cart", "total"]]
    # Each fits, and one more part would not.
    assert all(3 <= spare < 100 for _, spare in shown), shown
    ActionChains(browser).send_keys("/", "^long com").perform()
    assert matched(browser).startswith(f"{saved_methods.stacks().where(';long ').total()} samples")
