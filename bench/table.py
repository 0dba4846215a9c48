"""Measures building the whole unwind table of libLLVM, beside lightswitch."""

import glob
import subprocess
import time

from measure import ROOT, ROUNDS, found, print_table, spread

# lightswitch's BPF programs read rows of this size. Its index of pages is left out.
PEER_ROW_SIZE = 8


def table() -> None:
    library = min(glob.glob("/usr/lib/*/libLLVM*.so.1"), default=None)
    if not library:
        print("libLLVM is not installed, and is left out")
        return
    tools = found(
        {"emberline": [ROOT / "build/bench-table"], "lightswitch": ["lightswitch", "show-unwind"]}
    )
    times, sizes = {name: [] for name in tools}, {}
    for _ in range(ROUNDS):
        for name, command in tools.items():
            # Each has its whole table before it prints anything.
            start = time.perf_counter()
            with subprocess.Popen([*command, library], stdout=subprocess.PIPE) as process:
                text = process.stdout.read(1)
                times[name].append(1000 * (time.perf_counter() - start))
                if name in sizes:
                    process.kill()
                    continue
                text += process.stdout.read()
                sizes[name] = (
                    int(text) if name == "emberline" else text.count(b"pc:") * PEER_ROW_SIZE
                )
    rows = [
        [name, spread(each, "{:.0f}", " ms"), f"{sizes[name] / 1e6:.2f} MB"]
        for name, each in times.items()
    ]
    print_table(f"the table of {library}, {ROUNDS} rounds", rows)
