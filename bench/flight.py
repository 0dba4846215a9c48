"""Measures whether the flight recorder grows, over many times the stretch that it keeps."""

import os
import signal
import subprocess
import time
from pathlib import Path

from measure import QUIET, RECORD, WORKLOADS, cpu_seconds, memory_of, print_table, query

KEPT_SECONDS = 2
STRETCHES = int(os.environ.get("STRETCHES", "100"))
# Every program is a new file, so that tables, symbols and copies must be given back.
CHURN = (
    'while :; do f=$(mktemp ./gzip-XXXXXX); cp /bin/gzip "$f"; chmod +x "$f";'
    f' "$f" -c /bin/ls; rm "$f"; {WORKLOADS}/storm 50; done'
)


def watch(script: str) -> list[str]:
    with subprocess.Popen(["sh", "-c", script], start_new_session=True, **QUIET) as work:
        options = ["--keep-last", f"{KEPT_SECONDS}s", "-p", str(work.pid)]
        with subprocess.Popen([*RECORD, *options], **QUIET) as process:
            try:
                seen = []
                for _ in range(STRETCHES):
                    time.sleep(KEPT_SECONDS)
                    seen.append(memory_of(process.pid))
                share = cpu_seconds(process.pid) / (STRETCHES * KEPT_SECONDS)
            finally:
                process.terminate()
                process.wait()
                os.killpg(work.pid, signal.SIGKILL)
    quarter = STRETCHES // 4
    peaks = [max(seen[at : at + quarter]) for at in range(0, 4 * quarter, quarter)]
    kept = query("SELECT value FROM info WHERE key = 'duration_ns'")
    return [
        ", ".join(f"{peak / 1e6:.0f}" for peak in peaks) + " MB",
        f"{share:.1%}",
        f"{kept / 1e9:.2f} s in {Path('bench.ember').stat().st_size / 1e6:.1f} MB",
    ]


def flight() -> None:
    rows = [["", "peak memory in each quarter", "own CPU, of one core", "recording"]]
    rows.append(["openssl speed", *watch("while :; do openssl speed -seconds 600 rsa2048; done")])
    rows.append(["short processes and new programs", *watch(CHURN)])
    print_table(f"--keep-last {KEPT_SECONDS}s at 999 Hz, for {STRETCHES} times as long", rows)
