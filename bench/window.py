"""Measures whether a job ever finds one of its files still open in emberline."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from measure import RECORD, ROOT, compiled, output, print_table, query

ROUNDS = 1000
PROGRAMS = ROOT / "build/programs"
LIBRARY = PROGRAMS / "first.so"
USES = {
    "program": [PROGRAMS / "shapes-static", "{}", "plain", "1"],
    "library": [LIBRARY, PROGRAMS / "awkward-gcc", "one_after_another", "1", "{}"],
}
HEADING = ["failed, idle", "file read", "failed, busy", "file read"]
NAMED = (
    "SELECT 100.0 * avg(outcome != 'no_table') FROM samples WHERE stack_id IN (SELECT stack_id"
    " FROM stack_frames JOIN frames ON frames.id = frame_id WHERE path LIKE '%/copy')"
)


@contextmanager
def busy_cpus(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def measure(*job: str | os.PathLike[str]) -> list[str]:
    """Failures, and the share of stacks that could use the file, on an idle and a busy machine."""
    cells = []
    for spinners in [0, os.cpu_count() or 1]:
        os.chdir(tempfile.mkdtemp(dir="."))
        os.mkdir("mount")
        with busy_cpus(spinners):
            failed = output(*RECORD, "--", "unshare", "--mount", *map(str, job))
        cells += [failed.strip(), f"{query(NAMED):.0f}%"]
        os.chdir("..")
    return cells


def scripts() -> None:
    rows = [["", *HEADING]]
    for case in ["unmount", "chroot", "read_only", "fill", "image"]:
        for use, command in USES.items():
            if (case, use) != ("chroot", "library"):
                job = [ROOT / "tests/workloads/rounds", case, str(ROUNDS), *command]
                rows.append([f"{case}, {use}", *measure(*job)])
    print_table(f"{ROUNDS:,} rounds of a shell script whose program runs for 1 ms", rows)


def one_process() -> None:
    unmounts = os.path.abspath(compiled("unmounts"))
    rows = [["unmount after", *HEADING]]
    for pause in [0, 20, 50, 100, 200]:
        rows.append([f"{pause} us", *measure(unmounts, str(5 * ROUNDS), str(pause), LIBRARY)])
    print_table(f"{5 * ROUNDS:,} rounds of dlclose() and then umount() in one process", rows)


def window() -> None:
    output("make", "-C", ROOT, "test-programs")
    scripts()
    one_process()
