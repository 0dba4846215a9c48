"""The file survives whatever happens to its writer, and a bad file gets a clear error."""

import lzma
import os
import random
import re
import shutil
import time
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    NOBODY,
    PROGRAMS,
    ROOT,
    SANITIZED,
    Recording,
    background,
    emberline,
    one_line,
    run,
    wait_until,
)
from saved import FOLDER

SHAPES = PROGRAMS / "shapes-gcc"


def test_after_kill_9_it_opens_and_the_command_runs_on():
    recording = Recording("emberline.ember")
    script = f"while [ ! -e stop ]; do {SHAPES} plain 100; done; echo survived"
    with background(EMBERLINE, "record", "--", "sh", "-c", script) as process:
        wait_until(lambda: recording.has_committed("SELECT count(*) > 1000 FROM samples"))
        # The main file is brought up to date only by a commit during which nobody reads it.
        time.sleep(1.5)
        killed_ns = time.monotonic_ns()
        process.kill()
        Path("stop").touch()
        assert process.stdout.readline() == "survived\n"

    # Copied alone, the main file has everything too.
    shutil.copy(recording.path, "copy.ember")
    for each in [recording, Recording("copy.ember")]:
        report = each.report()
        started_ns = each.value("SELECT value FROM info WHERE key = 'start_monotonic_ns'")
        assert not report["finished"] and killed_ns - started_ns - report["duration_ns"] < 2.5e9
        each.stacks().where("burn").assert_all("_start;.*;main;outer;middle;inner;burn", least=800)
        assert report["samples"]["total"] == each.counters()["samples.total"]
    assert "cut short" in emberline("report").stdout

    # The log that was left behind must not be applied to the next recording.
    emberline("record", "--", "true")
    assert recording.value("SELECT count(*) FROM processes") == 1
    assert not list(Path().glob("emberline.ember-*"))


def test_a_busy_command_is_not_said_to_wait_while_it_is_recorded():
    recording = Recording("emberline.ember")
    with background(EMBERLINE, "record", "--", SHAPES, "plain", "600000"):
        wait_until(lambda: recording.has_committed("SELECT count(*) > 400 FROM samples"))
        assert recording.report()["hint"] is None


def test_full_disk_keeps_what_was_saved():
    os.mkdir("small")
    script = f"""
        mount -t tmpfs -o size=4m none small
        "$0" record -o small/r.ember -- sh -c '
            until sqlite3 -readonly small/r.ember "SELECT count(*) > 200 FROM samples" | grep -q 1
            do
                {SHAPES} plain 100
            done
            cat /dev/zero > small/filler 2>/dev/null
            words=$(seq -s- 300)
            for i in $(seq 3000); do /bin/true $words; done
            echo survived'
        echo "status $?"
        "$0" export small/r.ember --format folded | grep -c 'main;outer;middle;inner;burn '
        cat /dev/zero >> small/filler 2>/dev/null
        "$0" record -o small/r.ember -- echo started
        rm small/filler
        sqlite3 small/r.ember 'PRAGMA integrity_check; SELECT count(*) > 200 FROM samples'
    """
    result = run("unshare", "--mount", "sh", "-c", script, EMBERLINE)
    assert result.stdout.splitlines() == ["survived", "status 125", "1", "ok", "1"]
    assert result.stderr.count("No space left on device") == 2


@pytest.mark.parametrize(
    "arguments",
    [
        ["--", "no-such-program"],
        ["-F", "99999999", "--", "true"],
        ["-p", "4194000"],
        ["--user", "no-one", "--", "true"],
    ],
)
def test_failed_start_leaves_an_earlier_recording(plain_recording, arguments):
    shutil.copy(plain_recording.path, "emberline.ember")
    result = emberline("record", *arguments, status=None)
    assert result.returncode in (125, 127) and one_line(result)
    assert Path("emberline.ember").read_bytes() == plain_recording.path.read_bytes()
    assert os.listdir() == ["emberline.ember"]


def test_two_recorders_do_not_share_a_file():
    with background(EMBERLINE, "record", "--", "sleep", "100"):
        wait_until(lambda: os.path.exists("emberline.ember"))
        assert "another emberline" in one_line(emberline("record", "--", "true", status=125))


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=memory", "with space;'\"é.ember"])
def test_any_name_is_a_file_name(name):
    emberline("record", "-o", name, "--", "true")
    assert os.listdir() == [name]
    assert emberline("query", name, "SELECT name FROM processes").stdout == "name\ntrue\n"


def test_stock_sqlite_reads_every_view_of_a_read_only_file(public_folder, plain_recording):
    shutil.copy(plain_recording.path, "r.ember")
    os.chmod("r.ember", 0o444)
    os.chmod(public_folder, 0o555)
    views = plain_recording.column("SELECT name FROM sqlite_master WHERE type = 'view'")
    assert {"processes", "execs", "counters", "threads", "samples", "frames"} <= set(views)
    for view in views:
        count = run("sqlite3", "r.ember", f"SELECT count(*) FROM {view}", user=NOBODY).stdout
        assert int(count) == len(plain_recording.rows(f"SELECT * FROM {view}"))


@pytest.mark.unprivileged
def test_format_version_1_opens_whole():
    recording = Recording(ROOT / "tests/fixtures/version-1.ember")
    assert recording.value("PRAGMA user_version") == 1
    expected = (ROOT / "tests/fixtures/version-1.folded").read_text()
    assert emberline("export", recording.path, "--format", "folded").stdout == expected
    assert recording.report()["samples"]["total"] == recording.stacks().total() > 0
    assert recording.stacks("--metric", "off-cpu").where("^cat;.*;read;")
    assert {each["probe"] for each in recording.report()["probes"]} == {"syscall:openat"}


@pytest.mark.unprivileged
def test_saved_recordings_have_the_newest_format_and_nothing_of_their_machine():
    header = (ROOT / "src/recording/format.h").read_text()
    newest = int(re.search(r"RECORDING_FORMAT_VERSION (\d+)", header)[1])
    versions = set()
    for path in FOLDER.iterdir():
        Path("r.ember").write_bytes(contents := lzma.decompress(path.read_bytes()))
        recording = Recording("r.ember")
        versions.add(recording.value("PRAGMA user_version"))
        assert recording.value("SELECT value FROM info WHERE key = 'host'") == "example"
        assert not re.search(rb"/home/|/root/|pytest-of-", contents), path.name
    assert versions == {newest}, "run: sudo tests/fixtures/make-saved --all"


@pytest.mark.parametrize("command", [["report"], ["export", "-f", "folded"]])
def test_files_that_are_not_recordings(saved_plain, command):
    def error(path):
        return one_line(emberline(*command, path, status=1))

    Path("text").write_text("hello\n" * 100)
    Path("empty").touch()
    Path("cut").write_bytes(saved_plain.path.read_bytes()[:10000])
    os.mkfifo("fifo")
    run("sqlite3", "other.db", "CREATE TABLE t (x)")
    for path in ["text", "empty", "other.db", "fifo"]:
        assert "not a recording" in error(path)
    assert "none of the agent's recordings" in error(".")
    assert "emberline record" in error("missing")
    assert "damaged or truncated" in error("cut")
    assert "upgrade" in error(saved_plain.altered("PRAGMA user_version = 99").path)


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE stack SET parent_id = id",
        "UPDATE stack SET frame_id = 1e9",
        "UPDATE sample SET outcome_id = -1",
        "DELETE FROM object",
        "DROP TABLE inlined",
        "DROP VIEW info; CREATE VIEW info AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL"
        " SELECT i + 1 FROM n) SELECT i AS key, hex(zeroblob(200000)) AS value FROM n",
        "DROP VIEW counters; CREATE VIEW counters AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL"
        " SELECT i + 1 FROM n) SELECT 'x' AS name, max(i) AS value FROM n",
    ],
)
def test_recording_that_contradicts_itself(saved_plain, sql):
    assert "damaged" in one_line(run(SANITIZED, "report", saved_plain.altered(sql).path, status=1))


def test_threads_are_checked_where_they_are_not_listed(saved_plain):
    path = saved_plain.altered("UPDATE thread SET id = id + 1000").path
    assert "damaged" in one_line(run(SANITIZED, "report", path, "--tree", status=1))


def test_random_damage_never_crashes(saved_plain):
    generator = random.Random(1)
    original = saved_plain.path.read_bytes()
    used = [index for index, byte in enumerate(original) if byte]
    for _ in range(40):
        damaged = bytearray(original)
        for index in generator.sample(used, 5):
            damaged[index] = generator.randrange(256)
        Path("damaged.ember").write_bytes(damaged)
        result = run(SANITIZED, "report", "damaged.ember", status=None)
        assert result.returncode == 0 or one_line(result)


def test_recording_that_the_command_deletes_is_written_again():
    emberline(
        "record", "--", "sh", "-c", f"{SHAPES} plain 200; rm emberline.ember*; {SHAPES} wide 1200"
    )
    assert os.listdir() == ["emberline.ember"]
    stacks = Recording("emberline.ember").stacks()
    assert stacks.where("inner;burn") and stacks.where("wide_frame;burn")
