"""A build's steps, files, predictions and memory in the page, against report, why and query."""

import bisect
import itertools
import json
from pathlib import Path

import pytest
from harness import emberline
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from test_analysis import DIAMOND, makefile

READ, WRITE, DELETE = 0, 1, 6
MILLISECOND = 10**6


def numbers(name, count):
    """A temporary table of 0 to count - 1."""
    return f"""CREATE TEMP TABLE {name} AS WITH RECURSIVE each(n) AS
        (SELECT 0 UNION ALL SELECT n + 1 FROM each WHERE n + 1 < {count}) SELECT n FROM each;"""


class MoreSteps:
    """Adds steps to a saved build, which run one after another once its own have ended."""

    def __init__(self, recording, count, paths):
        self.recording = recording
        self.first, self.thread, self.file, string, self.start = (
            recording.value(f"SELECT max({column}) + 1 FROM {table}")
            for table, column in [
                ("process", "id"),
                ("thread", "id"),
                ("file", "id"),
                ("string", "id"),
                ("process", "end_ns"),
            ]
        )
        end = self.start + count * MILLISECOND
        # Their costs differ, and the last is the longest.
        self.sql = f"""{numbers("step", count)} {numbers("path", paths)}
            INSERT INTO process (id, parent_id, pid, name_id, origin, is_command, start_ns, end_ns,
                wait_status, user_ns, system_ns, runnable_ns)
            SELECT {self.first} + n, 1, 5000000 + n, name_id, origin, 0, {self.time()},
                {self.time()} + 500000 + n, 0, 500000, 0, 0 FROM step, process WHERE id = 2;
            INSERT INTO thread (id, process_id, tid, name_id, start_ns, end_ns)
            SELECT {self.thread} + id - {self.first}, id, pid, name_id, start_ns, end_ns
                FROM process WHERE id >= {self.first};
            INSERT INTO string SELECT {string} + n, '/work/<b>/file' || n FROM path;
            INSERT INTO file (id, path_id) SELECT {self.file} + n, {string} + n FROM path;
            UPDATE process SET end_ns = {end} WHERE id = 1;
            UPDATE setting SET value = {end} WHERE key = 'duration_ns';"""

    def time(self):
        return f"{self.start} + step.n * {MILLISECOND}"

    def access(self, kind, path, source):
        """`source` is what follows FROM, and `path` an expression over it."""
        self.sql += f"""INSERT INTO file_access SELECT {self.thread} + step.n,
            {self.time()} + {kind + 1}, {kind}, {self.file} + {path}, NULL FROM {source};"""

    def done(self):
        return self.recording.altered(self.sql)


def why(recording, path):
    return json.loads(emberline("why", path, recording.path, "--json").stdout)


def elements(page, selector):
    return page.browser.find_elements(By.CSS_SELECTOR, selector)


def row_with(page, text):
    return next(row for row in elements(page, "#findings .row") if text in row.text)


def click(page, element):
    element.click()
    page.settle()


def assert_selected(page, process):
    assert f"#{process} in the" in page.text("#details")


def files(page, kind):
    """Each listed file's path, with the processes that it links to."""
    return page.script(
        "return [...document.querySelectorAll(arguments[0])].map(file =>"
        " [file.querySelector('.step-path').textContent,"
        " [...file.querySelectorAll('.step-link')].map(link => +link.dataset.process)])",
        f".step-{kind} .step-file",
    )


def nanoseconds(row):
    number, unit = row.text.split()[:2]
    return pytest.approx(float(number) * {"µs": 1e3, "ms": 1e6, "s": 1e9}[unit], rel=0.005)


def test_from_the_link_to_an_object_and_back(show, saved_build):
    page, link = show(saved_build), why(saved_build, "app")
    click(page, row_with(page, link["step"]["label"]))
    assert files(page, "outputs") == [["project/app", []]]
    made = [
        [each["path"].removeprefix("/work/"), [each["maker_id"]]]
        for each in link["inputs"]
        if each["maker_id"]
    ]
    assert len(made) == 13 and files(page, "made") == made[:5]
    assert f"read {len(link['inputs']) - 13} files of the system" in page.text(".step-system")

    page.press(".step-made > .row")
    assert files(page, "made") == made
    page.keys(Keys.TAB, Keys.ENTER)
    path, (maker,) = made[5]
    assert_selected(page, maker)
    assert files(page, "outputs") == [[path, [link["step"]["process_id"]]]]
    assert files(page, "sources") == [[path.removesuffix(".o") + ".c", []]]
    page.press(".step-outputs .step-link")
    assert_selected(page, link["step"]["process_id"])


def test_dependency_path_and_the_processes_on_it(show, saved_build):
    page = show(saved_build)
    path = [step["process_id"] for step in saved_build.report()["dependency_path"]["steps"]]
    members = set(path)
    for process in saved_build.rows("SELECT * FROM processes ORDER BY id"):
        if process["parent_id"] in members:
            members.add(process["id"])
    assert page.script("return viewer.recording.build.onPath") == sorted(members)

    child = min(members - set(path))
    page.point("timeline", page.place(child))
    assert f"step 1 of {len(path)} on the dependency path" in page.text(".step")
    part_of, following = elements(page, ".step > .step-link")
    assert part_of.get_attribute("data-process") == str(path[0])
    click(page, following)
    assert_selected(page, path[1])

    compilers = saved_build.column("SELECT id FROM processes WHERE name = 'cc1'")
    page.point("timeline", page.place(max(set(compilers) - members)))
    assert "not on the dependency path" in page.text(".step")


def test_curve_has_the_reports_predictions(show, saved_build):
    page, report = show(saved_build), saved_build.report()
    walls = {each["jobs"]: each["wall_ns"] for each in report["what_if"]}
    floor = walls.pop(None)
    wall = saved_build.value("SELECT wall_ns FROM processes WHERE id = 1")
    assert nanoseconds(row_with(page, "with 4 jobs")) == walls[4]
    assert nanoseconds(row_with(page, "with unlimited jobs")) == floor
    assert nanoseconds(row_with(page, "as it ran, with up to 2 jobs")) == wall

    zero, line, run, *points = page.script(
        "const box = (each) => each.getBBox(), of = (name) => document.querySelector(name);"
        "const centre = ({x, y, width, height}) => [x + width / 2, y + height / 2];"
        "const axes = box(of('.curve-axes'));"
        "return [axes.y + axes.height, ...[of('.curve-floor'), of('.curve-run'),"
        " ...document.querySelectorAll('.curve-point')].map(box).map(centre)]"
    )
    scale = wall / (zero - run[1])
    heights = [(zero - y) * scale for _, y in [*points, line]]
    assert heights == pytest.approx([*walls.values(), floor], rel=0.001)
    assert run[0] == pytest.approx(points[1][0])


def test_long_path_removed_files_and_races(show, saved_build):
    more = MoreSteps(saved_build, 10, 11)
    more.access(WRITE, "n + 1", "step")
    more.access(READ, "n", "step WHERE n > 0")
    more.access(DELETE, "n", "step WHERE n = 1")
    # The first of them rewrites a file that the last of the real compilers had read.
    compiler = saved_build.value("SELECT max(id) FROM processes WHERE name = 'cc1'")
    more.access(WRITE, "0", "step WHERE n = 0")
    more.sql += f"""INSERT INTO file_access SELECT id, start_ns, {READ}, {more.file}, NULL
        FROM thread WHERE process_id = {compiler};
        UPDATE process SET start_ns = 1000 WHERE id = {more.first};"""
    recording = more.done()
    page, report = show(recording), recording.report("-n", "100")

    path = report["dependency_path"]["steps"]
    click(page, row_with(page, f"the longest 8 of {len(path)} steps"))
    page.keys(*[Keys.TAB] * (len(path) - 1), Keys.ENTER)
    assert len(path) >= 10
    assert_selected(page, path[-1]["process_id"])
    page.script("viewer.goToProcess(arguments[0])", more.first + 1)
    page.press(".step-made .step-link")
    assert files(page, "outputs")[1] == ["<b>/file1", [more.first + 1]]
    assert page.text(".step-outputs").count("later removed") == 1

    (race,) = report["races"]
    page.keys(Keys.ESCAPE)
    click(page, row_with(page, "needs <b>/file0, but did not wait"))
    assert_selected(page, race["reader_id"])


def test_orders_that_no_file_shows(show, saved):
    makefile("Makefile", *DIAMOND)
    recording = saved("diamond", "make", "-j4")
    ids = {each["argv"][-1]: each["id"] for each in recording.execs()}
    page = show(recording)
    page.point("timeline", page.place(ids["0.7"]))
    page.press(".step-awaited .step-link")
    assert_selected(page, ids["0.14"])
    held_back = elements(page, ".step-awaiters .step-link")
    assert {"sleep 0.7", "sleep 0.12"} <= {link.text for link in held_back}


def test_lists_that_are_cut_say_so(show, saved_build):
    more = MoreSteps(saved_build, 2, 5000)
    more.access(READ, "path.n", "step, path WHERE step.n = 0 AND path.n < 2500")
    more.access(WRITE, "path.n", "step, path WHERE step.n = 0 AND path.n >= 2500")
    more.access(READ, "4999", "step WHERE n = 1")
    page = show(more.done())
    page.script("viewer.goToProcess(arguments[0])", more.first)
    for kind in ["sources", "outputs"]:
        assert page.text(f".step-{kind} > .step-remark").startswith("500 of the 2,500 are left out")
    assert files(page, "outputs")[0] == ["<b>/file4999", [more.first + 1]]


def assert_memory_agrees(page, peak):
    memory = page.script("return viewer.recording.memory")
    times, sizes = memory["time"], memory["bytes"]
    assert all(a < b for a, b in itertools.pairwise(times))
    assert max(sizes) == sizes[bisect.bisect_right(times, peak["time_ns"]) - 1] == peak["bytes"]
    return times, sizes


def test_memory_over_time(show, saved_build):
    times, sizes = assert_memory_agrees(show(saved_build), saved_build.report()["peak_memory"])
    assert sizes[-1] == 0
    # Other processes' readings make no dip below what one compiler is known to have.
    readings = saved_build.rows(
        "SELECT process_id, time_ns, anonymous_bytes + file_bytes AS bytes FROM memory_readings"
        " JOIN processes p ON p.id = process_id WHERE name = 'cc1' ORDER BY 1, 2"
    )
    for one, later in itertools.pairwise(readings):
        if one["process_id"] == later["process_id"] and one["bytes"] > 10**7:
            start, end = (bisect.bisect_left(times, each["time_ns"]) for each in (one, later))
            assert min(sizes[start:end]) >= one["bytes"]


def test_many_readings_are_thinned_and_keep_their_spikes(show, saved_build):
    recording = saved_build.altered(
        f"""{numbers("reading", 20_000)} DELETE FROM memory_reading;
        INSERT INTO memory_reading SELECT id, start_ns + (end_ns - start_ns) / 20001 * (n + 1),
            CASE n WHEN 777 THEN 900000000 WHEN 15001 THEN 800000000 ELSE 1000000 + n % 7 END, 0
            FROM reading, thread WHERE process_id = 1"""
    )
    times, sizes = assert_memory_agrees(show(recording), recording.report()["peak_memory"])
    assert 1000 < len(times) <= 4000 and sorted(sizes)[-2:] == [800_000_000, 900_000_000]


@pytest.mark.parametrize("options", [["--program", "as"], ["--from", "0.2", "--to", "0.3"]])
def test_narrowed_page_has_its_own_memory_and_no_files(show, saved_build, options):
    page = show(saved_build, *options)
    assert_memory_agrees(page, saved_build.report(*options)["peak_memory"])
    data = page.script("return JSON.stringify(viewer.recording)")
    assert json.loads(data)["steps"] is None and "Makefile" not in data


def test_a_command_that_is_no_build_has_no_files(show, saved_plain):
    assert show(saved_plain).script("return viewer.recording.steps") is None


def test_a_search_finds_the_steps_that_read_a_file(show, saved_build):
    page = show(saved_build)
    header = max(saved_build.report()["costly_inputs"], key=lambda each: each["readers"])
    page.press_text("findings", f"{Path(header['path']).name}{header['readers']} reader")
    assert page.text("#matches").startswith(f"{header['readers']} process")
