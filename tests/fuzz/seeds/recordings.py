"""Writes the sound recordings that the targets of recordings and packs damage, and the first inputs
of the former. They are saved ones, made small, and given the rows that those lack."""

import lzma
import random
import shutil
import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"
USE_COUNT = 20

CHANGES = {
    "build": """
        DELETE FROM sample; DELETE FROM stack; DELETE FROM inlined; DELETE FROM frame;
        DELETE FROM memory_reading WHERE rowid % 8;
        DELETE FROM file_access WHERE file_id NOT IN (SELECT f.id FROM file f, string s
          WHERE s.id = path_id AND (text LIKE '/work/%' OR text LIKE '/tmp/%'));
        -- Files that are renamed and linked, and one that is read while another step writes it.
        INSERT INTO file_access SELECT thread_id, time_ns + 1, 3 + a.rowid % 3, file_id,
          (SELECT id FROM string WHERE text = '/work/project/unit1.c')
          FROM file_access a WHERE kind = 1 ORDER BY time_ns LIMIT 3 OFFSET 8;
        INSERT INTO file_access SELECT 5, time_ns - 1, 0, file_id, NULL FROM file_access
          WHERE kind = 1 AND thread_id = 6;
        UPDATE process SET stdout_pipe = 9 WHERE id = 2;
        UPDATE process SET stdin_pipe = 9 WHERE id = 4;
    """,
    "diamond": "",
    "waits": "",
    "varied": """
        INSERT INTO cpu_quota VALUES (1, NULL, 1, 150000, 100000), (2, 1, 2, 50000, 100000);
        UPDATE process SET cpu_quota_id = 2, throttled_ns = runnable_ns;
        INSERT INTO branch SELECT id, 0, 1, 2, id % 2, 3 FROM sample LIMIT 4;
        INSERT INTO call_branch VALUES (1, 0, 1, 2);
        INSERT INTO renaming VALUES (1, 1000, 1);
        INSERT INTO setting VALUES ('trigger', 'probe'), ('trigger_description', 'a call'),
          ('trigger_ns', 20898340), ('trigger_thread_id', 4), ('trigger_call_id', 1);
    """,
}


def harmless_columns(name):
    """The target's numbers for the columns whose change a reader will not simply refuse."""
    with closing(sqlite3.connect(f"{name}.ember")) as database:
        columns = database.execute("""
            SELECT t.name, c.name != 'id' AND c.name NOT GLOB '*_id'
            FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'""").fetchall()
        return [
            number
            for number, (table, is_plain) in enumerate(columns)
            if is_plain and database.execute(f"SELECT 1 FROM {table}").fetchone()
        ]


for version in (1, 2):
    shutil.copyfile(FIXTURES / f"version-{version}.ember", f"version-{version}.ember")
for name, changes in CHANGES.items():
    saved = min(FIXTURES.glob(f"saved/{name}-*.xz"))
    Path(f"{name}.ember").write_bytes(lzma.decompress(saved.read_bytes()))
    with closing(sqlite3.connect(f"{name}.ember")) as database:
        database.executescript(changes + "VACUUM")

# A run is slow, so libFuzzer is also given inputs that already set several cells to odd numbers.
seeded = random.Random(1)
for index, name in enumerate(["version-1", "version-2", *CHANGES]):
    columns = harmless_columns(name)
    for use, edit_count in product(range(USE_COUNT), [0, 3, 6]):
        choices = [index, use]
        for _ in range(edit_count):
            choices += [1, seeded.choice(columns), seeded.randrange(5), seeded.randrange(15)]
        Path(f"recording/{name}-{use}-{edit_count}").write_bytes(bytes(choices))
