"""Measures the time in BPF for one sample of 32 frames. lightswitch watches the whole machine, so
the two are compared in a guest, where this file is the program."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from bpf_time import bpf_statistics, sampler_runs
from measure import EMBERLINE, QUIET, ROOT, Command, compiled, output, print_table, spread

GUEST = "x86-6.12"


def nanoseconds_for_each(tool: Command, option: str, warm_up: int) -> list[float]:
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
        for _ in range(5):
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


def sample_cost() -> None:
    chain = compiled("chain")
    costs = [each / 1000 for each in nanoseconds_for_each([EMBERLINE, "record"], "--pid", 1)]
    rows = [["emberline", "here", spread(costs, "{:.2f}", " us")]]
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
