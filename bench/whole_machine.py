"""Compares stacks, cost and memory with perf at its best, samply and the OpenTelemetry profiler.
Those need a machine of their own, so this file is also the program of a guest.

The guest has one CPU, whose clock moves a nanosecond for each instruction. So its times are counts
of instructions, whatever else the host is doing. JOBS='gcc node' chooses among the jobs.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from measure import (
    RECORD,
    ROOT,
    WORKLOADS,
    Command,
    Footprint,
    cpu_seconds,
    memory_of,
    output,
    print_table,
)
from otlp_receiver import ADDRESS
from peer_stacks import of_emberline, of_opentelemetry, of_perf, of_samply

# Before Linux 6.4, the kernel only estimates the memory of BPF maps.
GUEST = "x86-6.12"
PACKAGES = ["clang", "gcc", "libc6-dbg", "linux-perf", "default-jre-headless", "python3-grpcio"]
UNUSED = re.compile(r"^usr/(include|share)/|\.a$|/gconv/|/lto1$|/lib(a|t|l|hwa|ub)san|/libclang-\d")
STOPWATCH = 'echo $$ >first; TIMEFORMAT="%3U %3S"; { time sh -c "$0" >/dev/null; } 2>elapsed'
SHAPES = ROOT / "tests/programs/runtimes"
JOBS = {
    "nothing": "true",
    "storm": f"{WORKLOADS}/storm 600",
    "gcc": "for i in $(seq 4); do gcc -O2 -c /unit.i -o /dev/null; done",
    "clang": "clang++-14 -std=c++17 -O2 -g -c /exceptions.ii -o /dev/null",
    "java": "/usr/lib/jvm/default-java/bin/java -cp / Shapes 1500",
    "node": f"/node {SHAPES}/shapes.js 5000",
}
MANAGED = ["java", "node"]
# A process of the storm lasts about half a period, as it does at 999 Hz on real hardware.
RATE = 399
# The OpenTelemetry profiler reports every four to six seconds.
REPORTED = 8
# samply needs these to unwind and name generated code. The others need none.
FOR_SAMPLY = {
    "JAVA_TOOL_OPTIONS": "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions"
    " -XX:+DumpPerfMapAtExit",
    "NODE_OPTIONS": "--perf-prof --interpreted-frames-native-stack",
}
READERS = {
    "emberline": of_emberline,
    "perf": of_perf,
    "samply": of_samply,
    "OpenTelemetry": of_opentelemetry,
}


def tools_for(job: str) -> dict[str, Command]:
    rate = str(RATE)
    tools: dict[str, Command] = {"emberline": [*RECORD, "-F", rate]}
    if job not in MANAGED:
        perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", rate, "-o", "perf.data"]
        tools["perf"] = [*perf, "--call-graph", "dwarf"]
        tools["perf -a, 64 KiB"] = [*perf, "-a", "--call-graph", "dwarf,65528", "-m", "4096"]
    if os.path.exists("/samply"):
        tools["samply"] = ["env", *map("=".join, FOR_SAMPLY.items()), "/samply", "record"]
        tools["samply"] += ["--save-only", "-r", rate, "-o", "samply.json.gz"]
    return tools


def peak_memory(tool: int, until: int) -> int:
    """Watches a process until another ends, which is left for its parent to collect."""
    peak = 0
    while not os.waitid(os.P_PID, until, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(OSError):
            peak = max(peak, memory_of(tool))
        time.sleep(0.1)
    return peak


def timed(job: str) -> Command:
    return ["bash", "-c", STOPWATCH, JOBS[job]]


def print_row(job: str, tool: str, cost: Footprint) -> None:
    cpu = sum(map(float, Path("elapsed").read_text().split()[-2:]))
    stacks = READERS[re.split("[ ,]", tool)[0]]()
    row = [job, tool, "", ""]
    if job != "nothing":
        row[2] = f"{stacks.whole:.1%} of {stacks.samples:,}"
        row[3] = f"{stacks.samples / RATE / cpu:.0%} of {cpu:.2f} s"
    row += [f"{share:.1%}" if job in MANAGED else "" for share in (stacks.named(), stacks.exact())]
    row += [f"{cost.cpu:.2f} s", f"{cost.memory / 1e6:.0f} MB"]
    print("row:", json.dumps(row), flush=True)


def run_under_each(job: str) -> None:
    for name, tool in tools_for(job).items():
        with subprocess.Popen([*tool, "--", *timed(job)]) as process:
            cost = Footprint(peak_memory(process.pid, process.pid), cpu_seconds(process.pid))
        assert process.returncode == 0, tool
        print_row(job, name, cost)


@contextmanager
def running(command: Command, log: str) -> Iterator[subprocess.Popen]:
    with (
        open(log, "w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True) as process,
    ):
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def run_beside(agent: int, job: str, name: str) -> None:
    # Its start-up is charged to the job that does nothing.
    before = 0 if job == "nothing" else cpu_seconds(agent)
    with subprocess.Popen(timed(job)) as process:
        peak = peak_memory(agent, process.pid)
    assert process.returncode == 0, job
    time.sleep(REPORTED)
    print_row(job, name, Footprint(max(peak, memory_of(agent)), cpu_seconds(agent) - before))


def run_beside_opentelemetry(jobs: list[str]) -> None:
    """It runs no command, so one copy watches all the jobs, as it would on a server."""
    # Without error frames, it would drop some of the stacks that it could not finish.
    profiler = ["/ebpf-profiler", f"-samples-per-second={RATE}", "-send-error-frames"]
    profiler += ["-disable-tls", "-collection-agent", ADDRESS]
    output("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")
    output("busybox", "ip", "link", "set", "lo", "up")
    with (
        running([sys.executable, ROOT / "bench/otlp_receiver.py"], "otlp.jsonl"),
        running(profiler, "agent.log") as agent,
    ):
        while "Attached sched monitor" not in (text := Path("agent.log").read_text()):
            assert agent.poll() is None, text
            time.sleep(0.5)
        time.sleep(REPORTED)
        for job in jobs:
            run_beside(agent.pid, job, "OpenTelemetry")
            if job in ("nothing", "storm"):
                continue
            # It keeps a file's tables only while a process has the file. A stopped copy of the job
            # gives it its best case.
            with running(["sh", "-c", JOBS[job]], "/dev/null") as copy:
                time.sleep(0.5)
                os.killpg(copy.pid, signal.SIGSTOP)
                time.sleep(REPORTED)
                run_beside(agent.pid, job, "OpenTelemetry, warm")


def in_guest(jobs: list[str]) -> None:
    os.chdir("/tmp")
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("-1")
    for job in jobs:
        run_under_each(job)
    if os.path.exists("/ebpf-profiler"):
        run_beside_opentelemetry(jobs)


def whole_machine() -> None:
    sys.path.append(str(ROOT / "tests/vm"))
    from guest import KERNELS, MACHINES, boot, kernel_of
    from image import CACHE, DEBIAN_NAMES, archive, pack
    from packages import fetch_system

    output(WORKLOADS / "make-project", "project", "1")
    output("gcc", "-E", "project/unit1.c", "-o", "unit.i")
    source = ROOT / "tests/programs/exceptions.cc"
    output("clang++", "-std=c++17", "-E", "-include", "regex", source, "-o", "exceptions.ii")
    output("javac", "--release", "11", "-d", ".", SHAPES / "Shapes.java")
    shutil.copytree(ROOT / "bench", "emberline/bench")
    files = ["unit.i", "exceptions.ii", "Shapes.class", "emberline"]
    jobs = os.environ.get("JOBS", "").split() or list(JOBS)
    # Debian 12's Node is too old, so the guest gets the one on PATH, which must be a single file.
    for program in ["samply", "ebpf-profiler", "node"]:
        if path := shutil.which(program):
            files.append(shutil.copy(path, program))
        else:
            print(f"{program} is not installed, and is left out")
            jobs = [job for job in jobs if job != program]

    architecture = KERNELS[GUEST][0]
    image = shutil.copy(pack(architecture), "image.cpio")
    with open(image, "ab") as out:
        archive(fetch_system(CACHE, DEBIAN_NAMES[architecture], PACKAGES, "peers"), out, UNUSED)
    console, machine = MACHINES[architecture]
    MACHINES[architecture] = (console, f"{machine} -icount shift=0,sleep=off")
    arguments = ["bench/whole_machine.py", *jobs]
    text, _ = boot(GUEST, kernel_of(GUEST), image, arguments, 3600, files, "nr_cpus=1", memory="4G")
    assert "Python exited with 0" in text, text
    rows = [json.loads(row) for row in re.findall(r"row: (.*\])", text)]
    rows.sort(key=lambda row: jobs.index(row[0]))
    heads = ["", "", "whole", "sampled", "named", "exact", "own CPU", "memory"]
    print_table(f"at {RATE} Hz in a guest, where a second is 10⁹ instructions", [heads, *rows])


if __name__ == "__main__":
    in_guest(sys.argv[1:])
