"""Measures what following processes costs, without samples."""

import statistics

from bpf_time import held_open
from measure import (
    RECORD,
    ROUNDS,
    WORKLOADS,
    added,
    compiled,
    found,
    output,
    print_table,
    spread,
    time_tools,
)

NO_CALLS = ["--no-files", "--no-failed-execs"]
STRACE = ["strace", "-f", "--seccomp-bpf", "-e", "trace=process", "-o", "/dev/null"]


def bystander() -> None:
    """What a recording with its defaults costs a process that is not in it."""
    program = compiled("cheapest_call")
    bare, beside = [], []
    for _ in range(ROUNDS):
        bare.append(float(output(program)))
        with held_open("true"):
            beside.append(float(output(program)))
    rows = [
        ["alone", spread(bare, "{:.0f}", " ns"), ""],
        ["beside a recording", spread(beside, "{:.0f}", " ns"), added(beside, bare)],
    ]
    print_table(f"a bystander's getppid(), {ROUNDS} rounds", rows)


def lifecycle() -> None:
    bystander()
    tools = found(
        {
            "bare": [],
            "emberline --no-samples": [*RECORD, "--no-samples", "--"],
            "and " + " ".join(NO_CALLS): [*RECORD, "--no-samples", *NO_CALLS, "--"],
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
