"""Measures the ring's reader on the records of a build that keeps many CPUs busy: see replay.c."""

import statistics

from measure import ROOT, WORKLOADS, output, print_table, query, spread

REPLAY = ROOT / "build/bench-replay"
FREQUENCY = 999
# Each is dealt out among 20 pairs of CPUs, so that these are enough for 256.
BUILDS = 7
ROUNDS = 5
UNMAPPED = (
    "SELECT avg(o.name = '[unknown]') FROM stack s"
    " JOIN frame f ON f.id = s.frame_id JOIN object o ON o.id = f.object_id"
)


def large_machines() -> None:
    output(WORKLOADS / "make-project", "project", "16")
    streams = [f"stream-{number}" for number in range(BUILDS)]
    for stream in streams:
        output(REPLAY, "keep", stream, "make", "-sB", "-C", "project", "-j2")

    times = {cpus: [] for cpus in (16, 64, 256)}
    for _ in range(ROUNDS):
        for cpus, each in times.items():
            records, samples, size, taken = map(float, output(REPLAY, str(cpus), *streams).split())
            each.append(taken)
    assert query(UNMAPPED) < 0.01, "samples were dealt out without their mappings"

    rows = [["CPUs", "records sent a second", "bytes", "stored a second", "of a CPU", "limit"]]
    for cpus, each in times.items():
        duration = samples / FREQUENCY / cpus
        load = statistics.median(each) / duration
        rows.append(
            [
                str(cpus),
                f"{records / duration:,.0f}",
                f"{size / duration / 1e6:.0f} MB",
                spread([records / taken for taken in each], "{:,.0f}"),
                f"{load:.0%}",
                f"{cpus / load:.0f} CPUs",
            ]
        )
    print_table(f"a gcc build with its files, in the reader's CPU time, {ROUNDS} rounds", rows)
