"""Reads the kernel's own statistics of BPF programs."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from measure import RECORD, bpf_objects

BPF_STATS_RUN_TIME = 0
PERF_EVENT = 7  # a type of program


@contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel keeps them for as long as this descriptor is open."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if descriptor < 0:
        raise OSError(-descriptor, "cannot enable BPF statistics")
    try:
        yield
    finally:
        os.close(descriptor)


@contextmanager
def held_open(script: str) -> Iterator[int]:
    """Records a shell script. Gives emberline's PID once that has run, while it still records."""
    command = [*RECORD, "--", "sh", "-ec", f"{script} >/dev/null; echo done; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.readline() == b"done\n", f"cannot record: {script}"
        yield process.pid


def bpf_seconds(pid: int) -> float:
    """In all the programs that the process holds."""
    return sum(fields["run_time_ns"] for fields in bpf_objects(pid, "prog_id")) / 1e9


def sampler_runs(pid: int) -> tuple[int, int]:
    """How often the process's perf-event programs have run, and for how many nanoseconds."""
    samplers = [each for each in bpf_objects(pid, "prog_id") if each["prog_type"] == PERF_EVENT]
    return sum(each["run_cnt"] for each in samplers), sum(each["run_time_ns"] for each in samplers)
