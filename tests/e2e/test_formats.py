"""Recordings of each released format version, and the schema's own promises. No BPF is loaded."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import EMBERLINE, NOBODY, ROOT, SANITIZED, Recording, emberline, one_line, run
from released_outputs import FIXTURES, RECORDINGS, outputs

pytestmark = pytest.mark.unprivileged
RELEASED = {
    name: expected
    for version in RECORDINGS
    for name, expected in json.loads(
        (FIXTURES / f"version-{version}/outputs.json").read_text()
    ).items()
}
SCHEMA = "".join((ROOT / f"src/recording/{part}.sql").read_text() for part in ("tables", "views"))


def query(path, sql):
    return json.loads(run(SANITIZED, "query", path, sql, "--json").stdout)


def copy_of(name, to="copy.ember"):
    return Recording(shutil.copyfile(FIXTURES / name, to))


def as_far_as(value, released):
    """`value` without the members that have been added since the release."""
    if isinstance(released, dict):
        return {key: as_far_as(value[key], item) for key, item in released.items()}
    if isinstance(released, list) and len(value) == len(released):
        return [as_far_as(*pair) for pair in zip(value, released, strict=True)]
    return value


def assert_as_released(path, name):
    expected = RELEASED[name]
    columns = {view: each["columns"] for view, each in expected["views"].items()}
    assert as_far_as(outputs(EMBERLINE, path, columns), expected) == expected


@pytest.mark.parametrize("name", RELEASED)
def test_each_version_gives_what_its_release_gave(name):
    assert_as_released(FIXTURES / name, name)


def test_the_schema_changes_only_with_the_format_version():
    sql = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(SCHEMA)
        today = [dict(name=name, sql=text) for name, text in fresh.execute(sql)]
    assert Recording(FIXTURES / f"version-{max(RECORDINGS)}.ember").rows(sql) == today


def test_version_1_has_sources():
    assert query(FIXTURES / "version-1.ember", "SELECT * FROM sources") == [
        dict(id=1, name="cpu-clock", kind="clock", unit="nanoseconds", frequency=199, period=None),
        dict(id=2, name="off-cpu", kind="waits", unit="nanoseconds", frequency=None, period=None),
    ]
    faults = FIXTURES / "version-1/faults.ember"
    assert query(faults, "SELECT event, count(*) AS n FROM samples GROUP BY 1") == [
        {"event": "page-faults:u", "n": 64}
    ]
    assert Recording(faults).stacks("--metric", "faults").total() == 64 * 400


def test_reading_changes_nothing_and_needs_no_right_to_write(public_folder):
    os.mkdir("closed")
    path = copy_of("version-1.ember", "closed/old.ember").path
    os.chmod(path, 0o444)
    os.chmod("closed", 0o555)
    user = NOBODY if os.geteuid() == 0 else None
    for command in (["report"], ["export", "-f", "html"], ["query", "SELECT event FROM samples"]):
        assert run("./emberline", command[0], path, *command[1:], user=user).stdout
        assert emberline(command[0], path, *command[1:]).stdout
    assert path.read_bytes() == (FIXTURES / "version-1.ember").read_bytes()
    assert os.listdir("closed") == ["old.ember"]
    os.chmod("closed", 0o755)


def columns_of(database):
    names = database.execute("SELECT name FROM sqlite_schema WHERE type != 'index'").fetchall()
    return {
        name: [column[1] for column in database.execute(f"PRAGMA table_info({name})")]
        for (name,) in names
    }


def test_symbolize_upgrades_in_place():
    recording = copy_of("version-1.ember")
    # Without build IDs it finds no files, whatever this machine has, so only the format changes.
    with closing(sqlite3.connect(recording.path)) as database, database:
        database.execute("UPDATE object SET build_id = NULL")
    views = [*RELEASED["version-1.ember"]["views"], "sources"]
    before = {view: query(recording.path, f"SELECT * FROM {view}") for view in views}
    run(SANITIZED, "symbolize", recording.path, status=None)

    assert recording.value("PRAGMA user_version") == 2
    assert recording.value("PRAGMA integrity_check") == "ok"
    assert {view: recording.rows(f"SELECT * FROM {view}") for view in views} == before
    with (
        closing(sqlite3.connect(recording.path)) as upgraded,
        closing(sqlite3.connect(":memory:")) as fresh,
    ):
        fresh.executescript(SCHEMA)
        assert columns_of(upgraded) == columns_of(fresh)


def test_upgrade_that_fails_half_way_leaves_version_1():
    recording = copy_of("version-1.ember")
    # The tables have been replaced by the time that the new view meets this one.
    with closing(sqlite3.connect(recording.path)) as database, database:
        database.execute("CREATE VIEW sources AS SELECT 'mine' AS whose")
    result = run(SANITIZED, "symbolize", recording.path, status=1)
    assert "sources already exists" in result.stderr.splitlines()[-1]
    assert recording.value("PRAGMA user_version") == 1
    assert recording.value("SELECT whose FROM sources") == "mine"
    assert_as_released(recording.path, "version-1.ember")


def test_upgrade_refuses_rows_without_end():
    recording = copy_of("version-1.ember")
    with closing(sqlite3.connect(recording.path)) as database, database:
        columns = ", ".join(f"n AS {name}" for name in columns_of(database)["sample"])
        database.executescript(
            "DROP TABLE sample; CREATE VIEW sample AS WITH RECURSIVE all_of (n) AS"
            f" (SELECT 1 UNION ALL SELECT n + 1 FROM all_of) SELECT {columns} FROM all_of"
        )
    before = recording.path.read_bytes()
    # The limit saves the disk, should the rows be copied after all.
    limited = ["prlimit", f"--fsize={50 << 20}", SANITIZED]
    assert "does not end" in one_line(run(*limited, "symbolize", recording.path, status=1))
    assert recording.path.read_bytes() == before


def test_folder_may_mix_versions():
    shutil.copytree(FIXTURES / "version-1/folder", "folder", copy_function=shutil.copyfile)
    files = [Recording(path) for path in sorted(Path("folder").iterdir())]
    before = query("folder", "SELECT time_ns, program, event, weight FROM samples")
    run(SANITIZED, "symbolize", files[1].path, status=None)
    assert [each.value("PRAGMA user_version") for each in files] == [1, 2, 1]
    assert query("folder", "SELECT time_ns, program, event, weight FROM samples") == before
    assert len(before) == sum(each.value("SELECT count(*) FROM samples") for each in files) == 11
    assert [row["name"] for row in query("folder", "SELECT * FROM sources")] == [
        "cpu-clock",
        "off-cpu",
    ]


def test_merging_keeps_every_table():
    os.mkdir("folder")
    alone = copy_of("version-1.ember", "folder/20260101T000000Z-000001.ember")
    sql = "SELECT probe, process_id, start_ns, items FROM probe_events"
    assert query("folder", sql) == alone.rows(sql) != []


def test_version_2_opens_whole():
    recording = Recording(FIXTURES / "version-2.ember")
    assert recording.value("PRAGMA user_version") == 2
    for event in ("cpu-clock", "page-faults:u"):
        count = recording.value("SELECT count(*) FROM samples WHERE event = ?", event)
        assert recording.report("--metric", event)["samples"]["total"] == count > 0
    assert recording.stacks("--metric", "off-cpu").where(";main;consume;usleep;")


def test_source_of_an_unknown_kind_is_damage():
    recording = copy_of("version-2.ember")
    with closing(sqlite3.connect(recording.path)) as database, database:
        database.execute("UPDATE source SET kind = 'other' WHERE id = 2")
    assert "damaged" in one_line(run(SANITIZED, "report", recording.path, status=1))


def test_every_id_declares_what_it_refers_to():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        undeclared = database.execute(
            "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.name GLOB '*_id' AND c.type GLOB 'INT*'"
            ' AND c.name NOT IN (SELECT "from" FROM pragma_foreign_key_list(t.name))'
        )
        assert undeclared.fetchall() == []


SHAPES = {
    "chain": lambda number, _: number - 1,
    "flat": lambda *_: 1,
    "chain with twigs": lambda number, _: max(number - 1 - number % 3, 1),
    "forest": lambda number, chance: chance.randrange(number) or None,
}


def tree_of(shape, count):
    chance = random.Random(count)
    processes = [
        {
            "id": number,
            "parent": SHAPES[shape](number, chance) if number > 1 else None,
            "start": chance.randrange(10**6),
            "end": chance.randrange(10**6) if chance.random() > 0.01 else None,
            "user": chance.randrange(100),
            "rss": chance.randrange(10**6),
        }
        for number in range(1, count + 1)
    ]
    database = sqlite3.connect(":memory:")
    database.executescript(SCHEMA)
    database.executemany(
        "INSERT INTO process (id, parent_id, start_ns, end_ns, user_ns, max_rss_bytes)"
        " VALUES (:id, :parent, :start, :end, :user, :rss)",
        processes,
    )
    return processes, closing(database)


@pytest.mark.parametrize("shape", SHAPES)
def test_subtrees_add_up(shape):
    processes, opened = tree_of(shape, 400)
    below = {process["id"]: [process] for process in processes}
    for process in reversed(processes):
        below.get(process["parent"], []).extend(below[process["id"]])
    expected = [
        (
            number,
            len(members),
            min(each["start"] for each in members),
            None if None in (ends := [each["end"] for each in members]) else max(ends),
            sum(each["user"] for each in members),
            max(each["rss"] for each in members),
        )
        for number, members in below.items()
    ]
    with opened as database:
        sql = "SELECT id, processes, start_ns, end_ns, user_ns, max_rss_bytes FROM subtrees"
        assert database.execute(sql).fetchall() == expected


@pytest.mark.parametrize("shape", SHAPES)
def test_subtrees_take_steps_in_proportion(shape):
    def steps(count):
        thousands = []
        with tree_of(shape, count)[1] as database:
            database.set_progress_handler(lambda: thousands.append(1), 1000)
            database.execute("SELECT * FROM subtrees").fetchall()
        return len(thousands)

    assert steps(3000) < 13 * steps(300)
