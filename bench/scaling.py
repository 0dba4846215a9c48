"""Measures how fast samples are stored, and how time and memory grow with the job."""

import os
import signal
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from measure import (
    EMBERLINE,
    QUIET,
    RECORD,
    WORKLOADS,
    compiled,
    footprint,
    output,
    print_table,
    query,
    seconds,
    spread,
)

SAMPLES = "SELECT value FROM counters WHERE name = 'samples.total'"
LOST = "SELECT sum(value) FROM counters WHERE name IN ('samples.lost', 'events.lost')"


def replay_once(script: str) -> tuple[float, float]:
    """The second run of the script goes into the ring while the consumer is stopped, and is then
    consumed at once. Gives its samples, and the seconds until all are committed."""
    twice = f"{script}; sleep 2.1; kill -STOP $PPID; {script}; echo; read end"
    command = [*RECORD, "-F", "20000", "--ring-size", "256M", "--", "sh", "-c", twice]
    pipes = {**QUIET, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.readline()
        before = query(SAMPLES)
        with closing(sqlite3.connect("bench.ember")) as database:
            start = time.perf_counter()
            process.send_signal(signal.SIGCONT)
            while database.execute(SAMPLES).fetchone()[0] == before:
                time.sleep(0.002)
            taken = time.perf_counter() - start
            samples = database.execute(SAMPLES).fetchone()[0] - before
    assert not query(LOST), "the ring was too small for the stream"
    return samples, taken


def replay() -> None:
    output(WORKLOADS / "make-project", "project", "60")
    rows = [["stream", "samples", "frames a stack", "stored a second"]]
    for name, script in [
        ("gcc build", "make -sB -C project -j2"),
        ("one chain", f"{compiled('chain')} 2000 & ./chain 2000; wait"),
    ]:
        samples, taken = zip(*[replay_once(script) for _ in range(5)], strict=True)
        depth = query(
            "SELECT avg((SELECT count(*) FROM stack_frames f WHERE f.stack_id = s.stack_id))"
            " FROM samples s WHERE id % 5000 = 0"
        )
        rates = [count / each for count, each in zip(samples, taken, strict=True)]
        rows.append([name, f"{samples[-1]:,}", f"{depth:.0f}", spread(rates, "{:,.0f}")])
    print_table("a stream at 20,000 Hz, held in the ring and then consumed, 5 rounds", rows)


def scaling() -> None:
    output(WORKLOADS / "make-project", "project", "60")
    library = compiled("../programs/library", "-shared", "-fPIC")
    hostile = compiled("hostile")
    jobs = {
        "samples": (999, lambda n: ["-F", n, "--", "make", "-sB", "-C", "project", "-j2"]),
        "processes": (2000, lambda n: ["--", WORKLOADS / "storm", n]),
        "threads": (1000, lambda n: ["--", hostile, "threads", n]),
        "binaries": (200, lambda n: ["--", hostile, "copies", n, library]),
        "mappings": (5000, lambda n: ["--", hostile, "mappings", n]),
    }
    rows = [["", "lost", "record's CPU", "its memory", "file", "report"]]
    for name, (usual, arguments) in jobs.items():
        figures = []
        for count in (usual, 10 * usual):
            own = footprint(*RECORD, *arguments(str(count)))
            command = [EMBERLINE, "report", "bench.ember"]
            size = os.path.getsize("bench.ember")
            reading = min(seconds(*command) for _ in range(3))
            figures.append([own.cpu, own.memory / 1e6, size / 1e6, reading])
            for path in Path().glob("copy-*"):
                path.unlink()
        forms = ["{:.2f} s", "{:.0f} MB", "{:.1f} MB", "{:.2f} s"]
        grown = [
            f"{form.format(large)} (x{large / small:.1f})"
            for form, small, large in zip(forms, *figures, strict=True)
        ]
        unit = "Hz" if name == "samples" else name
        rows.append([f"{10 * usual:,} {unit}", str(query(LOST)), *grown])
    print_table("ten times the usual job, with each figure's ratio to the usual one", rows)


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
