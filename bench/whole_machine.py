"""Compares stacks with perf at its best, sampling every CPU with a large copy of the stack, and
with samply. Those need a machine of their own, so this file is also the program of a guest.

An emulator is many times slower, so the rate is lowered until a process of the storm lasts half a
period, as it does at 999 Hz on real hardware.
"""

import gzip
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

from measure import EMBERLINE, RECORD, ROOT, WORKLOADS, Command, output, print_table, seconds
from sampling import whole_in_perf

GUEST = "x86-6.1"
PACKAGES = ["clang", "gcc", "libc6-dbg", "linux-perf"]
UNUSED = re.compile(r"^usr/(include|share)/|\.a$|/gconv/|/lto1$|/lib(a|t|l|hwa|ub)san|/libclang-\d")
STOPWATCH = 'echo $$ >first; TIMEFORMAT="%3U %3S"; { time sh -c "$0" >/dev/null; } 2>elapsed'
JOBS = {
    "storm": f"{WORKLOADS}/storm 600",
    "gcc": "for i in $(seq 8); do gcc -O2 -c /unit.i -o /dev/null; done",
    "clang": "clang++-14 -std=c++17 -O2 -g -c /exceptions.ii -o /dev/null",
}
# perf's largest copy of a stack.
LARGE = ["--call-graph", "dwarf,65528", "-m", "4096"]


def of_emberline() -> tuple[int, float]:
    samples = json.loads(output(EMBERLINE, "report", "bench.ember", "--json"))["samples"]
    return samples["total"], samples["complete"] / (samples["complete"] + samples["incomplete"])


def of_perf() -> tuple[int, float]:
    fields = ["-F", "pid,ip,sym,dso", "--no-inline", "--max-stack=1024"]
    script = ["perf", "script", "-i", "perf.data", *fields]
    text = subprocess.check_output(script, text=True, errors="replace")
    first = int(Path("first").read_text())
    stacks = [each for each in text.split("\n\n") if each.strip() and int(each.split()[0]) >= first]
    return len(stacks), whole_in_perf(stacks)


@cache
def entry_point(path: str) -> int:
    """As an offset from the first segment of an ELF file."""
    with open(path, "rb") as file:
        header = file.read(4096)
    entry, table, count = struct.unpack_from("<QQ16xH", header, 24)
    segments = (struct.unpack_from("<I12xQ", header, table + 56 * i) for i in range(count))
    return entry - next(address for kind, address in segments if kind == 1)


def of_samply() -> tuple[int, float]:
    """Its file has no names, so a stack is whole if it begins near a file's entry point."""
    profile = json.loads(gzip.decompress(Path("samply.json.gz").read_bytes()))
    total, user, whole = 0, 0, 0
    for thread in profile["threads"]:
        samples, stacks, frames = thread["samples"], thread["stackTable"], thread["frameTable"]
        for stack, cpu in zip(samples["stack"], samples["threadCPUDelta"], strict=True):
            # It adds samples without CPU time for when a thread is blocked.
            if stack is None or not cpu:
                continue
            while stacks["prefix"][stack] is not None:
                stack = stacks["prefix"][stack]
            frame = stacks["frame"][stack]
            resource = thread["funcTable"]["resource"][frames["func"][frame]]
            library = thread["resourceTable"]["lib"][resource] if resource >= 0 else None
            path = "" if library is None else profile["libs"][library]["path"]
            total += 1
            user += profile["meta"]["categories"][frames["category"][frame]]["name"] != "Kernel"
            whole += os.path.isfile(path) and 0 <= frames["address"][frame] - entry_point(path) < 96
    return total, whole / max(user, 1)


def in_guest() -> None:
    os.chdir("/tmp")
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("-1")
    rate = str(round(0.5 / (seconds(WORKLOADS / "storm", "200") / 200)))
    perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", rate, "-o", "perf.data"]
    tools: dict[str, Command] = {
        "emberline": [*RECORD, "-F", rate],
        "perf": [*perf, "--call-graph", "dwarf"],
        "perf -a": [*perf, "-a", "--call-graph", "dwarf"],
        "perf -a, 64 KiB": [*perf, "-a", *LARGE],
    }
    if os.path.exists("/samply"):
        tools["samply"] = ["/samply", "record", "--save-only", "-r", rate, "-o", "samply.json.gz"]
    results = {
        "emberline": ("bench.ember", of_emberline),
        "perf": ("perf.data", of_perf),
        "samply": ("samply.json.gz", of_samply),
    }
    for job, script in JOBS.items():
        for name, tool in tools.items():
            file, read = results[name.split()[0]]
            output(*tool, "--", "bash", "-c", STOPWATCH, script)
            cpu = sum(map(float, Path("elapsed").read_text().split()))
            samples, whole = read()
            size = Path(file).stat().st_size / 1e6
            row = [f"{job} at {rate} Hz", name, f"{whole:.1%} of {samples:,}"]
            row += [f"{samples / int(rate) / cpu:.0%}", f"{size:.1f} MB"]
            print("row:", json.dumps(row), flush=True)
            Path(file).unlink()


def whole_machine() -> None:
    sys.path.append(str(ROOT / "tests/vm"))
    from guest import KERNELS, boot, kernel_of
    from image import CACHE, DEBIAN_NAMES, archive, pack
    from packages import fetch_system

    output(WORKLOADS / "make-project", "project", "1")
    output("gcc", "-E", "project/unit1.c", "-o", "unit.i")
    source = ROOT / "tests/programs/exceptions.cc"
    output("clang++", "-std=c++17", "-E", "-include", "regex", source, "-o", "exceptions.ii")
    shutil.copytree(ROOT / "bench", "emberline/bench")
    files = ["unit.i", "exceptions.ii", "emberline"]
    if samply := shutil.which("samply"):
        files.append(samply)
    else:
        print("samply is not installed, and is left out")

    architecture = KERNELS[GUEST][0]
    image = shutil.copy(pack(architecture), "image.cpio")
    with open(image, "ab") as out:
        archive(fetch_system(CACHE, DEBIAN_NAMES[architecture], PACKAGES, "peers"), out, UNUSED)
    arguments = ["bench/whole_machine.py"]
    text, _ = boot(GUEST, kernel_of(GUEST), image, arguments, 3600, files, memory="4G")
    rows = [json.loads(row) for row in re.findall(r"row: (.*\])", text)]
    assert len(rows) == len(JOBS) * (5 if samply else 4), text
    print_table("in an emulated guest", [["", "", "whole", "sampled", "file"], *rows])


if __name__ == "__main__":
    in_guest()
