"""Inlined calls and types from .dwo files and .dwp packages."""

import os
import shutil
from pathlib import Path
from random import Random

import pytest
from harness import NOBODY, SANITIZED, Recording, emberline, run, trace

# The unit that is looked at comes second, so that its part of each table starts past the beginning.
SOURCES = {
    "main.c": """\
struct order { long id, price; };
long refund(struct order *order, long turns);
int main(void) { return refund(&(struct order){ 7, 21 }, TURNS) != -21; }
""",
    "spin.h": """\
static volatile long sink;
static inline __attribute__((always_inline)) void spin(long n) { while (n--) sink++; }
""",
    "refund.c": """\
struct order;
#include "spin.h"
static inline __attribute__((always_inline)) void wait(long n) { spin(n); }
long refund(struct order *order, long turns) {
    wait(turns);
    return -((long *)order)[1];
}
""",
}
INLINED = [("wait", "refund.c", 3), ("spin", "spin.h", 2)]


def build(command, packer=None, turns=50_000_000):
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    flags = [*command.split(), "-O2", "-g", "-gsplit-dwarf", f"-DTURNS={turns}"]
    run(*flags, "-c", "main.c", "refund.c")
    run("gcc", "main.o", "refund.o", "-o", "shop")
    if packer:
        run(packer, "main.dwo", "refund.dwo", "-o", "shop.dwp")
        os.remove("main.dwo")
        os.remove("refund.dwo")


def inlined_calls(recording):
    """Those of the frame that has the most samples."""
    (frame,) = recording.rows(
        "SELECT f.* FROM samples JOIN frames f ON f.id = leaf_frame_id"
        " WHERE function = 'refund' GROUP BY f.id ORDER BY count(*) DESC LIMIT 1"
    )
    rows = recording.rows(
        "SELECT * FROM inlined_calls WHERE frame_id = ? ORDER BY depth", frame["id"]
    )
    return [(row["function"], Path(row["file"]).name, row["line"]) for row in rows]


def problem(recording):
    return recording.value("SELECT problem FROM objects WHERE name = 'shop'")


@pytest.mark.parametrize(
    "command, packer",
    [
        ("gcc -fdebug-types-section", None),
        ("gcc -gdwarf-4 -ffunction-sections", "dwp"),
        ("clang -gdwarf-4 -fsplit-dwarf-inlining -gz", None),
        ("clang -gdwarf-5", "llvm-dwp"),
    ],
)
def test_inlined_calls_and_types(record, command, packer):
    build(command, packer)
    recording = record("./shop")
    assert inlined_calls(recording) == INLINED and problem(recording) is None
    calls = trace("uprobe:./shop[refund]:order.id,turns,ret", command=["./shop"])
    assert list(calls[0]["values"].values()) == [7, 50_000_000, -21]


def test_files_that_were_moved_with_the_program(record):
    build("gcc")
    os.mkdir("moved")
    for name in ["shop", "refund.dwo"]:
        shutil.move(name, "moved")
    # In the old place is now the file of another build.
    build("gcc -fno-inline-functions -Dspin=other")
    assert inlined_calls(record("moved/shop")) == INLINED


def test_package_that_only_a_container_has(record):
    build("gcc -gdwarf-4", "dwp")
    os.mkdir("inside")
    script = "mount -t tmpfs none inside; cp shop shop.dwp inside; inside/shop"
    assert inlined_calls(record("unshare", "--mount", "sh", "-ec", script)) == INLINED


def test_fifo_in_place_of_a_file_is_not_opened_and_the_lack_is_reported(record):
    build("gcc")
    os.remove("refund.dwo")
    os.mkfifo("refund.dwo")
    os.mkfifo("shop.dwp")
    recording = record("./shop", timeout=60)
    assert inlined_calls(recording) == []
    assert f"{os.path.abspath('refund.dwo')}, which is missing" in problem(recording)


def test_file_that_the_user_cannot_read_is_not_read_for_them(public_folder):
    build("gcc")
    os.chmod("refund.dwo", 0o600)
    emberline("record", "--", "./shop", env={"SUDO_UID": str(NOBODY)})
    recording = Recording("emberline.ember")
    assert inlined_calls(recording) == [] and "refund.dwo" in problem(recording)


def test_damaged_package_does_no_harm(record):
    build("clang -gdwarf-5", "llvm-dwp")
    recording = record("./shop", options=["--no-symbols"])
    original = Path("shop.dwp").read_bytes()
    chance = Random(1)
    for _ in range(12):
        damaged = bytearray(original)
        for _ in range(6):
            damaged[chance.randrange(64, len(damaged))] = chance.choice([0, 1, 0x7F, 0xFF])
        Path("shop.dwp").write_bytes(damaged)
        assert "shop" in run(SANITIZED, "symbolize", recording.path).stdout
