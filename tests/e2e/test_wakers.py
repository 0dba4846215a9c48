"""Why threads waited, and who woke them."""

import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    GUEST_OPTIONS,
    IS_ARM,
    PROGRAMS,
    SLOWNESS,
    Recording,
    background,
    emberline,
    wait_until,
)

WAITS = PROGRAMS / "waits"
FOLDED = (
    "(SELECT ';' || group_concat(function, ';') || ';' FROM (SELECT function FROM stack_frames s"
    " JOIN frames f ON f.id = frame_id WHERE s.stack_id = w.{} ORDER BY depth DESC))"
)


def waits(recording, function):
    """The waits in a function, with their two stacks from the root."""
    rows = recording.rows(
        f"SELECT *, {FOLDED.format('stack_id')} AS own,"
        f" {FOLDED.format('waker_stack_id')} AS waking FROM waits w"
    )
    found = [row for row in rows if f";{function};" in (row["own"] or "")]
    assert found, {row["own"] for row in rows}
    return found


def share(rows, test):
    return sum(row["weight_ns"] for row in rows if test(row)) / sum(r["weight_ns"] for r in rows)


def is_woken_by(row, function):
    return (
        row["waker"] == "thread"
        and row["waker_thread_id"] not in (None, row["thread_id"])
        and row["waker_outcome"] == "complete"
        and f";{function};" in row["waking"]
    )


@pytest.mark.guest
def test_a_lock_is_released_by_the_other_thread_and_a_sleep_by_a_timer(record):
    recording = record(WAITS, "mutex", str(500 * SLOWNESS), options=["--off-cpu"])
    locks = [row for row in waits(recording, "contend") if ";nap;" not in row["own"]]
    assert share(locks, lambda row: row["reason"] == "lock" and is_woken_by(row, "contend")) > 0.9
    # The other thread is spinning, so the timer often interrupts a thread in scope.
    naps = waits(recording, "nap")
    assert {row["reason"] for row in naps} == {"sleep"}
    assert {row["waker"] for row in naps} - {None} == {"timer"}
    assert not [row for row in naps if row["waker_thread_id"] or "contend" in (row["waking"] or "")]


@pytest.mark.guest
def test_a_thread_that_switches_often_has_whole_stacks_and_wakers(record):
    count = 100_000 // SLOWNESS
    recording = record("taskset", "-c", "0", WAITS, "switches", str(count), options=["--off-cpu"])
    for own, other in [("ask", "echo"), ("echo", "ask")]:
        rows = [row for row in waits(recording, own) if row["duration_ns"] < 1e6]
        assert share(rows, lambda row: row["outcome"] == "complete") == 1
        assert share(rows, lambda row: row["own"].endswith("schedule;")) == 1, rows[-1]
        assert share(rows, lambda row, other=other: is_woken_by(row, other)) > 0.8
        assert share(rows, lambda row: row["reason"] == "pipe") > 0.95
    counters = recording.counters()
    assert counters["waits.lost"] == counters["wait_stacks.lost"] == 0
    assert counters["wait_stacks.deferred"] > 0 or IS_ARM  # whose emulator switches too slowly
    assert recording.value("SELECT count(*) FROM waits") < counters["waits.total"] / 2


@pytest.mark.alone  # a ring that is slowed has few enough waits for all to be kept
def test_a_crowd_of_threads_is_sampled_and_each_ones_times_add_up(record):
    recording = record("taskset", "-c", "0", WAITS, "crowd", "200000", options=["--off-cpu"])
    assert recording.value("SELECT count(*) FROM waits") < recording.counters()["waits.total"] / 2
    threads = recording.rows(
        "SELECT end_ns - start_ns AS wall, cpu_ns + runnable_ns + blocked AS parts FROM threads"
        " JOIN (SELECT thread_id AS id, sum(weight_ns) AS blocked FROM waits GROUP BY 1) USING (id)"
    )
    assert len(threads) == 401
    assert [each["parts"] for each in threads] == pytest.approx(
        [each["wall"] for each in threads], rel=0.1
    )
    # Each thread is woken by the one that was started before it.
    wakers = recording.column(
        "SELECT thread_id - waker_thread_id FROM waits WHERE thread_id > 2"
        " AND reason = 'lock' AND waker_thread_id > 1 GROUP BY 1 HAVING count(*) > 100"
    )
    assert wakers == [1]


REASONS = """
import _thread, fcntl, os, select, signal, socket, threading, time

def later(act):
    def wake():
        time.sleep(0.3)
        act()
    _thread.start_new_thread(wake, ())  # which does not wait for it

def for_socket():
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname())
    peer = server.accept()[0]
    later(lambda: peer.send(b"x"))
    client.recv(1)

def for_poll():
    out, into = os.pipe()
    later(lambda: os.write(into, b"x"))
    select.select([out], [], [])

def for_lock():
    mine, other = open("lock", "w"), open("lock")
    fcntl.flock(other, fcntl.LOCK_EX)
    later(other.close)
    fcntl.flock(mine, fcntl.LOCK_EX)

def for_child(): os.system("exec sleep 0.1")
def for_sleep(): select.select([], [], [], 0.1)

def for_other():
    counter = os.eventfd(0)
    later(lambda: os.eventfd_write(counter, 1))
    os.eventfd_read(counter)

def hog():
    end = time.time() + 0.5
    while time.time() < end: pass

def for_gil():
    (thread := threading.Thread(target=hog)).start()
    while thread.is_alive(): os.stat(".")

for each in [for_socket, for_poll, for_lock, for_child, for_sleep, for_other, for_gil]: each()
"""


def test_each_reason(record):
    Path("reasons.py").write_text(REASONS)
    recording = record("/usr/bin/python3", "-S", "reasons.py", options=["--off-cpu"])
    for reason in ["socket", "poll", "lock", "child", "sleep", "other", "gil"]:
        rows = waits(recording, f"for_{reason}")
        assert share(rows, lambda row, reason=reason: row["reason"] == reason) > 0.6, reason
    for reason in ["socket", "poll", "lock", "other"]:
        longest = max(waits(recording, f"for_{reason}"), key=lambda row: row["weight_ns"])
        assert is_woken_by(longest, "later.<locals>.wake"), longest
    child = max(waits(recording, "for_child"), key=lambda row: row["weight_ns"])
    assert recording.column(f"SELECT name FROM threads WHERE id = {child['waker_thread_id']}") == [
        "sleep"
    ]


def test_a_wait_for_the_disk(record):
    target = PROGRAMS / f"flushed-{time.time_ns()}"
    try:
        command = ["dd", "if=/dev/zero", f"of={target}", "bs=1M", "count=4", "conv=fsync"]
        recording = record(*command, options=["--off-cpu"])
    finally:
        target.unlink()
    rows = waits(recording, "fsync")
    assert share(rows, lambda row: row["reason"] == "disk") > 0.9
    assert "thread" not in {row["waker"] for row in rows}


@pytest.mark.guest
def test_nothing_is_kept_of_a_process_outside_the_scope():
    script = "while [ ! -e ready ]; do sleep 0.1; done; for i in 1 2 3; do sleep 0.3; echo; done"
    with background("sh", "-c", script, stdout=subprocess.PIPE) as writer:
        reader = f": >ready; cat /proc/{writer.pid}/fd/1"
        emberline("record", "--off-cpu", "--", "sh", "-c", reader)
    rows = Recording("emberline.ember").rows("SELECT * FROM waits WHERE reason = 'pipe'")
    assert {(row["waker"], row["waker_thread_id"], row["waker_stack_id"]) for row in rows} - {
        (None, None, None)
    } == {("outside", None, None)}


def test_each_of_the_agents_intervals_has_its_part_of_an_open_wait():
    options = ["--off-cpu", "--interval", "500ms", "--dir", "kept", "--kill-switch", "off"]
    emberline("agent", *options, "--", WAITS, "sleep", "2000")
    parts = [
        Recording(path).stacks("--metric", "off-cpu").where(";nap;").total()
        for path in sorted(Path("kept").rglob("*.ember"))
    ]
    assert len([part for part in parts if part]) >= 3
    assert sum(parts) == pytest.approx(2_000_000, rel=0.05)


STUCK = {
    "python3": (
        "-c",
        "import threading\nl = threading.Lock()\ndef stuck(): l.acquire(); l.acquire()\n"
        "print(flush=True)\nstuck()",
        "stuck",
        "lock",
    ),
    "ruby": (
        "-e",
        "def stuck = sleep\nt = Thread.new { stuck }\nputs\n$stdout.flush\nt.join",
        "Object#stuck",
        None,
    ),
    "php": ("-r", 'function stuck() { sleep(600); } echo "\\n"; stuck();', "stuck", "sleep"),
}


def is_asleep(pid):
    return Path(f"/proc/{pid}/stat").read_text().split()[2] == "S"


@pytest.mark.parametrize("program", STUCK)
def test_a_thread_that_blocked_earlier_has_managed_and_kernel_frames(program):
    option, code, function, reason = STUCK[program]
    with background(f"/usr/bin/{program}", option, code, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.1)
        wait_until(lambda: is_asleep(process.pid))
        options = ["--off-cpu", "-p", str(process.pid), "-d", "100ms"]
        emberline("record", *GUEST_OPTIONS[2:], *options)
    [row] = waits(Recording("emberline.ember"), function)
    assert row["outcome"] == "complete" and row["still_open"] and row["waker"] is None
    assert ";do_syscall_64;" in row["own"] or ";el0_svc" in row["own"]
    assert reason in (None, row["reason"])
