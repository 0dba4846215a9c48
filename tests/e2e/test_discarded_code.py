"""The DWARF that a linker leaves behind for code that it has discarded."""

from pathlib import Path

import pytest
from harness import ROOT, run, trace

# The second unused function is large enough to reach from address 0 over all of the live code.
SOURCE = """\
#include "burn.h"
volatile long sink;
static inline __attribute__((always_inline)) void ghost(long n) { if (sink > n) sink += n; }
static inline __attribute__((always_inline)) void spin(long n) { while (n--) sink++; }
#define TEN(x) x x x x x x x x x x
void unused(void) { sink = 1; }
void large_and_unused(void) { TEN(TEN(TEN(ghost(sink);))) }
__attribute__((noinline, section(".text.live"))) void live(long n) {
    spin(n);
    NO_TAIL_CALL();
}
__attribute__((section(".text.live"))) int main(void) { live(TURNS); return 0; }
"""


def build(turns, *flags):
    Path("shop.c").write_text(SOURCE)
    run(
        *flags,
        "-g",
        f"-DTURNS={turns}",
        "-Wl,--gc-sections",
        f"-I{ROOT}/tests/programs",
        "shop.c",
        "-o",
        "shop",
    )


@pytest.mark.parametrize(
    "flags",
    [
        "gcc -ffunction-sections",
        "gcc -fuse-ld=gold -gdwarf-4",
        "clang -fuse-ld=lld -ffunction-sections",
    ],
)
def test_discarded_code_gives_live_code_no_lines_and_no_inlined_calls(record, flags):
    build(100_000_000, *flags.split(), "-Og")
    recording = record("./shop")
    recording.stacks(inlined=True).where(";live").assert_mostly(r";main;live;spin_\[i\]", 0.9)
    places = recording.rows(
        "SELECT DISTINCT f.function, f.line, i.function AS callee, i.line AS callee_line"
        " FROM frames f LEFT JOIN inlined_calls i ON frame_id = f.id"
        " WHERE f.function IN ('main', 'live')"
    )
    assert {tuple(place.values()) for place in places} == {
        ("main", 12, None, None),
        ("live", 9, "spin", 4),
    }


def test_discarded_code_does_not_end_a_prologue():
    build(7, "gcc", "-O0", "-ffunction-sections")
    lines = run("objdump", "--disassemble=live", "--no-show-raw-insn", "shop").stdout.splitlines()
    addresses = [int(line.split(":")[0], 16) for line in lines if ":\t" in line]
    # The parameter has been stored in the frame at the later places, but not yet at the earlier.
    specs = [f"uprobe:./shop[live+{address - addresses[0]}]" for address in addresses[1:6]]
    calls = trace(*specs, command=["./shop"])
    values = [call["values"].get("n") for call in calls[: len(specs)]]
    assert values[-1] == 7 and set(values) == {None, 7}
