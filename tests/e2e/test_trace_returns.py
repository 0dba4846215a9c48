"""Entries are paired with their returns, and no program is harmed for it."""

import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    IS_ARM,
    PROGRAMS,
    Trace,
    background,
    emberline,
    run,
    trace,
    wait_until,
)

pytestmark = pytest.mark.guest
BUILDS = ["gcc-O0", "gcc-O2", "clang-O0", "clang-O2"]
PROGRAM = PROGRAMS / "arguments-gcc-O2"
FIBONACCI = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]


def outcomes(calls, function):
    return sorted((each["number"], each["ret"]) for each in calls.values(function))


@pytest.mark.parametrize("build", BUILDS)
def test_recursion_in_many_threads(build):
    program = PROGRAMS / f"arguments-{build}"
    calls = trace(f"uprobe:{program}[fibonacci]", command=[program, "recurse", "8", "10"])
    assert all(call["values"]["ret"] == FIBONACCI[call["values"]["n"]] for call in calls)
    assert list(Counter(call["tid"] for call in calls).values()) == [177] * 8
    for tid in {call["tid"] for call in calls}:
        *inner, outermost = [call for call in calls if call["tid"] == tid]
        assert outermost["values"]["n"] == 10
        start = outermost["time_ns"] - outermost["duration_ns"]
        assert all(start < call["time_ns"] - call["duration_ns"] for call in inner)
    assert calls.result.stderr.endswith("1416 calls; nothing lost\n")


@pytest.mark.parametrize("build", BUILDS)
def test_longjmp_through_a_probed_function(build):
    program = PROGRAMS / f"arguments-{build}"
    calls = trace(f"uprobe:{program}[may_jump_out]", command=[program, "longjmp"])
    assert calls.result.stdout == "60\n"
    assert outcomes(calls, "may_jump_out") == [(n, None if n % 2 else 10 * n) for n in range(6)]
    unfinished = [call["unfinished"] for call in calls if call["phase"] == "entry"]
    assert unfinished == ["return_unseen", "return_unseen", "still_open"]


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.host)])
@pytest.mark.parametrize("level", ["O0", "O2"])
def test_exceptions_through_probed_functions(compiler, level):
    program = PROGRAMS / f"exceptions-{compiler}-{level}"
    calls = trace(f"uprobe:{program}[shop::*]:number,ret", command=[program])
    assert calls.result.stdout == "406\n"
    assert outcomes(calls, "check") == [(0, 0), (1, None), (2, 20), (3, None)]
    assert outcomes(calls, "relay") == [(0, 1), (1, None), (2, 21), (3, None)]
    assert outcomes(calls, "guard") == [(0, 1), (1, -1), (2, 21), (3, -1)]


def test_go_stacks_grow_under_probes():
    program = PROGRAMS / "goroutines"
    calls = trace(
        *[f"uprobe:{program}[main.{name}]" for name in ["descend", "divide", "difference"]],
        command=[program],
    )
    assert calls.result.stdout == "[50 50 50 50] 3 2\n"
    seen = sorted(
        (each["label"], each["depth"], each["ret"]) for each in calls.values("main.descend")
    )
    assert seen == [(f"worker {i}", depth, depth) for i in range(4) for depth in range(51)]
    assert [call["values"] for call in calls if "difference" in call["probe"]] == [
        {"a": 28, "b": 11, "ret": 17}
    ]
    assert calls.values("main.divide") == [
        {"scale": None, "a": 17, "b": 5, "ret": {"quotient": 3, "remainder": 2}}
    ]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("options", [[], ["--where", "ret != 77"]], ids=["entry", "return"])
def test_stacks_under_return_probes_have_the_real_callers(build, options):
    program = PROGRAMS / f"arguments-{build}"
    calls = trace(
        *[f"uprobe:{program}[{name}]:ret,stack" for name in ["outer", "middle", "inner"]],
        "syscall:openat:ret,stack",
        *options,
        command=[program, "stack"],
    )
    callers = ["inner", "middle", "outer", "main", "__libc_start_call_main", "__libc_start_main"]
    for depth, name in enumerate(callers[:3]):
        assert [call["stack"] for call in calls.of(name)] == [[*callers[depth:], "_start"]]
    opened = calls.of("openat")[-1]
    kernel, user = (
        opened["stack"][: opened["kernel_frames"]],
        opened["stack"][opened["kernel_frames"] :],
    )
    # Since 2.41, glibc makes a call that can be cancelled through helpers.
    user = [name for name in user if "syscall_cancel" not in name]
    assert user[1:] == [*callers, "_start"] and "open" in user[0]
    assert kernel and not [name for name in kernel if "bpf" in name or "+0x" in name]


def breakpoints(pid, program):
    """How many bytes of the program's code differ in the process."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, offset, *_, path = line.split()
        if "x" in rights and path == str(program):
            start, end = (int(each, 16) for each in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory:
                mapped = os.pread(memory.fileno(), end - start, start)
            original = program.read_bytes()[int(offset, 16) :]
            return sum(a != b for a, b in zip(mapped, original, strict=False))
    raise AssertionError("it is not mapped")


def serve(server):
    server.stdin.write("\n")
    server.stdin.flush()
    assert server.stdout.readline() == "done\n"


@pytest.fixture
def program():
    """A copy, in which no other test's tracer puts breakpoints."""
    return Path(shutil.copy(PROGRAM, ".")).absolute()


@pytest.mark.parametrize("options", [[], ["--no-children"]])
def test_running_process_with_and_without_its_children(program, options):
    command = [EMBERLINE, "trace", "--json", "-o", "log", "uprobe:arguments-gcc-O2[after_double]"]
    with (
        background(program, "serve", stdin=subprocess.PIPE) as server,
        background(program, "serve", stdin=subprocess.PIPE) as outsider,
    ):
        assert server.stdout.readline() == outsider.stdout.readline() == "ready\n"
        with background(*command, "-p", str(server.pid), *options) as tracer:
            wait_until(lambda: "Ctrl-C" in tracer.stderr.readline())
            assert breakpoints(server.pid, program)
            assert bool(breakpoints(outsider.pid, program)) != bool(options)
            serve(outsider)
            serve(server)
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait() == 0
    seen = [(call["pid"] == server.pid, call["values"]["ret"]) for call in Trace("log")]
    assert seen == [(True, 2), (False, 3)][: 1 if options else 2]


def test_killed_tracer_leaves_no_breakpoint(program):
    with background(program, "serve", stdin=subprocess.PIPE) as server:
        assert server.stdout.readline() == "ready\n"
        spec = f"uprobe:{program}[[as]*]"
        with background(EMBERLINE, "trace", spec, "-p", str(server.pid)) as tracer:
            wait_until(lambda: "Ctrl-C" in tracer.stderr.readline())
            assert breakpoints(server.pid, program)
        wait_until(lambda: not breakpoints(server.pid, program))
        serve(server)


def test_probes_give_way_to_a_file_that_is_rewritten():
    shutil.copy(PROGRAM, "program")
    script = f"./program calls 3; cat {PROGRAMS}/arguments-clang-O0 > program; ./program longjmp"
    calls = trace("uprobe:./program[*]", command=["sh", "-c", script])
    assert calls.result.stdout == "60\n"
    assert len(calls.of("after_double")) == 3 and len(calls.of("main")) == 1
    assert "opened for writing" in calls.result.stderr


@pytest.mark.host
def test_calls_that_never_return_end_with_their_process():
    script = f"for i in $(seq 60); do {PROGRAM} recurse 1 1; done"
    calls = trace(f"uprobe:{PROGRAM}[_start]", command=["sh", "-c", script])
    assert [call["unfinished"] for call in calls] == ["still_open"] * 60
    assert len({call["pid"] for call in calls}) == 60


@pytest.mark.host
def test_recursion_past_the_table_is_counted():
    Path("deep.c").write_text(
        "int deep(int n) { return n ? deep(n - 1) + 1 : 0; } int main() { return deep(19999) < 0; }"
    )
    run("gcc", "-g", "deep.c", "-o", "deep")
    calls = trace("uprobe:./deep[deep]", "--ring-size", "8M", command=["./deep"])
    assert all(call["values"]["n"] == call["values"]["ret"] for call in calls)
    assert len(calls) == 16384
    assert f"LOST {20000 - 16384} calls, as too many were open" in calls.result.stderr


@pytest.mark.host
def test_threads_that_preempt_one_another_keep_their_values():
    result = emberline(
        *["trace", "--summary", "--json", f"uprobe:{PROGRAM}[fibonacci]", "--where", "ret == 1"],
        *["--", PROGRAM, "recurse", "32", "16"],
    )
    # Those with an n of 1 or 2.
    assert f'"count":{32 * (987 + 610)},' in result.stdout and "nothing lost" in result.stderr


@pytest.mark.parametrize("build", BUILDS)
def test_awkward_code_gives_the_truth_or_nothing(build):
    program = PROGRAMS / f"arguments-{build}"
    names = ["handle_*", "unheeded", "reads_itself", *([] if IS_ARM else ["other_convention"])]
    calls = trace(*[f"uprobe:{program}[{name}]" for name in names], command=[program, "awkward"])
    assert calls.result.stdout == "1\n"
    is_optimised = build.endswith("O2")
    handled = [tuple(call["values"].values()) for call in calls if "handle_" in call["probe"]]
    # With optimisation, all but one end in libc.
    results = [None, 700, None, None] if is_optimised else [3, 700, 1, 2]
    assert handled == list(zip(["abc", "d", "  ef", " ghi"], results, strict=True))
    assert calls.values("unheeded") == [{"number": 2, "ret": None if is_optimised else 2000}]
    assert len(calls.of("reads_itself")) == 1
    if not IS_ARM:
        (values,) = calls.values("other_convention")
        assert values["first"] in (50, None) and values["second"] in (8, None)
        assert values["ret"] == 42


@pytest.mark.host
def test_function_whose_return_cannot_be_probed_is_left_out_whole():
    Path("two.c").write_text(
        "__attribute__((noipa)) int work_a(void) { return 5; }"
        "__attribute__((noipa)) int work_b(void) { return 7; }"
        "int main(void) { return work_a() + work_b() - 12; }"
    )
    run("gcc", "-O1", "-g", "-fPIE", "-pie", "two.c", "-o", "two")
    code = run("objdump", "--disassemble=work_a", "two").stdout.splitlines()
    (offset,) = [line.split(":")[0].strip() for line in code if "\tret" in line]
    picky = {"LD_PRELOAD": str(PROGRAMS / "picky_uprobes.so"), "REFUSED_OFFSET": f"0x{offset}"}
    calls = trace("uprobe:./two[work_*]:ret", command=["./two"], env=os.environ | picky)
    assert "work_a] is left out" in calls.result.stderr
    assert [call["values"] for call in calls] == [{"ret": 7}]
