"""Opens a recording's HTML page in a browser, and works it with the mouse and the keyboard."""

from pathlib import Path

from harness import emberline, wait_until
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select


class Page:
    def __init__(self, browser, recording, *options):
        self.browser = browser
        self.path = Path("page.html").absolute()
        emberline("export", recording.path, "-o", self.path, *options)
        self.open(self.path.as_uri())

    def open(self, url):
        self.browser.get("about:blank")
        self.browser.get(url)
        self.wait_for_start()

    def wait_for_start(self):
        wait_until(lambda: self.script("return 'viewer' in window"), 30)

    def script(self, source, *arguments):
        result = self.browser.execute_script(source, *arguments)
        self.settle()
        return result

    def settle(self):
        """The page draws in the frame after a change, or after a search has ended."""
        self.browser.execute_async_script(
            "const done = arguments[0], later = (then) => requestAnimationFrame(then);"
            "(function check() {"
            " later(document.querySelector('[aria-busy=true]') ? check : () => later(done))"
            "})()"
        )

    @property
    def state(self):
        return self.script("return viewer.state")

    def focused(self):
        return self.script("return document.activeElement.id")

    def tab_to(self, wanted):
        for _ in range(100):
            ActionChains(self.browser).send_keys(Keys.TAB).perform()
            if self.browser.switch_to.active_element.get_attribute("id") == wanted:
                return self.settle()
        raise AssertionError(f"Tab never reaches {wanted}")

    def choose(self, menu, value):
        Select(self.browser.find_element(By.ID, menu)).select_by_value(value)
        self.settle()

    def press_text(self, within, text):
        """Clicks the first button or cell with that text in it."""
        path = f"//*[@id='{within}']//*[self::button or self::td][contains(., '{text}')]"
        self.browser.find_element(By.XPATH, path).click()
        self.settle()

    def pasted(self):
        """What the clipboard holds."""
        self.script(
            "document.addEventListener('paste', (event) => {"
            " window.pasted = event.clipboardData.getData('text/plain'); event.preventDefault();"
            "}, {once: true}); document.getElementById('search').focus()"
        )
        keys = ActionChains(self.browser).key_down(Keys.CONTROL).send_keys("v")
        keys.key_up(Keys.CONTROL).perform()
        return self.script("document.activeElement.blur(); return window.pasted")

    def text(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector).get_property("textContent")

    def press(self, selector):
        self.browser.find_element(By.CSS_SELECTOR, selector).click()
        self.settle()

    def keys(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        self.settle()

    def point(self, canvas, *places, click=True):
        """Moves to a place in a canvas, and clicks there or drags through the others."""
        corner = self.browser.find_element(By.ID, canvas).rect
        actions = ActionBuilder(self.browser, duration=0)
        for index, (x, y) in enumerate(places):
            actions.pointer_action.move_to_location(corner["x"] + x, corner["y"] + y)
            if click and not index:
                actions.pointer_action.pointer_down()
        if click:
            actions.pointer_action.pointer_up()
        actions.perform()
        self.settle()

    def place(self, process, time_ns=None, depth=0.7):
        return self.script(
            "const [id, time, depth] = arguments, t = viewer.timeline, p = t.recording.processes;"
            "return [t.x(time ?? (p.start[id] + p.end[id]) / 2),"
            " t.y(t.layout.row[id]) + depth * t.rowHeight]",
            process,
            time_ns,
            depth,
        )

    def place_in_lane(self, thread, time_ns):
        return self.script(
            "const [id, time] = arguments, t = viewer.timeline;"
            "return [t.x(time), t.top(t.lines.indexOf(-id) + 0.5)]",
            thread,
            time_ns,
        )

    def boxes(self, graph="flame"):
        """The frames of `flame`, `callers` or `callees`."""
        return self.script(
            "const flame = viewer.panel.functionView[arguments[0]] ?? viewer.panel.flame;"
            "return flame.placed.map(({box, x, y, width}) =>"
            " ({name: flame.name(box), total: box.total, x, y, width}))",
            graph,
        )

    def box(self, name):
        return next(box for box in self.boxes() if box["name"] == name)

    def point_at_box(self, name, click=True):
        box = self.box(name)
        self.point("flame", (box["x"] + box["width"] / 2, box["y"] + 8), click=click)

    def functions(self):
        """The rows of the table, also those out of view: name, self and total."""
        return self.script(
            "return viewer.table.grid.rows.map(({id, self, total}) =>"
            " [viewer.recording.functions.name[id], self, total])"
        )

    def rows(self, table):
        """The rows in view, each with its cells' texts by the names of their columns."""
        return self.script(
            "const [head, ...rows] = arguments[0].querySelectorAll('tr:has(td, th)');"
            "return rows.map(({cells}) => Object.fromEntries("
            " [...cells].map((cell, i) => [head.cells[i].textContent, cell.textContent])))",
            self.browser.find_element(By.ID, table),
        )

    def samples(self):
        return int(self.text("#selected").split()[0].replace(",", ""))
