"""Opens a recording's HTML page in a browser, and works it with the mouse and the keyboard."""

from pathlib import Path

from harness import emberline, wait_until
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By


class Page:
    def __init__(self, browser, recording, *options):
        self.browser = browser
        self.path = Path("page.html").absolute()
        emberline("export", recording.path, "-o", self.path, *options)
        browser.get(self.path.as_uri())
        wait_until(lambda: self.script("return 'viewer' in window"), 30)

    def script(self, source, *arguments):
        result = self.browser.execute_script(source, *arguments)
        self.settle()
        return result

    def settle(self):
        """The page draws in the frame after a change."""
        self.browser.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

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

    def boxes(self):
        return self.script(
            "return viewer.flame.placed.map(({box, x, y, width}) =>"
            " ({name: viewer.flame.name(box), total: box.total, x, y, width}))"
        )

    def box(self, name):
        return next(box for box in self.boxes() if box["name"] == name)

    def point_at_box(self, name, click=True):
        box = self.box(name)
        self.point("flame", (box["x"] + box["width"] / 2, box["y"] + 8), click=click)

    def functions(self):
        """The rows of the table: name, self and total."""
        return self.script(
            "return [...document.querySelectorAll('#functions tbody tr')]"
            ".filter(r => r.cells[0].title).map(({cells}) =>"
            " [cells[2].title, ...[0, 1].map(i => +cells[i].title.replace(/,/g, ''))])"
        )

    def samples(self):
        return int(self.text("#selected").split()[0].replace(",", ""))
