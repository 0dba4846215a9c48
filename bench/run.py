"""Measures emberline beside the bare command and its peers: run.py [BENCHMARK...]"""

import os
import platform
import sys
import tempfile

from builds import files
from flight import flight
from languages import languages
from large_machines import large_machines
from lifecycle import lifecycle
from overhead import overhead
from sample_cost import sample_cost
from sampling import build, clang, openssl, slowdown, start_up, storm
from scaling import replay, report, scaling, stacks
from table import table
from tracing import beside_bpftrace, tracing
from viewing import viewing
from waiting import waiting
from whole_machine import whole_machine
from window import window

from agent import agent, churn, folder

USUAL = [build, storm, clang, openssl, slowdown, start_up, sample_cost, table, replay, scaling]
USUAL += [files, lifecycle, report, stacks, waiting, tracing, viewing, agent, large_machines]
ON_REQUEST = [beside_bpftrace, churn, flight, folder, overhead, whole_machine, window]
ON_REQUEST += [languages]


def main() -> None:
    benchmarks = {function.__name__: function for function in USUAL + ON_REQUEST}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(benchmarks)}")
    if os.geteuid() != 0:
        sys.exit("the benchmarks load BPF programs; run: sudo make bench")
    for name in [name for name in os.environ if name.startswith(("SUDO_", "DEBUGINFOD_", "MAKE"))]:
        del os.environ[name]

    print(f"Linux {platform.release()} on {platform.machine()}, {os.cpu_count()} CPUs")
    print("A figure is the median of the rounds, with (its quartiles) or [its 95% interval].")
    for name in sys.argv[1:] or [function.__name__ for function in USUAL]:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            benchmarks[name]()


if __name__ == "__main__":
    main()
