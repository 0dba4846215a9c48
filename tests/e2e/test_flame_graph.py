"""The SVG flame graph, in a real browser."""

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
