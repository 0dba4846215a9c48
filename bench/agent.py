"""Measures what the agent costs a busy machine, whether it grows, and what its folder holds."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bpf_time import bpf_seconds, bpf_statistics
from measure import (
    EMBERLINE,
    QUIET,
    ROOT,
    WORKLOADS,
    cpu_of,
    cpu_seconds,
    memory_of,
    output,
    print_table,
)

SECONDS = 60
# On a machine with other work, longer intervals get as many samples as usual ones would alone.
INTERVAL = int(os.environ.get("INTERVAL", "10"))
FREQUENCY = 19
REPEAT = ROOT / "build/bench-repeat"
CHURN_MINUTES = int(os.environ.get("MINUTES", "20"))


@contextmanager
def agent_over(script: str, *options: str) -> Iterator[int]:
    """Gives the PID of an agent whose scope is a copy of the script for each CPU."""
    copies = f"for cpu in $(seq $(nproc)); do ({script}) & done; wait"
    with subprocess.Popen(["sh", "-c", copies], start_new_session=True, **QUIET) as work:
        command = [EMBERLINE, "agent", "--dir", "kept", "-p", str(work.pid), *options]
        with subprocess.Popen(command, **QUIET) as process:
            try:
                yield process.pid
            finally:
                process.terminate()
                os.killpg(work.pid, signal.SIGKILL)


def compiling() -> str:
    output(WORKLOADS / "make-project", "project", "20")
    return "while :; do for f in project/*.c; do gcc -O2 -c $f -o /dev/null; done; done"


def agent() -> None:
    rows = [["", "of the machine's CPU", "its process", "BPF programs", "memory"]]
    for name, script in [
        ("openssl speed", "openssl speed -seconds 600 rsa2048"),
        ("gcc, over and over", compiling()),
    ]:
        output("rm", "-rf", "kept")
        with bpf_statistics(), agent_over(script) as pid:
            time.sleep(15)
            before = cpu_seconds(pid), bpf_seconds(pid)
            memory = 0
            for _ in range(SECONDS * 2):
                time.sleep(0.5)
                memory = max(memory, memory_of(pid))
            after = cpu_seconds(pid), bpf_seconds(pid)
        own, bpf = ((b - a) / SECONDS / os.cpu_count() for a, b in zip(before, after, strict=True))
        shares = [f"{share:.3%}" for share in (own + bpf, own, bpf)]
        rows.append([name, *shares, f"{memory / 1e6:.0f} MB"])
    print_table(f"the agent at 19 Hz, with every CPU busy, for {SECONDS} s after 15 s", rows)


def folder() -> None:
    """An hour is as many samples as every CPU gives in one, whatever else the machine is doing.

    The size is of one pack of the real intervals. The time is of a folder that repeats them.
    """
    rows = [
        [
            "",
            "samples an interval",
            "unpacked",
            "packed",
            "1G holds",
            "period",
            "query",
            "export",
            "report",
        ]
    ]
    for name, script, hours in [
        ("openssl speed", "openssl speed -seconds 600 rsa2048", 24),
        ("gcc, over and over", compiling(), 1),
    ]:
        output("rm", "-rf", "kept", "packed", "long")
        output("mkdir", "packed", "long")
        with agent_over(script, "--interval", f"{INTERVAL}s"):
            time.sleep(6 * INTERVAL + 2)
        *files, last = sorted(Path("kept").glob("*.ember"))
        last.unlink()
        samples = int(
            output(EMBERLINE, "query", "kept", "SELECT count(*) FROM samples").split()[-1]
        )
        to_hour = 3600 * FREQUENCY * os.cpu_count() / samples
        output(REPEAT, "kept", "packed", str(len(files)))
        plain, packed = (
            to_hour * sum(path.stat().st_size for path in paths)
            for paths in (files, Path("packed").iterdir())
        )
        output(REPEAT, "kept", "long", str(round(hours * to_hour * len(files))))
        commands = [
            ["query", "long", "SELECT count(*) FROM samples"],
            ["export", "long", "-o", "long.svg"],
            ["report", "long"],
        ]
        rows.append(
            [name, str(samples // len(files))]
            + [f"{size / 1e6:.1f} MB an hour" for size in (plain, packed)]
            + [f"{2**30 / packed / 24:.1f} days", f"{hours} h"]
            + [f"{cpu_of(EMBERLINE, *command):.1f} s" for command in commands]
        )
    print_table("the agent's folder, and the CPU time to read a period of it", rows)


def churn() -> None:
    """Every program is a new file, so that tables, symbols and descriptors must be given back."""
    script = (
        'while :; do f=$(mktemp ./gzip-XXXXXX); cp /bin/gzip "$f"; chmod +x "$f";'
        f' "$f" -c /bin/ls; rm "$f"; {WORKLOADS}/storm 50; done'
    )
    rows = [["minute", "memory", "descriptors"]]
    with agent_over(script) as pid:
        for minute in range(1, CHURN_MINUTES + 1):
            seen = []
            for _ in range(60):
                time.sleep(1)
                seen.append((memory_of(pid), len(os.listdir(f"/proc/{pid}/fd"))))
            if minute in (1, 2) or minute % 5 == 0:
                memory, descriptors = map(max, zip(*seen, strict=True))
                rows.append([str(minute), f"{memory / 1e6:.1f} MB", str(descriptors)])
    print_table("the agent under a storm of processes and new programs: each minute's peak", rows)
