"""Measures emberline beside the bare command and its peers: run.py [BENCHMARK...]"""

import json
import os
import platform
import re
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from measure import (
    EMBERLINE,
    ROUNDS,
    WORKLOADS,
    Command,
    added,
    footprint,
    found,
    output,
    print_table,
    seconds,
    time_tools,
)
from tracing import tracing
from viewing import viewing
from waiting import waiting

RECORD = [EMBERLINE, "record", "-o", "bench.ember"]
PERF = [
    "perf",
    "record",
    "-q",
    "-N",
    "-e",
    "cpu-clock",
    "-F",
    "999",
    "--call-graph",
    "dwarf",
    "-o",
    "perf.data",
]
STRACE = ["strace", "-f", "--seccomp-bpf", "-e", "trace=process", "-o", "/dev/null"]


def query(sql: str) -> float:
    with closing(sqlite3.connect("bench.ember")) as database:
        return database.execute(sql).fetchone()[0]


def our_stacks() -> tuple[int, float]:
    """The samples, and the share of user stacks that reach their root."""
    samples = json.loads(output(EMBERLINE, "report", "bench.ember", "--json"))["samples"]
    return samples["total"], samples["complete"] / (samples["complete"] + samples["incomplete"])


def perf_stacks() -> tuple[int, float]:
    """The same for perf. To be generous, reaching libc's start-up code counts as a root."""
    script = output(
        "perf", "script", "-i", "perf.data", "-F", "ip,sym,dso", "--no-inline", "--max-stack=1024"
    )
    stacks = [block for block in script.split("\n\n") if block.strip()]
    user = [stack for stack in stacks if re.search(r"\((/|\[unknown|\[vdso)", stack)]
    roots = r" (_start|_dl_start_user|__libc_start_\S*|_*(GI___)?clone3?) "
    return len(stacks), sum(bool(re.search(roots, stack)) for stack in user) / max(len(user), 1)


def compare_profilers(
    title: str, command: Command, rounds: int, reset: Callable[[], object] = lambda: None
) -> None:
    tools = found({"bare": [], "emberline": [*RECORD, "--"], "perf": [*PERF, "--"]})
    timings = time_tools(tools, command, rounds, reset)
    bare = timings.pop("bare")
    rows = [
        [
            "",
            "stacks whole",
            "CPU time sampled",
            "command's time",
            "start to exit",
            "own CPU",
            "memory",
            "file",
        ]
    ]
    for name, timing in timings.items():
        reset()
        own = footprint(*tools[name], *command)
        samples, whole = our_stacks() if name == "emberline" else perf_stacks()
        cpu_seconds = query("SELECT sum(user_ns + system_ns) / 1e9 FROM processes")
        size = Path("bench.ember" if name == "emberline" else "perf.data").stat().st_size
        rows.append(
            [
                name,
                f"{whole:.2%} of {samples:,}",
                f"{samples / 999 / cpu_seconds:.0%}",
                added(timing.command, bare.command),
                added(timing.whole, bare.whole),
                f"{own.cpu:.2f} s",
                f"{own.memory / 1e6:.0f} MB",
                f"{size / 1e6:.2f} MB",
            ]
        )
    print_table(f"{title}: {statistics.median(bare.command):.2f} s bare, {rounds} rounds", rows)


def build() -> None:
    output(WORKLOADS / "make-project", "project", "60")

    def clean() -> None:
        for path in Path("project").glob("*.o"):
            path.unlink()

    compare_profilers(
        "gcc build of 60 files, make -j2", ["make", "-C", "project", "-j2"], ROUNDS, clean
    )


def storm() -> None:
    compare_profilers("storm 2000", [WORKLOADS / "storm", "2000"], ROUNDS)


def openssl() -> None:
    command = [
        "openssl",
        "speed",
        "-seconds",
        "1",
        "-bytes",
        "1024",
        "sha256",
        "rsa2048",
    ]
    compare_profilers("openssl speed, which runs for a fixed time", command, 3)


def lifecycle() -> None:
    tools = found(
        {
            "bare": [],
            "emberline --no-samples": [*RECORD, "--no-samples", "--"],
            "and --no-failed-execs": [*RECORD, "--no-samples", "--no-failed-execs", "--"],
            "strace": STRACE,
        }
    )
    for title, command in [
        ("storm 2000", [WORKLOADS / "storm", "2000"]),
        (
            "a million one-byte reads and writes",
            ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"],
        ),
    ]:
        timings = time_tools(tools, command, ROUNDS)
        bare = timings.pop("bare")
        rows = [
            [name, added(each.command, bare.command), added(each.whole, bare.whole)]
            for name, each in timings.items()
        ]
        title = (
            f"lifecycle alone, {title}: {statistics.median(bare.command):.2f} s bare,"
            f" {ROUNDS} rounds"
        )
        print_table(title, [["", "command's time", "start to exit"], *rows])


def repeat_processes(times: int) -> None:
    """Makes the recorded storm `times` as long, with arguments that all differ."""
    with closing(sqlite3.connect("bench.ember")) as database, database:
        count, span = database.execute("SELECT max(id) - 1, max(end_ns) FROM process").fetchone()
        shifts = {
            "id": count,
            "process_id": count,
            "start_ns": span,
            "end_ns": span,
            "time_ns": span,
        }
        for table, key in [("process", "id"), ("thread", "id"), ("exec", "process_id")]:
            names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            for turn in range(1, times):
                values = [
                    f"{name} + {turn * shifts[name]}" if name in shifts else name for name in names
                ]
                database.execute(
                    f"INSERT INTO {table} SELECT {', '.join(values)} FROM {table}"
                    f" WHERE {key} BETWEEN 2 AND {count + 1}"
                )
        database.execute(
            "UPDATE exec SET argv = json_insert(argv, '$[#]', 'file' || process_id || '.c')"
        )
        database.execute("UPDATE process SET end_ns = ? WHERE id = 1", [span * times])
        database.execute("UPDATE setting SET value = ? WHERE key = 'duration_ns'", [span * times])


def report() -> None:
    memory = [
        footprint(*RECORD, "--no-samples", "--", WORKLOADS / "storm", str(count)).memory
        for count in (10_000, 100_000)
    ]
    rows = [
        [
            "processes",
            "lost",
            "record's memory",
            "report",
            "report --json",
            "report --tree",
            "report's memory",
        ]
    ]
    for times in (1, 10):
        repeat_processes(times)
        command = [EMBERLINE, "report", "bench.ember"]
        taken = [
            statistics.median(seconds(*command, *flag) for _ in range(3 if times == 1 else 1))
            for flag in ([], ["--json"], ["--tree"])
        ]
        rows.append(
            [
                f"{query('SELECT count(*) FROM processes'):,}",
                str(query("SELECT value FROM counters WHERE name = 'events.lost'"))
                if times == 1
                else "",
                f"{memory[1] / 1e6:.0f} MB ({memory[0] / 1e6:.0f} MB for a tenth)"
                if times == 1
                else "",
                *[f"{each:.2f} s" for each in taken],
                f"{footprint(*command).memory / 1e6:.0f} MB",
            ]
        )
    print_table("storm 100000, and the same recording repeated ten times over", rows)


def main() -> None:
    benchmarks = {
        function.__name__: function
        for function in (build, storm, openssl, lifecycle, report, tracing, viewing, waiting)
    }
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(benchmarks)}")
    if os.geteuid() != 0:
        sys.exit("the benchmarks load BPF programs; run: sudo make bench")
    for name in [name for name in os.environ if name.startswith(("SUDO_", "DEBUGINFOD_", "MAKE"))]:
        del os.environ[name]

    print(f"Linux {platform.release()} on {platform.machine()}, {os.cpu_count()} CPUs")
    print("Added time is the median over the rounds, then its quartiles.")
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            benchmarks[name]()


if __name__ == "__main__":
    main()
