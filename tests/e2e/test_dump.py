"""What each thread is doing now."""

import json
import os
import re
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import PROGRAMS, SANITIZED, SLOWNESS, background, emberline, one_line, run, wait_until

HANG = PROGRAMS / "hang"


def states(pid):
    """Of the threads of a process, but for any that exit meanwhile."""
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            found.append((task / "stat").read_text().rpartition(")")[2].split()[0])
    return sorted(found)


@contextmanager
def hung(*command, running=0):
    with background(*command) as process:
        process.stdout.readline()
        wait_until(lambda: states(process.pid).count("R") == running)
        time.sleep(0.2 * SLOWNESS)
        yield process


def dump(pid, *options):
    return json.loads(emberline("dump", "-p", str(pid), "--json", *options).stdout)


def functions(thread):
    return [frame["function"] for frame in thread["stack"]]


@pytest.mark.parametrize(
    "how", [pytest.param("mutex", marks=pytest.mark.guest), "robust", "rwlock"]
)
def test_a_deadlock_is_pointed_out(how):
    with hung(HANG, how, running=1) as process:
        found = dump(process.pid)
    threads = {thread["name"]: thread for thread in found["threads"]}
    forwards, backwards = threads["forwards"], threads["backwards"]
    assert [sorted(cycle) for cycle in found["deadlocks"]] == [
        sorted([forwards["tid"], backwards["tid"]])
    ]
    assert forwards["waits_for"]["tid"] == backwards["tid"] and forwards["reason"] == "lock"
    assert forwards["waits_for"]["lock"] == ("rwlock" if how == "rwlock" else "mutex")
    assert threads["hang"]["waits_for"]["lock"] == "join"
    assert threads["hang"]["waits_for"]["tid"] == forwards["tid"]
    assert (threads["work"]["state"], threads["idle"]["reason"]) == ("running", "sleep")
    assert len(found["threads"]) == 7
    for thread in found["threads"]:
        assert thread["outcome"] == "complete"
        assert thread["name"].replace("hang", "main") in functions(thread)
    assert forwards["stack"][0]["kind"] == "kernel"


def test_like_threads_are_shown_once_and_none_is_woken():
    def switches(pid):
        return [
            re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text())
            for task in sorted(Path(f"/proc/{pid}/task").iterdir())
            if (task / "comm").read_text() != "work\n"
        ]

    with hung(HANG, "mutex", running=1) as process:
        before = switches(process.pid)
        text = run(SANITIZED, "dump", "-p", str(process.pid)).stdout
        assert switches(process.pid) == before
    assert text.startswith("7 threads: 1 running, 6 blocked\n\nDeadlock: "), text
    assert "3 threads of hang: waiting in a sleep" in text and text.count("    idle (hang)") == 1


def test_an_owner_that_has_exited_is_no_deadlock():
    with hung(HANG, "orphan", running=1) as process:
        found = dump(process.pid)
    [forwards] = [thread for thread in found["threads"] if thread["name"] == "forwards"]
    assert forwards["waits_for"]["has_exited"] and not found["deadlocks"]


def test_a_lock_with_a_timeout_has_an_owner_and_is_no_deadlock():
    with hung(HANG, "timed", running=1) as process:
        found = dump(process.pid)
    threads = {thread["name"]: thread for thread in found["threads"]}
    assert threads["forwards"]["waits_for"]["tid"] == threads["backwards"]["tid"]
    assert not found["deadlocks"]


LOOKALIKES = """import ctypes, fcntl, os, platform, threading, time
held = open("lock", "w")
fcntl.flock(held, fcntl.LOCK_EX)
if not os.fork(): time.sleep(600)
held.close()
futex, word = 98 if platform.machine() == "aarch64" else 202, ctypes.c_int(os.getpid())
arguments = futex, ctypes.byref(word), 0, word, None
threading.Thread(target=ctypes.CDLL(None).syscall, args=arguments).start()
threading.Thread(target=threading.Event().wait).start()
print(flush=True)
fcntl.flock(open("lock"), fcntl.LOCK_EX)
"""


def test_what_only_looks_like_an_owner_is_none():
    with hung("/usr/bin/python3", "-c", LOOKALIKES) as process:
        found = dump(process.pid, "--no-children")
    assert [thread["waits_for"] for thread in found["threads"]] == [None] * 3
    assert sorted(thread["wait"] for thread in found["threads"]) == ["condition", "futex", "lock"]


def test_owners_in_a_container_have_our_numbers():
    with hung("unshare", "--pid", "--fork", HANG, "mutex") as process:
        found = wait_until(lambda: (found := dump(process.pid))["deadlocks"] and found, 20)
    names = {thread["tid"]: thread["name"] for thread in found["threads"]}
    assert sorted(names[tid] for tid in found["deadlocks"][0]) == ["backwards", "forwards"]


FILE_LOCKS = """import fcntl, os, time
names = "ab" if os.fork() else "ba"
held = [open(name, "w") for name in names]
fcntl.flock(held[0], fcntl.LOCK_EX)
open(names[0] + ".held", "w").close()
while not os.path.exists(names[1] + ".held"): time.sleep(0.01)
print(flush=True)
def stuck(): fcntl.flock(held[1], fcntl.LOCK_EX)
stuck()
"""


def test_processes_that_wait_for_each_others_files():
    Path("locks.py").write_text(FILE_LOCKS)
    with hung("/usr/bin/python3", "locks.py") as process:
        process.stdout.readline()
        found = wait_until(lambda: (found := dump(process.pid))["deadlocks"] and found, 20)
        text = emberline("dump", "-p", str(process.pid), "--no-children").stdout
    assert sorted(found["deadlocks"][0]) == sorted(thread["pid"] for thread in found["threads"])
    assert text.startswith("1 thread: ") and "Deadlock" not in text
    assert re.search(r"^    stuck \S*locks.py:8$", text, re.MULTILINE), text


def test_a_running_script_has_its_frames_at_once():
    script = "def spin():\n while True: pass\nprint(flush=True)\nspin()"
    with hung("/usr/bin/python3", "-c", script, running=1) as process:
        [running] = dump(process.pid)["threads"]
        os.kill(process.pid, signal.SIGSTOP)
        wait_until(lambda: states(process.pid) == ["T"])
        [stopped] = dump(process.pid)["threads"]
    assert (running["state"], stopped["state"], stopped["reason"]) == ("running", "stopped", None)
    assert "spin" in functions(running) and "spin" in functions(stopped)


def test_mistakes():
    assert "-p PID" in emberline("dump", status=2).stderr
    assert "cannot find process" in one_line(emberline("dump", "-p", "4194305", status=1))
