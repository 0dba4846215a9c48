"""A job's files, mounts and disk space come and go as they would without emberline."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    PROGRAMS,
    SANITIZED,
    STOP_PARENT,
    WORKLOADS,
    Recording,
    background,
    emberline,
    run,
    wait_until,
)

SHAPES = PROGRAMS / "shapes-gcc"
STATIC = PROGRAMS / "shapes-static"
AWKWARD = PROGRAMS / "awkward-gcc"
LIBRARY = PROGRAMS / "first.so"
CHAIN = ";main;outer;middle;inner;burn"
IN_NAMESPACE = ["unshare", "--mount", "sh", "-ec"]


def rounds(case, use, count, milliseconds):
    command = {
        "program": [STATIC, "{}", "plain", str(milliseconds)],
        "library": [LIBRARY, AWKWARD, "one_after_another", str(milliseconds), "{}"],
    }[use]
    return ["unshare", "--mount", WORKLOADS / "rounds", case, str(count), *command]


CASES = [
    (case, use)
    for case in ["unmount", "chroot", "read_only", "fill", "image"]
    for use in ["program", "library"]
    if (case, use) != ("chroot", "library")
]


@pytest.mark.parametrize("case, use", CASES)
def test_job_finds_nothing_held_and_keeps_its_names(record, case, use):
    recording = record(*rounds(case, use, 4, 60))
    assert recording.result.stdout == "0\n"
    leaf = CHAIN if use == "program" else ";enter;first_library"
    stacks = recording.stacks().where(r";burn|;first_library|;copy\+")
    stacks.assert_all(f";_start;.*{leaf}", least=120)
    lines = "SELECT line FROM frames WHERE function IN ('burn', 'first_library')"
    assert all(recording.column(lines))


@pytest.mark.parametrize("case, use", CASES)
def test_nor_after_programs_of_a_millisecond(record, case, use):
    recording = record(*rounds(case, use, 30, 1))
    assert recording.result.stdout == "0\n"
    # Such a file may be missed, but not in silence.
    counters = recording.counters()
    assert counters["files.missed"] or not counters["walks.no_table"]
    assert counters["files.held_at_unmount"] == 0


@pytest.mark.parametrize("case", ["unmount", "fill", "image"])
@pytest.mark.parametrize(
    "command",
    [
        ["agent", "--dir", "kept", "-F", "999", "--interval", "500ms", "--kill-switch", "off"],
        ["trace", "-o", "log", "syscall:clock_gettime:stack"],
        ["record", "--off-cpu", "--no-samples"],
    ],
    ids=lambda command: command[0],
)
def test_nor_under_other_commands(case, command):
    assert emberline(*command, "--", *rounds(case, "program", 4, 30)).stdout == "0\n"


def held_files(pid):
    links = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.exists()]
    return [link for link in links if link.startswith("/") and not link.startswith("/memfd:")]


def test_no_file_root_or_map_of_a_job_stays_open():
    os.mkdir("root")
    script = (
        f"mount -t tmpfs none root; mkdir root/tmp; cp {STATIC} {PROGRAMS}/generator root;"
        " chroot root /shapes-static plain 100; cd root; ./generator dump 50;"
        " echo done; read end"
    )
    with background(EMBERLINE, "record", "--", *IN_NAMESPACE, script, stdin=-1) as recorder:
        assert recorder.stdout.readline() == "done\n"
        exits = "SELECT count(*) FROM processes WHERE name = 'generator' AND end_ns"
        wait_until(lambda: Recording("emberline.ember").has_committed(exits))
        # What is left is the recording, and the folder that it is in.
        ours = (os.getcwd() + "/emberline.ember", os.getcwd() + "/#", "/sys/")
        held = {path for path in held_files(recorder.pid) if not path.startswith(ours)}
        assert held <= {os.getcwd()}
        recorder.communicate("\n")


def test_lazily_unmounted_while_it_runs(record):
    os.mkdir("mount")
    script = (
        f"mount -t tmpfs none mount; cp {LIBRARY} mount; exec 3<mount/first.so; umount -l mount;"
        f" {AWKWARD} one_after_another 150 /proc/self/fd/3"
    )
    stacks = record(*IN_NAMESPACE, script).stacks().where(";call_library;.*(enter|first)")
    stacks.assert_all(";_start;.*;enter;first_library", least=100)


def test_program_in_a_memfd(record):
    script = (
        f"import os; fd = os.memfd_create('hidden'); os.write(fd, open('{SHAPES}', 'rb').read());"
        " os.execve(fd, ['hidden', 'plain', '150'], {})"
    )
    recording = record(sys.executable, "-c", script)
    recording.stacks().where(";burn").assert_all(";_start;.*" + CHAIN, least=100)
    assert recording.value("SELECT DISTINCT path FROM frames WHERE function = 'burn'") == (
        "/memfd:hidden"
    )


def padded(source, name, megabytes, section=".padding"):
    Path("padding").write_bytes(os.urandom(megabytes << 20))
    run("objcopy", "--add-section", f"{section}=padding", source, name)


def make_root(*programs):
    """A tmpfs with these programs, as the start of a script."""
    os.mkdir("root")
    return f"mount -t tmpfs none root; cp {' '.join(map(str, programs))} root; "


def test_short_programs_in_a_chroot_while_emberline_is_late(record):
    os.mkdir("root")
    shutil.copy(STATIC, "root/program")
    loop = "for i in $(seq 50); do chroot root /program plain 3; done"
    script = f"{STOP_PARENT}; {loop}; kill -CONT $PPID"
    stacks = record(*IN_NAMESPACE, script).stacks().where("^program;.*(burn|no_table)")
    stacks.assert_all(";_start;.*" + CHAIN, least=50)


def test_container_programs_that_ended_are_read_while_their_parent_lives(record):
    # The root has the machine's own /usr, and a copy of the program that only it has.
    script = make_root(STATIC) + (
        "mkdir root/usr; mount --bind /usr root/usr; ln -s usr/lib usr/lib64 usr/bin root;"
        f" {STOP_PARENT}; exec chroot root sh -c"
        ' "/shapes-static plain 60; kill -CONT $PPID; sleep 1; :"'
    )
    stacks = record(*IN_NAMESPACE, script).stacks().where("^shapes-static;.*(burn|no_table)")
    stacks.assert_all(";_start;.*" + CHAIN, least=30)


def test_file_that_the_job_has_finished_with_is_left_alone_and_counted(record):
    script = make_root(SHAPES) + (
        f"{STOP_PARENT}; root/shapes-gcc plain 60; kill -CONT $PPID; sleep 0.3"
    )
    recording = record(*IN_NAMESPACE, script)
    assert recording.counters()["files.missed"] == 1
    assert "nothing lost" not in recording.result.stderr
    problem = recording.value("SELECT problem FROM objects WHERE name = 'shapes-gcc'")
    assert "no longer in use" in problem
    recording.stacks().where(r";shapes-gcc\+").assert_all(r"\[incomplete: no_table\]")


def test_missed_file_is_read_at_its_next_run(record):
    script = make_root(SHAPES) + (
        f"{STOP_PARENT}; root/shapes-gcc plain 30; kill -CONT $PPID; sleep 0.2;"
        " root/shapes-gcc plain 150"
    )
    stacks = record(*IN_NAMESPACE, script).stacks()
    assert stacks.where(";_start;.*" + CHAIN).total() >= 100


@pytest.mark.parametrize("where", ["beside", "by_build_id"])
def test_debug_file_in_the_root_of_a_containers_first_program(record, where):
    run("objcopy", "--only-keep-debug", STATIC, "stripped.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=stripped.debug", STATIC, "stripped")
    digits = run("readelf", "-n", STATIC).stdout.split("Build ID: ")[1].split()[0]
    place = {
        "beside": "root/stripped.debug",
        "by_build_id": f"root/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug",
    }[where]
    script = make_root("stripped") + (
        f"install -D stripped.debug {place}; exec chroot root /stripped plain 150"
    )
    recording = record(*IN_NAMESPACE, script, program=SANITIZED)
    recording.stacks().where("^stripped;.*(;.*){7}").assert_mostly(CHAIN, share=0.9)
    assert recording.value("SELECT min(line) FROM frames WHERE function = 'outer'") > 0


@pytest.mark.parametrize("name", ["shapes-gcc", "shapes-no-build-id", "go-plain"])
def test_large_file_is_copied_in_parts(record, name):
    padded(PROGRAMS / name, "large", 3, ".debug_padding")
    script = make_root("large") + "root/large plain 200; umount root"
    recording = record(*IN_NAMESPACE, script, program=SANITIZED)
    (leaf,) = recording.rows(
        "SELECT function, line FROM samples JOIN frames f ON f.id = leaf_frame_id"
        " WHERE path LIKE '%/large' GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"
    )
    assert leaf["function"] in ["burn", "main.burn"] and leaf["line"] > 0
    recording.assert_complete(0.98)


def test_deleted_while_in_use_stays_one_object(record):
    shutil.copy(SHAPES, "program")
    recording = record("sh", "-c", "./program plain 300 & sleep 0.15; rm program; wait")
    assert recording.column("SELECT problem FROM objects WHERE name = 'program'") == [None]
    recording.stacks().where(";burn").assert_all(";_start;.*" + CHAIN, least=200)


def test_waits_are_recorded_with_few_descriptors():
    run("prlimit", "--nofile=128:128", EMBERLINE, "record", "--off-cpu", "--", "true")


def test_more_files_than_descriptors():
    command = [PROGRAMS / "hostile", "files", "400", LIBRARY]
    run("prlimit", "--nofile=128:128", EMBERLINE, "record", "--", *command)
    stacks = Recording("emberline.ember").stacks().where(r"first_library|copy-")
    stacks.assert_mostly(";_start;.*;enter;first_library", share=0.95, least=400)


def catch_reading(recorder, command, path):
    """Runs the command until emberline can be stopped as it reads the file. Returns its process."""
    while True:
        os.utime(path)  # which makes it a new file to emberline
        process = subprocess.Popen(command)
        while process.poll() is None:
            os.kill(recorder, signal.SIGSTOP)
            wait_until(lambda: is_stopped(recorder))
            if has_just_used(recorder, path):
                return process
            os.kill(recorder, signal.SIGCONT)


def has_just_used(pid, path):
    """Whether a thread was stopped on its way out of a system call on that file. Having it open is
    not enough: the thread could be past its last check of the mount, and about to close it."""
    folder = Path(f"/proc/{pid}")
    fds = {hex(int(fd.name)) for fd in folder.glob("fd/*") if os.readlink(fd) == path}
    return any(call.read_text().split()[1] in fds for call in folder.glob("task/*/syscall"))


def is_stopped(pid):
    return all(") T " in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))


def unmount_lazily_in_the_window():
    recorder, program = os.getppid(), os.path.abspath("mount/large")
    run("mount", "-o", "loop", "image", "mount")
    process = catch_reading(recorder, [program, "plain", "200"], program)
    process.kill()
    process.wait()
    assert "busy" in run("umount", "mount", status=32).stderr
    run("umount", "--lazy", "mount")
    os.kill(recorder, signal.SIGCONT)


def test_unmount_within_the_window_fails_or_is_reported(record):
    os.mkdir("mount")
    os.mkdir("contents")
    padded(PROGRAMS / "shapes-no-build-id", "contents/large", 50, ".debug_padding")
    run("mkfs.ext4", "-q", "-d", "contents", "image", "80M")
    job = "import test_job_files; test_job_files.unmount_lazily_in_the_window()"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    recording = record("unshare", "--mount", sys.executable, "-Bc", job, env=environment)
    assert recording.counters()["files.held_at_unmount"] == 1
    assert "flushed a moment later" in recording.result.stderr


def test_probe_that_keeps_a_mount_busy_says_so():
    trace = f"{EMBERLINE} trace -o log 'uprobe:root/shapes-gcc[outer]' -- true"
    result = run(*IN_NAMESPACE, make_root(SHAPES) + trace)
    assert "root/shapes-gcc cannot be unmounted while that is probed" in result.stderr


def test_programs_that_differ_only_in_their_symbols_keep_their_own(record):
    shutil.copy(SHAPES, "first")
    Path("second").write_bytes(SHAPES.read_bytes().replace(b"\0middle\0", b"\0centre\0"))
    os.chmod("second", 0o755)
    stacks = record("sh", "-c", "./first plain 100; ./second plain 100").stacks().where(";burn")
    stacks.where("^first").assert_all(";outer;middle;inner;", least=50)
    stacks.where("^second").assert_all(";outer;centre;inner;", least=50)


def test_debug_file_that_was_missed_is_read_at_the_next_run(record):
    run("objcopy", "--only-keep-debug", SHAPES, "small.debug")
    padded("small.debug", "stripped.debug", 40)
    run("objcopy", "--strip-all", "--add-gnu-debuglink=stripped.debug", SHAPES, "stripped")
    script = make_root("stripped", "stripped.debug") + (
        "root/stripped plain 4; sleep 0.3; root/stripped plain 400"
    )
    recording = record(*IN_NAMESPACE, script)
    stacks = recording.stacks().where("^stripped;.*call_main")
    assert stacks.where(CHAIN).total() >= 250
    unnamed = stacks.where(r"call_main;stripped\+")
    assert not unnamed or recording.counters()["files.missed_names"] == 1


def test_large_program_in_the_usr_of_a_root_that_is_removed(record):
    os.makedirs("root/usr/bin")
    padded(STATIC, "root/usr/bin/program", 20, ".debug_padding")
    recording = record("sh", "-c", "chroot root /usr/bin/program plain 200; rm -r root")
    recording.stacks().where("^program;.*(;.*){7}").assert_mostly(CHAIN, share=0.9)
    assert recording.value("SELECT min(line) FROM frames WHERE function = 'outer'") > 0


def test_debug_file_that_names_itself_is_not_followed_for_ever():
    Path("link").write_bytes(b"./loop\0" + bytes(20))
    source = PROGRAMS / "shapes-no-build-id"
    run("objcopy", "--add-section", ".gnu_debugaltlink=link", source, "loop")
    script = "./loop plain 200; ls -l /proc/$PPID/fd | grep -c memfd:copy"
    assert 1 <= int(emberline("record", "--", "sh", "-c", script).stdout) <= 4


def test_library_that_is_replaced_mid_run_without_the_right_to_open_mappings():
    shutil.copy(LIBRARY, "used.so")
    shutil.copy(PROGRAMS / "second.so", "new.so")
    script = f"{AWKWARD} one_after_another 600 ./used.so & sleep 0.2; mv new.so used.so; wait"
    without = ["setpriv", "--bounding-set", "-sys_admin,-checkpoint_restore"]
    run(*without, EMBERLINE, "record", "--", "sh", "-c", script)
    stacks = Recording("emberline.ember").stacks().where(r";enter;|;used\.so")
    stacks.assert_all(";_start;.*;enter;first_library", least=400)


@pytest.mark.parametrize("age, most", [(0, 2), (7200, 0)])
def test_bulk_of_a_large_file_stays_out_of_the_spool(age, most):
    Path("bulk.s").write_text('.section .text.cold, "ax"; .skip 80000000')
    source = WORKLOADS / "shapes.c"
    run("gcc", "-O2", "-Wl,--build-id=none,-z,noexecstack,--unique=.text.cold", source, "bulk.s")
    os.utime("a.out", (time.time() - age,) * 2)
    copies = "find /proc/$PPID/fd -lname '/memfd:copy*' -exec stat -Lc %b {} +"
    result = emberline("record", "--", "sh", "-c", f"./a.out plain 200; {copies}")
    assert 512 * sum(map(int, result.stdout.split())) <= most << 20
    Recording("emberline.ember").stacks().where(";burn").assert_all(CHAIN, least=100)
