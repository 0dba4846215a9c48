"""Measures the time in BPF for one sample: of 32 frames, beside a walk of their frame pointers,
and of a gcc build. lightswitch watches the whole machine, so it is compared in a guest, where this
file is the program."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from bpf_time import bpf_seconds, bpf_statistics, held_open, sampler_runs
from measure import (
    EMBERLINE,
    QUIET,
    ROOT,
    WORKLOADS,
    Command,
    compiled,
    output,
    print_table,
    query,
    spread,
)

GUEST = "x86-6.12"
FRAME_POINTERS = [sys.executable, "-B", Path(__file__).with_name("frame_pointers.py")]


def nanoseconds_for_each(tool: Command, option: str, warm_up: int, spans: int = 5) -> list[float]:
    """Every CPU runs the chain, so that every tick is a whole sample."""
    with ExitStack() as stack:

        def start(*command: str | Path) -> subprocess.Popen:
            process = stack.enter_context(subprocess.Popen(command, **QUIET))
            stack.callback(process.kill)
            return process

        cpus = os.sched_getaffinity(0)
        pids = [start("taskset", "-c", str(cpu), "./chain", "9999999").pid for cpu in cpus]
        time.sleep(1)
        stack.enter_context(bpf_statistics())
        process = start(*tool, *[f"{option}={each}" for each in pids])
        pid = process.pid
        while not sampler_runs(pid)[0]:
            assert process.poll() is None, f"{tool[0]} has stopped"
            time.sleep(0.5)
        time.sleep(warm_up)
        costs = []
        for _ in range(spans):
            before = sampler_runs(pid)
            time.sleep(2)
            runs, taken = (b - a for a, b in zip(before, sampler_runs(pid), strict=True))
            costs.append(taken / runs)
        return costs


def in_guest() -> None:
    # An emulated CPU may be put aside for another in the middle of a sample.
    Path("/sys/devices/system/cpu/cpu1/online").write_text("0")
    os.sched_setaffinity(0, [0])
    output("mount", "-t", "debugfs", "debugfs", "/sys/kernel/debug")
    os.chdir("/")
    for name, tool, option in [
        ("emberline", ["/emberline/build/emberline", "record", "-F", "97"], "--pid"),
        ("lightswitch", ["/lightswitch", "--sample-freq", "97", "--sender", "none"], "--pids"),
    ]:
        costs = [each / 1000 for each in nanoseconds_for_each(tool, option, 20)]
        print(f"cost of {name}: {spread(costs, '{:.0f}', ' us')}", flush=True)


def beside_frame_pointers() -> list[list[str]]:
    tools = {"emberline": [EMBERLINE, "record"], "frame pointers": FRAME_POINTERS}
    costs = {name: [] for name in tools}
    for _ in range(5):
        for name, tool in tools.items():
            costs[name] += [each / 1000 for each in nanoseconds_for_each(tool, "--pid", 1, 1)]
    return [[name, "here", spread(each, "{:.2f}", " us")] for name, each in costs.items()]


def of_a_build() -> None:
    """A compiler leaves little of the unwinder in the processor's caches, and its stacks vary."""
    output(WORKLOADS / "make-project", "project", "60")
    costs, shares = [], []
    for _ in range(5):
        with bpf_statistics(), held_open(f"make -B -C project -j{os.cpu_count()}") as pid:
            in_sampler, in_all = sampler_runs(pid)[1], bpf_seconds(pid)
        costs.append(in_sampler / query("SELECT count(*) FROM samples") / 1000)
        shares.append(100 * in_all / query("SELECT sum(user_ns + system_ns) / 1e9 FROM processes"))
    rows = [
        ["one sample", spread(costs, "{:.2f}", " us")],
        ["all programs, of the build's CPU time", spread(shares, "{:.2f}", "%")],
    ]
    print_table("in BPF for the gcc build, 5 rounds", rows)


def sample_cost() -> None:
    of_a_build()
    chain = compiled("chain", "-fno-omit-frame-pointer")
    rows = beside_frame_pointers()
    if peer := shutil.which("lightswitch"):
        sys.path.append(str(ROOT / "tests/vm"))
        from guest import KERNELS, boot, kernel_of
        from image import pack

        files = [peer, chain, *Path(__file__).parent.glob("*.py")]
        image = pack(KERNELS[GUEST][0])
        text, _ = boot(GUEST, kernel_of(GUEST), image, ["/sample_cost.py"], 600, files)
        results = re.findall(r"cost of (\w+): (.*)", text)
        assert len(results) == 2, text
        rows += [[name, "emulated", cost] for name, cost in results]
    else:
        print("lightswitch is not installed, and is left out")
    print_table("in BPF for one sample of 32 frames, over 5 spans of 2 s", rows)


if __name__ == "__main__":
    in_guest()
