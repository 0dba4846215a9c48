"""Code that a program has moved into other memory at the same address, as for huge pages."""

import os
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, SLOWNESS, Recording, background, emberline, run, wait_until

CHAIN = r"^[^;]+;_start;__libc_start_main;__libc_start_call_main;main;moved;burn"


@pytest.mark.guest
@pytest.mark.parametrize("what, memory", [("middle", "private"), ("whole", "shared")])
def test_it_keeps_its_rules_and_names(record, what, memory):
    stacks = record(PROGRAMS / "huge-code", what, memory, str(150 * SLOWNESS)).stacks()
    stacks.where(";burn").assert_all(CHAIN, 100)
    assert not stacks.where(r"\[jit\]")


def build(kind):
    # lld puts code at another distance from its place in the file than the headers.
    source = ["gcc", "-O1", "-g", "-fuse-ld=lld", ROOT / "tests/programs/huge_code.c"]
    if kind == "program":
        run(*source, "-o", "program")
    else:
        run(*source, "-shared", "-fPIC", "-o", "libhuge.so")
        run("gcc", "./libhuge.so", "-o", "program")


@pytest.mark.parametrize(
    "kind, what",
    [("program", "whole"), ("library", "start"), ("library", "end"), ("library", "whole")],
)
def test_its_place_in_the_file_is_exact(record, kind, what):
    build(kind)
    recording = record("./program", what, "private", "150")
    recording.stacks().where(";burn").assert_all(CHAIN, 100)
    assert not recording.stacks().where(r"\[jit\]")
    files = recording.column("SELECT file FROM frames WHERE function = 'moved'")
    assert {Path(file).name for file in files} == {"huge_code.c"}


def test_a_deleted_program_that_moved_before_it_was_joined():
    build("program")
    with background("./program", "whole", "shared", "60000") as process:
        wait_until(lambda: "/dev/zero" in Path(f"/proc/{process.pid}/maps").read_text())
        os.remove("program")
        emberline("record", "-p", str(process.pid), "-d", "500ms")
    Recording("emberline.ember").stacks().assert_mostly(CHAIN, 0.95)
