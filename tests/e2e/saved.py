"""Recordings that are kept in the repository, so that the tests of reading need no kernel.

A test names a command as if it were to record it, and gets the recording that was made of that
command earlier. The file's name has a digest of the command, so a changed command cannot go on
using an old recording. tests/fixtures/make-saved makes those that are missing.
"""

import hashlib
import lzma
import os
import pwd
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import EMBERLINE, ROOT, Recording, run

FOLDER = ROOT / "tests/fixtures/saved"
MAY_SAVE = "EMBERLINE_SAVE_RECORDINGS" in os.environ
# Where a saved recording says that the checkout and the test's folder were.
CHECKOUT, WORK = "/emberline", "/work"

# Runs a test on a new recording too, for what only the recorder's side of it can show.
also_fresh = pytest.mark.parametrize("saved", ["saved", "fresh"], indirect=True)


def portable(value):
    """A text or bytes without this machine's paths."""
    home = pwd.getpwuid(os.getuid()).pw_dir + "/"
    for here, there in [(os.getcwd(), WORK), (str(ROOT), CHECKOUT), (home, "/user/")]:
        if isinstance(value, bytes):
            here, there = here.encode(), there.encode()
        value = value.replace(here, there)
    return value


def make_portable(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.create_function("portable", 1, portable)
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.type != 'INTEGER'"
        )
        for table, column in columns.fetchall():
            database.execute(
                f'UPDATE "{table}" SET "{column}" = portable("{column}")'
                f" WHERE typeof(\"{column}\") IN ('text', 'blob')"
            )
        database.executescript(
            """UPDATE setting SET value = 'example' WHERE key = 'host';
            UPDATE setting SET value = substr(value, 1, instr(value || '-', '-') - 1)
                WHERE key = 'kernel';
            UPDATE string SET text = '/' WHERE id IN (SELECT cgroup_id FROM process);
            DELETE FROM cgroup_label;
            VACUUM"""
        )


class Saved:
    """Gives recordings in the test's folder. Fresh ones are made now, and not kept."""

    def __init__(self, is_fresh):
        self.is_fresh = is_fresh

    def __call__(self, name, *command, options=(), status=0, under=(), program=EMBERLINE):
        """`under` is a command, such as taskset, that starts emberline."""
        words = b"\0".join(map(os.fsencode, [*options, "--", *command]))
        path = Path(f"{name}-{hashlib.sha256(portable(words)).hexdigest()[:8]}.ember").absolute()
        kept = FOLDER / f"{path.name}.xz"
        if self.is_fresh or (MAY_SAVE and not kept.exists()):
            record = [*under, program, "record", "-o", path, *options, "--", *command]
            run(*record, status=status, errors="replace", env={"PATH": "/usr/bin:/bin"})
            make_portable(path)
            if self.is_fresh:
                return Recording(path)
            kept.write_bytes(lzma.compress(path.read_bytes()))
        assert kept.exists(), f"there is no {kept.name}; run: sudo tests/fixtures/make-saved"
        path.write_bytes(lzma.decompress(kept.read_bytes()))
        return Recording(path)
