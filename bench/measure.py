"""Runs commands side by side, and measures their time and memory."""

import math
import os
import re
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EMBERLINE = ROOT / "build/emberline"
WORKLOADS = ROOT / "tests/workloads"
RECORD = [EMBERLINE, "record", "-o", "bench.ember"]
ROUNDS = int(os.environ.get("ROUNDS", "11"))
Command = Sequence[str | Path]
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# Prints the seconds that its arguments take to run, from inside whatever wraps it.
STOPWATCH = 'a=$(date +%s%N); "$@" >/dev/null 2>&1 && echo $(($(date +%s%N) - a)) > elapsed'


@dataclass
class Timing:
    command: list[float]  # seconds that the command itself took, in each round
    whole: list[float]  # from the start of the tool to its exit


def found(tools: dict[str, Command]) -> dict[str, Command]:
    for name in [
        name for name, command in tools.items() if command and not shutil.which(command[0])
    ]:
        print(f"{name} is not installed, and is left out")
        del tools[name]
    return tools


def output(*command: str | Path) -> str:
    return subprocess.run(
        command, check=True, capture_output=True, text=True, errors="replace"
    ).stdout


def compiled(name: str, *flags: str) -> str:
    """Builds a workload into the current folder."""
    path = f"./{Path(name).name}"
    output("gcc", "-O2", "-g", "-pthread", *flags, WORKLOADS / f"{name}.c", "-o", path)
    return path


def query(sql: str) -> float:
    with closing(sqlite3.connect("bench.ember")) as database:
        return database.execute(sql).fetchone()[0]


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, **QUIET)
    return time.perf_counter() - start


def cpu_of(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, **QUIET)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_tools(tools: dict[str, Command], command: Command, rounds: int) -> dict[str, Timing]:
    """Runs the command under each tool in turn, so that a drifting machine affects all alike."""
    timings = {name: Timing([], []) for name in tools}
    for turn in range(rounds):
        if sys.stderr.isatty():
            print(f"round {turn + 1} of {rounds}", end="\r", file=sys.stderr)
        names = list(tools)
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            timings[name].whole.append(seconds(*tools[name], "sh", "-c", STOPWATCH, "sh", *command))
            timings[name].command.append(int(Path("elapsed").read_text()) / 1e9)
    return timings


def spread(values: Sequence[float], form: str, unit: str = "") -> str:
    """The median, and the quartiles."""
    low, middle, high = map(form.format, statistics.quantiles(values, n=4, method="inclusive"))
    return f"{middle}{unit} ({low} to {high})"


def interval(values: Sequence[float], form: str, unit: str = "") -> str:
    """The median, and the range that has the true one with 95% confidence.

    Each round is above the true median by the toss of a coin, so this needs no model of the noise.
    """
    ordered, count = sorted(values), len(values)
    outside = 0
    while sum(math.comb(count, k) for k in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    low, middle, high = ordered[outside], statistics.median(ordered), ordered[-1 - outside]
    return f"{form.format(middle)}{unit} [{form.format(low)}, {form.format(high)}]"


def added(times: list[float], bare: list[float]) -> str:
    """Each round's ratio to the bare command."""
    percents = [100 * (time / base - 1) for time, base in zip(times, bare, strict=True)]
    return spread(percents, "{:+.1f}", "%")


def bpf_objects(pid: int, key: str) -> list[dict[str, int]]:
    """What the kernel says of each map or program that the process holds."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            fields = dict(re.findall(r"^(\w+):\s+(\d+)$", path.read_text(), re.MULTILINE))
            if key in fields and "memlock" in fields:
                objects[fields[key]] = {name: int(value) for name, value in fields.items()}
    return list(objects.values())


def spool_size(pid: int) -> int:
    """The bytes of the files that the process keeps in memory, which are not resident in it."""
    sizes = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(path).startswith("/memfd:"):
                status = path.stat()
                sizes[status.st_ino] = 512 * status.st_blocks
    return sum(sizes.values())


def memory_of(pid: int) -> int:
    """Resident bytes, plus the BPF maps and files in memory that the process holds."""
    resident = 0
    for mapping in re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text()):
        if "bpf-map" not in mapping.partition("\n")[0] and (
            rss := re.search(r"\nRss: +(\d+)", mapping)
        ):
            resident += 1024 * int(rss[1])

    maps = sum(fields["memlock"] for fields in bpf_objects(pid, "map_id"))
    return resident + maps + spool_size(pid)


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads, from its CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


@dataclass
class Footprint:
    memory: int = 0  # peak bytes
    cpu: float = 0  # seconds


def footprint(*command: str | Path) -> Footprint:
    """Of the tool's own process, in a run of its own, since looking takes time."""
    seen = Footprint()
    with subprocess.Popen(command, **QUIET) as process:
        while process.poll() is None:
            with suppress(OSError):
                seen.cpu = cpu_seconds(process.pid)
                seen.memory = max(seen.memory, memory_of(process.pid))
            time.sleep(0.01)
    return seen


def print_table(title: str, rows: list[list[str]]) -> None:
    print(f"\n{title}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "   ".join(map(str.ljust, row, widths)).rstrip(), flush=True)
