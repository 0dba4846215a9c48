"""CPython, unmodified."""

import os
import re
import subprocess
from collections import Counter
from unittest.mock import ANY

import pytest
from harness import (
    EMBERLINE,
    ROOT,
    RUNTIME_SOURCES,
    SANITIZED,
    SLOWNESS,
    Recording,
    Stacks,
    background,
    emberline,
    run,
    source_line,
    trace,
    wait_until,
)

SCRIPT = RUNTIME_SOURCES / "shapes.py"
SYSTEM = "/usr/bin/python3"
CHAIN = r"outer;middle;Shape\.__init__;inner;burn"
VERSIONS = ["system", "3.12", "3.13", "3.14"]


@pytest.fixture(
    params=[
        pytest.param(each, marks=pytest.mark.guest if each == "system" else pytest.mark.runtimes)
        for each in VERSIONS
    ]
)
def python(request):
    if request.param == "system":
        return SYSTEM
    return request.getfixturevalue("runtimes") / f"python{request.param}/bin/python3"


def python_only(stacks):
    kept = Stacks()
    for stack, count in stacks.items():
        kept[";".join(re.findall(r"([^;]*)_\[j\]", stack))] += count
    return kept


def test_frames_lie_among_the_native_ones(record, python):
    recording = record(python, SCRIPT, "callback", str(400 * SLOWNESS), program=SANITIZED)
    stacks = recording.stacks().where(r"outer_|burn_")
    python_only(stacks).assert_mostly(
        rf"^<module> shapes\.py;<lambda>;[^;]*<lambda>;{CHAIN}$", 0.95, 200
    )
    native, run_by = r"(;[^;\[]+)+", r";_PyEval_EvalFrameDefault[^;]*;"
    order = (
        rf";_start;.*{run_by}<module>[^;]*;<lambda>_\[j\]{native}{run_by}[^;]*<lambda>_\[j\];outer_"
    )
    stacks.assert_mostly(order, 0.95)
    assert recording.report()["top_paths"][0]["calls"][:2] in (["burn", "inner"], [ANY, "burn"])
    recording.assert_complete(0.99)
    assert not recording.stacks(inlined=True).where(r"_\[i\];[^;]*_\[j\]")

    def lines(function):
        rows = recording.rows("SELECT * FROM frames WHERE function = ?", function)
        assert {(row["file"], row["kind"]) for row in rows} == {(str(SCRIPT), "interpreted")}
        return {row["line"] for row in rows}

    hot = source_line("shapes.py", "hot line")
    assert {hot, hot + 1} <= lines("burn") <= set(range(hot - 4, hot + 2))
    assert source_line("shapes.py", "in a method") in lines("Shape.__init__")


def test_threads_and_extensions(record, python):
    stacks = record(python, SCRIPT, "threads", str(300 * SLOWNESS)).stacks()
    for marker, leaf in [("deflate", "compress"), ("burn_", "burn")]:
        chain = rf"^Thread\._bootstrap;.*Thread\.run;{CHAIN.replace('burn', leaf)}$"
        python_only(stacks.where(marker)).assert_mostly(chain, 0.95, 100)
    stacks.where("deflate").assert_mostly(r";start_thread;.*;compress_\[j\];.*deflate", 0.95)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_shared_library(record, runtimes, version):
    home = runtimes / f"python{version}"
    libraries = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", f"-lpython{version}"]
    run("gcc", RUNTIME_SOURCES / "python_main.c", "-o", "embedded", *libraries)
    environment = os.environ | {"PYTHONHOME": str(home)}
    stacks = record("./embedded", SCRIPT, "generator", "300", env=environment).stacks()
    python_only(stacks.where("burn_|outer_")).assert_mostly(f";généré_函数;{CHAIN}$", 0.95, 200)


def test_a_script_that_lives_50_ms(record):
    recording = record(SYSTEM, "-S", SCRIPT, "plain", "30")
    python_only(recording.stacks()).where("burn").assert_all(f"{CHAIN}$", least=15)


def test_depth(record):
    stacks = record(SYSTEM, SCRIPT, "deep", "100").stacks().where("burn_")
    python_only(stacks).assert_all(rf"^<module> shapes.py;<lambda>;(deep;){{501}}{CHAIN}$")
    stacks = record(SYSTEM, SCRIPT, "too_deep", "100").stacks().where("burn_")
    stacks.assert_all(r"^python3;\[incomplete: depth_limit\];deep_")


def test_code_in_the_place_of_freed_code(record, python):
    recording = record(python, SCRIPT, "reuse", str(400 * SLOWNESS))
    stacks = python_only(recording.stacks())
    pairs = {pair for stack in stacks for pair in re.findall(r"file_(\d+);made_(\d+)", stack)}
    # Each has 20 samples or more. On a busy machine, the first ones may come too early.
    missed = min(recording.counters()["interpreted.too_early"] // 15, 10)
    every = [(f"{number:02}",) * 2 for number in range(20)]
    assert set(every[missed:]) <= pairs <= set(every)


def test_a_subinterpreter_keeps_its_callers(record, runtimes):
    stacks = record(runtimes / "python3.14/bin/python3", SCRIPT, "subinterpreter", "0").stacks()
    python_only(stacks).where("inside").assert_all(r"^<module> shapes.py;subinterpreter;.*inside$")


def test_an_idle_python_has_frames_from_its_next_wait():
    script = "import time\ndef doze(): time.sleep(.1)\nprint(); input(); doze(); print(); input()"
    recording = Recording("emberline.ember")
    with background(SYSTEM, "-uc", script, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        command = [EMBERLINE, "record", "--off-cpu", "--no-samples", "-p", str(process.pid)]
        with background(*command) as recorder:
            wait_until(lambda: recording.has_committed("SELECT count(*) FROM processes"))
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            recorder.terminate()
            recorder.wait(120)
    assert recording.counters()["interpreted.too_early"] <= 1
    assert recording.stacks("--metric", "off-cpu").where(";doze").total() > 0


def test_an_unknown_version_keeps_its_native_stack(record, runtimes):
    recording = record(runtimes / "python3.10/bin/python3", SCRIPT, "plain", "300")
    recording.assert_complete(0.99)
    assert not recording.stacks().where(r"_\[j\]")
    assert recording.counters()["interpreted.unknown_version"] > 200
    assert "lack interpreted frames" in emberline("report", recording.path).stdout


def test_a_traced_call_has_python_frames():
    script = (
        "import os, time\ndef probe(): os.getppid()\nfor _ in range(20): probe(); time.sleep(.02)"
    )
    calls = trace("syscall:getppid:stack", command=[SYSTEM, "-c", script])
    assert "probe" in calls[-1]["stack"] and "<module> <string>" in calls[-1]["stack"]


def test_top_functions_agree_with_py_spy(record, runtimes):
    script = """if True:
        def spin(count):
            while count: count -= 1
        def make(name): return type(spin)(spin.__code__.replace(co_name=name, co_qualname=name), {})
        parts = [(make("most"), 70000), (make("some"), 25000), (make("few"), 5000)]
        for _ in range(300):
            for part, count in parts: part(count)"""
    spy = ["record", "-r", "500", "-f", "raw", "--nolineno", "-o", "spy", "--"]
    run(runtimes / "tools/bin/py-spy", *spy, SYSTEM, "-c", script, status=None)
    theirs = Counter()
    with open("spy") as lines:
        for line in lines:
            theirs[line.split(";")[-1].split()[0]] += int(line.split()[-1])
    ours = record(SYSTEM, "-c", script).report()["top_script_functions"][:3]
    assert [row["function"] for row in ours] == [name for name, _ in theirs.most_common(3)]
    shares = [row["self"] / sum(each["self"] for each in ours) for row in ours]
    assert shares == pytest.approx([0.7, 0.25, 0.05], abs=0.1)
    # py-spy also samples a thread that waits for a CPU, so on a busy machine its shares scatter.
    counts = [theirs[row["function"]] for row in ours]
    assert shares == pytest.approx([count / sum(counts) for count in counts], abs=0.2)


def test_pytest_reaches_its_roots(record):
    recording = record(SYSTEM, "-B", "-m", "pytest", "-q", "--collect-only", ROOT / "tests/e2e")
    recording.assert_complete(0.99)
    assert recording.counters()["interpreted.unreadable"] < 0.01 * recording.stacks().total()
    recording.stacks().assert_mostly(r"_\[j\]", 0.8)
