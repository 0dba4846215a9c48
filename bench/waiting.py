"""Measures what --off-cpu adds to a program that does nothing but block."""

import json
import statistics

from measure import (
    EMBERLINE,
    ROUNDS,
    compiled,
    footprint,
    found,
    output,
    print_table,
    spread,
    time_tools,
)

SWITCHES = 200_000
TARGET_RATE = 100_000


def waiting() -> None:
    compare("switches", "of two threads, through a pipe")
    compare("crowd", "round a ring of 400 threads")


def compare(how: str, description: str) -> None:
    # On one CPU, each message is one switch, and none waits for another CPU to wake.
    command = ["taskset", "-c", "0", compiled("waits"), how, str(SWITCHES)]
    perf = ["perf", "record", "-q", "-e", "context-switches", "-c", "1", "--call-graph", "dwarf"]
    tools = found(
        {
            "bare": [],
            "emberline": [EMBERLINE, "record", "-o", "on.ember", "--"],
            "emberline --off-cpu": [EMBERLINE, "record", "--off-cpu", "--"],
            "perf": [*perf, "--"],
        }
    )
    timings = time_tools(tools, command, ROUNDS)
    bare = timings.pop("bare").command
    rows = [["", "added to a switch", f"of a CPU at {TARGET_RATE:,}/s", "switches/s", "own CPU"]]
    for name, timing in timings.items():
        costs = [1e6 * (a - b) / SWITCHES for a, b in zip(timing.command, bare, strict=True)]
        rows.append(
            [
                name,
                spread(costs, "{:.2f}", " us"),
                f"{statistics.median(costs) * TARGET_RATE / 1e4:.0f}%",
                f"{SWITCHES / statistics.median(timing.command):,.0f}",
                f"{footprint(*tools[name], *command).cpu:.2f} s",
            ]
        )
    print_table(f"{SWITCHES:,} context switches {description}, {ROUNDS} rounds", rows)
    counters = json.loads(output(EMBERLINE, "report", "--json"))["counters"]
    print(
        f"  {counters['waits.total']:,} waits, {counters['waits.lost']} lost,"
        f" {counters['wait_stacks.lost']} without a stack"
    )
