"""Runs emberline, and reads what it recorded."""

import json
import os
import platform
import re
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EMBERLINE = Path(os.environ.get("EMBERLINE", ROOT / "build/emberline"))
PROGRAMS = ROOT / "build/programs"
WORKLOADS = ROOT / "tests/workloads"
RUNTIME_SOURCES = ROOT / "tests/programs/runtimes"
NOBODY = 65534
IN_GUEST = "EMBERLINE_GUEST" in os.environ
IS_ARM = platform.machine() == "aarch64"
SANITIZED = EMBERLINE if IN_GUEST else ROOT / "build/sanitized/emberline"


# An emulator takes most of a millisecond over a sample, so it takes fewer, and has more room.
GUEST_RATE = 199
GUEST_OPTIONS = ["-F", str(GUEST_RATE), "--ring-size", "32M"] if IN_GUEST else []
FREQUENCY = GUEST_RATE if IN_GUEST else 999
# For what has to last until emberline has caught up with it.
SLOWNESS = 6 if IN_GUEST else 1
# For a recorded script: stops emberline, and waits until each of its threads has stopped.
STOP_PARENT = r"kill -STOP $PPID; while grep -qv ') T ' /proc/$PPID/task/*/stat; do :; done"


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    result = subprocess.run(
        command, stdin=None if "input" in options else subprocess.DEVNULL, **options
    )
    assert status is None or result.returncode == status, result.stderr
    return result


def emberline(*arguments, **options):
    return run(EMBERLINE, *arguments, **options)


@contextmanager
def background(*command, **options):
    """Starts a command in a process group of its own, which is killed at the end."""
    options = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        **options,
    }
    with subprocess.Popen(command, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def stolen_ns():
    """How long a hypervisor has kept the CPUs, which the kernel counts for no task."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1e9 / os.sysconf("SC_CLK_TCK")


def source_line(name, text):
    """The number of the first line of a program in another language that has `text`."""
    lines = (RUNTIME_SOURCES / name).read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if text in line)


def one_line(result):
    """The error that a failed command printed."""
    lines = result.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("emberline: "), result.stderr
    return lines[0]


def exact_share(compiler):
    """On arm64, clang 14's unwind rules are wrong within each prologue and epilogue."""
    return 0.95 if IS_ARM and "clang" in compiler else 1


class Stacks(Counter):
    """Counts of folded stacks."""

    def where(self, pattern):
        return Stacks({stack: count for stack, count in self.items() if re.search(pattern, stack)})

    def without(self, pattern):
        return Stacks(self - self.where(pattern))

    def assert_mostly(self, pattern, share=0.99, least=20):
        assert self.total() >= max(least * FREQUENCY // 999, 1), self
        wrong = self.without(pattern)
        assert wrong.total() <= (1 - share) * self.total(), wrong.most_common(3)

    def assert_all(self, pattern, least=20):
        self.assert_mostly(pattern, 1, least)


class Recording:
    def __init__(self, path, result=None):
        self.path = Path(path)
        self.result = result

    def rows(self, sql, *parameters):
        with closing(
            sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)
        ) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(sql, parameters)]

    def column(self, sql, *parameters):
        return [next(iter(row.values())) for row in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        (value,) = self.column(sql, *parameters)
        return value

    def altered(self, sql, path="altered.ember"):
        """A copy, changed by statements. They name tables, which depend on the format's version."""
        if Path(path).absolute() != self.path.absolute():
            shutil.copy(self.path, path)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(sql)
        return Recording(path)

    def with_info(self, path="altered.ember", **values):
        change = "UPDATE setting SET value = {1} WHERE key = '{0}';"
        return self.altered("".join(change.format(*each) for each in values.items()), path)

    def with_counters(self, counters, path="altered.ember"):
        """A copy that has only these counters."""
        rows = ", ".join(f"('{name}', 0, {value})" for name, value in counters.items())
        insert = f"INSERT INTO counter (name, cpu, value) VALUES {rows}"
        return self.altered(f"DELETE FROM counter; {insert}", path)

    def counters(self):
        return {row["name"]: row["value"] for row in self.rows("SELECT * FROM counters")}

    def report(self, *options):
        return json.loads(emberline("report", self.path, "--json", *options).stdout)

    def stacks(self, *options, inlined=False):
        stacks = Stacks()
        for line in emberline(
            "export", self.path, "--format", "folded", *options
        ).stdout.splitlines():
            stack, count = line.rsplit(" ", 1)
            stacks[stack if inlined else re.sub(r";[^;]*_\[i\]", "", stack)] += int(count)
        return stacks

    def assert_complete(self, share):
        samples = self.report()["samples"]
        assert samples["complete"] >= share * (samples["complete"] + samples["incomplete"]), str(
            self.stacks().where(r"\[incomplete").most_common(12)
        )

    def has_committed(self, sql):
        """For a recording that is still being made."""
        return self.path.exists() and self.value(sql)

    def execs(self):
        """Each exec with its process, in order."""
        rows = self.rows("SELECT * FROM execs JOIN processes ON id = process_id ORDER BY time_ns")
        return [row | {"argv": json.loads(row["argv"] or "null")} for row in rows]

    def process(self, *argv):
        """The one process that ran these arguments."""
        (row,) = [row for row in self.execs() if row["argv"] == list(map(str, argv))]
        return row


class Trace(list):
    """The lines that `trace --json` wrote, with what it and the command said."""

    def __init__(self, path, result=None):
        super().__init__(map(json.loads, Path(path).read_text().splitlines()))
        self.result = result

    def of(self, function):
        pattern = rf"[:[]{re.escape(function)}([.+][\w.]*)?]?$"
        return [call for call in self if re.search(pattern, call["probe"])]

    def values(self, function):
        return [call["values"] for call in self.of(function)]


def trace(*arguments, command, program=EMBERLINE, **options):
    """Runs `trace` with these specs and options on a command."""
    result = run(program, "trace", "--json", "-o", "log", *arguments, "--", *command, **options)
    return Trace("log", result)
