"""Measures all the CPU time that a tool adds, from its start until the stacks are in text."""

from measure import ROUNDS, WORKLOADS, cpu_of, found, output, print_table, spread
from sampling import READERS, TOOLS

PEER = "perf, DWARF"
# The files of a build of about a second on two CPUs, and of one ten times as long.
SIZES = (16, 160)


def to_text() -> None:
    readers = found(dict(READERS))
    for files in SIZES:
        output(WORKLOADS / "make-project", f"project-{files}", str(files))
        command = ["make", "-sB", "-C", f"project-{files}", "-j2"]
        bare, extra = [], {name: [] for name in readers}
        for _ in range(ROUNDS):
            bare.append(cpu_of(*command))
            for name, reader in readers.items():
                extra[name].append(cpu_of(*TOOLS[name], *command) + cpu_of(*reader) - bare[-1])
        rows = [[name, spread(each, "{:.2f}", " s")] for name, each in extra.items()]
        if PEER in extra:
            ratios = [ours / peers for ours, peers in zip(*extra.values(), strict=True)]
            rows.append(["ratio", spread(ratios, "{:.2f}")])
        title = f"CPU time added to a gcc build of {spread(bare, '{:.1f}', ' s')}, {ROUNDS} rounds"
        print_table(title, rows)
