"""Comparing two recordings."""

import json
import os
import re
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import PROGRAMS, SANITIZED, emberline, one_line, run

SHAPES = PROGRAMS / "shapes-gcc"
CPU = "SELECT sum(user_ns + system_ns) FROM processes"


@pytest.fixture
def pair(saved):
    """The second has a function and a program that the first lacks, and is sampled more slowly."""
    run("objcopy", "--redefine-sym=burn=<b>;\n\033", SHAPES, "renamed")
    script = f"{SHAPES} plain 100; ./renamed plain 500"
    return (
        saved("old", "sh", "-c", f"{SHAPES} plain 300"),
        saved("new", "sh", "-c", script, options=["-F", "499"]),
    )


def diff(old, new, *options, **run_options):
    return run(SANITIZED, "diff", old.path, new.path, *options, **run_options)


def test_amounts_are_those_of_the_recordings(pair):
    result = json.loads(diff(*pair, "--json").stdout)
    assert [result["total"][side] for side in ["old", "new"]] == [each.value(CPU) for each in pair]
    grown, shrunk = result["programs"][0], result["programs"][-1]
    assert (grown["program"], grown["old"], grown["percent"]) == ("renamed", 0, None)
    assert shrunk["program"] == "shapes-gcc" and shrunk["percent"] == pytest.approx(-66, abs=6)

    own = "SELECT sum(weight) FROM samples JOIN frames f ON f.id = leaf_frame_id WHERE function = ?"
    grown, shrunk = result["functions"][0], result["functions"][-1]
    assert grown["function"] == "<b>;\n\033" and grown["new"] == pair[1].value(
        own, grown["function"]
    )
    assert [shrunk["old"], shrunk["new"]] == [each.value(own, "burn") for each in pair]
    assert not grown["is_noise"] and not shrunk["is_noise"]


def test_text(pair):
    text = diff(*pair).stdout
    assert re.search(r"Functions that grew\n.* new  <b>;\\x0a\\x1b \(renamed\)\n", text), text
    assert re.search(
        r"Programs that shrank\n +3\d\d ms +1\d\d ms +-\d+ ms +-6\d.\d%  shapes-gcc", text
    )
    same = diff(pair[0], pair[0]).stdout
    assert "grew" not in same and "shrank" not in same and "+0.0%  CPU time" in same


def test_a_folder_is_headed_by_the_time_that_was_read(pair):
    os.mkdir("folder")
    for number, (start, seconds) in enumerate([(1_700_000_000, 10), (1_700_003_600, 100)], 1):
        name = time.strftime(f"folder/%Y%m%dT%H%M%SZ-{number:06}.ember", time.gmtime(start))
        pair[0].with_info(name, start_unix_ns=start * 10**9, duration_ns=seconds * 10**9)
    periods = ["--since", "@1700000005", "--until", "@1700000006", "--since", "@1700003000"]
    text = run(SANITIZED, "diff", "folder", "folder", *periods, env=os.environ | {"TZ": "EAST-1"})
    old, new = text.stdout.splitlines()[:2]
    assert old.startswith("old: folder, 1.00 s from 2023-11-14 23:13:25, of ")
    assert "everything since 2023-11-14 23:13:25 EAST until 2023-11-14 23:13:26 EAST, of: " in old
    assert new.startswith("new: folder, 1m40s from 2023-11-15 00:13:20, of ")


def test_gate(pair):
    growth = 100 * (pair[1].value(CPU) / pair[0].value(CPU) - 1)
    failed = diff(*pair, "--fail-above", f"{growth - 0.1:.2f}%", status=1)
    assert f"CPU time grew by {growth:.1f}%" in failed.stderr and "Programs that" in failed.stdout
    diff(*pair, "--fail-above", f"{growth + 0.1:.2f}")
    diff(*pair[::-1], "--fail-above", "0")
    diff(*pair, "--fail-above", "0", "--program", "shapes-gcc")
    diff(*pair, "--fail-above", "much", status=2)

    cut = pair[0].with_info("cut", finished=0)
    assert "cut short" in one_line(diff(pair[0], cut, "--fail-above", "5", status=1))

    cut = pair[0].with_counters(pair[0].counters() | {"usage_reports.lost": 7}, "cut")
    assert "LOST 7" in one_line(diff(pair[0], cut, "--fail-above", "5", status=1))
    warning = json.loads(diff(pair[0], cut, "--json").stdout)["warning"]
    assert warning["old"] is None and "LOST 7" in warning["new"]
    for name in ["firefox", "perfetto", "folded"]:
        assert "LOST 7" in emberline("export", "cut", "-f", name, "-o", name).stderr
        assert name == "folded" or b"LOST 7" in Path(name).read_bytes()


def test_gate_knows_of_wall_time_and_of_failure(saved):
    quick, slow = saved("sleep", "sleep", "0.1"), saved("sleep", "sleep", "0.6")
    broken = saved("failure", "false", status=1)
    assert "wall time grew" in diff(quick, slow, "--fail-above", "50", "--wall", status=1).stderr
    assert "exit 0, then exit 1" in diff(quick, broken, "--fail-above", "1000", status=1).stderr


def test_flame_graph_shows_what_has_gone_too(pair):
    diff(*pair[::-1], "-o", "diff.svg")
    frames = {
        frame[2].text: (frame[0].text, frame[1].get("fill"))
        for frame in ElementTree.parse("diff.svg").find(".//*[@id='frames']")
    }
    title, fill = frames["renamed"]
    assert title.endswith("0.0 ms after, -100.0%") and fill == "hsl(212,85%,64%)"
    assert frames["shapes-gcc"][1].startswith("hsl(6,") and "<b>;\\x0a\\x1b" in frames
    assert "recording itself" in one_line(diff(*pair, "-o", pair[0].path, status=1))


def test_two_builds_under_two_names_are_one_program(saved):
    old, new = (
        saved("plain", PROGRAMS / f"shapes-{name}", "plain", "300") for name in ["gcc", "clang"]
    )
    (program,) = json.loads(diff(old, new, "--json").stdout)["programs"]
    assert program["program"] == "shapes-gcc -> shapes-clang" and program["old"] and program["new"]


def test_events_must_agree_and_samples_are_optional(pair, saved):
    faults = saved("faults", "ls", options=["-e", "page-faults", "-c", "1"])
    assert "same -e" in one_line(diff(pair[0], faults, status=1))
    result = json.loads(diff(faults, faults, "--json").stdout)
    assert result["total"]["new"] == faults.value("SELECT sum(weight) FROM samples")

    bare = saved("no-samples", SHAPES, "plain", "50", options=["--no-samples"])
    result = json.loads(diff(pair[0], bare, "--json").stdout)
    assert result["total"]["new"] == bare.value(CPU) and result["functions"] == []
