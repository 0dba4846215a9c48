"""Processes that were already running, cgroups, and namespaces."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    PROGRAMS,
    ROOT,
    SLOWNESS,
    Recording,
    background,
    emberline,
    one_line,
    run,
    wait_until,
)

pytestmark = pytest.mark.guest

SHAPES = PROGRAMS / "shapes-gcc"
CHAIN = ";_start;.*;main;outer;middle;inner;burn"


def request(work):
    """A client that has the daemon do the work, and waits for it."""
    os.mkfifo("answer")
    return ["sh", "-c", f"echo '{work}; echo done > answer' > requests; read -r _ < answer"]


@pytest.mark.short
def test_running_process_with_its_threads_and_descendants(record, daemon):
    # The work must outlast the daemon's wait for it, in which an emulator starts three programs.
    budget = str(400 * SLOWNESS)
    recording = record(*request(f"{SHAPES} plain {budget}"), options=["-p", str(daemon.pid)])
    old = recording.process(PROGRAMS / "lifecycle", "daemon_with_thread", "requests")
    assert (old["pid"], old["began_earlier"], old["still_running"], old["is_earlier"]) == (
        daemon.pid,
        1,
        1,
        1,
    )
    assert old["start_ns"] < 0 and old["exit_code"] is None and old["max_rss_bytes"] > 0
    assert old["user_ns"] + old["system_ns"] < 0.15e9, "what it used before does not count"
    assert recording.value("SELECT count(*) FROM threads WHERE process_id = ?", old["id"]) == 2
    assert recording.process("sleep", "1000")["parent_id"] == old["id"]

    work = recording.process(SHAPES, "plain", budget)
    assert recording.value("SELECT parent_id FROM processes WHERE id = ?", work["parent_id"]) in (
        old["id"],
        None,
    )
    recording.stacks().where("burn").assert_all(CHAIN)

    report = recording.report()
    longest = max(report["critical_path"], key=lambda step: step["end_ns"] - step["start_ns"])
    assert longest["process_id"] == work["id"] and report["hint"] is None


def test_client_alone_gets_a_hint(record, daemon):
    recording = record(*request(f"sleep {0.6 * SLOWNESS}"))
    assert "-p PID or --cgroup" in recording.report()["hint"]
    assert "mostly waited" in emberline("report", recording.path).stdout
    assert record("sleep", "0.5").report()["hint"] is None


def test_stacks_of_a_process_that_was_already_running():
    shutil.copy(SHAPES, "doomed")
    with background("./doomed", "thread", "100000") as process:
        os.remove("doomed")
        emberline("record", *GUEST_OPTIONS, "-p", str(process.pid), "-d", "500ms")
    recording = Recording("emberline.ember")
    recording.stacks().where("burn").assert_all(
        "^doomed;[^;]+;start_thread;worker;outer;middle;inner;burn"
    )
    assert 0.5e9 <= recording.report()["duration_ns"] < 5e9
    assert recording.value("SELECT user_ns + system_ns FROM processes") > 0.1e9


def test_recording_ends_with_its_processes_or_at_ctrl_c():
    with background("sleep", "1000") as first, background("sleep", "1000") as second:
        for end in [
            lambda: recorder.send_signal(signal.SIGINT),
            lambda: (first.kill(), second.terminate()),
        ]:
            with background(
                EMBERLINE, "record", *GUEST_OPTIONS, "-p", f"{first.pid},{second.pid}"
            ) as recorder:
                assert "Ctrl-C stops" in recorder.stderr.readline()
                end()
                assert recorder.wait(60) == 0
    assert sorted(Recording("emberline.ember").column("SELECT signal FROM processes")) == [9, 15]


def test_cgroup_with_its_children_and_those_that_come_and_go(cgroup):
    def inside(path, script):
        return ["sh", "-c", f"echo $$ > {path}/cgroup.procs; {script}"]

    with background(*inside(cgroup, "echo ready; exec sleep 1000")) as earlier:
        earlier.stdout.readline()
        with background(EMBERLINE, "record", *GUEST_OPTIONS, "--cgroup", cgroup) as recorder:
            recorder.stderr.readline()
            run(SHAPES, "deep", "50")
            run(
                *inside(
                    cgroup / "inner",
                    f"{SHAPES} plain 200; echo $$ > {cgroup.parent}/cgroup.procs; {SHAPES} wide 50",
                )
            )
            recorder.terminate()
            assert recorder.wait(60) == 0

    recording = Recording("emberline.ember")
    assert recording.process("sleep", "1000")["began_earlier"]
    assert [row["argv"][1] for row in recording.execs() if row["name"] == "shapes-gcc"] == ["plain"]
    recording.stacks().where("burn").assert_all(CHAIN)


@pytest.mark.host
def test_cgroup_in_which_nothing_runs(cgroup):
    emberline("record", "--cgroup", cgroup, "-d", "50ms")
    report = Recording("emberline.ember").report()
    assert report["finished"] and report["processes"]["total"] == report["samples"]["total"] == 0


def test_process_that_was_never_sampled_has_its_cgroup(record, cgroup):
    script = f"/bin/echo; (echo 0 > {cgroup}/cgroup.procs; /bin/true; :); :"
    recording = record("sh", "-c", script, options=["--no-samples"])
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    inside = os.path.join(own, cgroup.name)
    assert recording.column("SELECT cgroup FROM processes") == [own, own, inside, inside]


def test_bad_scopes(daemon):
    (thread,) = set(os.listdir(f"/proc/{daemon.pid}/task")) - {str(daemon.pid)}
    for arguments, message in [
        (["--cgroup", "/etc"], "not a version 2 cgroup"),
        (["-p", thread], f"give its process, {daemon.pid}"),
        (["-p", str(daemon.pid), "--cgroup", "x"], "only one of"),
        (["-p", "4194000"], "No such process"),
        (["-d", "1s"], "say what to record"),
    ]:
        assert message in one_line(emberline("record", *arguments, status=125))


def test_target_in_its_own_namespaces_and_root(record):
    os.makedirs("root/old")
    shutil.copy(PROGRAMS / "shapes-static", "root/program")
    script = "mount --bind root root; cd root; pivot_root . old; echo $$; exec /program plain $0"
    # Its root can be reached only while it runs.
    length = str(200 * SLOWNESS)
    recording = record("unshare", "--pid", "--mount", "--fork", "sh", "-c", script, length)
    assert recording.result.stdout == "1\n"
    row = recording.process("/program", "plain", length)
    assert row["pid"] > 1 and row["cwd"] == "/"
    recording.stacks().where("burn").assert_all(CHAIN)


def test_emberline_in_its_own_pid_namespace():
    script = (
        f"sleep 1000 & echo $!; exec {EMBERLINE} record -p $! -- sh -c 'echo $$;"
        f" {SHAPES} plain 200'"
    )
    result = run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    recording = Recording("emberline.ember")
    assert recording.column("SELECT pid FROM processes WHERE parent_id IS NULL") == list(
        map(int, result.stdout.split())
    )
    assert recording.value("SELECT max(pid) FROM processes") < 20
    recording.stacks().where("burn").assert_all(CHAIN)

    without_proc = run("unshare", "--pid", "--fork", EMBERLINE, "record", "--", "true", status=125)
    assert "--mount-proc" in one_line(without_proc)


def test_process_whose_main_thread_has_exited(record):
    with background(PROGRAMS / "lifecycle", "main_exits_and_one_spins") as process:
        wait_until(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text())
        recording = record("sleep", "0.5", options=["-p", str(process.pid)])
    recording.stacks().where("^lifecycle;").assert_mostly(";start_thread;spin_for_ever")
    assert recording.process(PROGRAMS / "lifecycle", "main_exits_and_one_spins")["began_earlier"]


@pytest.mark.host
@pytest.mark.alone
def test_outsider_is_not_taken_for_a_task_that_was_freed_unseen():
    bpftool = run(ROOT / "scripts/find-bpftool").stdout.strip()
    script = "for i in $(seq 30); do cat <&3 & done 3<&0; echo; wait; echo; exec sleep 600"
    os.mkfifo("gate")
    gate = os.open("gate", os.O_RDWR)
    command = [EMBERLINE, "record", "--", "sh", "-c", f"exec <gate; {script}"]
    with background(*command) as recorder:
        recorder.stdout.readline()
        # Some of its descriptors close meanwhile.
        held = run("grep", "-rs", "map_id", f"/proc/{recorder.pid}/fdinfo", status=None).stdout
        (number,) = {
            number
            for number in re.findall(r"map_id:\s+(\d+)", held)
            if " name tasks " in run(bpftool, "map", "show", "id", number).stdout
        }

        def entries():
            return json.loads(run(bpftool, "-j", "map", "dump", "id", number).stdout)

        # Put the entries back once they are gone, as if the kernel had not told of that.
        before = entries()
        os.close(gate)
        recorder.stdout.readline()
        wait_until(lambda: len(entries()) == 1)
        (shell,) = entries()
        for each in [each for each in before if each["key"] != shell["key"]]:
            run(
                bpftool, "map", "update", "id", number, "key", *each["key"], "value", *each["value"]
            )
        # The pause marks tasks that began after the entries were put back.
        pause = f"0.5{recorder.pid}"
        run("sh", "-c", f"for i in $(seq 300); do sleep {pause} & done; wait")
        recorder.terminate()
        recorder.wait()
    recording = Recording("emberline.ember")
    assert recording.counters()["usage_reports.missed"] > 0
    assert not [each for each in recording.execs() if each["argv"] == ["sleep", pause]]
