"""Measures what following processes costs, without samples."""

import statistics

from measure import RECORD, ROUNDS, WORKLOADS, added, found, print_table, time_tools

STRACE = ["strace", "-f", "--seccomp-bpf", "-e", "trace=process", "-o", "/dev/null"]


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
