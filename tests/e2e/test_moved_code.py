"""Code that a program has moved into other memory at the same address, as for huge pages."""

import os
from pathlib import Path

import pytest
from harness import ROOT, Recording, background, emberline, run, wait_until

CHAIN = r"^[^;]+;_start;__libc_start_main;__libc_start_call_main;main;moved;burn"


def build(kind, linker):
    # lld puts code at another distance from its place in the file than the headers.
    flags = [f"-fuse-ld={linker}", *(["-Wl,-z,separate-code"] if linker == "bfd" else [])]
    source = ["gcc", "-O1", "-g", *flags, ROOT / "tests/programs/huge_code.c"]
    if kind == "program":
        run(*source, "-o", "program")
    else:
        run(*source, "-shared", "-fPIC", "-o", "libhuge.so")
        run("gcc", "./libhuge.so", "-o", "program")


@pytest.mark.parametrize(
    "kind, linker, what, memory",
    [
        ("program", "bfd", "middle", "private"),
        ("program", "bfd", "whole", "shared"),
        ("program", "lld", "whole", "private"),
        ("library", "lld", "start", "private"),
        ("library", "lld", "end", "private"),
        ("library", "lld", "whole", "private"),
    ],
)
def test_it_keeps_its_rules_and_names(record, kind, linker, what, memory):
    build(kind, linker)
    recording = record("./program", what, memory, "150")
    recording.stacks().assert_mostly(CHAIN, 0.8, 100)
    assert not recording.stacks().where(r"\[jit\]")
    files = recording.column("SELECT file FROM frames WHERE function = 'moved'")
    assert {Path(file).name for file in files} == {"huge_code.c"}


def test_a_deleted_program_that_moved_before_it_was_joined():
    build("program", "lld")
    with background("./program", "whole", "shared", "60000") as process:
        wait_until(lambda: "/dev/zero" in Path(f"/proc/{process.pid}/maps").read_text())
        os.remove("program")
        emberline("record", "-p", str(process.pid), "-d", "500ms")
    Recording("emberline.ember").stacks().assert_mostly(CHAIN, 0.95)
