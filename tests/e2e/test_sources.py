"""Several events in one recording, and choosing among them."""

import gzip
import json

import pytest
from harness import PROGRAMS, ROOT, Recording, emberline, one_line

SAVED = Recording(ROOT / "tests/fixtures/version-2.ember")


@pytest.mark.guest
@pytest.mark.short
def test_each_source_keeps_its_own_stacks(record):
    options = ["-e", "cpu-clock", "-e", "faults/period=50/u,cs/period=1/", "--off-cpu"]
    options += ["--probe", "syscall:clock_nanosleep:stack"]
    recording = record(PROGRAMS / "lifecycle", "consume", options=options)
    names = ["cpu-clock", "page-faults:u", "context-switches", "off-cpu", "wakers"]
    assert recording.column("SELECT name FROM sources") == names

    (process,) = recording.rows("SELECT * FROM processes")
    faults = recording.stacks("--metric", "page-faults")
    assert faults.total() == pytest.approx(process["minor_faults"], rel=0.05)
    faults.assert_mostly(";_start;.*;main;consume", share=0.9)
    switches = recording.stacks("--metric", "cs")
    sleeps = recording.value("SELECT count(*) FROM probe_events WHERE stack_id")
    assert switches.where(";main;consume;usleep;").total() >= sleeps * 0.75 > 0
    assert recording.stacks("--metric", "off-cpu").where(";main;consume;usleep;")

    clock = recording.column("SELECT weight FROM samples WHERE event = 'cpu-clock'")
    assert recording.stacks().total() == len(clock) > 0 and len(set(clock)) == 1
    assert recording.counters()["samples.total"] == recording.value("SELECT count(*) FROM samples")


def test_the_first_event_is_the_default_but_cpu_is_the_clock(record):
    recording = record(PROGRAMS / "lifecycle", "consume", options=["-e", "page-faults,task-clock"])
    assert recording.report()["event"] == "page-faults"
    assert recording.value("SELECT value FROM info WHERE key = 'event'") == "page-faults"
    assert recording.report("--metric", "cpu")["event"] == "cpu-clock"
    # The use of cores comes from the clock, whatever is being counted.
    assert recording.report()["cores"] == recording.report("--metric", "cpu")["cores"]


def test_a_name_without_modifiers_must_mean_one_event(record):
    options = ["-e", "page-faults:u,page-faults:k"]
    recording = record(PROGRAMS / "lifecycle", "consume", options=options)
    result = emberline("report", recording.path, "--metric", "page-faults", status=1)
    assert "choose from page-faults:u, page-faults:k" in one_line(result)
    assert recording.report("--metric", "faults:k")["event"] == "page-faults:k"


@pytest.mark.unprivileged
@pytest.mark.parametrize("typed", ["page-faults:u", "page-faults", " Page_Faults ", "faults:up"])
def test_metric_as_people_type_it(typed):
    weight = SAVED.value("SELECT sum(weight) FROM samples WHERE event = 'page-faults:u'")
    assert SAVED.stacks("--metric", typed).total() == weight


@pytest.mark.unprivileged
def test_metric_that_was_not_recorded():
    result = emberline("export", SAVED.path, "-f", "folded", "--metric", "cycles", status=1)
    assert "choose from cpu-clock, page-faults:u, off-cpu" in one_line(result)


@pytest.mark.unprivileged
def test_report_names_the_other_events():
    assert "Also recorded, for --metric: page-faults:u" in emberline("report", SAVED.path).stdout
    assert [(each["name"], each["unit"]) for each in SAVED.report()["sources"]] == [
        ("cpu-clock", "nanoseconds"),
        ("page-faults:u", "count"),
        ("off-cpu", "nanoseconds"),
        ("wakers", "nanoseconds"),
    ]


@pytest.mark.unprivileged
def test_exports_and_diff_take_a_metric():
    def export(name):
        emberline("export", SAVED.path, "-f", name, "-o", "out", "--metric", "page-faults")
        with open("out", "rb") as file:
            return file.read()

    weight = SAVED.stacks("--metric", "page-faults").total()
    threads = json.loads(export("firefox"))["threads"]
    assert sum(sum(thread["samples"]["weight"]) for thread in threads) == weight
    assert b"page-faults:u" in gzip.decompress(export("pprof")) and b"page-faults:u" in export(
        "svg"
    )
    result = emberline("diff", SAVED.path, SAVED.path, "--metric", "page-faults", "--json")
    changes = json.loads(result.stdout)
    assert changes["unit"] == "page-faults:u" and changes["total"]["new"] == weight


@pytest.mark.alone
def test_ticks_that_the_kernel_cannot_keep_up_with_are_counted(record):
    recording = record(PROGRAMS / "shapes-gcc", "plain", "200", options=["-F", "max"])
    counters = recording.counters()
    period = 1e9 / recording.value("SELECT frequency FROM sources")
    ticks = counters["samples.taken"] + counters["samples.skipped"]
    cpu = recording.value("SELECT user_ns + system_ns FROM processes")
    # Time in which the kernel throttled the event is a loss of its own.
    assert ticks * period > 0.7 * cpu or counters["sampling.throttled"]
    assert ticks * period > 0.7 * recording.value("SELECT sum(weight) FROM samples")
