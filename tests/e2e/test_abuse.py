"""A target cannot hurt its profiler, and the profiler cannot hurt its target or the machine."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    PROGRAMS,
    ROOT,
    SANITIZED,
    Recording,
    background,
    run,
    wait_until,
)

HOSTILE = PROGRAMS / "hostile"
SHAPES = PROGRAMS / "shapes-gcc"
LIBRARY = PROGRAMS / "first.so"
GIB = 1 << 30


def capped(*command):
    """Records with 128 MB of heap and 20 s of CPU time, and checks that the samples add up."""
    free = ["prlimit", "--data=unlimited:", "--cpu=unlimited:"]
    record = [EMBERLINE, "record", "--", *free, *command]
    recording = Recording(
        "emberline.ember", run("prlimit", "--data=128000000:", "--cpu=20:", *record)
    )
    counters = recording.counters()
    assert counters["samples.taken"] == counters["samples.total"] + counters["samples.lost"]
    assert counters["samples.total"] == recording.stacks().total()
    return recording


def test_garbage_stack(record):
    for recording in [
        capped(HOSTILE, "garbage", "600"),
        record(HOSTILE, "garbage", "600", program=SANITIZED),
    ]:
        stacks = recording.stacks().where(";burn$")
        stacks.assert_mostly(r"\[incomplete: \w+\];.*scribble;burn$", share=0.9, least=200)
        assert not stacks.where("main;.*under_garbage")


def test_libraries_that_are_truncated_while_they_are_read(record):
    command = [HOSTILE, "truncated", "200", LIBRARY]
    for recording in [capped(*command), record(*command, program=SANITIZED)]:
        leaves = recording.rows(
            "SELECT problem FROM samples JOIN frames f ON f.id = leaf_frame_id JOIN objects o"
            " ON o.id = object_id WHERE o.name LIKE 'copy-%' AND outcome = 'no_table'"
        )
        assert all(leaf["problem"] for leaf in leaves)
        stacks = recording.stacks().where(r"first_library|copy-")
        stacks.assert_all(r"^hostile;(_start;.*;main;|\[incomplete: \w+\];)", least=100)
        stacks.assert_mostly(";main;enter;first_library", share=0.9)


@pytest.mark.alone
def test_ten_thousand_threads():
    recording = capped(HOSTILE, "threads", "10000")
    counters = recording.counters()
    assert recording.value("SELECT count(*) FROM threads WHERE end_ns") == 10001
    assert counters["events.lost"] == counters["samples.lost"] == 0
    recording.stacks().where("in_thread").assert_mostly("start_thread;in_thread", share=0.95)


def test_fifty_thousand_mappings():
    recording = capped(HOSTILE, "mappings", "50000")
    stacks = recording.stacks().where(";burn$")
    stacks.assert_all("^hostile;_start;.*;main;burn$", least=800)


def swell(path, name, size):
    """Makes a section of an ELF file reach `size` bytes into a hole at its end."""
    listing = run("readelf", "-SW", path).stdout
    number = int(re.search(rf"\[ *(\d+)\] {re.escape(name)} ", listing)[1])
    with open(path, "r+b") as file:
        (headers,) = struct.unpack_from("<Q", file.read(64), 0x28)
        file.seek(headers + 64 * number + 32)
        file.write(struct.pack("<Q", size))
        file.truncate(size + os.path.getsize(path))


@pytest.mark.parametrize("source", [SHAPES, PROGRAMS / "shapes-no-build-id"], ids=["id", "crc"])
def test_debug_file_of_two_gigabytes(source):
    run("objcopy", "--only-keep-debug", source, "shapes.debug")
    link = ["objcopy", "--strip-all", "--add-gnu-debuglink=shapes.debug", source, "shapes"]
    run(*link)
    swell("shapes.debug", ".debug_info", 2 * GIB)
    recording = capped("./shapes", "plain", "200")
    stacks = recording.stacks().where("__libc_start_call_main")
    if source == SHAPES:
        stacks.assert_mostly("main;outer;middle;inner;burn", share=0.9)
        assert "1 GiB" in recording.value("SELECT problem FROM objects WHERE name = 'shapes'")
    else:
        stacks.assert_mostly(r"call_main(;shapes\+0x\w+){5}", share=0.9)


@pytest.mark.parametrize("target", ["/dev/zero", "fifo", "shapes.debug", "."])
def test_symbolic_link_in_place_of_a_debug_file(target):
    Path("shapes.debug").touch()
    run("objcopy", "--strip-all", "--add-gnu-debuglink=shapes.debug", SHAPES, "shapes")
    os.remove("shapes.debug")
    os.mkfifo("fifo")
    os.symlink(target, "shapes.debug")
    stacks = capped("./shapes", "plain", "100").stacks().where("__libc_start_call_main")
    stacks.assert_mostly(r"call_main(;shapes\+0x\w+){5}", share=0.9)


@pytest.mark.parametrize("section", [".debug_str", ".debug_line_str"])
def test_debug_strings_without_an_end(record, section):
    run("objcopy", f"--dump-section={section}=strings", SHAPES, "shapes")
    Path("strings").write_bytes(Path("strings").read_bytes()[:-1] + b"x")
    run("objcopy", f"--update-section={section}=strings", "shapes")
    recording = record("./shapes", "plain", "100", program=SANITIZED)
    assert "without an end" in recording.value("SELECT problem FROM objects WHERE name = 'shapes'")
    recording.stacks().where("burn").assert_all("main;outer;middle;inner;burn")


def bpf_objects_of(pid):
    held = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            held |= set(re.findall(r"^(prog|map)_id:\s+(\d+)$", path.read_text(), re.MULTILINE))
    return held


def has_its_own_code(pid):
    """Whether the first code that the process has mapped is as in its file: without breakpoints."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    start, end, offset, path = re.search(r"(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(\S+)", maps).groups()
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        memory.seek(int(start, 16))
        file.seek(int(offset, 16))
        size = int(end, 16) - int(start, 16)
        return memory.read(size) == file.read(size)


def kill_once(number, delay):
    """Returns whether there is a recording, and the BPF objects that emberline had."""
    folder = Path(f"{number}").absolute()
    (folder / "tmp").mkdir(parents=True)
    shutil.copy(HOSTILE, folder)
    command = [EMBERLINE, "record", "--probe", "uprobe:./hostile[burn]:arg0,ret,stack"]
    command += ["--off-cpu"] * (number % 2) + ["--", "./hostile", "echo", "0"]
    options = {"cwd": folder, "stdin": subprocess.PIPE, "env": {"TMPDIR": folder / "tmp"}}
    with background(*command, **options) as process:
        time.sleep(delay)
        process.send_signal(signal.SIGSTOP)
        held = bpf_objects_of(process.pid)
        process.kill()
        process.wait()
        if pid := process.stdout.readline().strip():
            wait_until(lambda: has_its_own_code(pid))
            assert process.communicate("still here\n")[0] == "still here\n"

    names = {path.name for path in folder.rglob("*")}
    assert names <= {"tmp", "hostile", *(f"emberline.ember{log}" for log in ["", "-wal", "-shm"])}
    if "emberline.ember" in names:
        assert not Recording(folder / "emberline.ember").report()["finished"]
    return "emberline.ember" in names, held


@pytest.mark.alone
def test_kill_9_at_a_hundred_random_moments():
    start = time.monotonic()
    run(EMBERLINE, "record", "--off-cpu", "--probe", "syscall:close:stack", "--", "true")
    # Most fall within the start, where most happens. A few come after the second commit.
    mean, seeded = time.monotonic() - start, random.Random(1)
    delays = [min(seeded.expovariate(0.7 / mean), 1.5) for _ in range(100)]
    with ThreadPoolExecutor(3) as pool:
        opened, held = zip(*pool.map(kill_once, range(100), delays), strict=True)
    assert any(opened) and not all(opened)

    bpftool = run(ROOT / "scripts/find-bpftool").stdout.strip()

    def left():
        listed = {kind: run(bpftool, kind, "list").stdout for kind in ["prog", "map"]}
        return [each for each in set().union(*held) if f"\n{each[1]}: " in "\n" + listed[each[0]]]

    assert any(held)
    wait_until(lambda: not left())
