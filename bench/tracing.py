"""Measures `trace` beside bpftrace and strace."""

import statistics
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
AT_ENTRY = 'uprobe:./calls:measure { printf("%d %s %d\\n", tid, str(arg0), arg1); }'
AT_RETURN = (
    "uprobe:./calls:measure { @text[tid] = str(arg0); @number[tid] = arg1; @start[tid] = nsecs; }"
    ' uretprobe:./calls:measure { printf("%d %s %d %d %d\\n", tid, @text[tid], @number[tid],'
    " retval, nsecs - @start[tid]); delete(@text[tid]); delete(@number[tid]);"
    " delete(@start[tid]); }"
)


def ours(spec: str, *arguments: str) -> Command:
    return [*TRACE, spec, "--", "./calls", *arguments]


def bpftrace(program: str, *arguments: str) -> Command:
    return ["bpftrace", "-o", "log", "-e", program, "-c", " ".join(["./calls", *arguments])]


def strace(*arguments: str) -> Command:
    return ["strace", "-f", "--seccomp-bpf", "-e", "openat", "-o", "log", "./calls", *arguments]


def lines_with(text: str) -> int:
    with open("log") as log:
        return sum(text in line for line in log)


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


def cost_of_each(title: str, kind: str, count: int, tools: dict[str, Command]) -> None:
    """What each tool adds to a call, as the calling program sees it."""
    tools = found({"bare": ["./calls", kind, str(count)], **tools})
    costs: dict[str, list[float]] = {name: [] for name in tools}
    printed = dict.fromkeys(tools, count)
    for _ in range(ROUNDS):
        for name, command in tools.items():
            seconds(*command)
            costs[name].append(float(Path("elapsed").read_text()))
            if name != "bare":
                marker = "function" if kind == "function" else "header.h"
                printed[name] = min(printed[name], lines_with(marker))
    bare = statistics.median(costs.pop("bare"))
    rows = [
        [
            name,
            spread([(cost - bare) / 1000 for cost in each], "{:.2f}", " us"),
            f"{printed[name] / count:.1%}",
        ]
        for name, each in costs.items()
    ]
    heading = ["", "added to each", "printed, at worst"]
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


def tracing() -> None:
    compiled("calls")
    start_up()
    count = 50_000
    calls = ["function", str(count)]
    for title, spec, program in [
        ("a function's string and integer", f"{FUNCTION}:text,number", AT_ENTRY),
        ("the same, with its result and duration", FUNCTION, AT_RETURN),
    ]:
        tools = {"emberline": ours(spec, *calls), "bpftrace": bpftrace(program, *calls)}
        cost_of_each(title, "function", count, tools)
    calls = ["openat", str(count // 2)]
    tools = {"emberline": ours("syscall:openat", *calls), "strace": strace(*calls)}
    cost_of_each("openat with every parameter", "openat", count // 2, tools)
    throughput()
