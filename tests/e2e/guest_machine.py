"""What needs a machine of its own: recording all of it, and changing the kernel's state."""

import os
import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    IN_GUEST,
    IS_ARM,
    NOBODY,
    PROGRAMS,
    Recording,
    background,
    emberline,
    one_line,
    run,
    trace,
    wait_until,
)

assert IN_GUEST, "these run only under make test-vm"
pytestmark = pytest.mark.guest
SHAPES = PROGRAMS / "shapes-gcc"
CHAIN = ";_start;.*;main;outer;middle;inner;burn"
SECOND_CPU = Path("/sys/devices/system/cpu/cpu1/online")


@contextmanager
def setting(path, value):
    before = Path(path).read_text()
    Path(path).write_text(str(value))
    try:
        yield
    finally:
        Path(path).write_text(before)


@pytest.mark.short
def test_whole_machine(record):
    with background(SHAPES, "plain", "1000000") as earlier:
        # Making and dropping network namespaces keeps kernel threads and soft interrupts busy.
        script = (
            "for i in 1 2 3 4 5 6; do unshare --net true; done;"
            f" sleep 1; kill {earlier.pid}; sleep 3"
        )
        recording = record("sh", "-c", script, options=["-a"])
    stacks = recording.stacks()
    stacks.where("burn").assert_all(CHAIN)
    stacks.where("^(kworker|ksoftirqd|rcu_)").assert_all(r"^[^;]+(;[^;]+_\[k\])+$", least=1)
    assert stacks.where(r"softirqs?_\[k\]")
    assert not stacks.where(r"^swapper|do_idle_\[k\]")
    assert recording.value("SELECT began_earlier FROM processes WHERE pid = 1")
    assert (
        recording.value("SELECT signal FROM processes WHERE pid = ?", earlier.pid) == signal.SIGTERM
    )


@pytest.mark.extremes
def test_cpu_that_comes_and_goes(record):
    on_second = f"echo 1 > {SECOND_CPU}; sleep 2; taskset -c 1 {SHAPES}"
    script = f"{on_second} plain 400; echo 0 > {SECOND_CPU}; {on_second} wide 400"
    with setting(SECOND_CPU, 0):
        recording = record("sh", "-c", script)
    recording.stacks().where("inner;burn").assert_all(CHAIN)
    recording.stacks().where("wide_frame;burn").assert_all(";_start;")
    assert (
        recording.counters()["cpus.joined_late"] == 2 and "came online" in recording.result.stderr
    )


@pytest.mark.extremes
def test_threads_that_were_already_blocked(record):
    """Their registers are at the top of the kernel's stack, which FRED pads."""
    if not IS_ARM and int(os.uname().release.split(".")[0]) >= 7:
        assert "CONFIG_X86_FRED=y" in Path("/kernel-config").read_text(), "no guest has FRED"
    with background(PROGRAMS / "waits", "sleep", "600000") as process:
        threads = Path(f"/proc/{process.pid}/task")
        wait_until(
            lambda: [(each / "stat").read_text().split()[2] for each in threads.iterdir()]
            == ["S", "S"]
        )
        recording = record("true", options=["--off-cpu", "--no-samples", "-p", str(process.pid)])
    stacks = recording.stacks("--metric", "off-cpu").where("^waits;")
    sleeping = stacks.where(";_start;.*;main;nap;usleep;")
    reading = stacks.where(";start_thread;echo;read")
    assert sleeping and reading and sleeping + reading == stacks, stacks


def test_module_symbols(record, ram_disk):
    script = f"for i in 1 2 3 4; do dd if=/dev/zero of={ram_disk} bs=1M count=64 oflag=direct; done"
    recording = record("sh", "-c", script)
    assert recording.stacks().where(r"^dd;.*;brd_\w+_\[k\]")
    assert recording.value("SELECT length(build_id) FROM objects WHERE name = '[brd]'") == 40


def replace_ram_disk(prefix):
    """Loads its module again, with the functions renamed. That spoils the signature, which goes."""
    (original,) = Path("/modules/brd").iterdir()
    unsigned = original.read_bytes().removesuffix(b"~Module signature appended~\n")
    Path(f"{prefix}.ko").write_bytes(unsigned.replace(b"brd_", f"{prefix}_".encode()))
    return f"busybox rmmod brd; busybox insmod {prefix}.ko rd_nr=1 rd_size=65536"


@pytest.mark.parametrize("command", ["record", "trace"])
def test_module_that_replaces_another_gets_its_own_names(record, ram_disk, command):
    blocks = "bs=1M count=64" if command == "record" else "bs=4K count=4"
    write = f"if=/dev/zero of={ram_disk} {blocks} oflag=direct"
    script, prefixes = [], ["one", "two", "brd"]
    for prefix in prefixes:
        shutil.copy(shutil.which("dd"), prefix)
        # A change can make emberline read all kernel symbols, which takes an emulator seconds.
        script += [replace_ram_disk(prefix), "sleep 5", f"./{prefix} {write}"]
    job = ["sh", "-ec", "; ".join(script)]
    if command == "record":
        recording = record(*job)
        stacks = [stack.split(";") for stack in recording.stacks()]
        assert recording.value("SELECT count(*) FROM objects WHERE name = '[kernel]'") == 1
    else:
        calls = trace("tracepoint:mm_page_alloc:stack", "--ring-size", "32M", command=job)
        stacks = [[call["comm"], *call["stack"]] for call in calls]
    pairs = {
        (program, frame[:3])
        for program, *frames in stacks
        for frame in frames
        if program in prefixes and re.match(r"(one|two|brd)_submit_bio", frame)
    }
    assert pairs == {(name, name) for name in prefixes}


def test_oom_kill(record, cgroup):
    (cgroup.parent / "cgroup.subtree_control").write_text("+memory")
    (cgroup / "memory.max").write_text("30M")
    script = f"echo $$ > {cgroup}/cgroup.procs; exec {PROGRAMS}/lifecycle consume"
    recording = record("sh", "-c", script, options=["--no-samples"], status=137)
    options = ["--no-samples", "--keep-last=10s", "--stop-on=oom"]
    flight = record("sh", "-c", f"/bin/false; {script}", options=options, status=137)
    assert flight.column(
        "SELECT kind FROM triggers JOIN processes ON id = process_id AND oom_killed"
    ) == ["oom"]
    assert recording.rows("SELECT signal, oom_killed FROM processes") == [
        {"signal": 9, "oom_killed": 1}
    ]
    assert recording.report()["failures"][0]["failure"] == "SIGKILL, out of memory"


def test_throttling_is_counted(record):
    with (
        setting("/proc/sys/kernel/perf_cpu_time_max_percent", 25),  # at 0, the rate is read-only
        setting("/proc/sys/kernel/perf_event_max_sample_rate", 100),
    ):
        recording = record(SHAPES, "plain", "200", options=["-c", "1000000"])
        assert "sampling at 100 Hz" in emberline("record", "--", "true").stderr
    assert recording.counters()["sampling.throttled"] > 0 and "throttled" in recording.result.stderr
    assert "raise kernel.perf_event_max_sample_rate" in recording.result.stderr


def test_cut_kernel_stacks_are_counted(record):
    with setting("/proc/sys/kernel/perf_event_max_stack", 3):
        recording = record(PROGRAMS / "lifecycle", "consume")
    assert recording.counters()["kernel_stacks.cut"] > 0


def with_capabilities(*names, status=0):
    wanted = ",".join(f"+{name}" for name in names)
    limit = ["prlimit", "--memlock=unlimited"]  # Linux 5.10 charges BPF maps to it
    become = [
        "setpriv",
        f"--reuid={NOBODY}",
        f"--regid={NOBODY}",
        "--clear-groups",
        f"--inh-caps={wanted}",
        f"--ambient-caps={wanted}",
    ]
    return run(
        *limit,
        *become,
        EMBERLINE,
        "record",
        *GUEST_OPTIONS,
        "--",
        SHAPES,
        "plain",
        "300",
        status=status,
    )


@pytest.mark.extremes
def test_capabilities_in_place_of_root(public_folder):
    assert "without CAP_PERFMON;" in one_line(with_capabilities("bpf", "sys_ptrace", status=125))
    with setting("/proc/sys/kernel/perf_event_paranoid", 2):
        assert "without CAP_BPF;" in one_line(
            with_capabilities("perfmon", "sys_ptrace", status=125)
        )
        with_capabilities("bpf", "perfmon", "sys_ptrace")
    Recording("emberline.ember").stacks().where("burn").assert_all(CHAIN)
    assert os.stat("emberline.ember").st_uid == NOBODY

    # Debian's own, stricter level.
    with setting("/proc/sys/kernel/perf_event_paranoid", 3):
        result = with_capabilities("bpf", "perfmon", "sys_ptrace", status=None)
    assert result.returncode == 0 or "perf_event_paranoid" in one_line(result)
