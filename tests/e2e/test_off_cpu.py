"""Where threads were blocked."""

import re
from pathlib import Path

import pytest
from harness import (
    GUEST_OPTIONS,
    PROGRAMS,
    SANITIZED,
    SLOWNESS,
    Recording,
    background,
    emberline,
    one_line,
    run,
    stolen_ns,
    wait_until,
)
from saved import also_fresh

WAITS = PROGRAMS / "waits"
OFF = ["--metric", "off-cpu"]
THREADS = (
    "SELECT end_ns - start_ns AS wall, cpu_ns, runnable_ns,"
    " (SELECT total(weight_ns) FROM waits WHERE thread_id = t.id) AS blocked FROM threads t"
)


@pytest.mark.guest
@pytest.mark.parametrize(
    "how, chain",
    [
        ("sleep", r";main;nap;usleep;.*nanosleep_\[k\];.*schedule_\[k\]$"),
        ("mutex", r";contend;.*lock.*futex.*schedule_\[k\]$"),
        ("pipe", r";main;ask;read;.*pipe_read_\[k\];.*schedule_\[k\]$"),
    ],
)
def test_times_add_up_to_each_threads_life(record, how, chain):
    stolen = -stolen_ns()
    recording = record(WAITS, how, str(1000 * SLOWNESS), options=["--off-cpu"])
    stolen += stolen_ns()
    threads = recording.rows(THREADS)
    assert len(threads) == 2
    for thread in threads:
        parts = thread["cpu_ns"] + thread["runnable_ns"] + thread["blocked"]
        assert 0.95 * thread["wall"] - stolen <= parts <= 1.05 * thread["wall"], thread
    stacks = recording.stacks(*OFF)
    assert stacks.total() == pytest.approx(sum(each["blocked"] for each in threads) / 1000, 0.001)
    assert stacks.where(chain).total() > 0.3 * stacks.total(), stacks.most_common(3)
    assert not stacks.where("bpf_|incomplete")


@pytest.mark.short
def test_python_and_go_block_and_burn(record):
    python = "import time\ndef doze(): time.sleep(.1)\nfor _ in range(10): doze()"
    script = f"python3 -S -c '{python}'; {PROGRAMS}/go-cgo-stripped-pie callback {200 * SLOWNESS}"
    recording = record("sh", "-c", script, options=["--off-cpu"])
    assert recording.stacks(*OFF).where(r";_start;.*;doze_\[j\];.*nanosleep").total() > 400_000
    chain = r";runtime\.goexit;.*main\.callC;.*crosscall2;.*main\.burn"
    recording.stacks().where(r"main\.burn").assert_mostly(chain, 0.5)


@pytest.mark.alone
def test_short_waits_are_sampled_without_bias(record):
    # A call's length includes any wait for a CPU, so it is the time blocked only on an idle core.
    probe = ["--probe", "syscall:clock_nanosleep:ret"]
    recording = record(WAITS, "mixed", "2000", options=["--off-cpu", *probe], program=SANITIZED)
    lengths = recording.column("SELECT duration_ns FROM probe_events ORDER BY start_ns")
    stacks = recording.stacks(*OFF).where(";nap;")
    assert recording.value("SELECT count(*) FROM waits") < recording.counters()["waits.total"] / 2
    share = stacks.where(";brief;").total() / stacks.total()
    assert share == pytest.approx(sum(lengths[::2]) / sum(lengths), abs=0.12) and share > 0.08


def test_many_switches_lose_nothing(record):
    recording = record("taskset", "-c", "0", WAITS, "switches", "200000", options=["--off-cpu"])
    counters = recording.counters()
    assert counters["waits.total"] > 20_000 and counters["waits.lost"] == 0
    main = recording.rows(THREADS)[0]
    parts = main["cpu_ns"] + main["runnable_ns"] + main["blocked"]
    assert parts == pytest.approx(main["wall"], rel=0.15)


@pytest.mark.guest
def test_a_wait_that_began_earlier_and_is_open_at_the_end():
    with background(WAITS, "sleep", "600000") as process:
        calls = Path(f"/proc/{process.pid}/task")
        wait_until(
            lambda: [(each / "stat").read_text().split()[2] for each in calls.iterdir()]
            == ["S", "S"]
        )
        options = ["--off-cpu", "--no-samples", "-p", str(process.pid), "-d", "500ms"]
        emberline("record", *GUEST_OPTIONS[2:], *options)
    recording = Recording("emberline.ember")
    assert recording.column("SELECT still_open FROM waits") == [1, 1]
    stacks = recording.stacks(*OFF)
    # A wait begins when its thread is found, which is a little before the recording does.
    longest_us = recording.report()["duration_ns"] / 1000 + 200_000 * SLOWNESS
    for chain in [r"^waits;_start;.*;main;nap;usleep", r";start_thread;echo;read"]:
        assert 450_000 < stacks.where(chain).total() < longest_us, stacks


@pytest.fixture
def chain(saved):
    return saved("waits", "sh", "-c", f"{WAITS} sleep 400; {WAITS} pipe 200", options=["--off-cpu"])


@also_fresh
def test_critical_path_says_what_blocked(chain):
    report = chain.report()
    steps = [step for step in report["critical_path"] if step["command"].endswith(" sleep 400")]
    step = max(steps, key=lambda step: step["end_ns"] - step["start_ns"])
    assert step["blocked_in"].startswith("sys_clock_nanosleep < ")
    assert step["blocked_ns"] == pytest.approx(4e8, rel=0.1)
    total = chain.value("SELECT sum(weight_ns) FROM waits")
    assert report["waits"]["blocked_ns"] == pytest.approx(total, rel=0.001)
    text = run(SANITIZED, "report", chain.path).stdout
    assert re.search(
        r"waits sleep.*blocked \d+ ms, the largest part in sys_clock_nanosleep", text
    ), text
    assert "Top functions" not in emberline("report", chain.path, *OFF).stdout


def test_threads_can_be_chosen(chain):
    assert chain.stacks(*OFF).where(";echo;")
    assert not chain.stacks(*OFF, "--thread", "Main").where(";echo;")
    shell = chain.stacks(*OFF, "--thread", "s?")
    assert shell and shell == chain.stacks(*OFF, "--program", "sh", "--process", "1")
    # One echoing thread never works, and the other does.
    idle, busy = (
        chain.stacks(*OFF, *more).where(";echo;").total() for more in ([], ["--thread", "busy"])
    )
    assert idle - busy == pytest.approx(400_000, rel=0.2)
    assert "time blocked" in emberline("diff", chain.path, chain.path, *OFF).stdout


def test_a_time_range_cuts_waits(chain):
    stacks = chain.stacks(*OFF, "--from", "100ms", "--to", "150ms")
    assert stacks.where(";nap;").total() == 50_000


def test_every_export_has_the_metric(chain, saved_plain, pprof):
    total = chain.stacks(*OFF).total()
    for name in ["svg", "pprof", "html", "firefox", "perfetto"]:
        run(SANITIZED, "export", chain.path, *OFF, "-f", name, "-o", name)
        refused = emberline("export", saved_plain.path, *OFF, "-f", name, "-o", "no", status=1)
        assert "record --off-cpu" in one_line(refused)
    assert "microseconds blocked" in Path("svg").read_text()
    raw = pprof("-top", "-unit=us", "pprof")
    assert "Type: off_cpu" in raw and f"of {total}us total" in raw


@pytest.mark.parametrize("name", ["out.html", "out.svg"])
def test_export_of_waits_that_are_missing_leaves_an_earlier_file(saved_plain, name):
    Path(name).write_text("earlier")
    result = emberline("export", saved_plain.path, *OFF, "-o", name, status=1)
    assert "no waits" in one_line(result) and Path(name).read_text() == "earlier"
