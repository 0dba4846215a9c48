"""Where names, lines and inlined calls come from, and which ones are refused."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import EMBERLINE, NOBODY, PROGRAMS, ROOT, Recording, emberline, run

CHAIN = ";main;outer;middle;inner;burn"
SHAPES = PROGRAMS / "shapes-gcc"


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def split(source, link=True):
    run("objcopy", "--only-keep-debug", source, "stripped.debug")
    run(
        "objcopy", "--strip-all", *["--add-gnu-debuglink=stripped.debug"] * link, source, "stripped"
    )


def own_stacks(record, **options):
    return record("./stripped", "plain", "150", **options).stacks().where("__libc_start_call_main")


def line_of(comment):
    lines = (ROOT / "tests/programs/names.cc").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if comment in line)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_calls_files_and_lines(record, compiler):
    recording = record(PROGRAMS / f"names-{compiler}", "200")
    recording.stacks(inlined=True).where("::work").assert_mostly(
        r";main;customer;shop::Bench<long>::work;shop::finish_\[i\];shop::polish_\[i\]", share=0.95
    )
    (frame,) = recording.rows(
        "SELECT * FROM frames WHERE id = (SELECT leaf_frame_id"
        " FROM samples GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)"
    )
    inlined = recording.rows(
        "SELECT * FROM inlined_calls WHERE frame_id = ? ORDER BY depth", frame["id"]
    )
    assert [(Path(row["file"]).name, row["line"]) for row in [frame, *inlined]] == [
        ("names.cc", line_of(comment))
        for comment in ["the outer call", "the inner call", "the loop"]
    ]


def test_every_frame_keeps_its_build_id_and_offset(plain_recording):
    frames = plain_recording.rows(
        "SELECT * FROM frames WHERE path = ? AND line IS NOT NULL", str(SHAPES)
    )
    assert {frame["build_id"] for frame in frames} == {build_id(SHAPES)}
    assert {"main", "outer", "burn"} <= {frame["function"] for frame in frames}
    for frame in frames:
        # This program's addresses equal its file offsets.
        address = hex(frame["file_offset"] - frame["is_return"])
        *_, function, place = run("addr2line", "-fie", SHAPES, address).stdout.splitlines()
        assert (function, int(re.search(r":(\d+)", place)[1])) == (frame["function"], frame["line"])


@pytest.mark.parametrize("build", ["gcc", "no-build-id"])
@pytest.mark.parametrize("folder", [".", ".debug"])
def test_debug_link(record, build, folder):
    split(PROGRAMS / f"shapes-{build}")
    os.renames("stripped.debug", f"{folder}/stripped.debug")
    own_stacks(record).assert_mostly(CHAIN, share=0.9)


@pytest.mark.parametrize("build", ["gcc", "no-build-id"])
def test_debug_file_that_does_not_match_is_refused(record, build):
    split(PROGRAMS / f"shapes-{build}")
    run("objcopy", "--only-keep-debug", PROGRAMS / "shapes-clang", "stripped.debug")
    own_stacks(record).assert_mostly(r"call_main(;stripped\+0x\w+){5}", share=0.9)


def test_fifo_in_place_of_a_debug_file_is_not_opened(record):
    split(SHAPES)
    os.remove("stripped.debug")
    os.mkfifo("stripped.debug")
    own_stacks(record, timeout=60).assert_mostly(r"call_main(;stripped\+0x\w+){5}", share=0.9)


def test_debug_file_by_build_id(plain_recording):
    # libc is stripped, and only libc6-dbg names this function.
    (frame, *_) = plain_recording.rows(
        "SELECT * FROM frames WHERE function = '__libc_start_call_main'"
    )
    assert frame["line"] > 0
    assert f"{frame['build_id'][2:]}.debug" in emberline("inspect", "-s", frame["path"]).stdout


def test_mini_debug_info(record):
    split(SHAPES, link=False)
    run("objcopy", "--strip-debug", "stripped.debug", "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "stripped")
    own_stacks(record).assert_mostly(CHAIN, share=0.9)
    assert "from MiniDebugInfo" in emberline("inspect", "-s", "stripped").stdout


def test_address_past_a_symbols_end_does_not_take_its_name(record):
    source = PROGRAMS / "shapes-few-symbols"
    split(source, link=False)
    symbols = [line.split() for line in run("nm", "--defined-only", source).stdout.splitlines()]
    # An unnamed frame is shown by where its function begins.
    unnamed = {name: rf"stripped\+{int(address, 16):#x}" for address, _, name in symbols}
    chain = ";".join(
        [unnamed["main"], unnamed["outer"], "middle", unnamed["inner"], unnamed["burn"]]
    )
    own_stacks(record).assert_mostly(f"call_main;{chain}", share=0.9)


def test_debuginfod():
    split(SHAPES, link=False)
    os.renames("stripped.debug", "served/stripped.debug")
    # The real server cannot be kept to loopback, so it gets a network of its own that has no other.
    script = f"""
        ip link set lo up
        debuginfod -F -d :memory: -p 8002 served 2>server.log &
        trap "kill $!" EXIT
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/probe
        until debuginfod-find debuginfo {build_id(SHAPES)}; do rm -rf probe; sleep 0.1; done
        DEBUGINFOD_CACHE_PATH=$PWD/cache "$0" record -- ./stripped plain 150
    """
    run("unshare", "--net", "sh", "-c", script, EMBERLINE, timeout=120)
    recording = Recording("emberline.ember")
    recording.stacks().where("__libc_start_call_main").assert_mostly(CHAIN, share=0.9)
    assert recording.value("SELECT min(line) FROM frames WHERE function = 'outer'") > 0


def test_bpf_programs_are_named(record):
    # emberline's own programs run in the tasks that they record.
    recording = record(
        "sh", "-c", "for i in $(seq 1500); do /bin/true; done", options=["-F", "4999"]
    )
    names = recording.column("SELECT function FROM frames WHERE path = '[bpf]'")
    assert any(
        re.fullmatch(r"bpf_prog_\w+_on_(exec|fork|exit|syscall_exit)", name) for name in names
    )


def test_files_of_another_mount_namespace(record):
    os.mkdir("hidden")
    shutil.copy(PROGRAMS / "shapes-clang", "hidden/program")
    script = f"mount -t tmpfs none hidden; cp {SHAPES} hidden/program; hidden/program plain 150"
    recording = record("unshare", "--mount", "sh", "-c", script)
    recording.stacks().where("^program;.*burn").assert_all(";_start;.*" + CHAIN)
    assert recording.value("SELECT build_id FROM objects WHERE name = 'program'") == build_id(
        SHAPES
    )


def test_open_files_do_not_keep_a_mount_busy():
    os.mkdir("mount")
    script = (
        f"mount -t tmpfs none mount; cp {SHAPES} mount/program;"
        " mount/program plain 300; umount mount"
    )
    run("unshare", "--mount", EMBERLINE, "record", "--", "sh", "-ec", script)
    Recording("emberline.ember").stacks().where("burn").assert_all(CHAIN)


def test_open_files_do_not_keep_a_mount_of_another_namespace_busy(record):
    os.mkdir("mount")
    script = (
        f"mount -t tmpfs none mount; cp {SHAPES} mount/program;"
        " mount/program plain 300; umount mount"
    )
    record("unshare", "--mount", "sh", "-ec", script).stacks().where("burn").assert_all(CHAIN)


def test_debuginfod_cache_belongs_to_the_user_whose_home_it_is_in(public_folder):
    split(SHAPES, link=False)
    os.renames("stripped.debug", f"served/buildid/{build_id(SHAPES)}/debuginfo")
    os.mkdir("home")
    os.chown("home", NOBODY, NOBODY)
    environment = {
        "HOME": f"{public_folder}/home",
        "SUDO_UID": str(NOBODY),
        "DEBUGINFOD_URLS": f"file://{public_folder}/served",
    }
    emberline("record", "--", "./stripped", "plain", "150", env=environment)
    assert Recording("emberline.ember").stacks().where(CHAIN)
    assert {path.stat().st_uid for path in Path("home").rglob("*")} == {NOBODY}


def test_debug_file_that_only_a_container_has(record):
    split(SHAPES)
    os.mkdir("inside")
    script = "mount -t tmpfs none inside; cp stripped* inside; sleep 0.1; inside/stripped plain 150"
    recording = record("unshare", "--mount", "sh", "-ec", script)
    recording.stacks().where("call_main;.*;.*;").where("^stripped").assert_mostly(CHAIN, share=0.9)
