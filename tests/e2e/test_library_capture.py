"""What a program that embeds a capture is given."""

import errno
import os
import re

import pytest
from embedding import build_with_sanitizers, shown
from harness import PROGRAMS, ROOT, run

CPU = max(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", str(CPU)]
KERNEL = 1
START, EXEC, EXIT, RENAME, GONE = 1, 2, 4, 7, 8
ENTERED, RETURNED, LEFT, OPEN = range(4)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = ROOT / "tests/programs/show_capture.c"
    return build_with_sanitizers(source, tmp_path_factory.mktemp("capture"))


def test_samples_have_their_cpu_and_frames_say_where_they_are(program):
    shapes = PROGRAMS / "shapes-no-pie"
    samples = shown(program, "samples", "-", *PINNED, shapes, "plain", "200")["sample"]
    samples = [each for each in samples if each["program"] == shapes.name]
    assert {sample["cpu"] for sample in samples} == {CPU}

    (build_id,) = re.findall(r"Build ID: (\w+)", run("readelf", "-n", shapes).stdout)
    segment = re.search(r"LOAD +(\w+) (\w+) .* R E ", run("readelf", "-lW", shapes).stdout)
    symbols = re.findall(r"^(\w+) (\w+) [tT] (\w+)", run("nm", "-S", shapes).stdout, re.MULTILINE)
    code = {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in symbols}
    frames = [frame for sample in samples for frame in sample["frames"]]
    own = [each for each in frames if each["function"] in ("burn", "inner", "middle", "outer")]
    assert len(own) > 400
    for frame in own:
        assert (frame["path"], frame["build_id"]) == (str(shapes), build_id)
        assert frame["address"] - frame["is_return"] in code[frame["function"]]
        assert frame["address"] - frame["file_offset"] == int(segment[2], 0) - int(segment[1], 0)
        assert frame["is_return"] or frame["function"] == "burn"


def test_each_sample_names_its_event_and_unit(program):
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1000", "status=none"]
    samples = shown(program, "samples", "-", *command, env={"EVENT": "cpu-clock,faults"})["sample"]
    assert {(sample["event"], sample["unit"]) for sample in samples} == {
        ("cpu-clock", "nanoseconds"),
        ("page-faults", "count"),
    }


def test_kernel_frames_have_addresses(program):
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000", "status=none"]
    samples = shown(program, "samples", "-", *command)["sample"]
    frames = [frame for sample in samples for frame in sample["frames"]]
    reads = [frame for frame in frames if frame["function"] == "vfs_read"]
    with open("/proc/kallsyms") as symbols:
        start = next(int(line.split()[0], 16) for line in symbols if line.endswith(" vfs_read\n"))
    assert {(frame["kind"], frame["path"]) for frame in reads} == {(KERNEL, "[kernel]")}
    assert all(0 <= frame["address"] - start < 4096 for frame in reads)


def test_events_have_the_environment_and_the_later_kinds(program):
    command = ["/bin/sh", "-c", "printf other >/proc/$$/comm"]
    events = shown(program, "sum", "syscall:close", *command, env={"A": "b c"})["event"]
    assert [event["kind"] for event in events] == [START, EXEC, RENAME, EXIT, GONE]
    assert [event.get("environment") for event in events] == [None, ["A=b c"], None, None, None]
    assert events[2]["thread_name"] == "other"


def test_notices(program):
    env = {"EVENT": "cpu-clock:ppp", "LD_PRELOAD": PROGRAMS / "modest_pmu.so"}
    env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    (notice,) = shown(program, "samples", "-", "/bin/true", env=env)["notice"]
    assert "precis" in notice["text"]


def test_values_as_text_and_those_that_were_cut(program):
    script = f"exec 2>&-; true </short; true <{'/long' * 1000}; true </after; exit 0"
    result = shown(program, "text", "syscall:openat:filename,ret", *PINNED, "sh", "-c", script)
    short, long, after = result["call"][-3:]
    assert short == {
        "probe_index": 0,
        "state": RETURNED,
        "cpu": CPU,
        "values": 'filename="/short" ret=-2 (ENOENT)',
    }
    assert long["cut_keys"] == '["filename"]'
    assert after == short | {"values": 'filename="/after" ret=-2 (ENOENT)'}
    assert result["probe"] == [{"name": "syscall:openat"}]


def test_a_call_that_never_returns_has_no_cpu(program):
    probed = PROGRAMS / "arguments-gcc-O2"
    (call,) = shown(program, "text", f"uprobe:{probed}[_start]", probed, "calls", "1")["call"]
    assert (call["state"], call["cpu"]) == (OPEN, -1)


def test_summed_calls(program):
    result = shown(program, "sum", "syscall:chdir", "sh", "-c", "cd /; cd /; cd /none 2>&-; exit 0")
    assert result["probe"] == [{"name": "syscall:chdir", "calls": 3, "returned": 3, "errors": 1}]
    assert result["total"] == [{"calls": 3}]


def test_totals_by_key(program, monkeypatch):
    monkeypatch.setenv("KEYS", "program, filename")
    monkeypatch.setenv("SUM", "ret")
    result = shown(program, "sum", "syscall:chdir", "sh", "-c", "cd /; cd /; cd /none 2>&-; exit 0")
    assert result["keyed"] == [
        {"probe": "syscall:chdir", "key": 'program="sh" filename="/"', "count": 2, "sum": 0},
        {"probe": "syscall:chdir", "key": 'program="sh" filename="/none"', "count": 1, "sum": -2},
    ]
    assert result["keyed again"] == result["keyed"] and not result.get("restarted")
    assert result["total"] == [{"calls": 3}]
    (error,) = shown(program, "text", "syscall:chdir", "true", status=1)["error"]
    assert error["code"] == errno.EINVAL and "sum_calls" in error["message"]


def test_calls_cannot_be_both_summed_and_delivered(program):
    (error,) = shown(program, "both", "syscall:chdir", "true", status=1)["error"]
    assert error["code"] == errno.EINVAL and "sum_calls" in error["message"]
