"""What else runs on the machine, and the namespaces that emberline is in, spoil no recording."""

import json
import os
import time

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    PROGRAMS,
    SLOWNESS,
    Recording,
    background,
    run,
)

SHAPES = PROGRAMS / "shapes-gcc"
WHOLE = ";_start;.*;main;outer;middle;inner;burn"


def test_neighbour_that_floods_the_machine_with_mappings(record):
    with background(PROGRAMS / "hostile", "remapping", "0"):
        recording = record("sh", "-c", f"for i in $(seq 100); do {SHAPES} plain 5; done")
    counters = recording.counters()
    assert counters["mappings.lost"] == counters["samples.lost"] == counters["files.missed"] == 0
    recording.stacks().where(r";burn|;shapes-gcc\+|lost_mappings").assert_all(WHOLE, least=250)


def with_clock(seconds):
    return ["unshare", "--time", f"--monotonic={seconds}", "--fork"]


@pytest.mark.short
@pytest.mark.parametrize("offset", [-2, 100000])
def test_in_a_time_namespace(offset):
    script = f"{SHAPES} plain {100 * SLOWNESS}; for i in $(seq 20); do /bin/true; done"
    before = time.monotonic_ns()
    record = [EMBERLINE, "record", *GUEST_OPTIONS, "--probe", "syscall:exit_group"]
    run(*with_clock(offset), *record, "--", "sh", "-c", script)
    elapsed = time.monotonic_ns() - before

    recording = Recording("emberline.ember")
    assert recording.value("SELECT count(*) FROM execs") == 23
    recording.stacks().where(";burn").assert_all(WHOLE)
    info = {row["key"]: row["value"] for row in recording.rows("SELECT * FROM info")}
    assert 0 < info["start_monotonic_ns"] - offset * 10**9 - before < elapsed
    for times in [
        "time_ns FROM samples",
        "time_ns FROM execs",
        "start_ns FROM processes",
        "end_ns FROM threads",
        "start_ns FROM probe_events",
    ]:
        values = recording.column(f"SELECT {times}")
        assert 0 <= min(values) <= max(values) <= info["duration_ns"] < elapsed, times


def test_watch_in_a_time_namespace():
    run(*with_clock(100000), EMBERLINE, "watch", "--json", "-o", "log", "--", "sleep", "0.1")
    with open("log") as log:
        times = [json.loads(line)["time_ns"] for line in log]
    assert len(times) >= 2 and 0 <= min(times) <= max(times) < 60e9


@pytest.mark.parametrize("offset", [-2, 100000])
def test_jitdump_of_a_process_with_another_clock(record, offset):
    stacks = record(*with_clock(offset), PROGRAMS / "generator", "dump", "100").stacks()
    for turn in range(3):
        stacks.where(f";callee_{turn}").assert_all(f";made {turn}:", least=50)
    assert len([name for name in os.listdir() if name.endswith(".dump")]) == 1
