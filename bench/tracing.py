"""Measures `trace` beside bpftrace and strace."""

import json
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from measure import (
    EMBERLINE,
    ROUNDS,
    Command,
    compiled,
    footprint,
    found,
    print_table,
    seconds,
    spread,
)

TRACE = [EMBERLINE, "trace", "--json", "-o", "log"]
FUNCTION = "uprobe:./calls[measure]"
MARK = "usdt:./calls[calls:mark]"
AT_ENTRY = 'uprobe:./calls:measure { printf("%d %s %d\\n", tid, str(arg0), arg1); }'
AT_MARK = AT_ENTRY.replace("uprobe:./calls:measure", "usdt:./calls:calls:mark")
AT_RETURN = (
    "uprobe:./calls:measure { @text[tid] = str(arg0); @number[tid] = arg1; @start[tid] = nsecs; }"
    ' uretprobe:./calls:measure { printf("%d %s %d %d %d\\n", tid, @text[tid], @number[tid],'
    " retval, nsecs - @start[tid]); delete(@text[tid]); delete(@number[tid]);"
    " delete(@start[tid]); }"
)


def ours(spec: str, *arguments: str) -> Command:
    return [*TRACE, *spec.split(), "--", "./calls", *arguments]


def bpftrace(program: str, *arguments: str) -> Command:
    return ["bpftrace", "-o", "log", "-e", program, "-c", " ".join(["./calls", *arguments])]


def strace(*arguments: str) -> Command:
    return ["strace", "-f", "--seccomp-bpf", "-e", "openat", "-o", "log", "./calls", *arguments]


def lines_with(text: str) -> int:
    with open("log") as log:
        return sum(text in line for line in log)


def printed(kind: str) -> int:
    return lines_with("header.h" if kind == "openat" else kind)


def counted(_kind: str) -> int:
    """The sum of the counts in the log, whichever tool wrote it."""
    log = Path("log").read_text()
    if log.startswith("{"):
        return sum(json.loads(line)["count"] for line in log.splitlines())
    return sum(map(int, re.findall(r"^@\[.*]: (\d+)$", log, re.MULTILINE)))


def start_up() -> None:
    tools = found(
        {
            "emberline, uprobe": ours(FUNCTION, "function", "1"),
            "emberline, uprobe with stack": ours(f"{FUNCTION}:text,stack", "function", "1"),
            "emberline, syscall": ours("syscall:openat", "openat", "1"),
            "bpftrace, uprobe": bpftrace(AT_RETURN, "function", "1"),
            "strace": strace("openat", "1"),
        }
    )
    rounds = [{name: seconds(*command) for name, command in tools.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(each[name] for each in rounds) for name in tools}
    peer = times.get("bpftrace, uprobe")
    rows = [
        [
            name,
            f"{times[name] * 1000:.0f} ms",
            f"{times[name] / peer:.2f}" if peer else "",
            f"{footprint(*command).memory / 1e6:.0f} MB",
        ]
        for name, command in tools.items()
    ]
    heading = ["", "start to exit", "of bpftrace's", "memory"]
    print_table(f"tracing one call, {ROUNDS} rounds", [heading, *rows])


def cost_of_each(
    title: str, kind: str, count: int, tools: dict[str, Command], seen: Callable[[str], int]
) -> None:
    """What each tool adds to a call, as the calling program sees it. The last tool is the peer."""
    tools = found({"bare": ["./calls", kind, str(count)], **tools})
    times: dict[str, list[float]] = {name: [] for name in tools}
    cpus: dict[str, list[float]] = {name: [] for name in tools}
    least_seen = dict.fromkeys(tools, count)
    for _ in range(ROUNDS):
        for name, command in tools.items():
            seconds(*command)
            times[name].append(float(Path("elapsed").read_text()) / 1000)
            cpus[name].append(float(Path("cpu").read_text()) / 1000)
            if name != "bare":
                least_seen[name] = min(least_seen[name], seen(kind))

    def cells(costs: dict[str, list[float]], name: str) -> list[str]:
        bare, peer = (statistics.median(costs[each]) for each in ["bare", list(tools)[-1]])
        added = [cost - bare for cost in costs[name]]
        return [spread(added, "{:.2f}", " us"), f"{statistics.median(added) / (peer - bare):.2f}"]

    rows = [
        [name, *cells(times, name), *cells(cpus, name), f"{least_seen[name] / count:.1%}"]
        for name in list(tools)[1:]
    ]
    heading = ["", "added to each", "ratio", "the caller's CPU", "ratio", "seen, at worst"]
    print_table(f"{title}: {count:,} in a row, {ROUNDS} rounds", [heading, *rows])


def throughput() -> None:
    rows = [["", "asked for, a second", "made", "written", "own CPU", "memory"]]
    markers = {"openat": "header.h", "close": str(2**32 - 12345)}
    for call, rate in [("openat", 200_000), ("close", 200_000), ("close", 400_000)]:
        count = 5 * rate
        own = footprint(*ours(f"syscall:{call}", call, str(count), str(rate)))
        rows.append(
            [
                call,
                f"{rate:,}",
                f"{1e9 / float(Path('elapsed').read_text()):,.0f}",
                f"{lines_with(markers[call]):,} of {count:,}",
                f"{own.cpu:.2f} s",
                f"{own.memory / 1e6:.0f} MB",
            ]
        )
    print_table("system calls with every parameter, as JSON to a file, for five seconds", rows)


def beside_bpftrace() -> None:
    compiled("calls")
    start_up()
    count = 30_000
    by_key = "uprobe:./calls:measure { @[str(arg0), arg1] = count(); }"
    for title, kind, spec, program, seen in [
        (
            "a function's string and integer",
            "function",
            f"{FUNCTION}:text,number",
            AT_ENTRY,
            printed,
        ),
        ("the same, with its result and duration", "function", FUNCTION, AT_RETURN, printed),
        (
            "counting by the two, in 1,000 keys",
            "function",
            f"{FUNCTION} --by text,number",
            by_key,
            counted,
        ),
        ("a USDT probe's string and integer", "mark", f"{MARK}:arg0/s,arg1", AT_MARK, printed),
    ]:
        calls = [kind, str(count)]
        tools = {"emberline": ours(spec, *calls), "bpftrace": bpftrace(program, *calls)}
        cost_of_each(title, kind, count, tools, seen)


def tracing() -> None:
    beside_bpftrace()
    count = 25_000
    calls = ["openat", str(count)]
    tools = {"emberline": ours("syscall:openat", *calls), "strace": strace(*calls)}
    cost_of_each("openat with every parameter", "openat", count, tools, printed)
    throughput()
