"""The HTML page, in a real browser. What it shows is held against the recording's views."""

import os
import shlex
import shutil
from pathlib import Path
from random import Random

import pytest
from harness import PROGRAMS, emberline, run, wait_until
from selenium.webdriver.common.keys import Keys

NASTY = "</script><img src=x onerror=alert(1)>\"';\n\033[31m"
PRINTED = "</script><img src=x onerror=alert(1)>\"';\\x0a\\x1b[31m"


def longest(recording, name):
    return recording.rows("SELECT * FROM processes WHERE name = ? ORDER BY wall_ns DESC", name)[0]


def test_first_screen_has_the_totals_and_findings(show, saved_build):
    page, report = show(saved_build), saved_build.report()
    assert page.samples() == page.box("all")["total"] == report["samples"]["total"]
    assert page.box("cc1")["total"] == saved_build.stacks().where("^cc1;").total()
    figures = page.text("#figures")
    assert f"{report['processes']['total']:,}processes" in figures and "Nothing lost" in figures
    assert f"{report['samples']['incomplete']} incomplete" in figures
    assert f"cc1{report['top_programs'][0]['runs']} runs" in page.text("#findings")

    # The report counts an inlined call towards the function that it is in.
    page.press("#kind-inlined")
    hottest = report["top_functions"][0]
    assert page.rows("functions")[0]["Self"] == f"{hottest['self'] / page.samples():.1%}"
    expected = [[row["function"], row["self"], row["total"]] for row in report["top_functions"]]
    assert all(row in page.functions()[:20] for row in expected)
    page.press_text("functions", "Total")
    totals = [total for _, _, total in page.functions()]
    assert totals == sorted(totals, reverse=True)
    page.press_text("functions", "Function")
    page.press_text("functions", "Function")
    names = [name for name, _, _ in page.functions()]
    assert names == sorted(names, reverse=True)

    # No two processes overlap in a row, and each is below its parent.
    rows = page.script("return [...viewer.layout.row]")
    ends = {}
    for each in saved_build.rows("SELECT * FROM processes ORDER BY start_ns"):
        row = rows[each["id"]]
        assert row > rows[each["parent_id"] or 0] and ends.get(row, 0) <= max(each["start_ns"], 0)
        ends[row] = each["end_ns"]


def test_click_a_process_and_its_parent(show, saved_build):
    page, cc1 = show(saved_build), longest(saved_build, "cc1")
    count = "SELECT count(*) FROM samples JOIN processes p ON p.id = process_id WHERE "
    page.press("#kind-inlined")
    page.point("timeline", page.place(cc1["id"]))
    assert page.samples() == saved_build.value(count + "p.id = ?", cc1["id"])
    (run_of_it,) = [row for row in saved_build.execs() if row["id"] == cc1["id"]]
    assert page.text("#details code") == " ".join(run_of_it["argv"])
    assert f"Directory{run_of_it['cwd']}Ended withexit 0" in page.text("#details")
    leaves = saved_build.rows(
        "SELECT function, count(*) AS n FROM samples JOIN frames f ON f.id = leaf_frame_id"
        " WHERE process_id = ? GROUP BY function, object_id",
        cc1["id"],
    )
    shown = [(name, own) for name, own, _ in page.functions() if own]
    assert shown and set(shown) <= {(row["function"], row["n"]) for row in leaves}

    page.keys(Keys.ARROW_UP)
    parent = cc1["parent_id"]
    assert page.samples() == saved_build.value(count + "? IN (p.id, parent_id)", parent)
    assert "in 3 processes" in page.text("#details")
    page.press("#alone")
    assert page.samples() == saved_build.value(count + "p.id = ?", parent)
    page.keys(Keys.ESCAPE)
    assert page.samples() == saved_build.value(count + "true")


def test_zoom_pan_and_select_a_time_range(show, saved_build):
    page = show(saved_build)

    def view():
        return page.script("return [viewer.timeline.from, viewer.timeline.to]")

    whole = view()
    page.keys("ww")
    start, end = view()
    assert end - start == pytest.approx((whole[1] - whole[0]) / 2.25, abs=2)
    page.point("timeline", (600, 120), (500, 120), (400, 120))
    assert view()[0] == pytest.approx(start + (end - start) * 200 / page.box("all")["width"], 0.01)

    page.point("timeline", (300, 40), (400, 40), (700, 40))
    first, last = page.state["range"]
    assert view()[0] < first < last < view()[1]
    in_range = "SELECT count(*) FROM samples WHERE time_ns >= ? AND time_ns < ?"
    assert 0 < page.samples() == saved_build.value(in_range, first, last)
    page.keys("0")
    assert view() == whole

    page.press("#clear")
    page.press("#findings .row")
    assert page.text("#about-title") == "cc"


def test_flame_graph_zooms_searches_and_inverts(show, saved_build):
    page, stacks = show(saved_build), saved_build.stacks(inlined=True)
    width = page.box("all")["width"]
    share = stacks.where("^as;").total() / stacks.total()
    assert page.box("as")["width"] == pytest.approx(width * share)
    page.point_at_box("as")
    assert page.box("as")["width"] == width and "cc1" not in [box["name"] for box in page.boxes()]

    page.keys(Keys.ESCAPE, "/", "^_INT_malloc$")
    matching = stacks.where(r";_int_malloc(_\[i\])?(;|$)").total()
    assert page.text("#matches").startswith(f"{matching:,} samples")
    assert {name for name, _, _ in page.functions()} == {"_int_malloc"}

    page.keys(Keys.ESCAPE, "i")
    leaf = page.boxes()[1]
    name = leaf["name"].replace("+", r"\+")
    assert leaf["total"] == stacks.where(rf";{name}(_\[[ki]\])?$").total()

    page.keys("/", r"unit7\.c", Keys.ENTER, Keys.ENTER)
    assert page.text("#matches") == "2 processes" and page.text("#about-title") == "cc1"


def test_long_names_keep_their_method(show, saved_methods):
    page = show(saved_methods)
    drawn = page.script(
        "const texts = [], {flame} = viewer.panel;"
        "flame.surface.pen.fillText = (text) => texts.push(text);"
        "flame.paint(flame.surface.pen); return texts"
    )
    ends = [text.split(".")[-2:] for text in drawn if "department" in text]
    assert ends == [["Shop", "checkout"], ["Cart", "total"]]
    in_table = page.script(
        "return [...document.querySelectorAll('.method > :nth-child(2)')].map(m => [m.textContent,"
        " m.scrollWidth <= m.clientWidth &&"
        " m.getBoundingClientRect().right < m.closest('td').getBoundingClientRect().right])"
    )
    assert in_table == [[".total", True], [".checkout", True]]


def test_frames_have_their_file_line_and_kind(show, saved_plain):
    page = show(saved_plain)
    page.point_at_box("middle", click=False)
    (where,) = saved_plain.column(
        "SELECT DISTINCT file || ':' || line FROM frames WHERE function = 'middle' AND is_return"
    )
    assert page.text("#tip").startswith(f"middleshapes-gcc{where}")

    def background():
        return page.script("return getComputedStyle(document.body).backgroundColor")

    light = background()
    page.keys("t")
    assert background() != light


def test_failures_calls_and_text_that_is_not_markup(show, saved):
    shutil.copy(PROGRAMS / "shapes-gcc", "original")
    run("objcopy", f"--redefine-sym=middle={NASTY}", "original", "<i>")
    script = '"./<i>" plain 100; cat "$0" "$1"; sleep 0.1; false; exit 0'
    options = ["--probe", "syscall:openat:filename,ret", "--where", "filename ~ *script*"]
    recording = saved("markup", "sh", "-c", script, NASTY, b"bad\xff", options=options)
    page = show(recording)
    assert PRINTED in [box["name"] for box in page.boxes()] and PRINTED in [
        row[0] for row in page.functions()
    ]
    assert "exit 1" in page.text("#findings")

    (call,) = recording.rows("SELECT * FROM probe_events")
    page.script("viewer.goToProcess(arguments[0])", call["process_id"])
    page.keys("f")
    assert "</script><img src=x" in page.text("#details code")
    assert page.text("#details code").endswith("""'[31m' 'bad'"$(printf '\\377')\"""")
    page.point("timeline", page.place(call["process_id"], call["start_ns"], 0.2), click=False)
    assert page.text("#tip").startswith(f"syscall:openatfilename = {PRINTED}ret = -2 ENOENT")
    assert page.script("return document.querySelectorAll('img, #flame-panel i *').length") == 0
    assert b"onerror" not in page.path.read_bytes()


def test_narrowed_page_leaves_the_rest_out(show, saved_build):
    cc1 = longest(saved_build, "cc1")
    page = show(saved_build, "--process", str(cc1["id"]))
    own = "SELECT count(*) FROM samples WHERE process_id = ?"
    assert page.samples() == saved_build.value(own, cc1["id"])
    assert len(page.script("return viewer.recording.processes.command.filter(Boolean)")) == 1
    assert "-j" not in page.script("return JSON.stringify(viewer.recording)")
    assert page.path.stat().st_mode & 0o777 == 0o600


def test_a_long_command_line_is_stored_once(show, saved):
    script = "for i in $(seq 300); do (:); done; exec true"
    words = Random(1).randbytes(40_000).hex(" ", 20).split()
    page = show(saved("long-command", "sh", "-c", script, *words))
    assert page.path.stat().st_size < 1_000_000
    page.script("viewer.goToProcess(1)")
    assert "Before its exec" in page.text("#details") and script in page.text("#details")
    page.keys("/", ".*seq.*done")
    assert page.text("#matches").startswith("30")
    assert len(page.script("return viewer.finder.search.lists.commands")) < 9


def test_a_fork_has_the_command_that_its_parent_had_then(show, saved):
    last, second = "(:); exec true", 'sh -c "$0"; (:); exec sh -c "$0"'
    recording = saved("forks", "sh", "-c", f"(:); exec sh -c '{second}' '{last}'")
    commands = show(recording).script("return viewer.recording.processes.command")
    forks = recording.column("SELECT id FROM processes EXCEPT SELECT process_id FROM execs")
    scripts = [shlex.split(commands[fork])[2] for fork in forks]
    assert scripts[0].startswith("(:); exec sh") and scripts[1:] == [last, second, last]


def test_only_a_second_exec_has_something_before_it(show, saved):
    script = "( /bin/echo one; : ); /bin/echo two | (cat; :); env true; :"
    page = show(saved("subshells", "sh", "-c", script))
    earlier = page.script("return viewer.recording.processes.earlier.filter(Boolean)")
    assert earlier == ["env true"]


def test_a_call_that_is_still_open_lasts_and_is_found_around_others(show, saved):
    script = """if True:
        import os, threading, time
        threading.Thread(target=os.read, args=(os.pipe()[0], 77), daemon=True).start()
        time.sleep(0.1)
        os.read(os.open("/dev/zero", 0), 77)
        time.sleep(0.4)"""
    options = ["--probe", "syscall:read:count,ret", "--where", "count == 77"]
    recording = saved("open-call", "/usr/bin/python3", "-c", script, options=options)
    hung, brief = recording.rows("SELECT * FROM probe_events ORDER BY start_ns")
    page = show(recording)
    later = brief["time_ns"] + 200_000_000
    page.script("viewer.timeline.show(arguments[0] - 1e7, arguments[0] + 1e7)", later)
    page.point("timeline", page.place(hung["process_id"], later, 0.2), click=False)
    assert page.text("#tip").startswith("syscall:readcount = 77")


def test_waits_are_a_second_metric(show, saved):
    recording = saved("waits", PROGRAMS / "waits", "pipe", "300", options=["--off-cpu"])
    page = show(recording)
    assert page.box("all")["total"] == recording.value("SELECT count(*) FROM samples")
    page.choose("metric", "off-cpu")
    assert page.box("all")["total"] == recording.stacks("--metric", "off-cpu").total()
    page.script("viewer.goToRange([1e8, 2e8])")
    cut = recording.stacks("--metric", "off-cpu", "--from", "100ms", "--to", "200ms")
    assert page.box("ask")["total"] == cut.where(";ask;").total()
    page.point_at_box("ask", click=False)
    assert " ms blocked" in page.text("#tip") and "sample" not in page.text("#flame-panel")
    assert "waits" in show(recording, "--metric", "off-cpu").text("#selected")


def test_wakers_can_take_the_place_of_waits(show, saved):
    recording = saved("service", PROGRAMS / "service", "12", options=["--off-cpu"])
    options = ["--metric", "wakers", "--thread", "worker-*"]
    page = show(recording, *options)
    stacks = recording.stacks(*options)
    assert page.box("all")["total"] == stacks.total()
    assert page.box("--")["total"] == stacks.where(";serve;.*pthread_mutex_lock.*;--;").total()
    totals = {name: total for name, _, total in page.functions()}
    assert totals["compact"] == stacks.where(";--;.*;compact;").total() > 0
    assert not [name for name in totals if "schedule" in name]
    assert " s blocked" in page.text("#selected")
    assert page.text("#title").startswith("thread 'worker-*', of: ")


def test_other_events_are_weighed(show, saved):
    recording = saved(
        "faults", "sh", "-c", "for i in 1 2 3 4 5; do ls; done", options=["-e", "page-faults"]
    )
    page = show(recording)
    assert page.box("all")["total"] == recording.value("SELECT sum(weight) FROM samples")


def test_empty_recordings_explain_themselves(show, saved):
    bare = saved("no-samples", "true", options=["--no-samples"])
    assert "--no-samples" in show(bare).text("#nothing")
    tables = ["sample", "exec", "file_access", "memory_reading", "thread", "process"]
    unsampled = saved("unsampled", "true", options=["-F", "1"])
    page = show(unsampled.altered("".join(f"DELETE FROM {table};" for table in tables)))
    assert "No process ran" in page.text("#nothing")
    page.keys("wfi", Keys.ARROW_DOWN, "/x", Keys.ENTER)
    assert page.text("#matches") == "nothing matches"


def test_dependencies_of_a_build(show, saved_build):
    page, report = show(saved_build), saved_build.report()
    first = emberline("report", saved_build.path).stdout.splitlines()[0]
    assert page.text(".advice").split(":")[0] == first.split(":")[0] and "{" not in page.text(
        ".advice"
    )
    text = page.text("#findings")
    for step in report["dependency_path"]["steps"]:
        assert step["label"] in text
    assert Path(report["costly_inputs"][0]["path"]).name in text and "with 2 jobs" in text
    assert "of memory at once" in page.text("#figures")
    page.press(".advice + h3 + .row")
    assert f"#{report['dependency_path']['steps'][0]['process_id']} in the" in page.text("#details")


@pytest.mark.parametrize("saved", ["fresh"], indirect=True)
def test_the_trigger_is_noted_and_drawn(show, saved_plain):
    page = show(
        saved_plain.altered(
            "INSERT INTO setting VALUES ('trigger', 'request'), ('trigger_ns', 100000000),"
            " ('trigger_description', '<b>Ctrl-C')"
        )
    )
    assert "Triggered at 0.100 s by <b>Ctrl-C." in page.text("body")
    red, green, blue, _ = page.script(
        "const canvas = document.getElementById('timeline'), scale = devicePixelRatio;"
        "const x = Math.round(viewer.timeline.x(1e8)) * scale;"
        "return [...canvas.getContext('2d').getImageData(x, 40 * scale, 1, 1).data]"
    )
    assert red > 1.5 * max(green, blue)


def test_every_source_can_be_chosen(show, saved_sources):
    recording = saved_sources
    page = show(recording)
    names = page.script("return [...document.getElementById('metric')].map(o => o.value)")
    of_calls = ["calls", "call-time", "call:count", "call:ret"]
    assert names == ["cpu-clock", "page-faults", *of_calls, "off-cpu", "wakers"]
    for name in names:
        page.choose("metric", name)
        stacks = recording.stacks("--metric", name)
        assert page.box("all")["total"] == stacks.total() > 0
        assert page.box("seq")["total"] == stacks.where("^seq;").total()


def test_a_copied_command_runs_exactly(show, saved):
    arguments = ["a   b", "", "line\nend", b"\xff", r"\xff", "it's $HOME"]
    script = 'cd /usr/lib && exec /usr/bin/printf "[%s]" "$@" >/dev/null'
    page = show(saved("spaces", "sh", "-c", script, "sh", *arguments))
    page.keys(Keys.ARROW_DOWN)
    assert "'a   b'" in page.script("return document.querySelector('#details code').innerText")
    page.press("#copy-command")
    printed = run("sh", "-c", page.pasted() + " && pwd", text=False).stdout
    assert printed == b"".join(b"[%s]" % os.fsencode(each) for each in arguments) + b"/usr/lib\n"


def test_all_failures_are_listed_and_found(show, saved):
    script = 'for i in $(seq 12); do sh -c "exit $i"; done; sh -c "kill \\$\\$"; true'
    recording = saved("failures", "sh", "-c", script)
    page = show(recording)
    count = recording.value("SELECT count(*) FROM processes WHERE exit_code OR signal")
    assert count >= 12 and f"and {count - 5} more" in page.text("#findings")
    page.press_text("findings", "more")
    assert all(f": exit {status}" in page.text("#findings") for status in range(1, 13))
    for text, condition in [("FAILED", "exit_code OR signal"), ("^exit 1$", "exit_code = 1")]:
        page.keys("/", text)
        expected = recording.value(f"SELECT count(*) FROM processes WHERE {condition}")
        assert page.text("#matches").startswith(f"{expected} process")
        page.keys(Keys.ESCAPE)


def test_no_search_freezes_the_page(show, saved_plain):
    long = "UPDATE exec SET argv = json_insert(argv, '$[#]', printf('%.100000c', 'a') || 'foo bar')"
    page = show(saved_plain.altered(long))
    page.keys("/", ".*foo.*bar")
    assert page.text("#matches") == "1 process"
    # This one would run for ever. The page goes on drawing, and gives up on it.
    page.keys(Keys.ESCAPE)
    page.script(
        "viewer.change({search: '(a+)+z$'});"
        "setTimeout(() => window.seen = document.getElementById('matches').ariaBusy, 100)"
    )
    assert page.script("return seen") == "true" and "too slow" in page.text("#matches")
    page.keys(Keys.ESCAPE, "/", "^mid.le$")
    assert "samples" in page.text("#matches")


@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_a_page_that_is_cut_short_says_so(show, saved_plain, kept):
    page = show(saved_plain)
    whole = page.path.read_bytes()
    page.path.write_bytes(whole[: int(kept * len(whole))])
    page.browser.refresh()
    wait_until(lambda: "cut short" in page.script("return document.body.innerText"), 10)
    assert "JavaScript" not in page.script("return document.body.innerText")
    # The browser may complain of what is left.
    page.browser.errors()
