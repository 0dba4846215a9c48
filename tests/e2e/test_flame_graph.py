"""The SVG flame graph, in a real browser."""

import re

import pytest
from harness import emberline, wait_until
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


@pytest.fixture
def page(saved_build, browser, tmp_path):
    emberline("export", saved_build.path, "-o", "flames.svg")
    browser.get((tmp_path / "flames.svg").as_uri())
    return browser


def box(page, program):
    return page.find_element(
        By.XPATH, f"//*[@y='17'][*[local-name()='text']='{program}']/*[local-name()='rect']"
    )


def matched(page):
    def text():
        return page.find_element(By.ID, "matched").get_property("textContent")

    wait_until(lambda: text() != "Searching…", 10)
    return text()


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


def test_search_of_a_comparison_gives_each_recordings_own_figures(saved_build, browser, tmp_path):
    new = saved_build.altered("DELETE FROM sample WHERE id % 3 = 0")
    emberline("diff", saved_build.path, new.path, "-o", "diff.svg")
    browser.get((tmp_path / "diff.svg").as_uri())

    def check(within, pattern):
        figures = re.findall(r"([\d.]+) (m?s) \(([\d.]+)%\)", matched(browser))
        for recording, (amount, unit, share) in zip([saved_build, new], figures, strict=True):
            stacks = recording.stacks(inlined=True).where(within)
            samples = stacks.where(pattern).total()
            seconds = samples * recording.value("SELECT avg(weight) FROM samples") / 1e9
            assert samples and float(share) == round(100 * samples / stacks.total(), 1)
            assert amount == (f"{seconds:.2f}" if unit == "s" else f"{seconds * 1000:.1f}")

    ActionChains(browser).send_keys("/", "alloc").perform()
    check("", "(?i)alloc")
    box(browser, "cc1").click()
    check("^cc1;", "(?i)alloc")
    # All of a frame is under a caller that matches.
    callee = "//*[@y='34'][@class='']/*[local-name()='rect']"
    browser.find_element(By.XPATH, callee).click()
    ActionChains(browser).send_keys("/", "|^cc1$").perform()
    assert matched(browser).count("(100.0%)") == 2


def test_no_pattern_freezes_a_graph_with_long_names(saved_plain, browser, tmp_path):
    name = "foo" + "a" * 100_000 + "!"
    long = saved_plain.altered(f"UPDATE string SET text = '{name}' WHERE text = 'burn'")
    emberline("export", long.path, "-o", "flames.svg")
    browser.get((tmp_path / "flames.svg").as_uri())
    ActionChains(browser).send_keys("/", ".*foo.*bar").perform()
    assert matched(browser) == "0 samples match, 0.0%"
    ActionChains(browser).send_keys("|a!$").perform()
    assert matched(browser).startswith(f"{long.stacks().where(';fooa').total()} samples match")

    # This one would never end. The graph answers meanwhile, and then says what it did instead.
    ActionChains(browser).send_keys(Keys.ESCAPE, "(a+)+$").perform()
    assert browser.find_element(By.ID, "matched").get_property("textContent") == "Searching…"
    assert matched(browser).endswith("as plain text: the expression was too slow")
