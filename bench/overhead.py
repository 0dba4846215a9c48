"""Measures what sampling costs a gcc build, finely enough to tell tools apart by a percent.

A machine's speed drifts by far more than that within a minute. So the build is short, each round
runs it under every tool in a random order, and only runs of one round are compared.
"""

import os
import random
import statistics
from pathlib import Path

from measure import WORKLOADS, Command, cpu_of, interval, output, print_table
from sampling import READERS, TOOLS

ROUNDS = int(os.environ.get("ROUNDS", "201"))
STOPWATCH = 'TIMEFORMAT="%3R %3U %3S"; { time "$@" >/dev/null 2>&1; } 2>elapsed'


def run_once(tool: str, command: Command) -> dict[str, float]:
    total = cpu_of(*TOOLS[tool], "bash", "-c", STOPWATCH, "bash", *command)
    if tool in READERS:
        total += cpu_of(*READERS[tool])
    wall, user, system = map(float, Path("elapsed").read_text().split())
    return {"wall": wall, "cpu": user + system, "all": total}


def overhead() -> None:
    output(WORKLOADS / "make-project", "project", "8")
    command = ["make", "-B", "-C", "project", "-j2"]
    order, rounds = random.Random(1), []
    for _ in range(ROUNDS):
        tools = order.sample(["bare", *READERS], 3)
        rounds.append({tool: run_once(tool, command) for tool in tools})

    def slowdown(tool: str, base: str, measure: str) -> str:
        percents = [100 * (each[tool][measure] / each[base][measure] - 1) for each in rounds]
        return interval(percents, "{:+.1f}", "%")

    # What the tool and its reader use themselves is known without the noise of a second run.
    def own_cpu(each: dict[str, dict[str, float]], tool: str) -> float:
        return each[tool]["all"] - each[tool]["cpu"]

    rows = [["", "the build's time", "its CPU time", "own CPU time, to stacks in text"]]
    for tool in READERS:
        own = interval([own_cpu(each, tool) for each in rounds], "{:.3f}", " s")
        rows.append([tool, slowdown(tool, "bare", "wall"), slowdown(tool, "bare", "cpu"), own])
    ours, theirs = READERS
    ratios = [own_cpu(each, ours) / own_cpu(each, theirs) for each in rounds]
    beside = [slowdown(ours, theirs, measure) for measure in ["wall", "cpu"]]
    rows.append(["emberline beside perf", *beside, interval(ratios, "{:.2f}")])
    bare = statistics.median(each["bare"]["cpu"] for each in rounds)
    print_table(f"gcc build of 8 files, {bare:.2f} s of CPU time, {ROUNDS} rounds", rows)
