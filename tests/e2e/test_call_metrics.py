"""Probes' stacks as a metric, from a program whose allocations are known."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from embedding import build_with_sanitizers, shown
from harness import PROGRAMS, ROOT, STOP_PARENT, Recording, emberline, one_line, run, wait_until

ALLOCATOR = PROGRAMS / "allocator"
TREE, INPUT = 100 * 48, 3 << 20


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Records the program with a private copy of the C library, once for each set of probes."""
    folder, known = tmp_path_factory.mktemp("calls"), {}
    shutil.copy(re.search(r"/\S+/libc\.so\.6", run("cat", "/proc/self/maps").stdout)[0], folder)

    def record(*specs, nodes=0):
        path = folder / f"{len(known)}.ember"
        if (specs, nodes) not in known:
            probes = [f"--probe={spec.replace('LIBC', f'{folder}/libc.so.6')}" for spec in specs]
            command = ["env", f"LD_LIBRARY_PATH={folder}", ALLOCATOR, str(nodes)]
            emberline("record", "--no-samples", *probes, "-o", path, "--", *command)
            known[specs, nodes] = Recording(path)
        return known[specs, nodes]

    return record


MALLOC = "uprobe:LIBC[malloc]:arg0/u,stack"


@pytest.fixture
def allocations(made):
    return made(MALLOC)


def test_each_path_has_its_own_calls_and_bytes(allocations):
    for metric, tree, given, refused in [("calls", 100, 3, 1), ("call:arg0", TREE, INPUT, 0)]:
        stacks = allocations.stacks("--metric", metric)
        assert stacks.where(";main;build_tree;allocate;").total() == tree
        assert stacks.where(";main;read_input;allocate;").total() == given
        assert stacks.where(";ask_too_much;").total() == refused
        assert stacks.total() == tree + given + refused


def test_report(allocations):
    report = allocations.report("--metric", "call:arg0")
    assert report["calls"] == dict(metric="call:arg0", count=103, sum=TREE + INPUT, left_out=1)
    assert report["top_functions"][0]["function"] == "allocate"
    for style in [[], ["--markdown"]]:
        text = emberline("report", allocations.path, "--metric", " Call : ARG0", *style).stdout
        assert "103 calls with stacks, whose arg0 adds up to 3,150,528" in text
        assert "1 call is left out" in text
    assert "for --metric: calls, call:arg0\n" in emberline("report", allocations.path).stdout


def test_pprof_reads_them(allocations, pprof):
    emberline("export", allocations.path, "--metric", "call:arg0", "-o", "out.pb.gz")
    top = pprof("-top", "-cum", "-nodefraction=0", "out.pb.gz")
    assert "Type: call:arg0" in top
    assert re.search(rf" {TREE} .* build_tree$", top, re.M)
    assert re.search(rf" {INPUT} .* read_input$", top, re.M)


def test_other_formats(allocations):
    for name in ["svg", "firefox", "perfetto", "html"]:
        result = emberline("export", allocations.path, "--metric=call:arg0", "-f", name, "-o", name)
        assert "1 call is left out" in result.stderr
    titles = [each.text for each in ElementTree.parse("svg").iterfind(".//{*}title")]
    assert f"read_input in allocator: {INPUT} call:arg0, 99.85%" in titles
    with open("firefox") as file:
        threads = json.load(file)["threads"]
    assert sum(sum(each["samples"]["weight"]) for each in threads) == TREE + INPUT


def test_page(allocations, browser, tmp_path):
    emberline("export", allocations.path, "--metric=call:arg0", "-o", "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    wait_until(lambda: "calls with stacks" in browser.find_element("tag name", "body").text)
    assert "1 call is left out" in browser.find_element("tag name", "body").text


def test_library(allocations, tmp_path):
    program = build_with_sanitizers(ROOT / "tests/programs/show_recording.c", tmp_path)
    stacks = shown(program, allocations.path, "metric=call:arg0", "select")["stack"]
    for caller, expected in [("read_input", [3, INPUT]), ("build_tree", [100, TREE])]:
        own = [each for each in stacks if each["frames"][2]["function"] == caller]
        assert [sum(each[key] for each in own) for key in ["count", "weight"]] == expected
    assert {(each["event"], each["unit"]) for each in stacks} == {("call:arg0", "count")}


def test_diff_sees_one_more_allocation(made):
    paths = [made(MALLOC).path, made(MALLOC, nodes=1).path]
    changes = json.loads(emberline("diff", *paths, "--metric", "call:arg0", "--json").stdout)
    assert changes["total"]["new"] - changes["total"]["old"] == 48
    text = emberline("diff", *paths, "--metric", "calls", "-o", "diff.svg").stdout
    assert re.search(r"Callers that grew\n +104 +105 +\+1 .* allocate", text)
    emberline("diff", *paths, "--metric", "calls", "--fail-above", "0.5%", status=1)


def test_failed_calls_and_calls_without_stacks_are_left_out(made):
    recording = made("syscall:write:ret,stack", "syscall:clock_nanosleep:ret")
    stacks = recording.stacks("--metric", "call:ret")
    assert stacks.total() == stacks.where(";main;save;").total() == 15
    assert recording.report("--metric", "call:ret")["calls"]["left_out"] == 1 + 3


def test_time_in_nested_calls_counts_once(made):
    recording = made(f"uprobe:{ALLOCATOR}[nap]:ret,stack", "syscall:clock_nanosleep:ret,stack")
    durations = recording.column(
        "SELECT duration_ns FROM probe_events WHERE probe LIKE '%[nap]' ORDER BY start_ns"
    )
    stacks = recording.stacks("--metric", "call-time")
    assert [
        stacks.where(";main" + ";nap" * depth + "(;|$)").total() for depth in [1, 2, 3]
    ] == durations
    assert "time in calls" in emberline("diff", *[recording.path] * 2, "--metric=call_time").stdout


def test_goroutines_that_share_a_thread_are_not_nested(made):
    recording = made(f"uprobe:{ALLOCATOR}[nap]:ret,stack", "syscall:clock_nanosleep:ret,stack")
    # The same stack three times, each within the time of the last.
    turns = recording.altered(
        "DELETE FROM call WHERE probe_id = 2; "
        "UPDATE call SET stack_id = (SELECT min(stack_id) FROM call)"
    )
    total = turns.value("SELECT sum(duration_ns) FROM call")
    assert turns.stacks("--metric", "call-time").total() == total


def test_format_1():
    old = Recording(ROOT / "tests/fixtures/version-1.ember")
    for metric, sql in [
        ("calls", "count(*)"),
        ("call-time", "sum(duration_ns)"),
        ("call:ret", "sum(max(0, json_extract(items, '$.ret')))"),
    ]:
        assert old.stacks("--metric", metric).total() == old.value(
            f"SELECT {sql} FROM probe_events"
        )


@pytest.mark.parametrize(
    ("change", "metric", "message"),
    [
        ("", "call:size", "choose from calls, call:arg0"),
        ("", "call:a'\"--", "choose from calls, call:arg0"),
        pytest.param("", "call:" + "a" * 500, "choose from calls, call:arg0", id="long"),
        ("", "malloc", "choose from calls, call:arg0"),
        ("", "call-time", "record with ret"),
        ("UPDATE call SET outcome_id = NULL", "calls", "record with stack"),
        ("DELETE FROM call; DELETE FROM probe", "calls", "has no probes"),
        ("UPDATE call SET items = '{'", "call:arg0", "choose from calls"),
        ("UPDATE call SET stack_id = 1e6, duration_ns = 1", "call-time", "damaged"),
    ],
)
def test_what_cannot_be_counted(allocations, change, metric, message):
    result = emberline("report", allocations.altered(change).path, "--metric", metric, status=1)
    assert message in one_line(result)


def test_stacks_that_lacked_a_table_are_counted(record):
    script = f"cp /bin/sleep gone; {STOP_PARENT}; ./gone 0.05; : >gone; kill -CONT $PPID"
    options = ["--no-samples", "--off-cpu", "--probe=syscall:clock_nanosleep:stack"]
    recording = record("sh", "-c", script, options=options)
    for view, counter in ("probe_events", "call_stacks"), ("waits", "wait_stacks"):
        cut = recording.value(f"SELECT count(*) FROM {view} WHERE outcome = 'no_table'")
        assert recording.counters()[f"{counter}.no_table"] == cut > 0
    assert "of a call's stack, for want of an unwind table" in recording.result.stderr


def test_stacks_that_a_full_ring_cut_short_are_counted():
    """While emberline is stopped it loads no table, so every stack is copied into the ring."""
    script = "kill -STOP $PPID; for i in $(seq 150); do /bin/echo $i; done; kill -CONT $PPID"
    options = ["--no-samples", "--no-files", "--ring-size", "1M", "--probe=syscall:write:fd,stack"]
    result = emberline("record", "-o", "full.ember", *options, "--", "sh", "-c", script)
    recording = Recording("full.ember")
    cut = "SELECT count(*) FROM probe_events WHERE outcome IN ('ring_full', 'lost_mappings')"
    assert recording.counters()["call_stacks.cut_short"] == recording.value(cut) > 0
    assert "nothing lost" not in result.stderr
