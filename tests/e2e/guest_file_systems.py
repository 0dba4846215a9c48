"""File systems on which a device and an inode number do not name one file."""

import os
import re
import shutil
import signal
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from harness import IN_GUEST, PROGRAMS, background, run, wait_until

assert IN_GUEST, "these run only under make test-vm"
pytestmark = pytest.mark.guest
# Two programs with different code, which differ in the name of one function too.
CONTENTS = {
    "middle": (PROGRAMS / "shapes-gcc").read_bytes(),
    "centre": (PROGRAMS / "shapes-clang").read_bytes().replace(b"middle\0", b"centre\0"),
}


def write_program(path, function, size=0):
    path.write_bytes(CONTENTS[function].ljust(size, b"\0"))
    path.chmod(0o755)


def assert_ran(recording, path, function):
    """All time of the program at `path` is under its own function, and in a file of that path."""
    stacks = recording.stacks().where(f"^{path.name};")
    assert not stacks.where(r"\[incomplete"), recording.result.stderr
    stacks.where("burn").assert_all(f";_start;.*;main;outer;{function};inner;burn", least=50)
    paths = recording.column(
        "SELECT DISTINCT f.path FROM samples s JOIN stack_frames USING (stack_id)"
        " JOIN frames f ON f.id = frame_id JOIN processes p ON p.id = s.process_id"
        " WHERE function = ? AND p.name = ?",
        function,
        path.name,
    )
    assert paths == [str(path)]


@contextmanager
def mounted(kind, source, folder, *options):
    folder.mkdir()
    run("mount", "-t", kind, *options, source, folder)
    try:
        yield folder
    finally:
        run("umount", folder)


@contextmanager
def running(paths):
    """Starts the programs, and gives their PIDs. They are stopped, to leave emberline the CPU."""
    with ExitStack() as stack:
        pids = []
        for path in paths:
            pid = stack.enter_context(background(path, "plain", "1000000")).pid
            wait_until(lambda pid=pid: "libc.so" in Path(f"/proc/{pid}/maps").read_text())
            os.kill(pid, signal.SIGSTOP)
            pids.append(str(pid))
        yield pids


def record_running(record, pids):
    script = 'for pid; do kill -CONT "$pid"; sleep 0.6; kill -STOP "$pid"; done'
    return record("sh", "-ec", script, "sh", *pids, options=["-p", ",".join(pids)])


def record_each(record, scope, paths):
    if scope == "command":
        return record("sh", "-ec", "; ".join(f"{path} plain 300" for path in paths))
    with running(paths) as pids:
        return record_running(record, pids)


@pytest.fixture(scope="module")
def btrfs(load_module, ram_disk, tmp_path_factory):
    load_module("btrfs")
    run("mkfs.btrfs", "--force", "--mixed", ram_disk)
    with mounted("btrfs", ram_disk, tmp_path_factory.mktemp("btrfs") / "top") as top:
        yield top


def make_times_equal(paths):
    """A change time cannot be set, but two changes within one tick of the clock get the same."""
    for path in [*paths, *paths]:
        os.utime(path, (1, 1))
    return len({path.stat().st_ctime_ns for path in paths}) == 1


@pytest.mark.extremes
@pytest.mark.parametrize("scope", ["command", "running"])
def test_subvolumes_that_share_an_inode_number(record, btrfs, scope):
    # The first two differ in size and times, and the last two in nothing but their contents.
    size = max(map(len, CONTENTS.values())) + 1
    programs = {
        btrfs / f"{scope}-{number}/program-{number}": function
        for number, function in enumerate(["middle", "centre"] * 2)
    }
    paths = list(programs)
    for path in paths:
        run("btrfs", "subvolume", "create", path.parent)
    for path, function in programs.items():
        write_program(path, function, size if path in paths[2:] else 0)
    wait_until(lambda: make_times_equal(paths[2:]))
    assert len({path.stat().st_ino for path in paths}) == 1

    recording = record_each(record, scope, paths)
    for path, function in programs.items():
        assert_ran(recording, path, function)


@pytest.fixture(params=["together", pytest.param("apart", marks=pytest.mark.extremes)])
def layers(request, load_module, tmp_path):
    """The lower and upper folders of an overlay, and the option that mounts them.

    On file systems of their own, their files have the same inode numbers.
    """
    load_module("overlay")
    with (
        mounted("tmpfs", "none", tmp_path / "first") as first,
        mounted("tmpfs", "none", tmp_path / "second") as second,
    ):
        top = second if request.param == "apart" else first
        lower, upper, work = first / "lower", top / "upper", top / "work"
        for folder in [lower, upper, work]:
            folder.mkdir()
        yield lower, upper, f"-olowerdir={lower},upperdir={upper},workdir={work}"


def test_overlay_with_a_file_that_is_copied_up_and_rewritten(record, layers, tmp_path):
    lower, upper, option = layers
    size = max(map(len, CONTENTS.values()))
    write_program(lower / "below", "middle", size)
    write_program(lower / "changed", "middle", size)
    write_program(upper / "above", "centre", size)
    with mounted("overlay", "none", tmp_path / "merged", option) as merged:
        script = (
            "./below plain 300; ./above plain 300; ./changed thread 300;"
            " cat above >changed; ./changed plain 300"
        )
        recording = record("sh", "-ec", script, cwd=merged)
    assert_ran(recording, merged / "below", "middle")
    assert_ran(recording, merged / "above", "centre")
    changed = recording.stacks().where("^changed;.*burn")
    changed.where(";worker;").assert_all(";start_thread;worker;outer;middle;inner;burn")
    changed.without(";worker;").assert_all(";_start;.*;main;outer;centre;inner;burn")
    assert set(recording.column("SELECT path FROM frames WHERE function = 'burn'")) == {
        str(merged / name) for name in ["below", "above", "changed"]
    }


def test_overlay_with_running_programs(record, layers, tmp_path):
    lower, upper, option = layers
    programs = {"below": "middle", "above": "centre", "copied": "centre"}
    size = max(map(len, CONTENTS.values()))
    for name, function in (programs | {"rewritten": "middle"}).items():
        write_program((upper if name == "above" else lower) / name, function, size)
    with (
        mounted("overlay", "none", tmp_path / "merged", option) as merged,
        running(merged / name for name in [*programs, "rewritten"]) as pids,
    ):
        # The process keeps the lower file, and its path now leads to a copy.
        (merged / "copied").chmod(0o700)
        assert (upper / "copied").exists()
        # Only some kernels refuse to write a program that runs from the lower layer.
        with suppress(OSError):
            write_program(merged / "rewritten", "centre", size)
        recording = record_running(record, pids)
    for name, function in programs.items():
        assert_ran(recording, merged / name, function)
    rewritten = recording.stacks().where("^rewritten;")
    assert rewritten and not rewritten.where(";centre")


def test_short_programs_in_a_container_on_an_overlay(record, layers):
    lower, upper, option = layers
    # Its C library is not where the machine has its own.
    own = Path("/proc/self/maps").read_text()
    (lower / "libraries").mkdir()
    shutil.copy(re.search(r"/\S+/libc\.so\.6", own)[0], lower / "libraries")
    loader = Path(re.search(rb"/lib\w*/ld-linux[^\0]*", CONTENTS["middle"])[0].decode())
    (lower / loader.parent.name).mkdir()
    shutil.copy(loader, lower / loader.parent.name)
    shutil.copy("/bin/busybox", lower)
    write_program(lower / "below", "middle")
    write_program(upper / "above", "centre")

    job = "for i in $(/busybox seq 10); do /below plain 20; /above plain 20; done"
    script = (
        f"mkdir root; mount -t overlay {option} none root; cd root; mkdir old; pivot_root . old;"
        f" LD_LIBRARY_PATH=/libraries exec /busybox sh -ec '{job}'"
    )
    recording = record("unshare", "--mount", "--pid", "--fork", "sh", "-ec", script)
    assert_ran(recording, Path("/below"), "middle")
    assert_ran(recording, Path("/above"), "centre")
    libraries = recording.column("SELECT path FROM objects WHERE name = 'libc.so.6'")
    assert "/libraries/libc.so.6" in libraries
