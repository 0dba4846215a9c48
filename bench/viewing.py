"""Measures the exports and the page on a recording of 100,000 processes and a million samples."""

import json
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from measure import EMBERLINE, ROOT, WORKLOADS, footprint, output, print_table, seconds

PROCESSES, SAMPLES = 100_000, 1_000_000
FORMATS = ["html", "perfetto", "firefox", "pprof", "svg", "folded"]
# Pans for 200 frames, and gives the milliseconds between them.
PAN = """
const [zoom, done] = arguments, {timeline} = viewer, gaps = [];
timeline.zoomTo(0);
timeline.zoom(zoom);
let last = performance.now();
(function frame() {
  const now = performance.now();
  gaps.push(now - last);
  last = now;
  timeline.pan(gaps.length % 100 < 50 ? 7 : -7);
  gaps.length > 200 ? done(gaps.slice(2)) : requestAnimationFrame(frame);
})();
"""
SELECT = """
const start = performance.now();
viewer.change({process: 1});
viewer.panel.flame.surface.drawNow();
return performance.now() - start;
"""


def make_recording() -> None:
    """Repeats a gcc build's processes and samples, on 16 lanes at once, until there are enough."""
    output(WORKLOADS / "make-project", "project", "60")
    output(EMBERLINE, "record", "-o", "large.ember", "--", "make", "-C", "project", "-j2")
    with closing(sqlite3.connect("large.ember")) as database, database:
        count, span = database.execute("SELECT max(id) - 1, max(end_ns) FROM process").fetchone()
        (samples,) = database.execute("SELECT max(id) FROM sample").fetchone()
        turns = -(-PROCESSES // count)
        share = SAMPLES / (turns - 1) / samples
        for turn in range(1, turns):
            moved = f"+ {turn * count}"
            later = f"+ {turn * span // 16}"
            shifts = {
                **dict.fromkeys(["id", "process_id", "thread_id"], moved),
                **dict.fromkeys(["start_ns", "end_ns", "time_ns"], later),
                "parent_id": f"+ (parent_id > 1) * {turn * count}",
            }
            chosen = f"id <= {samples} AND thread_id > 1 AND (id * 7919 + {turn * 104729}) % 10007"
            for table, condition in [
                ("process", f"id BETWEEN 2 AND {count + 1}"),
                ("thread", f"id BETWEEN 2 AND {count + 1}"),
                ("exec", f"rowid <= {2 * count} AND process_id BETWEEN 2 AND {count + 1}"),
                ("sample", f"{chosen} < {share * 10007}"),
            ]:
                names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                values = [f"{name} {shifts.get(name, '')}" for name in names]
                values[0] = "NULL" if table == "sample" else values[0]
                database.execute(
                    f"INSERT INTO {table} SELECT {', '.join(values)} FROM {table} WHERE {condition}"
                )
        database.execute("UPDATE exec SET argv = json_insert(argv, '$[#]', '-DN=' || process_id)")
        (end,) = database.execute("SELECT max(end_ns) FROM process").fetchone()
        database.execute("UPDATE process SET end_ns = ? WHERE id = 1", [end])
        database.execute("UPDATE setting SET value = ? WHERE key = 'duration_ns'", [end])
        database.execute("UPDATE setting SET value = 32 WHERE key = 'cpus'")


def time_page() -> None:
    sys.path.append(str(ROOT / "tests/e2e"))
    from browsers import start_chromium

    with start_chromium() as browser:
        openings = []
        for _ in range(3):
            browser.get("about:blank")
            start = time.perf_counter()
            browser.get(Path("large.html").absolute().as_uri())
            while not browser.execute_script("return window.viewer?.panel.flame.placed.length"):
                time.sleep(0.01)
            openings.append(time.perf_counter() - start)
        rows = [["open, to the first flame graph", f"{statistics.median(openings):.2f} s"]]
        rows.append(["select everything under make", f"{browser.execute_script(SELECT):.0f} ms"])
        for zoom in (1.1, 20, 1000):
            gaps = statistics.quantiles(browser.execute_async_script(PAN, zoom), n=20)
            text = f"{gaps[9]:.1f} ms a frame; {gaps[18]:.1f} at the 95th percentile"
            rows.append([f"pan, zoomed {zoom} times", text])
    print_table("the page, in headless Chromium without a GPU", rows)


def viewing() -> None:
    make_recording()
    rows = [["", "time", "memory", "file"]]
    for name in FORMATS:
        command = [EMBERLINE, "export", "large.ember", "--format", name, "-o", f"large.{name}"]
        rows.append(
            [
                name,
                f"{statistics.median(seconds(*command) for _ in range(3)):.2f} s",
                f"{footprint(*command).memory / 1e6:.0f} MB",
                f"{Path(f'large.{name}').stat().st_size / 1e6:.1f} MB",
            ]
        )
    report = json.loads(output(EMBERLINE, "report", "large.ember", "--json"))
    sizes = f"{report['processes']['total']:,} processes and {report['samples']['total']:,} samples"
    print_table(f"export of {sizes}", rows)
    time_page()
