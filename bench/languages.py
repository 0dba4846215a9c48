"""Compares Java's stacks and cost with async-profiler, and Python's with py-spy.

ASYNC_PROFILER is the path of libasyncProfiler.so, which is not a program for PATH.
"""

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from measure import RECORD, ROOT, ROUNDS, Command, cpu_of, found, interval, output, print_table
from peer_stacks import Stacks, of_emberline, parse_folded

PROGRAMS = ROOT / "tests/programs/runtimes"
RATES = [99, 999]
# How each peer shows a stack that it could not finish. py-spy marks none, so for it that is a stack
# which begins with neither the main module nor an import.
BROKEN_JAVA = r"\[?(break_|unknown|not_walkable)\w*\]?(;|$)"
BROKEN_PYTHON = r"(?!.*(<module>|_run_module_as_main|_find_and_load)).*\.py:"
Tools = Callable[[list[str]], dict[str, Command]]


def under_emberline(command: list[str]) -> dict[str, Command]:
    return {f"emberline, {rate} Hz": [*RECORD, "-F", str(rate), "--", *command] for rate in RATES}


def java_tools(command: list[str]) -> dict[str, Command]:
    tools = under_emberline(command)
    if library := os.environ.get("ASYNC_PROFILER"):
        for rate in RATES:
            options = f"start,event=cpu,interval={10**9 // rate},collapsed,file=peer.folded"
            agent = f"-agentpath:{library}={options}"
            tools[f"async-profiler, {rate} Hz"] = [command[0], agent, *command[1:]]
    return tools


def python_tools(command: list[str]) -> dict[str, Command]:
    tools = under_emberline(command)
    for name, rate in [*(("py-spy", rate) for rate in RATES), ("py-spy --native", 99)]:
        spy = ["py-spy", "record", *name.split()[1:], "-r", str(rate), "-f", "raw"]
        # It can fail after writing its file, when it finds that the command has gone.
        script = 'rm -f peer.folded; "$@"; test -s peer.folded'
        tools[f"{name}, {rate} Hz"] = ["sh", "-c", script, "sh", *spy, "-o", "peer.folded", "--"]
        tools[f"{name}, {rate} Hz"] += command
    return tools if found({"py-spy": ["py-spy"]}) else under_emberline(command)


def stacks_of(name: str, broken: str) -> Stacks:
    if name.startswith("emberline"):
        return of_emberline()
    folded = parse_folded(Path("peer.folded").read_text())
    whole = sum(count for stack, count in folded.items() if not re.match(broken, stack))
    return Stacks(folded.total(), whole / folded.total(), folded)


def compare(title: str, tools_for: Tools, work: list[str], broken: str) -> None:
    tools = {"bare": work, **tools_for(work)}
    times: dict[str, list[float]] = {name: [] for name in tools}
    samples, whole = Counter(), Counter()
    names = list(tools)
    for turn in range(ROUNDS):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            times[name].append(cpu_of(*tools[name]))
            if name != "bare":
                stacks = stacks_of(name, broken)
                samples[name] += stacks.samples
                whole[name] += stacks.whole * stacks.samples

    rows = [["", "whole", "CPU time added"]]
    for name in names[1:]:
        added = [time - bare for time, bare in zip(times[name], times["bare"], strict=True)]
        share = f"{whole[name] / samples[name]:.2%} of {samples[name]:,}"
        rows.append([name, share, interval(added, "{:+.2f}", " s")])
    print_table(f"{title}: {interval(times['bare'], '{:.2f}', ' s')} of CPU time", rows)


def check_calls(tools_for: Tools, shapes: list[str], broken: str) -> None:
    """Of a program whose calls are known beforehand."""
    rows = [["", "exact"]]
    for name, command in tools_for(shapes).items():
        output(*command)
        stacks = stacks_of(name, broken)
        rows.append([name, f"{stacks.exact():.1%} of {stacks.samples:,}"])
    print_table(" ".join(Path(word).name for word in shapes), rows)


def languages() -> None:
    if "ASYNC_PROFILER" not in os.environ:
        print("ASYNC_PROFILER is not set, so async-profiler is left out")
    sources = [str(PROGRAMS / name) for name in ["Managed.java", "Shapes.java"]]
    javac = ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-d", ".", *sources]
    compare("javac", java_tools, javac, BROKEN_JAVA)
    # With the serial collector a counted loop has no safepoint, so HotSpot does not describe it.
    for collector in ["-XX:+UseG1GC", "-XX:+UseSerialGC"]:
        check_calls(java_tools, ["java", collector, "Shapes", "1000"], BROKEN_JAVA)

    python, library = "/usr/bin/python3", Path(os.__file__).parent
    tabnanny = [python, "-m", "tabnanny", *(str(library / name) for name in ["asyncio", "email"])]
    shapes = [python, str(PROGRAMS / "shapes.py"), "plain", "1000"]
    compare("tabnanny", python_tools, tabnanny, BROKEN_PYTHON)
    check_calls(python_tools, shapes, BROKEN_PYTHON)
