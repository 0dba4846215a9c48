"""Every process, with its parent, its arguments, its end and its cost."""

import errno
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import PROGRAMS, SANITIZED, WORKLOADS, emberline, run

pytestmark = pytest.mark.guest

LIFECYCLE = PROGRAMS / "lifecycle"
ALONE = ["--no-samples"]


@pytest.mark.parametrize(
    "arguments",
    [
        [f"argument-{number}" for number in range(20000)],
        ["x" * 100_000],
        ["y" * 100_000] * 18,
        ["", "", "a b", "", "\"'\\\n\t", "é", ""],
    ],
    ids=["many", "long", "near-the-limit", "empty-and-odd"],
)
def test_arguments_are_exact(record, arguments):
    (row,) = record("/bin/true", *arguments, options=ALONE).execs()
    assert row["argv"] == ["/bin/true", *arguments]
    assert (row["is_cut"], row["argv_bytes"]) == (0, None)


def test_arguments_that_are_not_utf_8(record):
    (row,) = record("/bin/true", b"\xff\xfe", b"caf\xe9", options=ALONE).execs()
    assert row["argv"] == ["/bin/true", r"\xff\xfe", r"caf\xe9"]
    assert row["argv_bytes"] == b"/bin/true\0\xff\xfe\0caf\xe9\0"


def test_arguments_that_do_not_fit_the_ring_are_marked(record):
    recording = record("/bin/true", *["z" * 100_000] * 3, options=[*ALONE, "--ring-size", "8K"])
    (row,) = recording.execs()
    assert row["is_cut"] == 1 and recording.counters()["arguments.cut"] == 1
    assert "LOST 1 end of an argument list" in recording.result.stderr


def test_secrets_are_recorded_only_on_request(record):
    def contents(*options):
        recording = record("/bin/true", "hunter2", options=options, env={"TOKEN": "swordfish"})
        return recording.execs()[0], recording.path.read_bytes()

    row, raw = contents()
    assert row["env"] is None and b"swordfish" not in raw
    row, raw = contents("--no-args")
    assert (row["argv"], row["path"]) == (None, "/bin/true") and b"hunter2" not in raw
    assert json.loads(contents("--env")[0]["env"]) == ["TOKEN=swordfish"]


def test_directory_and_user(record, public_folder):
    deep = public_folder.joinpath(*["a" * 200] * 3, *["b"] * 100)
    deep.mkdir(parents=True)
    script = (
        f"cd /; /bin/true 1; cd /proc/sys; /bin/true 2; cd {deep}; setpriv --reuid 77 /bin/true 3"
    )
    recording = record("sh", "-c", script, options=ALONE)
    rows = [recording.process("/bin/true", number) for number in (1, 2, 3)]
    assert [(row["cwd"], row["uid"]) for row in rows] == [
        ("/", 0),
        ("/proc/sys", 0),
        (str(deep), 77),
    ]


def test_directory_too_deep_is_marked(record):
    deep = Path().absolute().joinpath(*["d"] * 300)
    deep.mkdir(parents=True)
    assert re.fullmatch(
        r"\.\.\.(/d){256}", record("/bin/true", options=ALONE, cwd=deep).execs()[0]["cwd"]
    )


def test_exec_from_a_thread_that_is_not_the_leader(record):
    script = f"/bin/true child; {PROGRAMS}/shapes-gcc plain 100; exit 9"
    recording = record(LIFECYCLE, "exec_from_thread", "/bin/sh", "-c", script, status=9)
    first, second, child, _ = recording.execs()
    assert first["id"] == second["id"] == child["parent_id"]
    assert (second["name"], second["exit_code"], second["end_ns"] > child["end_ns"]) == (
        "sh",
        9,
        True,
    )
    assert recording.value("SELECT count(*) FROM processes") == 3
    recording.stacks().where("burn").assert_all("^shapes-gcc;_start;")


@pytest.mark.short
def test_process_ends_with_its_last_thread(record):
    recording = record(LIFECYCLE, "main_exits_first", options=ALONE, status=5)
    (process,) = recording.rows("SELECT * FROM processes")
    main, other = recording.rows("SELECT * FROM threads ORDER BY id")
    assert (
        process["exit_code"] == 5 and process["end_ns"] == other["end_ns"] > main["end_ns"] + 0.2e9
    )
    assert (main["tid"], other["name"]) == (process["pid"], "renamed")
    assert recording.column("SELECT name FROM thread_renames WHERE thread_id = ?", other["id"]) == [
        "renamed"
    ]


def test_threads_that_die_together_end_one_process(record):
    recording = record(LIFECYCLE, "exit_with_threads", options=ALONE, status=6)
    assert recording.column("SELECT exit_code FROM processes") == [6]
    assert recording.value("SELECT count(end_ns) FROM threads") == 9
    assert recording.value("SELECT sum(cpu_ns) FROM threads") == recording.value(
        "SELECT user_ns + system_ns FROM processes"
    )


def test_vfork_spawn_and_double_fork(record):
    recording = record(LIFECYCLE, "adopt_orphans", options=ALONE)
    root = recording.execs()[0]["id"]
    for name in ["vfork", "spawn"]:
        row = recording.process("true", name)
        assert (row["parent_id"], row["origin"], row["path"]) == (root, "vfork", "/bin/true")
    orphan = recording.process("true", "orphan")
    (middle,) = recording.rows("SELECT * FROM processes WHERE id = ?", orphan["parent_id"])
    assert (orphan["origin"], middle["parent_id"], middle["name"]) == ("fork", root, "lifecycle")


def test_script_shows_its_path_and_its_interpreter(record):
    Path("a-script-with-a-long-name").write_text("#!/bin/sh -e\nexit 0\n")
    os.chmod("a-script-with-a-long-name", 0o755)
    (row,) = record("./a-script-with-a-long-name", "x", options=ALONE).execs()
    assert (row["path"], row["name"]) == (
        "./a-script-with-a-long-name",
        "a-script-with-a-long-name",
    )
    assert row["argv"] == ["/bin/sh", "-e", "./a-script-with-a-long-name", "x"]


def test_reused_pid_is_a_new_process(record):
    rows = record(LIFECYCLE, "reuse_pid").rows(
        "SELECT * FROM processes WHERE parent_id ORDER BY id"
    )
    assert [row["exit_code"] for row in rows] == [1, 2, 3]
    assert len({row["pid"] for row in rows}) == 1


@pytest.mark.short
def test_failed_execs(record):
    script = "/no/such 2>/dev/null; /etc/passwd 2>/dev/null; PATH=/nowhere:/bin /usr/bin/env true"
    recording = record("/bin/sh", "-c", script, options=ALONE)
    failures = [
        tuple(row.values()) for row in recording.rows("SELECT path, errno FROM failed_execs")
    ]
    assert failures == [
        ("/no/such", errno.ENOENT),
        ("/etc/passwd", errno.EACCES),
        ("/nowhere/true", errno.ENOENT),
    ]
    # A search of PATH that succeeded is no failure.
    assert [failure["failure"] for failure in recording.report()["failures"]] == [
        "cannot exec /etc/passwd: Permission denied",
        "cannot exec /no/such: No such file or directory",
    ]
    assert not record("/bin/sh", "-c", script, options=["--no-failed-execs"]).rows(
        "SELECT * FROM failed_execs"
    )


@pytest.mark.parametrize("limit", ["0", "unlimited"])
def test_signal_and_core_dump(record, limit):
    command = ["prlimit", f"--core={limit}", "sh", "-c", "kill -SEGV $$"]
    # Whether a core is dumped also depends on the machine, so the parent's view is the reference.
    _, status = os.waitpid(os.spawnvp(os.P_NOWAIT, command[0], command), 0)
    (row,) = record(*command, options=ALONE, status=139).rows("SELECT * FROM processes")
    assert (row["exit_code"], row["signal"], row["oom_killed"]) == (None, signal.SIGSEGV, 0)
    assert row["core_dumped"] == os.WCOREDUMP(status)


def test_cost_agrees_with_wait4(record):
    script = f"{LIFECYCLE} consume; {WORKLOADS}/storm 200; {LIFECYCLE} consume"
    recording = record(LIFECYCLE, "measure", "/bin/sh", "-c", script, options=ALONE)
    pid, user_us, system_us, rss_kb, faults, switches = map(int, recording.result.stdout.split())
    (tree,) = recording.rows(
        "SELECT subtrees.* FROM subtrees JOIN processes USING (id) WHERE pid = ?", pid
    )
    assert tree["processes"] >= 203
    assert tree["user_ns"] + tree["system_ns"] == pytest.approx(
        1000 * (user_us + system_us), rel=0.03
    )
    assert tree["user_ns"] == pytest.approx(1000 * user_us, rel=0.05)
    assert tree["max_rss_bytes"] == 1024 * rss_kb > 100 << 20
    assert tree["minor_faults"] == pytest.approx(faults, rel=0.01)
    # A dying process switches once more after its parent may have looked. One that was freed unseen
    # lacks the switches of its teardown.
    unseen = 3 * recording.counters()["usage_reports.missed"]
    assert switches - unseen <= tree["voluntary_switches"] <= switches + tree["processes"]

    own = next(row for row in recording.execs() if "consume" in row["argv"])
    assert own["written_bytes"] == 3_000_000 and 2_000_000 <= own["read_bytes"] < 2_100_000
    assert (
        own["voluntary_switches"] >= 20
        and own["wall_ns"] > own["user_ns"] + own["system_ns"] >= 0.2e9
    )


def test_time_waiting_for_a_cpu(record):
    spin = f"{PROGRAMS}/shapes-gcc plain 300"
    cpu = str(min(os.sched_getaffinity(0)))
    recording = record("taskset", "-c", cpu, "sh", "-c", f"{spin} & {spin}; wait", options=ALONE)
    rows = recording.rows("SELECT * FROM processes WHERE name = 'shapes-gcc'")
    assert len(rows) == 2
    for row in rows:
        assert row["runnable_ns"] > 0.15e9
        assert row["runnable_ns"] + row["user_ns"] + row["system_ns"] == pytest.approx(
            row["wall_ns"], rel=0.25
        )


def read_strace():
    """For each PID, its parent's and the arguments of each exec."""
    execs, parents = {}, {}
    for path in Path().glob("trace.*"):
        pid, text = int(path.suffix[1:]), path.read_text()
        lists = re.findall(r'^execve\("[^"]*", \[(.*?)\], .* = 0$', text, re.MULTILINE)
        execs[pid] = [
            [
                bytes.fromhex(word.replace("\\x", "")).decode()
                for word in re.findall(r'"(.*?)"', each)
            ]
            for each in lists
        ]
        parents |= {
            int(child): pid
            for child in re.findall(r"^(?:clone3?|v?fork)\(.* = (\d+)$", text, re.MULTILINE)
        }
    return {pid: (parents.get(pid), each) for pid, each in execs.items()}


@pytest.mark.host
def test_tree_and_arguments_equal_straces(record):
    run(WORKLOADS / "make-project", "project", "5")
    Path("build").write_text("#!/bin/sh\n(cd project && make -j2) | cat\n")
    os.chmod("build", 0o755)
    # Both watch the same run.
    recording = record(
        "strace",
        "-ff",
        "-xx",
        "-s",
        "100000",
        "-e",
        "trace=process",
        "-o",
        "trace",
        "./build",
        options=ALONE,
    )
    theirs = read_strace()
    assert len(theirs) > 20

    pids = {row["id"]: row["pid"] for row in recording.rows("SELECT id, pid FROM processes")}
    ours = {
        row["pid"]: (
            pids[row["parent_id"]],
            [each["argv"] for each in recording.execs() if each["id"] == row["id"]],
        )
        for row in recording.rows("SELECT * FROM processes WHERE parent_id")
        if row["name"] != "strace"
    }
    (root,) = [pid for pid, (parent, _) in theirs.items() if parent is None]
    assert theirs.pop(root)[1] == [["./build"]] and ours.pop(root)[1] == [["/bin/sh", "./build"]]
    assert ours == theirs


@pytest.mark.host
@pytest.mark.alone
def test_storm_loses_nothing(record):
    # More processes than the kernel's table of tasks has room for at once.
    recording = record("sh", "-c", f"{WORKLOADS}/storm 20000 & " * 2 + "wait", timeout=900)
    assert recording.counters()["events.lost"] == recording.counters()["usage_reports.lost"] == 0
    ran = recording.column(
        "SELECT user_ns + system_ns > 0 FROM execs JOIN processes ON id = process_id"
        " WHERE path = '/bin/true' AND argv = '[\"/bin/true\"]' AND exit_code = 0"
    )
    # The kernel's clock for tasks stands still while it makes up for time that a hypervisor took.
    assert len(ran) == 40000 and sum(ran) > 39900
    recording.assert_complete(0.99)


@pytest.mark.parametrize("options", [ALONE, []])
def test_with_a_tiny_ring_recorded_plus_lost_is_the_true_count(record, options):
    script = f"kill -STOP $PPID; {WORKLOADS}/storm 300; kill -CONT $PPID; {WORKLOADS}/storm 300"
    recording = record(
        "/bin/sh", "-c", script, options=[*options, "--ring-size", "4K"], program=SANITIZED
    )
    counters = recording.counters()
    assert (
        counters["events.lost"] > 500
        and f"{counters['events.lost']} events" in recording.result.stderr
    )
    for kind in ["start", "exec", "exit"]:
        assert counters[f"events.{kind}"] + counters[f"events.lost.{kind}"] == 603
    assert recording.value("SELECT count(*) FROM execs") == counters["events.exec"]
    events = recording.report()["events"]
    assert events["total"] + events["lost"] == 3 * 603
    assert "LOST" in emberline("report", recording.path).stdout


def test_process_whose_exit_was_lost_does_not_run_on(record):
    # The ring is full when the child exits, and has room again when it is reaped and freed.
    recording = record(LIFECYCLE, "exit_unheard", options=[*ALONE, "--ring-size", "4K"])
    (child,) = recording.rows("SELECT * FROM processes WHERE parent_id")
    assert recording.counters()["events.lost.exit"] == 1
    assert (child["still_running"], child["exit_code"], child["signal"]) == (0, None, None)
