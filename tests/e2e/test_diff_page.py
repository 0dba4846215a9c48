"""The page that compares two recordings, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, emberline, one_line, wait_until
from page import Page
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


class DiffPage(Page):
    def __init__(self, browser, *arguments, status=0):
        self.browser = browser
        self.path = Path("page.html").absolute()
        result = emberline("diff", *arguments, "--json", "-o", self.path, status=status)
        self.json = json.loads(result.stdout)
        self.open(self.path.as_uri())

    def open(self, url):
        self.browser.get("about:blank")
        self.browser.get(url)
        wait_until(lambda: self.script("return 'comparison' in window"), 30)

    def rows(self):
        """Those in view: the name, the exact old, new and change, the share, and whether marked."""
        listed = self.script(
            "return [...document.querySelectorAll('#rows [aria-rowindex]')].map(row =>"
            " [...[...row.cells].slice(0, 5).map(c => c.title), !!row.querySelector('.mark')])"
        )
        return [
            (name, *(int(each.split()[0].replace(",", "")) for each in amounts), share, is_marked)
            for *amounts, share, name, is_marked in listed
        ]

    def search(self, text):
        self.keys(Keys.ESCAPE, "/", text)
        wait_until(lambda: self.text("#list-note") != "Searching…", 10)

    def sort(self, column):
        self.press(f"th[title='{column}'] button")

    def boxes(self):
        return self.script(
            "const {flame} = comparison.graph, {subject, surface} = flame;"
            "return flame.placed.filter(({box}) => box.key >= 0).map(({box, x, y, width}) =>"
            " ({name: flame.name(box), old: box.old, new: box.new, colour: subject.colour(box),"
            " marked: !!subject.isMatch(box), x, y: y - surface.scrolled, width}))"
        )

    def view(self):
        chosen = self.script(
            "return [document.querySelector('#rows [aria-selected=true]')?.textContent,"
            " document.querySelector('#lists [aria-pressed=true]').id,"
            " document.querySelector('[aria-sort]')?.title,"
            " document.querySelector('#search').value]"
        )
        return chosen, self.text("#matches"), [(box["name"], box["x"]) for box in self.boxes()]


@pytest.fixture
def compare(show, browser):
    """`show` checks afterwards that the page made no request."""
    return lambda *arguments, **options: DiffPage(browser, *arguments, **options)


@pytest.fixture
def builds(saved_build):
    """In the second, `as` has no samples, and the first compiler takes a second more."""
    return saved_build, saved_build.altered(
        "DELETE FROM sample WHERE id IN"
        " (SELECT id FROM samples WHERE program = 'as' OR id % 3 = 0);"
        "UPDATE process SET user_ns = user_ns + 1000000000"
        " WHERE id = (SELECT min(id) FROM processes WHERE name = 'cc1')"
    )


@pytest.fixture
def page(compare, builds):
    return compare(*(each.path for each in builds))


def row_of(item, key, is_marked):
    share = "new" if not item["old"] else "gone" if not item["new"] else f"{item['percent']:+.1f}%"
    return (item[key], item["old"], item["new"], item["change"], share, is_marked)


def test_figures_are_those_of_the_json_and_the_text(page, builds):
    text = emberline("diff", *(each.path for each in builds)).stdout
    for name in ["CPU time", "wall time"]:
        figures = re.search(rf"(\S+ m?s) +(\S+ m?s) +(\S+ m?s) +(\S+)  {name}", text).groups()
        assert "{} → {} {} ({})".format(*figures) + name in page.text("#figures")
    assert page.text("#sides").count("exit 0") == 2 and not page.text("#warnings")

    steps = [row_of(step, "label", step["change"] == 0) for step in page.json["steps"]]
    assert sorted(page.rows()) == sorted(steps) and page.rows()[0][3] == 10**9
    page.press("#rows [aria-rowindex='2'] td")
    assert page.json["steps"][0]["output"] in page.text("#step")

    page.press("#programs")
    assert set(page.rows()) == {row_of(each, "program", False) for each in page.json["programs"]}

    page.press("#functions")
    functions = [row_of(each, "function", each["is_noise"]) for each in page.json["functions"]]
    assert page.text("#functions") == f"Functions {len(functions):,}"
    assert len(page.rows()) > 10 and set(page.rows()) <= set(functions)
    page.sort("Old")
    olds = [row[1] for row in page.rows()]
    assert olds == sorted((row[1] for row in functions), reverse=True)[: len(olds)]
    page.search("^_int_")
    assert set(page.rows()) == {row for row in functions if row[0].startswith("_int_")} != set()


def test_search_gives_each_recordings_share(page, builds):
    page.search("alloc")
    shares = re.findall(r"([\d.]+)% of (?:old|new)", page.text("#matches"))
    stacks = [each.stacks(inlined=True) for each in builds]
    assert shares == [f"{100 * s.where('(?i)alloc').total() / s.total():.1f}" for s in stacks]
    gone = page.box("as")
    assert gone["new"] == 0 and gone["colour"].startswith("hsl(212 88%")


def test_choosing_a_function_finds_it_and_the_url_keeps_everything(page):
    start = page.view()
    page.press("#functions")
    page.sort("Old")
    page.sort("Old")
    listed = page.view()
    # The smallest is far too narrow to see in the whole graph.
    page.press("#rows [aria-rowindex='2'] td")
    name = page.rows()[0][0]
    height = page.browser.find_element(By.ID, "flame").rect["height"]
    marked = [box for box in page.boxes() if box["marked"]]
    assert {box["name"] for box in marked} == {name}
    assert any(box["width"] > 40 and 0 <= box["y"] < height - 18 for box in marked)

    chosen, link = page.view(), page.browser.current_url
    page.browser.back()
    wait_until(lambda: page.view() == listed, 5)
    page.browser.forward()
    wait_until(lambda: page.view() == chosen, 5)
    page.open(link)
    assert page.view() == chosen
    page.open(f"{page.path.as_uri()}#list=x&row=-7&zoom=9999999_-999999&order=y")
    assert page.view() == start


def test_keyboard_and_noise(compare, saved_plain):
    renamed = "UPDATE string SET text = '<b>' || char(10) WHERE text = 'burn'"
    page = compare(saved_plain.path, saved_plain.altered(renamed).path)
    page.press("#functions")
    real = [each for each in page.json["functions"] if not each["is_noise"]]
    assert {each["function"] for each in real} == {"burn", "<b>\n"}
    assert {row[0]: row[4] for row in page.rows() if not row[5]} == {
        "burn": "gone",
        "<b>\\x0a": "new",
    }
    page.keys("/", "<b", Keys.ENTER, Keys.ENTER)
    assert page.box("<b>\\x0a")["marked"] and page.box("<b>\\x0a")["colour"].startswith("hsl(6 ")

    page.keys(Keys.ESCAPE)
    for _ in range(10):
        if page.browser.switch_to.active_element.get_attribute("id") != "flame":
            page.keys(Keys.TAB)
    page.keys(Keys.ARROW_DOWN, "c")
    assert "shapes-gcc" in page.text("#rows [aria-selected=true]")
    page.keys(Keys.ESCAPE)
    page.point_at_box("burn", click=False)
    ActionChains(page.browser).double_click().perform()
    page.settle()
    assert "burn" in page.text("#rows [aria-selected=true]")
    assert page.box("burn")["width"] == page.box("all")["width"]


def test_noise_can_be_hidden(page):
    page.press("#functions")
    page.press("#quiet")
    real = {each["function"] for each in page.json["functions"] if not each["is_noise"]}
    assert {row[0] for row in page.rows()} == real and len(real) < len(page.json["functions"])


def test_warnings_and_a_narrow_window(compare, saved, saved_plain):
    failed = saved("failure", "false", status=1)
    page = compare(saved_plain.path, failed.with_info(finished=0).path)
    assert "ended differently: exit 0, then exit 1" in page.text("#warnings")
    assert f"The new recording: {page.json['warning']['new']}" in page.text("#warnings")
    size = page.browser.get_window_size()
    try:
        page.browser.set_window_size(480, 800)
        page.settle()
        assert page.script(
            "const e = document.documentElement; return e.scrollWidth <= e.clientWidth"
        )
    finally:
        page.browser.set_window_size(size["width"], size["height"])


def test_without_samples_and_over_the_limit(compare, saved, saved_plain):
    bare = saved("no-samples", PROGRAMS / "shapes-gcc", "plain", "50", options=["--no-samples"])
    page = compare(bare.path, saved_plain.path, "--fail-above", "5", status=1)
    assert "above the limit of 5%" in page.text("#warnings")
    assert page.rows() == [row_of(page.json["programs"][0], "program", False)]
    assert not page.browser.find_element(By.ID, "flame").is_displayed()
    page.press("#functions")
    assert "only if both recordings have samples" in page.text("#list-note")


def test_waits_are_shown_as_time(compare, saved):
    waits = saved("waits", PROGRAMS / "waits", "pipe", "300", options=["--off-cpu"])
    arguments = [waits.path, waits.path, "--metric", "off-cpu"]
    page = compare(*arguments)
    blocked = re.search(r"(\S+ m?s) .* time blocked", emberline("diff", *arguments).stdout)[1]
    assert page.text("#figures").startswith(f"{blocked} → {blocked} +0 ms (+0.0%)time blocked")


def test_only_the_name_of_a_page_gives_a_page(saved_plain):
    for name, start in {"a.HTM": "<!doctype", "b.html": "<!doctype", "c.json": "<?xml"}.items():
        Path(name).touch()
        Path(name).chmod(0o644)
        result = emberline("diff", saved_plain.path, saved_plain.path, "-o", name)
        assert "CPU time" in result.stdout and Path(name).read_text().startswith(start)
        assert Path(name).stat().st_mode & 0o777 == (0o644 if start == "<?xml" else 0o600)
    own = saved_plain.altered("", "own.html").path
    assert "recording itself" in one_line(emberline("diff", own, own, "-o", own, status=1))
