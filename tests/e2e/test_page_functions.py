"""The page's view of one function, and the ways to reshape its stacks."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import NOBODY, PROGRAMS, WORKLOADS, emberline, wait_until
from selenium.webdriver.common.action_chains import ActionChains


def row_below(page, graph):
    """The totals of the frames right below a graph's top."""
    top, *boxes = page.boxes(graph)
    row = [box for box in boxes if box["y"] == boxes[0]["y"] > top["y"]]
    return sum((Counter({box["name"]: box["total"]}) for box in row), Counter())


def listed_lines(text):
    """The self and total of each line."""
    found = re.findall(r"^(.{7}) +([\d,]+) +(?:\S+:)?(\d+)(?:  |$)", text, re.M)
    return {int(line): (int(own.strip() or 0), int(total)) for own, total, line in found}


@pytest.fixture
def two_lines(saved_plain):
    """`burn` is reached in two ways, and has another line in the rarer, whose name sorts first."""
    return saved_plain.altered(
        """INSERT INTO frame (object_id, file_offset, function_id, file_id, line)
            SELECT object_id, 1, function_id, file_id, 5 FROM frame
            WHERE function_id = (SELECT id FROM string WHERE text = 'burn') LIMIT 1;
        INSERT INTO stack (parent_id, frame_id) SELECT 1, max(id) FROM frame;
        UPDATE sample SET stack_id = (SELECT max(id) FROM stack) WHERE id % 10 = 1;
        UPDATE sample SET program_id = (SELECT id FROM string WHERE text = 'burn')
            WHERE id % 10 = 1"""
    )


def own_lines(recording, function, condition="true"):
    rows = recording.rows(
        "SELECT line, count(*) AS n FROM samples JOIN frames f ON f.id = leaf_frame_id"
        f" WHERE function = ? AND {condition} GROUP BY line ORDER BY n DESC",
        function,
    )
    return {row["line"]: row["n"] for row in rows}


def test_callers_and_callees_are_merged(show, saved_build):
    page = show(saved_build)
    page.keys("/", "^malloc$")
    page.press_text("functions", "malloc")
    callers, callees = Counter(), Counter()
    for stack, samples in saved_build.stacks(inlined=True).items():
        names = re.sub(r"_\[[ik]\]", "", stack).split(";")
        if "malloc" in names:
            at = names.index("malloc")
            callers[names[at - 1]] += samples
            callees.update(dict.fromkeys(names[at + 1 : at + 2], samples))
    assert len(callers) > 2 and row_below(page, "callers") == callers
    assert row_below(page, "callees") == callees
    own = callers.total() - callees.total()
    assert re.fullmatch(
        f"{callers.total()} samples, .*; {own} in itself", page.text("#function-sum")
    )
    assert page.script("return viewer.timeline.ran.length") == callers.total()


def test_a_frame_has_its_commonest_line_in_both_directions(show, two_lines):
    page = show(two_lines)
    line, samples = next(iter(own_lines(two_lines, "burn").items()))
    page.keys("i")
    page.point_at_box("burn", click=False)
    assert f"shapes.c:{line}, its commonest line here, with {samples} samples" in page.text("#tip")

    # In a range with one sample, the line is that sample's.
    time = two_lines.value("SELECT time_ns FROM samples WHERE id = 11")
    page.script("viewer.goToRange(arguments[0])", [time, time + 1])
    page.point_at_box("burn", click=False)
    assert page.text("#tip").endswith("shapes.c:51 sample, 100%")


def test_lines_and_times_of_a_function(show, two_lines):
    page = show(two_lines)
    page.point_at_box("inner", click=False)
    ActionChains(page.browser).double_click().perform()
    page.settle()
    assert page.text("#function-name") == "inner"

    page.press_text("functions", "burn")
    page.point("timeline", (200, 40), (300, 40), (600, 40))
    first, last = page.state["range"]
    expected = own_lines(two_lines, "burn", f"time_ns >= {first} AND time_ns < {last}")
    page.press("#copy-lines")
    lines = listed_lines(page.pasted())
    assert {line: own for line, (own, _) in lines.items() if own} == expected
    assert next(iter(lines)) == next(iter(expected))
    times = page.script("return viewer.timeline.ran.map(row => viewer.stacks.metric.time[row])")
    assert times == two_lines.column(
        "SELECT DISTINCT time_ns FROM samples JOIN stack_frames USING (stack_id)"
        " JOIN frames f ON f.id = frame_id WHERE function = 'burn' AND time_ns >= ? AND time_ns < ?"
        " ORDER BY 1",
        first,
        last,
    )


def test_inlined_functions_are_listed_and_kinds_can_be_hidden(show, saved_build):
    page, stacks = show(saved_build), saved_build.stacks(inlined=True)
    leaves = Counter()
    for stack, samples in stacks.where(r"_\[i\]$").items():
        leaves[stack.rsplit(";", 1)[1].removesuffix("_[i]")] += samples
    ((name, own),) = leaves.most_common(1)
    assert [name, own, stacks.where(rf";{name}_\[i\]").total()] in page.functions()

    def owns():
        totals = Counter()
        for function, samples, _ in page.functions():
            totals[function] += samples
        return +totals

    for kind, kept in [("kernel", r"[^;]*(?<!_\[k\])"), ("user", r"[^;]*_\[k\]")]:
        page.press(f"#kind-{kind}")
        expected = Counter()
        for stack, samples in stacks.items():
            names = [each for each in stack.split(";")[1:] if re.fullmatch(kept, each)]
            names = [re.sub(r"_\[[ik]\]$", "", each) for each in names if each[0] != "["]
            expected.update(dict.fromkeys(names[-1:], samples))
        assert owns() == expected and page.box("all")["total"] == stacks.total()
        page.press(f"#kind-{kind}")


def test_managed_frames_can_be_shown_alone(show, saved):
    script = "def fib(n): return n < 2 or fib(n - 1) + fib(n - 2)\nfib(31)"
    recording = saved("python", "/usr/bin/python3", "-c", script)
    page = show(recording)
    for control in ["kind-user", "kind-kernel", "fold"]:
        page.press(f"#{control}")
    names = [box["name"] for box in page.boxes()]
    assert names.count("fib") == 1 and not [name for name in names if name.startswith("Py")]
    assert page.box("fib")["total"] == recording.stacks().where(";fib").total()


def test_recursion_folds(show, saved):
    recording = saved("deep", PROGRAMS / "shapes-gcc", "deep", "200")
    page, stacks = show(recording), recording.stacks()
    assert [box["name"] for box in page.boxes()].count("descend") > 100
    page.press("#fold")
    for _ in ["from the root", "from the leaves"]:
        names = [box["name"] for box in page.boxes() if box["width"] > 500]
        assert (
            names.count("descend") == 1 and abs(names.index("burn") - names.index("descend")) == 1
        )
        page.keys("i")
    assert page.box("descend")["total"] == stacks.where(";descend").total()


def test_the_inverted_graph_of_a_compiler_is_readable_and_whole(show, saved_build):
    page = show(saved_build)
    page.keys("i")
    left = page.samples()
    for _ in range(2):
        boxes = page.boxes()
        top = max(box["y"] for box in boxes if box["width"] == boxes[0]["width"])
        *shown, rest = [box for box in boxes if box["y"] == top + 18]
        assert len(shown) > 4 and all(box["width"] >= 64 for box in shown)
        assert sum(box["width"] for box in [*shown, rest]) == pytest.approx(boxes[0]["width"])
        left -= sum(box["total"] for box in shown)
        assert rest["total"] == left and " more, " in rest["name"]
        page.point_at_box(rest["name"], click=False)
        assert "not to scale" in page.text("#tip")
        page.point_at_box(rest["name"])


def with_source(recording, path):
    return recording.altered(f"UPDATE string SET text = '{path}' WHERE text LIKE '%/shapes.c'")


def lines_of_burn(page):
    page.press_text("functions", "burn")
    return page.text("#lines")


def test_source_is_shown_only_if_asked_for(show, saved_plain):
    source = Path("shapes.c").absolute()
    text = (
        (WORKLOADS / "shapes.c").read_text().replace("100000; i++)", "100000; i++) /* <b>\033 */")
    )
    source.write_bytes(text.replace("\n", "\r\n").encode())
    os.utime(source, (0, 0))
    recording = with_source(saved_plain, source)
    expected = own_lines(recording, "burn")
    page = show(recording)
    assert "volatile" not in lines_of_burn(page) + page.script(
        "return JSON.stringify(viewer.recording)"
    )

    page = show(recording, "--embed-source")
    shown = lines_of_burn(page)
    line, samples = next(iter(expected.items()))
    code = text.splitlines()[line - 1].replace("\t", "    ").replace("\033", r"\x1b")
    assert f" {line}  {code}\n" in shown and listed_lines(shown)[line][0] == samples
    assert "wide_frame(void)" not in page.script("return JSON.stringify(viewer.recording.source)")

    source.touch()
    assert "has changed since" in lines_of_burn(show(recording, "--embed-source"))
    source.unlink()
    os.mkfifo(source)
    assert "cannot be read" in lines_of_burn(show(recording, "--embed-source"))
    refusal = emberline("export", recording.path, "-o", "a.svg", "--embed-source", status=2)
    assert "only the html format" in refusal.stderr


def test_source_is_read_as_the_user_of_sudo(browser, plain_recording, public_folder):
    secret = public_folder / "secret.c"
    secret.write_text("hidden\n" * 100)
    secret.chmod(0o600)
    os.utime(secret, (0, 0))
    recording = with_source(plain_recording, secret)
    recording.path.chmod(0o644)
    environment = os.environ | {"SUDO_UID": str(NOBODY)}
    emberline("export", recording.path, "-o", "page.html", "--embed-source", env=environment)
    browser.get(Path("page.html").absolute().as_uri())
    source = wait_until(
        lambda: browser.execute_script("return window.viewer?.recording.source"), 30
    )
    assert "it cannot be read: Permission denied" in source.values() and "hidden" not in str(source)
