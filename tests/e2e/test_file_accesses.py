"""Which process read, wrote, renamed, linked, deleted and executed which file."""

import os
import shutil
from pathlib import Path

import pytest
from harness import EMBERLINE, PROGRAMS, SANITIZED, STOP_PARENT, Recording, run


def accesses(recording, *columns):
    """The rows below the test's folder, with their program, and with relative paths."""
    here = os.getcwd() + "/"
    rows = recording.rows(
        "SELECT * FROM file_accesses JOIN processes ON id = process_id"
        " WHERE instr(path, ?) = 1 ORDER BY time_ns",
        here,
    )
    return [
        tuple(
            row[column].removeprefix(here) if isinstance(row[column], str) else row[column]
            for column in columns
        )
        for row in rows
    ]


@pytest.mark.guest
@pytest.mark.short
def test_each_kind_with_its_real_path(record):
    os.makedirs("real/inner")
    os.symlink("real", "alias")
    Path("real/input").write_text("12345")
    script = """
        cd alias/inner
        cp ../input draft; mv draft ../output; ln ../output hard; ln -s hard soft
        cat soft > copy; cat absent; rm hard; : <> copy
    """
    recording = record("sh", "-c", script, program=SANITIZED)
    rows = accesses(recording, "name", "kind", "path", "from_path")
    assert [row for row in rows if row[1] not in ("missing", "stat")] == [
        ("cp", "read", "real/input", None),
        ("cp", "write", "real/inner/draft", None),
        ("mv", "rename", "real/output", "real/inner/draft"),
        ("ln", "link", "real/inner/hard", "real/output"),
        ("ln", "symlink", "real/inner/soft", "hard"),
        ("sh", "write", "real/inner/copy", None),
        ("cat", "write", "real/inner/copy", None),
        ("cat", "read", "real/inner/hard", None),
        ("rm", "delete", "real/inner/hard", None),
        ("sh", "read", "real/inner/copy", None),
        ("sh", "write", "real/inner/copy", None),
    ]
    assert ("cat", "missing", "real/inner/absent", None) in rows

    states = accesses(recording, "kind", "path", "inode", "size", "mtime_unix_ns")
    given, made = os.stat("real/input"), os.stat("real/output")
    assert ("read", "real/input", given.st_ino, 5, given.st_mtime_ns) in states
    assert ("stat", "real/input", None, 5, given.st_mtime_ns) in states
    assert ("read", "real/inner/hard", made.st_ino, 5, made.st_mtime_ns) in states
    assert ("write", "real/inner/draft", made.st_ino, 0) in [state[:4] for state in states]
    counters = recording.counters()
    assert counters["file_accesses.total"] == recording.value("SELECT count(*) FROM file_accesses")
    assert counters["file_accesses.lost"] == counters["file_accesses.unreadable"] == 0


def test_statx(record):
    Path("input").write_text("12345")
    recording = record("stat", "input", ".")
    state = ("input", "stat", 5, os.stat("input").st_mtime_ns)
    assert accesses(recording, "path", "kind", "size", "mtime_unix_ns") == [state]


@pytest.mark.guest
def test_directory_descriptors_and_mapped_output(record):
    os.makedirs("a/b")
    program = """if True:
        import mmap, os
        a, b = os.open("a", os.O_RDONLY), os.open("a/b", os.O_PATH)
        out = os.open("draft", os.O_RDWR | os.O_CREAT, dir_fd=a)
        os.ftruncate(out, 1)
        mmap.mmap(out, 1).write(b"x")
        os.rename("draft", "done", src_dir_fd=a, dst_dir_fd=b)
        os.symlink("done", "link", dir_fd=b)
        os.access("../../nothing", os.R_OK, dir_fd=b)
        os.truncate("a/b/done", 0)
        os.unlink("./b//done", dir_fd=a)
    """
    recording = record("/usr/bin/python3", "-I", "-c", program)
    assert accesses(recording, "kind", "path", "from_path") == [
        ("write", "a/draft", None),
        ("rename", "a/b/done", "a/draft"),
        ("symlink", "a/b/link", "done"),
        ("missing", "nothing", None),
        ("write", "a/b/done", None),
        ("delete", "a/b/done", None),
    ]


def test_a_container_has_its_own_paths_and_the_same_identity(record):
    os.makedirs("root/bin")
    shutil.copy(PROGRAMS / "shapes-static", "root/bin/program")
    recording = record("chroot", "root", "/bin/program", "plain", "1")
    status = os.stat("root/bin/program")
    sql = "SELECT path, inode, size FROM file_accesses WHERE kind = 'exec' ORDER BY time_ns"
    assert tuple(recording.rows(sql)[-1].values()) == (
        "/bin/program",
        status.st_ino,
        status.st_size,
    )


def test_a_compiler_reads_what_it_says_that_it_does(record):
    Path("unit.c").write_text("#include <stdio.h>\n#include <stdlib.h>\nint main(void) {}\n")
    recording = record("gcc", "-MD", "-c", "unit.c")
    words = Path("unit.d").read_text().replace("\\\n", " ").split()[1:]
    read = recording.column(
        "SELECT path FROM file_accesses JOIN processes ON id = process_id"
        " WHERE name = 'cc1' AND kind = 'read' AND path GLOB '*.[ch]'"
    )
    assert set(read) == set(map(os.path.realpath, words)) and len(words) > 20
    assert ("as", "write", "unit.o") in accesses(recording, "name", "kind", "path")
    assert not recording.rows("SELECT 1 FROM file_accesses WHERE inode AND path GLOB '/proc/*'")


def test_odd_and_very_long_paths(record):
    program = """if True:
        import os
        open(b"new\\nline \\xff", "w")
        for _ in range(300):
            os.mkdir("d" * 40), os.chdir("d" * 40)
        open("deep", "w")
        os.rename("deep", "n" * 255)
    """
    recording = record("/usr/bin/python3", "-I", "-c", program, program=SANITIZED)
    assert accesses(recording, "kind", "path") == [("write", "new\nline \\xff")]
    sql = "SELECT path, from_path FROM file_accesses WHERE kind = 'rename'"
    ((path, from_path),) = [row.values() for row in recording.rows(sql)]
    assert path.startswith(".../d") and path.endswith("d/" + "n" * 255)
    assert from_path.startswith(".../d") and from_path.endswith("d/deep")


@pytest.mark.parametrize(
    "options, is_recorded",
    [
        (["--no-files"], False),
        (["--no-args"], False),
        (["--no-args", "--files"], True),
        (["--no-samples", "--no-failed-execs"], True),
        (["-p", "DAEMON"], False),
        (["-p", "DAEMON", "--files"], True),
    ],
)
def test_options(record, daemon, options, is_recorded):
    options = [str(daemon.pid) if word == "DAEMON" else word for word in options]
    recording = record("touch", "secret-name", options=options)
    assert accesses(recording, "kind", "path") == [("write", "secret-name")] * is_recorded
    if "--no-args" in options:
        assert (b"secret-name" in recording.path.read_bytes()) == is_recorded


def test_a_flood_is_counted_and_costs_no_processes():
    Path("input").touch()
    script = f"""{STOP_PARENT}
        i=0; while [ $((i += 1)) -le 5000 ]; do : < input; done
        /bin/echo last; kill -CONT $PPID"""
    options = ["--no-samples", "--ring-size", "256K"]
    result = run(EMBERLINE, "record", *options, "--", "sh", "-c", script)
    recording = Recording("emberline.ember")
    counters = recording.counters()
    stored = len(accesses(recording, "path"))
    assert 0 < stored < 5000 <= stored + counters["file_accesses.lost"]
    assert counters["events.lost"] == 0 and recording.process("/bin/echo", "last")
    assert "file accesses" in result.stderr and recording.report()["verdict"]["level"] == "serious"
