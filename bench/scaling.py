"""Measures how fast samples are stored, and how time and memory grow with the job."""

import os
import random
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


FUNCTIONS, SITES = 20_000, 6  # the second is the frames in each function


def add_compiler_frames(database: sqlite3.Connection, chance: random.Random) -> None:
    """Most frames have inlined calls, as in optimised C++ with debug information."""
    first = database.execute("SELECT max(id) + 1 FROM string").fetchone()[0]
    names = [f"compiler::Pass{n % 700}::visit{n}(compiler::Node const&)" for n in range(FUNCTIONS)]
    names += [f"/src/compiler/lib/passes/pass{n}.cpp" for n in range(700)]
    database.executemany("INSERT INTO string VALUES (?, ?)", enumerate(names, first))
    database.execute("INSERT INTO object VALUES (1, 'user', 'cc', '/usr/bin/cc', NULL, NULL)")

    def source(function: int) -> list[int]:
        return [first + function, first + FUNCTIONS + function % 700, chance.randrange(1, 3000)]

    for frame in range(1, FUNCTIONS * SITES + 1):
        database.execute(
            "INSERT INTO frame (id, object_id, file_offset, is_return, function_id, file_id, line)"
            " VALUES (?, 1, ?, 1, ?, ?, ?)",
            [frame, 64 * frame, *source((frame - 1) // SITES)],
        )
        for depth in range(chance.choice([0, 0, 0, 1, 1, 2, 2, 4])):
            row = [frame, depth + 1, *source(chance.randrange(FUNCTIONS))]
            database.execute("INSERT INTO inlined VALUES (?, ?, ?, ?, ?)", row)


def compiler_stacks(count: int, chance: random.Random) -> tuple[list[tuple[int, int]], list[int]]:
    """Gives the rows of the stack table, and the ids at which `count` distinct stacks end. Each
    leaves an earlier one a few frames from its end, and goes on along a random call graph."""
    callees = [chance.randrange(FUNCTIONS) for _ in range(FUNCTIONS * SITES + 1)]
    rows, ids, ends, paths = [(0, 0)], {}, {}, [[0]]
    while len(ends) < count:
        path = chance.choice(paths)
        path = path[: max(1, len(path) - chance.randint(1, 12))]
        depth = max(len(path) + 1, round(chance.gauss(35, 4)))
        while len(path) < depth:
            row = (path[-1], SITES * callees[rows[path[-1]][1]] + chance.randint(1, SITES))
            path.append(ids.setdefault(row, len(rows)))
            if path[-1] == len(rows):
                rows.append(row)
        ends[path[-1]] = None
        paths.append(path)
    return rows[1:], list(ends)


def make_compiler_profile(count: int) -> None:
    """Replaces the samples of a recording by one in each of `count` stacks, and as many again in a
    tenth of them."""
    output(*RECORD, "--", "/bin/true")
    chance = random.Random(1)
    rows, ends = compiler_stacks(count, chance)
    ends += chance.choices(ends[: count // 10], k=count)
    with closing(sqlite3.connect("bench.ember")) as database, database:
        for table in ("sample", "stack", "inlined", "frame", "object"):
            database.execute(f"DELETE FROM {table}")
        add_compiler_frames(database, chance)
        database.executemany("INSERT INTO stack VALUES (NULL, nullif(?, 0), ?)", rows)
        database.executemany(
            "INSERT INTO sample SELECT NULL, ?1 * 1000000, 1, name_id, ?2, 0, 1000000,"
            " (SELECT id FROM outcome WHERE name = 'complete'), 1, 0, 1 FROM process WHERE id = 1",
            enumerate(ends),
        )
        span = [len(ends) * 1_000_000]
        database.execute("UPDATE process SET end_ns = ?1, user_ns = ?1", span)
        database.execute("UPDATE thread SET end_ns = ?1, cpu_ns = ?1", span)
        database.execute("UPDATE setting SET value = ? WHERE key = 'duration_ns'", span)


def stacks() -> None:
    rows = [["distinct stacks", "their tree's nodes", "report's CPU", "its memory"]]
    for count in (20_000, 200_000):
        make_compiler_profile(count)
        runs = [footprint(EMBERLINE, "report", "bench.ember") for _ in range(5)]
        rows.append(
            [
                f"{query('SELECT count(DISTINCT stack_id) FROM samples'):,}",
                f"{query('SELECT count(*) FROM stacks'):,}",
                spread([run.cpu for run in runs], "{:.2f}", " s"),
                f"{max(run.memory for run in runs) / 1e6:.0f} MB",
            ]
        )
    print_table("generated stacks like a compiler's, about 35 frames deep, 5 rounds", rows)
