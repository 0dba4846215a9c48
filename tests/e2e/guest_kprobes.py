"""Probes of kernel functions, which are the whole machine's."""

import os
import re
from pathlib import Path

import pytest
from harness import EMBERLINE, IN_GUEST, PROGRAMS, emberline, one_line, run, trace

assert IN_GUEST, "these run only under make test-vm"
pytestmark = pytest.mark.guest
PROGRAM = PROGRAMS / "arguments-gcc-O2"
# With more than eight functions, kprobes are used even where fentry works.
MANY = ["kprobe:__*64_sys_*xattr:stack"]
WAYS = pytest.mark.parametrize("others", [[], MANY], ids=["few", "many"])
CAN_BE_PREEMPTED = int(os.uname().release.split(".")[0]) >= 7
# The newest kernel has other names for these.
IS_RENAMED = CAN_BE_PREEMPTED
UNLINK = "filename_unlinkat" if IS_RENAMED else "do_unlinkat"
OPEN = "do_file_open" if IS_RENAMED else "do_filp_open"
SHORT_NAME = "d_shortname.string" if IS_RENAMED else "d_iname"


@pytest.mark.short
@WAYS
def test_arguments_result_and_stack(others):
    Path("x").touch()
    calls = trace(
        f"kprobe:{UNLINK}:arg1.name,ret,stack",
        "kprobe:vfs_unlink:dentry.d_name.name,dentry.d_inode.i_ino,"
        f"dentry.{SHORT_NAME}/s,ret,stack",
        *others,
        command=["sh", "-c", "stat -c %i x; rm x; unlink x"],
        status=1,
    )
    assert calls.values(UNLINK) == [
        {"arg1.name": "x", "ret": 0},
        {"arg1.name": "x", "ret": -2},
    ]
    (inner,) = calls.of("vfs_unlink")
    assert list(inner["values"].values()) == ["x", int(calls.result.stdout), "x", 0]
    assert inner["stack"][:2] == ["vfs_unlink", UNLINK]
    kernel = inner["stack"][: inner["kernel_frames"]]
    if others and os.uname().release.startswith("5.10."):
        assert kernel[2:] == ["kretprobe_trampoline"]
    else:
        assert re.search("sys_unlinkat|do_syscall_64", kernel[2]), kernel
        assert not [name for name in kernel if "trampoline" in name or "rethook" in name]
    assert inner["stack"][len(kernel)] == "unlinkat" and "__libc_start_main" in inner["stack"]
    assert "incomplete" not in inner["stack"][-1]
    assert 0 < inner["duration_ns"] < calls.of(UNLINK)[0]["duration_ns"]


def test_filters_user_pointers_and_error_pointers():
    # Newer kernels do not keep the user's pointer.
    names = ["pathname.name"] if IS_RENAMED else ["pathname.name", "pathname.uptr"]
    failed = trace(
        f"kprobe:{OPEN}:{','.join(names)},op[0],stack",
        *["--where", "ret < 0", "--where", "pathname.name ~ /nonexistent/*"],
        command=[PROGRAM, "stack"],
    )
    (call,) = failed
    assert {call["values"][name] for name in names} == {"/nonexistent/from-inner"}
    assert call["values"]["op[0]"]["open_flag"] & os.O_ACCMODE == os.O_RDONLY
    assert call["stack"][0] == OPEN
    assert call["stack"][call["kernel_frames"] + 1 :][:4] == ["inner", "middle", "outer", "main"]


@WAYS
def test_returns_past_maxactive_are_counted(others):
    calls = trace("kprobe:hrtimer_nanosleep", *others, command=[PROGRAM, "sleep", "40", "3000"])
    sleeps = calls.of("hrtimer_nanosleep")
    returned = [call for call in sleeps if call["phase"] == "exit"]
    # Threads that start or wake together preempt one another in the programs of fentry and fexit.
    skipped = re.search(r"(\d+) calls? at most that the kernel did not run", calls.result.stderr)
    assert not skipped or (CAN_BE_PREEMPTED and not others)
    assert 40 - int(skipped[1] if skipped else 0) <= len(sleeps) <= 40
    assert all(call["values"]["ret"] == 0 and call["duration_ns"] > 2.9e9 for call in returned)
    assert all(call["values"]["mode"] == "HRTIMER_MODE_REL" for call in sleeps)
    if others:
        assert 0 < len(returned) < 40
    if len(returned) < len(sleeps):
        assert f"{len(sleeps) - len(returned)} had not returned" in calls.result.stderr


def test_function_of_a_module(ram_disk):
    command = ["dd", "if=/dev/zero", f"of={ram_disk}", "bs=4096", "count=1", "oflag=direct"]
    is_typed = Path("/sys/kernel/btf/brd").exists()
    calls = trace(
        f"kprobe:brd_submit_bio:{'bio.bi_iter.bi_size,' * is_typed}stack", command=command
    )
    assert [call["stack"][0] for call in calls] == ["brd_submit_bio"]
    assert list(calls[0]["values"].values()) == [4096] * is_typed


def test_whole_machine_has_interrupts_but_not_emberline():
    calls = trace("kprobe:hrtimer_wakeup:ret", "syscall:write:fd", "-a", command=["sleep", "2"])
    assert {"ret": "HRTIMER_NORESTART"} in calls.values("hrtimer_wakeup")
    assert "swapper" in {call["comm"] for call in calls if call["pid"] == 0}
    assert "emberline" not in {call["comm"] for call in calls}


def test_glob_leaves_out_what_the_kernel_refuses():
    specs = ["kprobe:vfs_re*", "kprobe:*get_kprobe*", MANY[0].removesuffix(":stack")]
    rows = trace("--summary", *specs, command=["cat", __file__])
    assert rows.of("vfs_read")[0]["count"] >= 2
    assert "kprobe:get_kprobe is left out" in rows.result.stderr
    refused = emberline("trace", "kprobe:get_kprobe", *MANY, "--", "true", status=125)
    assert "does not let it be probed" in one_line(refused)


def test_path_of_a_file_of_the_kernel(tmp_path):
    calls = trace("kprobe:vfs_read:file/p", command=["sh", "-c", "echo > x; read line < x"])
    assert {"file": f"{tmp_path}/x"} in calls.values("vfs_read")


def test_every_tracepoint_at_once():
    """Probes hit some themselves: reading a bad pointer faults, and sending a call interrupts."""
    calls = trace("tracepoint:*:arg0/s", command=[PROGRAMS / "marked-gcc-O2"])
    assert len(calls.of("sched_process_exit")) == 1


def test_tracepoint_of_a_module(load_module):
    load_module("btrfs")
    result = emberline("trace", "tracepoint:btrfs:btrfs_sync_fs", "--", "true", status=None)
    if Path("/sys/kernel/btf/btrfs").exists():
        assert result.returncode == 0 and "0 calls" in result.stderr
    else:
        assert "no tracepoint btrfs_sync_fs" in result.stderr


def test_categories_come_from_tracefs_if_it_is_mounted():
    script = """mount -t tracefs none /sys/kernel/tracing
        "$0" trace --list 'tracepoint:kmem:*'; "$0" trace --list tracepoint:kmem:sched_switch"""
    result = run("unshare", "--mount", "sh", "-c", script, EMBERLINE, status=None)
    assert "tracepoint:kfree (" in result.stdout and "tracepoint:sched_" not in result.stdout
    assert "the category kmem has no tracepoint sched_switch" in one_line(result)
