"""tracepoint: probes."""

import json
import signal
from collections import Counter

import pytest
from harness import IN_GUEST, PROGRAMS, Recording, emberline, one_line, run, trace

PROGRAM = str(PROGRAMS / "marked-gcc-O2")
TWICE = ["sh", "-c", f"{PROGRAM}; {PROGRAM}; exit 0"]


def listed(pattern):
    lines = emberline("trace", "--list", "--json", pattern).stdout.splitlines()
    return {entry["symbol"]: entry["signature"] for entry in map(json.loads, lines)}


@pytest.mark.guest
def test_values_have_types_and_each_tracepoint_its_own():
    calls = trace(
        "tracepoint:sched_process_exec:arg2.filename,arg0.pid,stack",
        "tracepoint:sched:sched_process_fork:arg1.pid",
        "tracepoint:signal:signal_generate",
        command=TWICE,
    )
    _, *execs = calls.of("sched_process_exec")
    assert [call["values"] for call in execs] == [
        {"arg2.filename": PROGRAM, "arg0.pid": child["arg1.pid"]}
        for child in calls.values("sched_process_fork")
    ]
    assert len(execs) == 2 and execs[0]["pid"] == execs[0]["values"]["arg0.pid"]
    assert "execve" in " ".join(execs[0]["stack"]) and "bpf" not in execs[0]["stack"][0]
    numbers = [next(iter(values.values())) for values in calls.values("signal_generate")]
    assert numbers.count(signal.SIGCHLD) >= 2


@pytest.mark.guest
def test_a_glob_with_a_condition():
    specs = ["tracepoint:sched:*", "tracepoint:sched_process_exec:arg1"]
    calls = trace(*specs, "--where", "arg2.filename ~ *marked*", command=TWICE)
    assert Counter(call["probe"] for call in calls) == {"tracepoint:sched_process_exec": 4}


def test_counts_agree_with_strace():
    command = ["ls", "-l", PROGRAMS]
    (total,) = trace("tracepoint:raw_syscalls:sys_enter", "--summary", command=command)
    run("strace", "-o", "calls", *command)
    # strace also shows the exec, and has a line for the exit.
    assert total["count"] == len(run("cat", "calls").stdout.splitlines()) - 2


@pytest.mark.guest
def test_list():
    named = "(struct task_struct *p, pid_t old_pid, struct linux_binprm *bprm)"
    unnamed = "(struct task_struct *, pid_t, struct linux_binprm *)"
    (signature,) = listed("Tracepoint: sched : sched_process_exec").values()
    assert signature in (named, unnamed if IN_GUEST else named)
    assert (
        {"sched_switch", "sched_wakeup"}
        < set(listed("tracepoint:sched:"))
        < set(listed("tracepoint:"))
    )


def test_calls_are_recorded():
    spec = "tracepoint:sched_process_exec:bprm.filename"
    emberline("record", "-o", "r.ember", "--probe", spec, "--", PROGRAM)
    items = Recording("r.ember").value("SELECT items FROM probe_events")
    assert json.loads(items) == {"bprm.filename": PROGRAM}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sched:sched_swich", "no tracepoint sched_swich; did you mean sched_switch"),
        ("sched_swich:prev", "no tracepoint sched_swich; did you mean sched_switch"),
        ("sched_switch:prev_pid", "there is no prev_pid in tracepoint:sched_switch("),
        ("sched_switch:ret", "no result and no duration"),
        ("syscalls:sys_enter_openat", "use syscall:openat"),
        ("nothing:*", "tracepoint"),
    ],
)
def test_mistakes(spec, message):
    assert message in one_line(emberline("trace", f"tracepoint:{spec}", "--", "true", status=None))
