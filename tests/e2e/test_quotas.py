"""CPU quotas, and the time that they cost. The kernel's cpu.stat is the judge."""

import os
import shlex
import tempfile
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    IN_GUEST,
    PROGRAMS,
    Recording,
    background,
    emberline,
    run,
    stolen_ns,
    wait_until,
)

SPINNERS = PROGRAMS / "spinners"
ON_ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
THREADS = """SELECT t.*, t.end_ns - t.start_ns AS wall_ns,
    coalesce(p.wall_ns - t.end_ns + t.start_ns, 0) AS outside_ns
    FROM threads t JOIN processes p ON p.id = process_id WHERE t.name = 'spinner'"""


class Group:
    """A cgroup of either version that has the cpu controller."""

    def __init__(self, path):
        self.path = path
        self.is_first_version = (path / "tasks").exists()

    def child(self, name):
        if not self.is_first_version:
            (self.path / "cgroup.subtree_control").write_text("+cpu")
        (self.path / name).mkdir()
        return Group(self.path / name)

    def limiter(self, cores):
        """A shell's command that sets the quota."""
        name = "cpu.cfs_quota_us" if self.is_first_version else "cpu.max"
        return f"echo {cores * 100000:.0f} >{self.path / name}"

    def limit(self, cores):
        run("sh", "-c", self.limiter(cores))
        return self

    def throttled_ns(self):
        stat = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(stat.get("throttled_time") or stat["throttled_usec"] + "000")

    def running(self, *command):
        return ["sh", "-c", f'echo $$ >{self.path}/cgroup.procs; exec "$@"', "sh", *command]


@pytest.fixture
def group():
    mounts = run("findmnt", "-nt", "cgroup", "-O", "cpu", "-o", "TARGET", status=None).stdout
    root = Path((mounts or run("findmnt", "-nt", "cgroup2", "-o", "TARGET").stdout).split()[0])
    if IN_GUEST:
        (root / "cgroup.subtree_control").write_text("+cpu")
    path = Path(tempfile.mkdtemp(prefix="emberline-test-", dir=root))
    yield Group(path)
    for folder, _, _ in os.walk(path, topdown=False):
        wait_until(lambda folder=folder: not Path(folder, "cgroup.procs").read_text())
        os.rmdir(folder)


def assert_throttled_as_the_kernel_says(recording, group):
    """The spinners were on one CPU. The group was also throttled before and after their lives."""
    expected, threads = group.throttled_ns(), recording.rows(THREADS)
    assert threads and expected > 0.3e9
    for thread in threads:
        assert thread["throttled_ns"] <= thread["runnable_ns"]
        least = 0.95 * expected - thread["outside_ns"] - 0.2e9
        assert max(least, 0.1e9) < thread["throttled_ns"] < 1.05 * expected + 0.01e9


@pytest.mark.extremes
def test_threads_times_add_up_under_a_quota(record, group):
    stolen = stolen_ns()
    command = group.limit(0.1).running(SPINNERS, "2", "2000")
    recording = record(*ON_ONE_CPU, *command, options=["--off-cpu"])
    threads = recording.rows(THREADS)
    assert len(threads) == 2
    assert_throttled_as_the_kernel_says(recording, group)
    for thread in threads:
        blocked = recording.value(
            "SELECT total(weight_ns) FROM waits WHERE thread_id = ?", thread["id"]
        )
        unexplained = thread["wall_ns"] - thread["cpu_ns"] - thread["runnable_ns"] - blocked
        assert abs(unexplained) < 0.1e9 + stolen_ns() - stolen

    main = recording.rows("SELECT * FROM threads WHERE id = 1")[0]
    assert 0 < main["throttled_ns"] <= main["runnable_ns"], "its sleep is not the quota's doing"
    total = recording.value("SELECT sum(throttled_ns) FROM threads")
    assert recording.value("SELECT sum(throttled_ns) FROM processes") == total

    report = recording.report()
    assert report["processes"]["throttled_ns"] == total
    assert sum(each["throttled_ns"] for each in report["threads"]) == total
    assert (report["cores"]["available"], report["cores"]["quota"]) == (1, 0.1)
    text = emberline("report", recording.path).stdout
    assert "held back by a CPU quota" in text and "of 0.1 on average, under a CPU quota" in text
    assert " throttled " in text and "other work" not in text


@pytest.mark.extremes
def test_waiting_for_other_threads_is_not_the_quotas_doing(record, group):
    recording = record(*ON_ONE_CPU, *group.limit(1.5).running(SPINNERS, "3", "400"))
    threads = recording.rows(THREADS)
    assert sum(thread["runnable_ns"] for thread in threads) > 0.2e9
    assert [thread["throttled_ns"] for thread in threads] == [0, 0, 0]
    assert recording.column("SELECT cores FROM cpu_quotas") == [1.5]


@pytest.mark.extremes
def test_recording_inside_a_container_whose_parent_has_the_quota(group):
    inner = group.limit(1.5).child("inner")
    contain = ["unshare", "--cgroup", "--pid", "--fork", "--mount-proc"]
    record = [EMBERLINE, "record", *GUEST_OPTIONS[2:], "--no-samples", "--"]
    # Under the tight quota, emberline would take long to start and to finish.
    script = f"{group.limiter(0.1)}; {SPINNERS} 1 1000; {group.limiter(1.5)}"
    run(*inner.running(*contain, *record, *ON_ONE_CPU, "sh", "-c", script))
    recording = Recording("emberline.ember")
    assert recording.rows("SELECT cgroup_inode, cores FROM cpu_quotas") == [
        {"cgroup_inode": group.path.stat().st_ino, "cores": 0.1}
    ]
    assert 0.2e9 < recording.rows(THREADS)[0]["throttled_ns"] < 1.05 * group.throttled_ns()


def test_joining_a_process_that_is_given_a_quota_later(group):
    with (
        background(*ON_ONE_CPU, *group.running(SPINNERS, "1", "100000")) as process,
        background(EMBERLINE, "record", "-p", str(process.pid)) as recorder,
    ):
        assert "Ctrl-C stops" in recorder.stderr.readline()
        group.limit(0.1)
        wait_until(lambda: group.throttled_ns() > 1e9)
        process.kill()
        recorder.wait()
    recording = Recording("emberline.ember")
    assert_throttled_as_the_kernel_says(recording, group)
    assert recording.column("SELECT cores FROM cpu_quotas") == [0.1]


def test_nested_quotas_and_the_cores_that_they_leave(record, group):
    group.limit(0.5)
    children = [group.child(name).limit(0.3) for name in "ab"]
    script = "".join(
        f"{shlex.join(map(str, each.running(SPINNERS, 1, 600)))} & " for each in children
    )
    recording = record("sh", "-c", script + "wait")
    assert recording.rows("SELECT parent_id, cores FROM cpu_quotas") == [
        {"parent_id": parent, "cores": cores} for parent, cores in [(None, 0.5), (1, 0.3), (1, 0.3)]
    ]
    assert recording.report()["cores"]["quota"] == 0.5
    one = recording.value("SELECT max(id) FROM processes")
    assert recording.report("--process", str(one))["cores"]["quota"] == 0.3
    looser = recording.altered("UPDATE cpu_quota SET quota_ns = 1e8 WHERE id = 1")
    assert looser.report()["cores"]["quota"] == 0.6


def test_the_agents_intervals_add_up(group):
    command = group.limit(0.1).running(*ON_ONE_CPU, SPINNERS, "1", "1500")
    emberline("agent", "--dir", "kept", "--interval", "500ms", "--", *command)
    folder = Recording("kept").report()
    (spinner,) = [each for each in folder["threads"] if each["name"] == "spinner"]
    assert 0.5 < spinner["throttled_ns"] / group.throttled_ns() < 1.05
    assert folder["cores"]["quota"] == 0.1
