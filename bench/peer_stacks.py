"""Reads what each profiler has left in the current folder, and judges its stacks."""

import gzip
import json
import os
import re
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from measure import EMBERLINE, output
from sampling import NO_USER_STACK, whole_in_perf

# The calls under which the programs in tests/programs/runtimes burn CPU.
CHAIN = [rf"(?<![a-z_]){name}(?![a-z])" for name in ["outer", "middle", "inner", "burn"]]


@dataclass
class Stacks:
    samples: int
    whole: float  # the share of those with a user part that reach a root
    folded: Counter[str] = field(default_factory=Counter)

    def share(self, pattern: str) -> float:
        matching = (count for stack, count in self.folded.items() if re.search(pattern, stack))
        return sum(matching) / max(self.samples, 1)

    def named(self) -> float:
        """The share of samples that name any function of the chain."""
        return self.share("|".join(CHAIN))

    def exact(self) -> float:
        """The share that name all of it, in order."""
        return self.share(".*".join(CHAIN))


def parse_folded(text: str) -> Counter[str]:
    folded: Counter[str] = Counter()
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        folded[stack] += int(count)
    return folded


def first_pid() -> int:
    """A job writes its ID here. Lower ones are of the rest of the machine."""
    return int(Path("first").read_text())


def of_emberline() -> Stacks:
    samples = json.loads(output(EMBERLINE, "report", "bench.ember", "--json"))["samples"]
    whole = samples["complete"] / max(samples["complete"] + samples["incomplete"], 1)
    folded = parse_folded(output(EMBERLINE, "export", "bench.ember", "-f", "folded"))
    return Stacks(samples["total"], whole, folded)


def of_perf() -> Stacks:
    fields = ["-F", "pid,ip,sym,dso", "--no-inline", "--max-stack=1024"]
    script = ["perf", "script", "-i", "perf.data", *fields]
    text = subprocess.check_output(script, text=True, errors="replace")
    first = first_pid()
    stacks = [each for each in text.split("\n\n") if each.strip() and int(each.split()[0]) >= first]
    return Stacks(len(stacks), whole_in_perf(stacks))


def of_opentelemetry() -> Stacks:
    """It leaves native frames without names, so a stack is whole unless it says otherwise."""
    samples, first = map(json.loads, Path("otlp.jsonl").read_text().splitlines()), first_pid()
    stacks = [frames for pid, frames in samples if pid >= first]
    user = [frames for frames in stacks if any(kind != "kernel" for kind, _ in frames)]
    user = [frames for frames in user if not NO_USER_STACK.search(str(frames))]
    whole = sum(frames[0][0] != "abort-marker" for frames in user)
    folded = Counter(";".join(name or f"[{kind}]" for kind, name in frames) for frames in stacks)
    return Stacks(len(stacks), whole / max(len(user), 1), folded)


@cache
def roots_of(path: str) -> list[range]:
    """Where a process or a thread begins, as offsets from the first segment of an ELF file."""
    if not os.path.isfile(path):
        return []
    with open(path, "rb") as file:
        header = file.read(4096)
    if not header.startswith(b"\x7fELF"):
        return []
    entry, table, count = struct.unpack_from("<QQ16xH", header, 24)
    segments = (struct.unpack_from("<I12xQ", header, table + 56 * i) for i in range(count))
    entry -= next(address for kind, address in segments if kind == 1)
    roots = [range(entry, entry + 96)]
    if path.endswith("/libc.so.6"):
        build_id = re.findall(r"Build ID: (..)(\w+)", output("readelf", "-n", path))[0]
        symbols = output("nm", "-S", "/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id))
        for start, size in re.findall(r"(\w+) (\w+) \w __clone3?\n", symbols):
            roots.append(range(int(start, 16), int(start, 16) + int(size, 16)))
    return roots


def of_samply() -> Stacks:
    """Its file names only generated code, so a root is known by its address."""
    profile = json.loads(gzip.decompress(Path("samply.json.gz").read_bytes()))
    user, whole, folded = 0, 0, Counter()
    for thread in profile["threads"]:
        samples, stacks, frames = thread["samples"], thread["stackTable"], thread["frameTable"]
        functions = thread["funcTable"]
        for stack, cpu in zip(samples["stack"], samples["threadCPUDelta"], strict=True):
            # It adds samples without CPU time for when a thread is blocked.
            if stack is None or not cpu:
                continue
            names = []
            while stack is not None:
                frame, stack = stacks["frame"][stack], stacks["prefix"][stack]
                names.append(thread["stringArray"][functions["name"][frames["func"][frame]]])
            resource = functions["resource"][frames["func"][frame]]
            library = thread["resourceTable"]["lib"][resource] if resource >= 0 else None
            path = "" if library is None else profile["libs"][library]["path"]
            folded[";".join(reversed(names))] += 1
            user += profile["meta"]["categories"][frames["category"][frame]]["name"] != "Kernel"
            whole += any(frames["address"][frame] in root for root in roots_of(path))
    return Stacks(folded.total(), whole / max(user, 1), folded)
