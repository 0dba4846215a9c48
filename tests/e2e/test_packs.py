"""The agent packs its older intervals, and nothing that reads them can tell."""

import gzip
import json
import random
import shutil
import sqlite3
import time
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from backends import Server
from harness import PROGRAMS, ROOT, SANITIZED, background, emberline, one_line, run, wait_until

COUNT = 75
AGENT = ["agent", "--dir", "kept", "--interval", "500ms", "-F", "199"]
VIEWS = [
    "info",
    "counters",
    "processes",
    "threads",
    "execs",
    "frames",
    "stacks",
    "samples",
    "waits",
]


def repeat(files, folder, start):
    """Makes intervals that begin a second apart."""
    folder.mkdir()
    for number in range(COUNT):
        name = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(start + number))
        path = shutil.copyfile(files[number % len(files)], folder / f"{name}-{number + 1:06}.ember")
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            sql = (
                "UPDATE setting SET value = ? WHERE key IN ('start_unix_ns', 'start_monotonic_ns')"
            )
            database.execute(sql, [(start + number) * 10**9])


def names(pattern, folder="kept"):
    return sorted(path.name for path in Path(folder).glob(pattern))


def pack(folder="kept", gone="*-000060.ember"):
    """Runs an agent until it has packed, and kills it."""
    command = [SANITIZED, "agent", "--dir", folder, "--interval", "10m", "-p"]
    with background("sleep", "600") as target, background(*command, str(target.pid)) as agent:
        wait_until(lambda: not names(gone, folder), 60)
        agent.kill()
        agent.wait()


def contents(folder, *options, program=emberline):
    def rows(view):
        return json.loads(
            program("query", folder, f"SELECT * FROM {view}", "--json", *options).stdout
        )

    return {view: rows(view) for view in VIEWS}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The same intervals as recordings and with a pack, and when they begin."""
    base = tmp_path_factory.mktemp("packs")
    script = f"{PROGRAMS}/shapes-gcc plain 400; /bin/true $(printf '\\377\\001'); sleep 0.3"
    emberline(*AGENT, "--dir", base / "first", "--off-cpu", "--", "sh", "-c", script)
    start = int(time.time()) - 1000
    repeat(sorted(base.glob("first/*.ember")), base / "plain", start)
    shutil.copytree(base / "plain", base / "packed")
    pack(base / "packed")
    return base / "plain", base / "packed", start


def test_a_pack_has_every_row_in_far_less_room(folders):
    plain, packed, start = folders
    (path,) = packed.glob("*.pack")
    assert path.name.endswith("-000001-000060.pack") and len(names("*.ember", packed)) == COUNT - 60
    assert path.stat().st_size < sum(each.stat().st_size for each in plain.iterdir()) / 20
    whole = contents(plain)
    assert contents(packed) == whole and all(whole.values())
    assert any(row["argv_bytes"] for row in whole["execs"])
    period = ["--since", f"@{start + 57.25}", "--until", f"@{start + 62.25}"]
    assert contents(packed, *period, program=lambda *words: run(SANITIZED, *words)) == contents(
        plain, *period
    )
    assert contents(path) == contents(plain, "--until", f"@{start + 60}")


def test_a_released_folder_is_packed():
    files = sorted((ROOT / "tests/fixtures/version-1/folder").iterdir())
    repeat(files, Path("kept"), int(time.time()) - 1000)
    before = contents("kept")
    emberline(*AGENT, "--dir", shutil.copytree("kept", "left"), "--no-pack", "--", "sleep", "0.6")
    pack()
    assert contents("kept") == before and names("*.pack") and not names("*.pack", "left")


@pytest.mark.parametrize("left", [60, 20])
def test_a_crash_while_packing_loses_and_repeats_nothing(folders, left):
    plain, packed, _ = folders
    shutil.copytree(packed, "kept")
    for path in sorted(plain.iterdir())[60 - left : 60]:
        shutil.copy(path, "kept")
    sql = "SELECT * FROM samples"
    assert emberline("query", "kept", sql).stdout == emberline("query", plain, sql).stdout
    pack()
    assert names("2*") == names("2*", packed)


def test_recordings_outlive_a_damaged_pack_of_them(folders):
    plain, packed, _ = folders
    shutil.copytree(plain, "kept")
    (name,) = names("*.pack", packed)
    Path("kept", name).write_bytes((packed / name).read_bytes()[:500])
    pack()
    assert Path("kept", name).read_bytes() == (packed / name).read_bytes()


def test_a_damaged_recording_stays_out_of_packs(folders):
    shutil.copytree(folders[0], "kept")
    damaged = Path("kept", names("*-000002.ember")[0])
    damaged.write_bytes(b"damaged")
    pack(gone="*-000062.ember")
    assert [name[17:] for name in names("*.pack")] == ["000001-000001.pack", "000003-000062.pack"]
    assert damaged.name in emberline("query", "kept", "SELECT 1").stderr


def test_a_damaged_pack_is_counted_and_harms_no_reader(folders):
    shutil.copytree(folders[1], "kept")
    (path,) = Path("kept").glob("*.pack")
    sound = path.read_bytes()
    path.write_bytes(sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    assert "LOST 60 intervals" in " ".join(emberline("report", "kept").stdout.split())
    assert "damaged" in one_line(emberline("report", path, status=1))

    chance = random.Random(1)
    for _ in range(12):
        changed = bytearray(gzip.decompress(sound))
        for _ in range(3):
            changed[chance.randrange(len(changed))] = chance.randrange(256)
        path.write_bytes(gzip.compress(changed, 1))
        period = ["--since", f"@{folders[2] + 0.2}", "--until", f"@{folders[2] + 2.2}"]
        result = run(SANITIZED, "report", path, *period, status=None)
        assert result.returncode == 0 or one_line(result)


def test_a_backlog_is_delivered_from_a_pack(folders):
    bodies = []
    for folder in folders[:2]:
        shutil.rmtree("kept", ignore_errors=True)
        shutil.copytree(folder, "kept")
        with Server() as server:
            # This is as the first release left it, with interval 55 next.
            Path("kept/parca.state").write_text(f"{zlib.crc32(server.url.encode())} 55 0 0 54 0")
            log = run(SANITIZED, *AGENT, "--no-pack", "--parca", server.url, "--", "true").stderr
        assert f"{COUNT + 1} delivered, 0 dropped, 0 waiting" in log
        bodies.append([request.body for request in server.taken[:-1]])
    assert bodies[0] == bodies[1] and len(bodies[0]) > COUNT - 54


def test_a_pack_goes_when_its_last_interval_is_too_old(folders):
    shutil.copytree(folders[1], "kept")
    age = int(time.time()) - folders[2]
    emberline(*AGENT, "--max-age", f"{age - 20}s", "--", "true")
    assert names("*.pack")
    emberline(*AGENT, "--max-age", f"{age - 65}s", "--", "true")
    assert not names("*.pack")
