"""Measures what recording files adds to a build, and the analysis of a very large one."""

import os
import sqlite3
from contextlib import closing

from measure import (
    EMBERLINE,
    RECORD,
    ROUNDS,
    WORKLOADS,
    added,
    footprint,
    found,
    output,
    print_table,
    query,
    seconds,
    time_tools,
)

STEPS = 100_000

# Each step reads 96 headers and three earlier outputs, and writes one. Eight run at a time.
LARGE_BUILD = f"""
DELETE FROM sample; DELETE FROM memory_reading; DELETE FROM file; DELETE FROM file_access;
CREATE TEMP TABLE n AS
  WITH RECURSIVE up (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM up WHERE i < {STEPS})
  SELECT i, (SELECT max(id) FROM string) AS base FROM up;
CREATE TEMP TABLE k AS SELECT i AS j FROM n WHERE i <= 100;
INSERT INTO string SELECT base + i, '/work/header' || i || '.h' FROM n;
INSERT INTO string SELECT base + {STEPS} + i, '/work/unit' || i || '.o' FROM n;
INSERT INTO file SELECT i, base + i, 1, i, 0, 5, 0 FROM n;
INSERT INTO file SELECT {STEPS} + i, base + {STEPS} + i, 1, {STEPS} + i, 0, 5, 0 FROM n;
INSERT INTO process (id, parent_id, pid, origin, start_ns, end_ns, user_ns, system_ns)
  SELECT i + 1, 1, i, 0, i * 1e7, i * 1e7 + 75e6, 70e6, 0 FROM n;
INSERT INTO thread (id, process_id, tid) SELECT i + 1, i + 1, i FROM n;
UPDATE process SET end_ns = ({STEPS} + 9) * 1e7 WHERE id = 1;
UPDATE setting SET value = ({STEPS} + 9) * 10000000 WHERE key = 'duration_ns';
INSERT INTO file_access
  SELECT i + 1, i * 10000000 + j, j = 100,
    CASE WHEN j = 100 THEN {STEPS} + i
      WHEN j > 96 AND i > 20 THEN {STEPS} + 1 + abs(random() % (i - 15))
      ELSE 1 + abs(random() % (j * j * 10)) END, NULL
  FROM n CROSS JOIN k;
"""


def files() -> None:
    output(WORKLOADS / "make-project", "project", "60")
    command = ["make", "-B", "-C", "project", "-j2"]
    tools = {option: [*RECORD, option, "--"] for option in ("--no-files", "--files")}
    peers = found({"buildprof": ["buildprof", "--no-open", "-o", "bench.buildprof", "--"]})
    timings = time_tools(tools | peers, command, ROUNDS)
    rows = [["", "command's time", "own CPU", "file", "accesses"]]
    for option, tool in tools.items():
        own = footprint(*tool, *command)
        rows.append(
            [
                option,
                added(timings[option].command, timings["--no-files"].command),
                f"{own.cpu:.2f} s",
                f"{os.path.getsize('bench.ember') / 1e6:.2f} MB",
                f"{query('SELECT count(*) FROM file_accesses'):,}",
            ]
        )
    for name in peers:
        rows.append([name, added(timings[name].command, timings["--no-files"].command), "", "", ""])
    print_table(f"gcc build of 60 files, make -j2, {ROUNDS} rounds", rows)

    output(*RECORD, "--", "/bin/true")
    with closing(sqlite3.connect("bench.ember")) as database:
        database.executescript(LARGE_BUILD)
    report = [EMBERLINE, "report", "bench.ember"]
    taken, memory = min(seconds(*report) for _ in range(2)), footprint(*report).memory
    print_table(
        f"{STEPS:,} steps with 100 accesses each",
        [["report", "its memory"], [f"{taken:.1f} s", f"{memory / 1e6:.0f} MB"]],
    )
