"""Go, Rust and Zig, as their release builds come."""

import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    IN_GUEST,
    IS_ARM,
    PROGRAMS,
    RUNTIME_SOURCES,
    SANITIZED,
    Stacks,
    emberline,
    run,
    source_line,
    trace,
)

ROOT = r"^[\w.-]+;runtime\.goexit;"
CHAIN = ROOT + r"runtime\.main;main\.main;main\.outer;main\.middle;main\.inner;"
# In an emulator, starting Go and loading its tables take much of a second.
BUDGET = "4000" if IN_GUEST else "300"
GUEST = pytest.mark.guest


def go_stacks(record, program, shape):
    recording = record(program, shape, BUDGET)
    return recording, recording.stacks().without(r"runtime\.(sysmon|rt0_go)|main\.cpuTime")


@pytest.mark.parametrize(
    "build",
    [pytest.param(name, marks=GUEST) for name in ["plain", "stripped-pie", "cgo-stripped-pie"]]
    + ["cgo-lld"],
)
def test_go_chain_with_lines_and_inlined_calls(record, build):
    recording, stacks = go_stacks(record, PROGRAMS / f"go-{build}", "plain")
    stacks.where("main\\.").assert_mostly(CHAIN + r"main\.burn", 0.95)
    # What the scheduler takes depends on the load: in an emulator, waking a thread is slow.
    own = stacks.without(r"^[\w.-]+;runtime\.(mcall|morestack);")
    assert own.where("main\\.").total() > 0.8 * own.total()
    assert_go_lines(recording)


def assert_go_lines(recording):
    hottest = recording.rows(
        "SELECT f.line AS call, i.* FROM samples JOIN frames f ON f.id = leaf_frame_id"
        " JOIN inlined_calls i ON frame_id = f.id WHERE f.function = 'main.burn'"
        " GROUP BY i.line ORDER BY count(*) DESC"
    )[0]
    assert hottest["function"] == "main.mix" and hottest["file"].endswith("/main.go")
    assert hottest["call"] == source_line("go/main.go", "inlined call")
    assert source_line("go/main.go", "hot line") - hottest["line"] in (0, 1)


@GUEST
@pytest.mark.parametrize(
    "shape, marker, chain",
    [
        ("systemstack", r"runtime\.callers\.func", CHAIN + r".*runtime\.systemstack;"),
        ("vdso", "clock_gettime", CHAIN + r".*time\.Now;"),
        ("signal", r"runtime\.(cgoS|s)igtramp|__restore_rt", CHAIN + r".*;syscall\.Tgkill;"),
        ("cgo", r"runtime\.asmcgocall;", CHAIN + r".*_Cfunc_c_burn;runtime\.cgocall;"),
        (
            "callback",
            r"main\.burn",
            ROOT + r".*main\.callC;.*runtime\.asmcgocall;.*crosscall2;.*main\.callback;main\.burn",
        ),
    ],
)
def test_go_changes_stacks(record, monkeypatch, shape, marker, chain):
    if shape == "signal":
        # Go's own signals, which preempt, arrive anywhere and not under Tgkill.
        monkeypatch.setenv("GODEBUG", "asyncpreemptoff=1")
    recording, stacks = go_stacks(record, PROGRAMS / "go-cgo-stripped-pie", shape)
    if shape == "cgo" and IN_GUEST:
        # No stack in C is whole until its table is loaded, which takes an emulator up to 2 s.
        stacks = recording.stacks("--from", "2500ms")
    stacks.where(marker).assert_mostly(chain, 0.8 if IN_GUEST else 0.95, least=5)


@GUEST
def test_go_assembly_that_takes_more_stack_after_its_prologue(record):
    _, stacks = go_stacks(record, PROGRAMS / "go-cgo-stripped-pie", "sigaction")
    # Until its table is loaded, C hides the registers that lead to the goroutine's stack.
    early = r"\[incomplete: unreadable_stack\];runtime\.systemstack;"
    in_c = stacks.where("callCgoSigaction;").without(early)
    in_c.assert_mostly(CHAIN + r".*runtime\.sigaction;runtime\.systemstack;", 0.95)


def test_go_in_the_vdso_before_any_table_is_loaded(record):
    script = f"kill -STOP $PPID; {PROGRAMS}/go-plain vdso 200; kill -CONT $PPID"
    stacks = record("sh", "-c", script).stacks().where(r"time\.now;.*clock_gettime")
    stacks.assert_mostly(CHAIN + r".*time\.Now;", 0.95)


@GUEST
def test_go_preemption_returns_to_the_interrupted_instruction():
    # A probe takes a stack in every preemption, however seldom a sample would fall in one.
    shutil.copy(PROGRAMS / "go-plain", "go")
    spec = "uprobe:./go[runtime.asyncPreempt2]:stack"
    calls = trace(spec, command=["./go", "preempt", BUDGET])
    stacks = Stacks(";".join(["go", *reversed(call["stack"])]) for call in calls)
    stacks.assert_mostly(ROOT, 0.9, least=1)
    in_burn = stacks.where(r"main\.burn")
    in_burn.assert_all(CHAIN + r"[^;]*;main\.burn;runtime\.asyncPreempt;", least=1)


def test_go_is_unwound_at_any_instruction_of_a_preemption(record):
    # On a busy machine the collector runs seldom, and no sample may fall in a preemption.
    for _ in range(10):
        recording = record(PROGRAMS / "go-plain", "preempt", BUDGET, options=["-F", "9999"])
        recording.assert_complete(0.97)
        if preempted := recording.stacks().where(r"runtime\.asyncPreempt(;|$)"):
            break
    preempted.assert_mostly(ROOT, 0.9, least=1)


def test_go_1_19(record, runtimes):
    shutil.copy(RUNTIME_SOURCES / "go/main.go", ".")
    environment = {"GOCACHE": os.path.abspath("cache"), "CGO_ENABLED": "0", "PATH": "/bin"}
    run(runtimes / "tools/bin/go", "build", "-ldflags=-s -w", "main.go", env=environment)
    recording, stacks = go_stacks(record, "./main", "plain")
    stacks.assert_mostly(CHAIN + r"main\.burn", 0.95)
    assert_go_lines(recording)
    _, stacks = go_stacks(record, "./main", "systemstack")
    caller = r"runtime\.callers;" if IS_ARM else ""
    stacks.where("gentraceback").assert_mostly(CHAIN + rf".*{caller}runtime\.systemstack;", 0.95)


def test_go_1_27(record, runtimes):
    shutil.copy(RUNTIME_SOURCES / "go/main.go", ".")
    environment = {"GOCACHE": runtimes / "go-cache", "CGO_ENABLED": "0", "PATH": "/bin"}
    run(runtimes / "go1.27/bin/go", "build", "-ldflags=-s -w", "main.go", env=environment)
    recording, stacks = go_stacks(record, "./main", "plain")
    stacks.where(r"main\.").assert_mostly(CHAIN + r"main\.burn", 0.95)
    assert_go_lines(recording)


def with_go_module_changed(record, change):
    """Records a copy of a program, and names its frames again after a change to its moduledata."""
    run("objcopy", "--strip-debug", PROGRAMS / "go-plain", "program")
    recording = record("./program", "plain", "150", options=["--no-symbols"])
    symbols = run("nm", "program").stdout
    header, gofunc = (
        int(re.search(rf"^(\w+) . {re.escape(name)}$", symbols, re.MULTILINE)[1], 16)
        for name in ["runtime.pclntab", "go:func.*"]
    )
    image = bytearray(Path("program").read_bytes())
    # It begins with the addresses of the table's header and of the names that follow that.
    start = image.index(struct.pack("<2Q", header, header + 72))
    words = memoryview(image)[start : start + 8 * 52].cast("Q")
    change(words, list(words).index(gofunc, 38))
    Path("program").write_bytes(image)
    emberline("symbolize", recording.path)
    return recording


def test_go_inlined_calls_are_found_in_another_word_of_the_module(record):
    def move(words, place):
        words[place + 5] = words[place]
        words[place] += 8

    assert_go_lines(with_go_module_changed(record, move))


def test_go_inlined_calls_that_are_not_found_are_reported(record):
    def spoil(words, place):
        words[place] += 8

    recording = with_go_module_changed(record, spoil)
    problem = recording.value("SELECT problem FROM objects WHERE name = 'program'")
    assert "its inlined calls are not where" in problem
    lines = recording.column("SELECT line FROM frames WHERE function = 'main.burn'")
    assert lines and source_line("go/main.go", "hot line") not in lines


def test_damaged_go_table_does_no_harm():
    original = (PROGRAMS / "go-stripped-pie").read_bytes()
    start = original.index(b"\xf1\xff\xff\xff\0\0")
    chance = random.Random(1)
    for reach in [72, 72, 72, 200_000, 600_000, 600_000]:
        damaged = bytearray(original)
        for _ in range(reach // 72):
            damaged[start + 8 + chance.randrange(min(reach, len(original) - start - 8))] = (
                chance.randrange(256)
            )
        with open("damaged", "wb") as out:
            out.write(damaged)
        assert "unwind table" in run(SANITIZED, "inspect", "damaged").stdout


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(record, flags):
    run("rustc", "-O", *flags, RUNTIME_SOURCES / "shapes.rs")
    stacks = record("./shapes", "400").stacks()
    chain = r"shapes::outer[^;]*;<shapes::Budget<u64> as shapes::Work>::inner;shapes::burn"
    stacks.assert_mostly(rf"^shapes;[^;]*clone[^;]*;start_thread;.*{chain}", 0.95)
    assert not stacks.where(r";_[ZR]|::h[0-9a-f]{16}|\$[A-Z]+\$")


@pytest.mark.parametrize("flags", [["-OReleaseFast"], ["-OReleaseSmall"]], ids=["fast", "small"])
def test_zig(record, runtimes, flags):
    caches = ["--cache-dir", "cache", "--global-cache-dir", runtimes / "zig-cache"]
    run(runtimes / "tools/bin/zig", "build-exe", *flags, *caches, RUNTIME_SOURCES / "shapes.zig")
    recording = record("./shapes")
    recording.assert_complete(0.95)
    if flags == ["-OReleaseFast"]:
        chain = r"^shapes;_start;.*shapes\.outer;shapes\.inner;shapes\.burn"
        recording.stacks().assert_mostly(chain, 0.95)


def test_go_build_reaches_its_roots(record):
    cache = f"GOCACHE={os.path.abspath('cache')}"
    recording = record("env", cache, "go", "build", "unicode", "math/bits", "internal/cpu")
    recording.assert_complete(0.99)
    assert re.search(r"cmd/compile/internal/gc\.Main", str(recording.stacks()))


def test_cargo_build_reaches_its_roots(record):
    run("cargo", "init", "--vcs=none", "--edition=2021", "--name=shapes")
    shutil.copy(RUNTIME_SOURCES / "shapes.rs", "src/main.rs")
    run("cargo", "build", "--offline")
    # On a busy machine, rustc's large stacks would fill the usual ring before its tables are built.
    release = ["cargo", "build", "--offline", "--release"]
    record(*release, options=["--ring-size", "64M"]).assert_complete(0.99)
