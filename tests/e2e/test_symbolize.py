"""Recording on a stripped machine, and naming the frames on another."""

import os
import pty
import select
import shutil
import signal
import socket
import sqlite3
from contextlib import closing

import pytest
from harness import (
    EMBERLINE,
    PROGRAMS,
    ROOT,
    SANITIZED,
    Recording,
    background,
    emberline,
    one_line,
    run,
)

CHAIN = r";_start;__libc_start_main;__libc_start_call_main;main;customer;shop::Bench<long>::work"


@pytest.fixture
def unnamed(record):
    run("objcopy", "--strip-all", PROGRAMS / "names-clang", "service")
    recording = record("./service", "200", options=["--no-symbols"])
    os.remove("service")
    assert not recording.value("SELECT count(*) FROM frames WHERE is_named AND kind = 'user'")
    assert "emberline symbolize" in emberline("report", recording.path).stdout
    return recording


@pytest.mark.parametrize("keep", [["--only-keep-debug"], []])
def test_names_come_from_a_file_with_the_same_build_id(unnamed, keep):
    os.makedirs("debug/any/depth")
    run("objcopy", *keep, PROGRAMS / "names-clang", "debug/any/depth/any-name")
    run("objcopy", "--strip-all", PROGRAMS / "names-clang", "debug/stripped")
    shutil.copy(PROGRAMS / "names-gcc", "service")  # another build, where the first one was
    total = unnamed.stacks().total()

    for _ in range(2):
        assert (
            "read debug/any/depth/any-name"
            in run(SANITIZED, "symbolize", unnamed.path, "--search", "debug").stdout
        )
        stacks = unnamed.stacks(inlined=True)
        stacks.where("::work").assert_mostly(
            CHAIN + r";shop::finish_\[i\];shop::polish_\[i\]", share=0.95
        )
        assert stacks.total() == total
    assert "emberline symbolize" not in emberline("report", unnamed.path).stdout
    assert not [name for name in os.listdir() if name.startswith(f"{unnamed.path.name}-")]


def test_file_that_is_not_found_is_named(unnamed):
    shutil.copy(PROGRAMS / "names-gcc", "service")
    result = emberline("symbolize", unnamed.path)
    assert "service: no file with its build ID" in result.stdout and "--search" in one_line(result)
    unnamed.stacks().assert_mostly(r"__libc_start_call_main(;service\+0x\w+){2}", share=0.8)
    assert "cannot search" in one_line(
        emberline("symbolize", unnamed.path, "-s", "nowhere", status=1)
    )


def test_slow_server_shows_progress(unnamed):
    controller, terminal = pty.openpty()
    shown = b""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"),
        }
        command = [SANITIZED, "symbolize", unnamed.path]
        with background(*command, stderr=terminal, env=environment) as process:
            while b"/service\033[K" not in shown:
                assert select.select([controller], [], [], 60)[0], shown
                shown += os.read(controller, 4096)
            silent.close()
            assert process.wait(120) == 0
    shown += os.read(controller, 4096)
    assert b"\rreading debug information " in shown and b"\r\033[Kemberline: to name" in shown


def test_ctrl_c_skips_a_server_that_never_answers():
    run("objcopy", "--strip-all", PROGRAMS / "names-clang", "service")
    controller, terminal = pty.openpty()
    shown = b""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"),
            "DEBUGINFOD_TIMEOUT": "3600",
        }
        command = [SANITIZED, "record", "--", "./service", "200"]
        with background(*command, stderr=terminal, env=environment) as process:
            assert select.select([silent], [], [], 60)[0]
            while b"Ctrl-C skips" not in shown:
                assert select.select([controller], [], [], 60)[0], shown
                shown += os.read(controller, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 0
    while select.select([controller], [], [], 0)[0]:
        shown += os.read(controller, 4096)
    assert b"without all of its lines" in shown


def test_upgrade_on_a_nearly_full_disk_leaves_a_file_that_is_whole_alone():
    old = Recording(ROOT / "tests/fixtures/version-1.ember").altered(
        "INSERT INTO sample SELECT NULL, time_ns, thread_id, program_id, s.stack_id, cpu, weight,"
        " outcome_id, in_kernel, recovered FROM sample s, frame LIMIT 20000"
    )
    count = old.value("SELECT count(*) FROM samples")
    script = """
        mount -t tmpfs -o size=$2 none small; cp "$1" small/r.ember
        "$0" symbolize small/r.ember 2>/dev/null; cp small/r.ember alone.ember
    """
    os.mkdir("small")
    versions = set()
    for quarters in range(5, 24):
        room = str(old.path.stat().st_size * quarters // 4)
        run("unshare", "--mount", "sh", "-c", script, EMBERLINE, old.path, room)
        with closing(sqlite3.connect("alone.ember")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], room
            assert database.execute("SELECT count(*) FROM samples").fetchone() == (count,)
            versions.add(database.execute("PRAGMA user_version").fetchone()[0])
    assert versions == {1, 2}
