"""The page's URL, keyboard, scrollbars and layout."""

import pytest
from harness import PROGRAMS, wait_until
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

OVERFLOWING = """
return [...document.querySelectorAll('.panel, .bar > *, header > *')].filter((each) =>
  each.getBoundingClientRect().right > document.body.clientWidth ||
  (each.id == 'selected' && each.scrollWidth > each.clientWidth)).map((each) => each.id)"""


def appearance(page):
    texts = [page.text(f"#{part}") for part in ["selected", "matches", "about-title"]]
    view = page.script("return [viewer.timeline.from, viewer.timeline.to]")
    return page.state, texts, view, [(box["name"], box["total"]) for box in page.boxes()]


def test_reload_history_and_a_link_restore_the_view(show, saved_sources):
    recording = saved_sources
    page = show(recording)
    process = recording.value("SELECT id FROM processes WHERE name = 'sort'")
    seen = [appearance(page)]
    for action in [
        lambda: page.point("timeline", page.place(process)),
        lambda: page.choose("metric", "page-faults"),
        lambda: page.point("timeline", (20, 40), (400, 40), (900, 40)),
        lambda: page.keys("wwa"),
        lambda: page.keys("i"),
        lambda: page.point_at_box(page.boxes()[1]["name"]),
        lambda: page.keys("/", "s.rt|é & #%"),
    ]:
        action()
        seen.append(appearance(page))
        assert seen[-1] != seen[-2]
    page.press("#link")
    link = page.pasted()

    for step, expected in [(page.browser.back, seen[-2::-1]), (page.browser.forward, seen[1:])]:
        for each in expected:
            step()
            wait_until(lambda state=each[0]: page.state == state, 10)
            assert appearance(page) == each
    page.browser.refresh()
    page.wait_for_start()
    assert appearance(page) == seen[-1]
    page.open(link)
    assert appearance(page) == seen[-1]


def test_a_link_that_does_not_fit_is_harmless(show, saved_plain):
    page = show(saved_plain)
    first = appearance(page)
    fragment = (
        "process=99&thread=-4&wait=7&call=1.5&open=x_9&range=5_1&view=1e99_NaN&metric=__proto__"
        "&tab=calls&hide=all&function=99999&probe=%ff&constructor=1"
    )
    page.open(f"{page.path.as_uri()}#{fragment}")
    assert appearance(page) == first
    page.open(f"{page.path.as_uri()}#zoom=-9_77777&function=2&callers=5_-1&order=x&tab=stacks")
    assert appearance(page)[3] == first[3]


def test_the_keyboard_reaches_frames_rows_ranges_and_findings(show, saved_build):
    page = show(saved_build)

    def ring():
        return page.script("return getComputedStyle(document.activeElement).outlineStyle")

    page.tab_to("timeline")
    page.keys("wr]],")
    first, last = page.state["range"]
    start, end = page.state["view"]
    assert [first, last] == pytest.approx([0.9 * start + 0.1 * end, 0.05 * start + 0.95 * end])
    in_range = "SELECT count(*) FROM samples WHERE time_ns >= ? AND time_ns < ?"
    assert page.samples() == saved_build.value(in_range, first, last) and ring() == "solid"
    page.keys(Keys.ESCAPE, Keys.TAB, Keys.TAB)

    finding = page.browser.switch_to.active_element
    page.keys(Keys.ENTER)
    assert page.state["process"] and page.focused() == "details"
    page.keys(Keys.ESCAPE)
    assert page.browser.switch_to.active_element == finding

    page.tab_to("flame")
    page.keys(Keys.ARROW_DOWN, Keys.ARROW_RIGHT)
    assert page.text("#tip").startswith("as") and ring() == "solid"
    page.keys(Keys.ARROW_LEFT, Keys.ENTER)
    assert page.box("cc1")["width"] == page.box("all")["width"]
    page.keys(Keys.ARROW_DOWN, "c")
    assert page.text("#function-name") == "_start" and page.focused() == "callees"

    page.tab_to("functions")
    page.keys(Keys.HOME, Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ENTER)
    assert page.text("#function-name") == page.functions()[2][0] and page.state["process"] == 0


def test_canvases_scroll_like_anything_else(show, saved):
    page = show(saved("service", PROGRAMS / "service", "12", options=["--off-cpu"]))

    def surface(member):
        return page.script(f"return viewer.timeline.surface.{member}")

    page.tab_to("timeline")
    page.keys(Keys.PAGE_DOWN)
    wait_until(lambda: surface("scrolled") > surface("height") / 2, 10)
    page.keys(Keys.END)
    wait_until(lambda: surface("scrolled") == pytest.approx(surface("overflow"), abs=1), 10)
    page.keys(Keys.HOME)
    wait_until(lambda: surface("scrolled") == 0, 10)

    x = surface("stage.offsetWidth") - 4
    # Chromium follows a scrollbar once a frame, and drops a move that the release overtakes.
    page.point("timeline", (x, 24), (x, 140), (x, 141))
    wait_until(lambda: surface("scrolled") > surface("overflow") / 5, 10)


def test_details_begin_at_the_top(show, saved_build):
    page = show(saved_build)
    page.keys(Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    details = page.browser.find_element("id", "details")
    ActionChains(page.browser).click(details.find_element("tag name", "dt")).perform()
    page.keys(Keys.END)
    end = details.get_property("scrollHeight") - details.get_property("clientHeight")
    wait_until(lambda: details.get_property("scrollTop") >= end - 1 > 20, 10)
    page.settle()
    page.point("timeline", page.place(1))
    assert details.get_property("scrollTop") == 0


@pytest.mark.parametrize("width", [900, 800, 683, 500])
def test_nothing_runs_off_a_narrow_window(show, saved_build, width):
    page = show(saved_build)
    size = page.browser.get_window_size()
    page.browser.set_window_size(width, 800)
    try:
        page.keys(Keys.ARROW_DOWN, "r")
        for _ in ["the stacks", "a function"]:
            assert page.script(OVERFLOWING) == []
            assert page.browser.find_element("id", "selected").rect["width"] > 150
            page.script("viewer.chooseFunction(viewer.table.grid.rows[0].id)")
    finally:
        page.browser.set_window_size(size["width"], size["height"])


@pytest.mark.parametrize("keys", ["", "t"], ids=["one theme", "the other"])
def test_labels_can_be_read_during_a_search(show, saved_plain, keys):
    page = show(saved_plain)
    page.keys(keys, "/middle")
    # Each label's colour, and that of the pixel before it over the panel's.
    pairs = page.script(
        "const {flame} = viewer.panel, {pen} = flame.surface, pairs = [];"
        "const blend = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});"
        "const over = (colour, draw) => { blend.fillStyle = colour; blend.fillRect(0, 0, 1, 1);"
        " draw?.(); return [...blend.getImageData(0, 0, 1, 1).data].slice(0, 3); };"
        "pen.fillText = (text, x, y) => pairs.push([over(pen.fillStyle),"
        " over(flame.surface.colour('panel'), () => blend.drawImage(pen.canvas, 1 - x, -y | 0))]);"
        "flame.surface.drawNow(); return pairs"
    )

    def luminance(colour):
        linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    ratios = [max(map(luminance, pair)) / min(map(luminance, pair)) for pair in pairs]
    assert len(ratios) > 5 and min(ratios) > 4
