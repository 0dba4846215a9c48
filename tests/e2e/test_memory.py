"""The most memory in use at once, against programs that take a known amount."""

import os

import pytest
from harness import PROGRAMS, emberline

MEMORY = PROGRAMS / "memory"


@pytest.mark.parametrize(
    "script, megabytes, count",
    [
        pytest.param("$0 +60 '>a' & $0 +90 '<a'; wait", 150, 2, marks=pytest.mark.short),
        ("$0 +60; $0 +90", 90, 1),
        ("$0 +60 - '>a' '>b' & $0 '<a' +90 '<b'; wait", 90, 1),
        ("$0 +90 f f f '>a' & sleep 0.3; : <a; wait", 90, 1),
    ],
    ids=["together", "in turn", "given back", "forks share"],
)
@pytest.mark.guest
def test_peak(record, script, megabytes, count):
    os.mkfifo("a")
    os.mkfifo("b")
    recording = record("sh", "-c", script, MEMORY)
    peak = recording.report()["peak_memory"]
    # Growth since a process's last sample is missed, unless it is the one that sets the peak.
    assert 0.88 * megabytes < peak["bytes"] / 1e6 < megabytes + 8 and not peak["is_estimate"]
    for process in peak["process_ids"][:count]:
        (row,) = recording.rows("SELECT * FROM processes WHERE id = ?", process)
        # A fork may still be running when the command ends.
        end_ns = row["end_ns"] or peak["time_ns"]
        assert row["name"] == "memory" and row["start_ns"] < peak["time_ns"] <= end_ns
    root = emberline("report", recording.path, "--tree").stdout.splitlines()[1]
    assert float(root.split()[6]) == pytest.approx(peak["bytes"] / 1e6, abs=0.6)
    assert ("Memory in use at once" in emberline("report", recording.path).stdout) == (count > 1)


def test_without_samples_it_is_an_upper_bound(record):
    os.mkfifo("a")
    os.mkfifo("b")
    script = "$0 +60 - '>a' '>b' & $0 '<a' +90 '<b'; wait"
    recording = record("sh", "-c", script, MEMORY, options=["--no-samples"])
    peak = recording.report()["peak_memory"]
    assert peak["is_estimate"] and 150e6 < peak["bytes"] < 160e6
    assert "at once: at most 15" in emberline("report", recording.path).stdout


def test_a_fork_inherits_when_its_parent_ends(record):
    script = """if True:
        import os
        block = b"x" * 60_000_000
        if os.fork() == 0:
            open("a").read()
    """
    os.mkfifo("a")
    recording = record("sh", "-c", '/usr/bin/python3 -c "$1"; $0 +90 ">a"', MEMORY, script)
    assert 135e6 < recording.report()["peak_memory"]["bytes"] < 170e6
