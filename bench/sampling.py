"""Measures sampling at 999 Hz beside perf and samply."""

import json
import re
import statistics
import subprocess
from functools import cache
from pathlib import Path

from measure import (
    EMBERLINE,
    RECORD,
    ROOT,
    ROUNDS,
    WORKLOADS,
    Command,
    added,
    compiled,
    footprint,
    found,
    output,
    print_table,
    query,
    seconds,
    spread,
    time_tools,
)

# A process that is exiting or being replaced has no user stack. emberline counts such a sample as
# the kernel's alone, so it must not count against a peer either.
NO_USER_STACK = re.compile(r"\b(do_exit|load_elf_binary)\b")
PERF = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999"]
TOOLS = {
    "bare": [],
    "emberline": [*RECORD, "--"],
    "perf, DWARF": [*PERF, "--call-graph", "dwarf", "-o", "dwarf.data", "--"],
    "perf, frame pointers": [*PERF, "--call-graph", "fp", "-o", "fp.data", "--"],
    "samply": ["samply", "record", "--save-only", "-r", "999", "-o", "samply.json.gz", "--"],
}


@cache
def usable() -> dict[str, Command]:
    tools = found(dict(TOOLS))
    for name, command in list(tools.items()):
        trial = subprocess.run([*command, "/bin/true"], capture_output=True, text=True)
        if trial.returncode:
            print(
                f"{name} does not run here, and is left out: {trial.stderr.strip().splitlines()[0]}"
            )
            del tools[name]
    return tools


def file_of(name: str) -> Path:
    return Path(TOOLS[name][TOOLS[name].index("-o") + 1])


def perf_script(name: str) -> list[str]:
    """Unwinds and names. Folding the result is left out, and so are inlined calls."""
    fields = ["-F", "ip,sym,dso", "--no-inline", "--max-stack=1024"]
    return ["perf", "script", "-i", str(file_of(name)), *fields]


# What turns each tool's file into stacks in text.
READERS = {
    "emberline": [EMBERLINE, "export", "bench.ember", "-f", "folded"],
    "perf, DWARF": perf_script("perf, DWARF"),
}


def stacks_of(name: str) -> tuple[int, str]:
    """The samples, and the share of user stacks that reach their root."""
    if name == "emberline":
        samples = json.loads(output(EMBERLINE, "report", "bench.ember", "--json"))["samples"]
        whole = samples["complete"] / (samples["complete"] + samples["incomplete"])
        return samples["total"], f"{whole:.2%}"
    if name == "samply":
        return 0, "none read"
    stacks = [block for block in output(*perf_script(name)).split("\n\n") if block.strip()]
    return len(stacks), f"{whole_in_perf(stacks):.2%}"


def whole_in_perf(stacks: list[str]) -> float:
    """The share of user stacks that reach a root. To be generous, libc's start-up code counts."""
    user = [stack for stack in stacks if re.search(r"\((/|\[unknown|\[vdso)", stack)]
    user = [stack for stack in user if not NO_USER_STACK.search(stack)]
    roots = r" (_start|_dl_start_user|__libc_start_\S*|_*(GI___)?clone3?) "
    return sum(bool(re.search(roots, stack)) for stack in user) / max(len(user), 1)


def compare(title: str, command: Command, rounds: int) -> None:
    tools = usable()
    timings = time_tools(tools, command, rounds)
    bare = timings.pop("bare")
    rows = [
        ["", "whole", "sampled", "command's time", "start to exit", "own CPU", "memory", "file"]
    ]
    for name, timing in timings.items():
        own = footprint(*tools[name], *command)
        samples, whole = stacks_of(name)
        cpu_seconds = query("SELECT sum(user_ns + system_ns) / 1e9 FROM processes")
        rows.append(
            [
                name,
                f"{whole} of {samples:,}",
                f"{samples / 999 / cpu_seconds:.0%}",
                added(timing.command, bare.command),
                added(timing.whole, bare.whole),
                f"{own.cpu:.2f} s",
                f"{own.memory / 1e6:.0f} MB",
                f"{file_of(name).stat().st_size / 1e6:.2f} MB",
            ]
        )
    print_table(f"{title}: {statistics.median(bare.command):.2f} s bare, {rounds} rounds", rows)


def to_folded(command: Command, rounds: int) -> None:
    """What each tool adds from start to stacks in text, less what that takes it for /bin/true."""
    extra = {name: [] for name in found(dict(READERS))}
    for _ in range(rounds):
        bare = seconds(*command)
        for name, reader in READERS.items():
            fixed, whole = (
                seconds(*TOOLS[name], *each) + seconds(*reader) for each in (["/bin/true"], command)
            )
            extra[name].append(whole - fixed - bare)
    rows = [[name, spread(each, "{:.2f}", " s")] for name, each in extra.items()]
    print_table(f"added from start to stacks in text, less start-up, {rounds} rounds", rows)


def build() -> None:
    output(WORKLOADS / "make-project", "project", "60")
    command = ["make", "-B", "-C", "project", "-j2"]
    compare("gcc build of 60 files, make -j2", command, ROUNDS)
    to_folded(command, ROUNDS)


def storm() -> None:
    compare("storm 2000", [WORKLOADS / "storm", "2000"], ROUNDS)
    pinned = ["taskset", "-c", "0", WORKLOADS / "storm", "2000"]
    compare("the same on one CPU, which is then never idle", pinned, 3)


def clang() -> None:
    source = ROOT / "tests/programs/exceptions.cc"
    compile_it = f"clang++ -std=c++17 -O2 -g -include regex -c {source} -o /dev/null"
    script = f"for i in 1 2 3 4; do {compile_it}; done"
    compare("clang on four C++ files", ["sh", "-c", script], 3)


def openssl() -> None:
    command = ["openssl", "speed", "-seconds", "1", "-bytes", "1024", "sha256", "rsa2048"]
    compare("openssl speed, which runs for a fixed time", command, 2)


def slowdown() -> None:
    tools = found({name: TOOLS[name] for name in ["bare", "emberline", "perf, frame pointers"]})
    command = [compiled("chain", "-fno-omit-frame-pointer"), "1000"]
    timings = time_tools(tools, command, 2 * ROUNDS - 1)
    bare = timings.pop("bare").command
    print_table(
        f"one process with 32 frames: {statistics.median(bare):.2f} s bare, {len(bare)} rounds",
        [[name, added(timing.command, bare)] for name, timing in timings.items()],
    )


def start_up() -> None:
    times = {name: [] for name in usable() if name != "bare"}
    for _ in range(ROUNDS):
        for name, each in times.items():
            each.append(1000 * seconds(*TOOLS[name], "/bin/true"))
    rows = [[name, spread(each, "{:.0f}", " ms")] for name, each in times.items()]
    print_table(f"/bin/true, start to exit, {ROUNDS} rounds", rows)
