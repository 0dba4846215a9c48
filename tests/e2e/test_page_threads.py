"""The page's lanes of threads, their waits, and their wakers."""

from collections import Counter

import pytest
from harness import PROGRAMS
from selenium.webdriver.common.keys import Keys

RUNNABLE, BLOCKED, EITHER, UNKNOWN = range(4)
RUNNING = "running"


@pytest.fixture
def service(saved):
    return saved("service", PROGRAMS / "service", "12", options=["--off-cpu"])


def time_in_states(page, thread):
    lane = page.script("return viewer.threads.lane(arguments[0])", thread)
    assert lane["start"][1:] == lane["end"][:-1]
    times = Counter()
    columns = map(lane.get, ["start", "end", "running", "wait"])
    for start, end, running, wait in zip(*columns, strict=True):
        times[RUNNING] += running * (end - start)
        times["waits" if wait >= 0 else lane["cause"]] += (1 - running) * (end - start)
    return times


def test_a_search_finds_a_thread_whose_lane_has_its_waits(show, service):
    page = show(service)
    (thread,) = service.rows("SELECT * FROM threads WHERE name = 'worker-1'")
    page.keys("/", "Worker-")
    assert page.text("#matches") == "1 process; 3 threads"
    page.keys(Keys.ENTER, Keys.ENTER)
    assert page.text("#about-title") == f"worker-1 {thread['tid']}"
    assert "lock in serve" in page.text("#details")
    blocked = service.value("SELECT sum(duration_ns) FROM waits WHERE thread_id = ?", thread["id"])
    assert time_in_states(page, thread["id"])["waits"] == blocked

    # The pool of idle threads is below those that matter.
    first = page.script(
        "return viewer.timeline.lines.slice(1, 6).map(l => viewer.threads.label(-l))"
    )
    assert sum("worker" in name or "(compact)" in name for name in first) == 4

    page.choose("metric", "off-cpu")
    page.point("timeline", (300, 40), (400, 40), (700, 40))
    start, end = page.state["range"]
    narrowed = [
        "--thread",
        "worker-1",
        "--from",
        f"{start / 1e9:.9f}s",
        "--to",
        f"{end / 1e9:.9f}s",
    ]
    # The page cuts the two waits at the ends after their weights are rounded, and export before.
    expected = service.stacks("--metric", "off-cpu", *narrowed).total()
    assert page.box("all")["total"] == pytest.approx(expected, abs=2) and expected > 100_000


def test_a_wait_leads_to_its_waker(show, service):
    page = show(service)
    wait = service.rows(
        "SELECT w.*, waker.tid FROM waits w JOIN threads t ON t.id = thread_id"
        " JOIN threads waker ON waker.id = waker_thread_id"
        " WHERE t.name LIKE 'worker%' AND waker.name = 'service' ORDER BY duration_ns DESC"
    )[0]
    start, end = wait["start_ns"], wait["start_ns"] + wait["duration_ns"]
    page.point("timeline", page.place_in_lane(wait["thread_id"], (start + end) // 2))
    details = page.text("#details")
    assert f"Blocked for a lock in serve for {wait['duration_ns'] / 1e6:.0f} ms" in details
    assert f"service {wait['tid']} (compact)" in details
    assert "pthread_mutex_unlock" in details.split("It was woken from")[1]

    page.press("#to-waker")
    assert (page.state["thread"], page.state["range"]) == (wait["waker_thread_id"], [start, end])
    assert page.samples() == service.value(
        "SELECT count(*) FROM samples WHERE thread_id = ? AND time_ns >= ? AND time_ns < ?",
        *[wait["waker_thread_id"], start, end],
    )
    page.browser.back()
    page.settle()
    assert page.text("#details") == details

    # The keys do the same.
    page.tab_to("timeline")
    page.keys(Keys.ARROW_RIGHT, Keys.ARROW_LEFT, Keys.ENTER)
    assert (page.state["thread"], page.state["range"]) == (wait["waker_thread_id"], [start, end])


@pytest.mark.parametrize("options", [[], ["--off-cpu"]])
def test_lanes_agree_with_the_kernel_on_time_without_a_cpu(show, saved, options):
    spin = f"{PROGRAMS}/shapes-gcc plain 300"
    script = f"{spin} & {spin} & {spin} & sleep 0.3; wait"
    recording = saved("rivals", "taskset", "-c", "0", "sh", "-c", script, options=options)
    page = show(recording)
    for thread in recording.rows("SELECT * FROM threads WHERE name = 'shapes-gcc'"):
        times = time_in_states(page, thread["id"])
        assert times[RUNNING] == pytest.approx(thread["cpu_ns"], rel=0.05)
        assert times[RUNNABLE] == pytest.approx(thread["runnable_ns"], rel=0.05)
    times = time_in_states(page, recording.value("SELECT id FROM threads WHERE name = 'sleep'"))
    assert times["waits" if options else BLOCKED] == pytest.approx(3e8, rel=0.1)


@pytest.mark.parametrize("rate", ["19", "999"])
def test_brief_bursts_are_not_drawn_as_running_throughout(show, saved, rate):
    script = "import time\nfor _ in range(3000): time.sleep(1e-4)"
    options = ["--off-cpu", "-F", rate]
    recording = saved("bursts", "/usr/bin/python3", "-c", script, options=options)
    (thread,) = recording.rows("SELECT * FROM threads")
    times = time_in_states(show(recording), 1)
    assert thread["cpu_ns"] < times.total() / 3
    assert times[RUNNING] == pytest.approx(thread["cpu_ns"], rel=0.1)


def test_missing_samples_are_not_drawn_as_blocked(show, saved):
    script = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exec sleep 0.1"
    recording = saved("late-exec", "sh", "-c", script)
    times = time_in_states(show(recording, "--program", "sleep"), 1)
    assert times.total() == pytest.approx(1e8, rel=0.1)
    times = time_in_states(show(recording.altered("DELETE FROM sample WHERE id > 10")), 1)
    assert times[UNKNOWN] > 1e8 and not times[BLOCKED]


def test_the_findings_lead_to_what_held_threads_up(show, service):
    page = show(service)
    page.press_text("findings", "lock in serve")
    longest = service.value(
        "SELECT max(duration_ns) FROM waits JOIN threads t ON t.id = thread_id"
        " WHERE name LIKE 'worker%'"
    )
    assert f"for a lock in serve for {longest / 1e6:.0f} ms" in page.text("#details")


def test_a_queue_for_a_lock_leads_to_its_holder(show, service):
    page = show(service)
    wait = service.rows(
        "SELECT w.* FROM waits w JOIN threads waker ON waker.id = waker_thread_id"
        " WHERE waker.name LIKE 'worker%' AND reason = 'lock' AND thread_id IN"
        " (SELECT id FROM threads WHERE name LIKE 'worker%') ORDER BY duration_ns DESC"
    )[0]
    middle = wait["start_ns"] + wait["duration_ns"] // 2
    page.point("timeline", page.place_in_lane(wait["thread_id"], middle))
    assert "Ended byworker-" in page.text("#details")
    page.press("#to-holder")
    assert page.text("#about-title").endswith("(compact)")


def test_a_wait_is_the_own_time_of_the_function_that_waited(show, service):
    page = show(service, "--metric", "off-cpu", "--thread", "worker-*")
    stacks = service.stacks("--metric", "off-cpu", "--thread", "worker-*")
    assert page.functions()[0][:2] == ["serve", stacks.where(";serve;").total()]


def test_a_process_opens_and_closes(show, service):
    page = show(service)

    def lanes():
        return page.script("return viewer.timeline.lines.filter(line => line < 0).length")

    assert lanes() == service.value("SELECT count(*) FROM threads")
    x, y = page.place(1, page.script("return viewer.recording.processes.start[1]"))
    page.point("timeline", (x + 6, y))
    assert lanes() == 0
    page.keys(Keys.ARROW_DOWN, Keys.ENTER, Keys.ARROW_DOWN)
    assert lanes() > 200 and page.state["thread"]

    page = show(service, "--thread", "worker-*")
    assert lanes() == 3
