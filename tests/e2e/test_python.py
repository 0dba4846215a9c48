"""CPython, unmodified."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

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
UNQUALIFIED = ["3.8", "3.9", "3.10"]
VERSIONS = ["system", *UNQUALIFIED, "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t"]


def pythons(*versions):
    return [
        pytest.param(each, marks=pytest.mark.guest if each == "system" else pytest.mark.runtimes)
        for each in versions
    ]


@pytest.fixture(params=pythons(*VERSIONS))
def python(request):
    if request.param == "system":
        return SYSTEM
    return request.getfixturevalue("runtimes") / f"python{request.param}/bin/python3"


def as_named_by(python, text):
    """Before 3.11, a method's name lacks its class."""
    is_old = any(f"python{version}/" in f"{python}/" for version in UNQUALIFIED)
    return re.sub(r"(Shape|Thread)\\?\.", "", text) if is_old else text


def python_only(stacks):
    kept = Stacks()
    for stack, count in stacks.items():
        kept[";".join(re.findall(r"([^;]*)_\[j\]", stack))] += count
    return kept


def test_frames_lie_among_the_native_ones(record, python):
    recording = record(python, SCRIPT, "callback", str(400 * SLOWNESS), program=SANITIZED)
    stacks = recording.stacks().where(r"outer_|burn_")
    python_only(stacks).assert_mostly(
        as_named_by(python, rf"^<module> shapes\.py;<lambda>;[^;]*<lambda>;{CHAIN}$"), 0.95, 200
    )
    native, run_by = r"(;[^;\[]+)+", r";_PyEval_EvalFrameDefault[^;]*;"
    is_old = as_named_by(python, CHAIN) != CHAIN
    call = native + run_by if is_old else ";"
    order = rf"<module>[^;]*{call}<lambda>_\[j\]{native}{run_by}[^;]*<lambda>_\[j\]{call}outer_"
    stacks.assert_mostly(f";_start;.*{run_by}{order}", 0.95)
    stacks.where("burn_").assert_mostly(rf"inner_\[j\]{call}burn_\[j\]", 0.95)
    assert "burn" in recording.report()["top_paths"][0]["calls"][:2]
    recording.assert_complete(0.99)
    assert not recording.stacks(inlined=True).where(r"_\[i\];[^;]*_\[j\]")

    def lines(function):
        query = "SELECT * FROM frames WHERE function = ? AND file = ?"
        rows = recording.rows(query, function, str(SCRIPT))
        assert {row["kind"] for row in rows} == {"interpreted"}
        return {row["line"] for row in rows}

    hot = source_line("shapes.py", "hot line")
    assert {hot, hot + 1} <= lines("burn") <= set(range(hot - 4, hot + 2))
    assert source_line("shapes.py", "in a method") in lines(as_named_by(python, "Shape.__init__"))


def test_threads_and_extensions(record, python):
    recording = record(python, SCRIPT, "threads", str(300 * SLOWNESS))
    stacks = recording.stacks()
    for marker, leaf in [("deflate", "compress"), ("burn_", "burn")]:
        chain = rf"^Thread\._bootstrap;.*Thread\.run;{CHAIN.replace('burn', leaf)}$"
        python_only(stacks.where(marker)).assert_mostly(as_named_by(python, chain), 0.95, 100)
    stacks.where("deflate").assert_mostly(r";start_thread;.*;compress_\[j\];.*deflate", 0.95)
    # In a free-threaded build, this thread runs its own copy of the instructions.
    lines = recording.column("SELECT line FROM frames WHERE function = 'burn'")
    hot = source_line("shapes.py", "hot line")
    assert {hot, hot + 1} <= set(lines) <= set(range(hot - 4, hot + 2))


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.13", "3.14"])
def test_shared_library(record, runtimes, version):
    home = runtimes / f"python{version}"
    libraries = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", f"-lpython{version}"]
    run("gcc", RUNTIME_SOURCES / "python_main.c", "-o", "embedded", *libraries)
    environment = os.environ | {"PYTHONHOME": str(home)}
    stacks = record("./embedded", SCRIPT, "generator", "300", env=environment).stacks()
    chain = as_named_by(home, f";généré_函数;{CHAIN}$")
    python_only(stacks.where("burn_|outer_")).assert_mostly(chain, 0.95, 200)


def test_a_static_python_that_exports_nothing(record):
    library = run(SYSTEM, "-c", "import sysconfig as s; print(s.get_config_var('LIBPL'))").stdout
    (archive,) = Path(library.strip()).glob("libpython3.*[0-9].a")
    source = RUNTIME_SOURCES / "python_main.c"
    run("gcc", "-no-pie", source, archive, "-lm", "-lz", "-lexpat", "-s", "-o", "stripped")
    run("gcc", "-no-pie", source, archive, "-lm", "-lz", "-lexpat", "-Wl,-S", "-o", "static")
    environment = os.environ | {"PYTHONHOME": "/usr"}
    stacks = record("./static", SCRIPT, "plain", "300", env=environment).stacks()
    python_only(stacks).where("burn").assert_mostly(f"{CHAIN}$", 0.95, 200)

    # Only since 3.13 does a stripped file say which version it is.
    recording = record("./stripped", SCRIPT, "plain", "300", env=environment)
    if sys.version_info >= (3, 13):
        python_only(recording.stacks()).where("burn").assert_mostly(f"{CHAIN}$", 0.95, 200)
    else:
        assert recording.counters()["interpreted.unknown_version"] > 200
        assert "CPython" in emberline("report", recording.path).stdout


@pytest.mark.parametrize("version, kept", [("3.8", "--strip-debug"), ("3.15", "--strip-all")])
def test_a_python_without_dynamic_symbols(record, runtimes, version, kept):
    home = runtimes / f"python{version}"
    run("strip", kept, home / "bin/python3", "-o", "hidden")
    # Spoiling the names of a few exported symbols hides them as well as linking anew would.
    image = Path("hidden").read_bytes()
    for name in [b"PyEval_EvalFrameEx", b"_PyRuntime", b"PyCode_Type", b"Py_Version"]:
        image = image.replace(name + b"\0", name[:-1] + b"?\0", 1)
    Path("hidden").write_bytes(image)
    script = "import time\ndef spin():\n while time.thread_time() < .3: sum(range(9999))\nspin()"
    recording = record("./hidden", "-c", script, env=os.environ | {"PYTHONHOME": str(home)})
    python_only(recording.stacks()).where("spin").assert_all("^<module> <string>;spin$", 150)


@pytest.mark.parametrize("version", ["3.12", "3.15"])
def test_perf_trampolines_are_crossed_and_hidden(record, runtimes, version):
    python = runtimes / f"python{version}/bin/python3"
    recording = record(python, "-X", "perf", SCRIPT, "calls", "400")
    Path(f"/tmp/perf-{recording.value('SELECT max(pid) FROM processes')}.map").unlink()
    recording.assert_complete(0.99)
    stacks = recording.stacks().where("outer_")
    chain = CHAIN.replace("burn", "call_often(;nothing)?")
    python_only(stacks).assert_mostly(rf"^<module> shapes\.py;<lambda>;{chain}$", 0.98, 200)
    assert not stacks.where(r"py::|\[jit\]")


def test_two_pythons_in_one_stack(record, runtimes):
    run("gcc", RUNTIME_SOURCES / "two_pythons.c", "-o", "two")
    arguments = []
    for version in ["3.9", "3.14"]:
        home = runtimes / f"python{version}"
        arguments += [home / f"lib/libpython{version}.so", home]
    stacks = record("./two", *arguments).stacks().where("inside_")
    module = r"<module> <string>_\[j\]"
    stacks.assert_mostly(
        rf";main;.*{module};.*outside_\[j\];.*call_second;.*{module};inside_", 0.95, 200
    )


@pytest.mark.parametrize("version", ["3.8", "3.10"])
def test_frames_keep_their_places_while_calls_begin_and_end(record, runtimes, version):
    stacks = record(runtimes / f"python{version}/bin/python3", SCRIPT, "calls", "400").stacks()
    loop = "_PyEval_EvalFrameDefault"
    assert stacks.where("call_often").total() > 200
    stacks.where("call_often").assert_mostly(rf"^((?!{loop}).)*{loop}[^;]*;<module>", 0.98)


def test_a_script_that_lives_50_ms(record):
    recording = record(SYSTEM, "-S", SCRIPT, "plain", "30")
    python_only(recording.stacks()).where("burn").assert_all(f"{CHAIN}$", least=15)


def test_depth(record):
    stacks = record(SYSTEM, SCRIPT, "deep", "100").stacks().where("burn_")
    python_only(stacks).assert_all(rf"^<module> shapes.py;<lambda>;(deep;){{501}}{CHAIN}$")
    stacks = record(SYSTEM, SCRIPT, "too_deep", "100").stacks().where("burn_")
    stacks.assert_all(r"^python3;\[incomplete: depth_limit\];deep_")


@pytest.mark.parametrize(
    "python", pythons("system", "3.9", "3.12", "3.13", "3.14", "3.14t"), indirect=True
)
def test_code_in_the_place_of_freed_code(record, python):
    recording = record(python, SCRIPT, "reuse", str(400 * SLOWNESS))
    stacks = python_only(recording.stacks())
    pairs = {pair for stack in stacks for pair in re.findall(r"file_(\d+);made_(\d+)", stack)}
    # Each has 20 samples or more. On a busy machine, the first ones may come too early.
    missed = min(recording.counters()["interpreted.too_early"] // 15, 10)
    every = [(f"{number:02}",) * 2 for number in range(20)]
    assert set(every[missed:]) <= pairs <= set(every)


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_a_subinterpreter_keeps_its_callers(record, runtimes, version):
    python = runtimes / f"python{version}/bin/python3"
    stacks = record(python, SCRIPT, "subinterpreter", "0").stacks()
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
    recording = record(runtimes / "python3.7/bin/python3", SCRIPT, "plain", "300")
    recording.assert_complete(0.99)
    assert not recording.stacks().where(r"_\[j\]")
    assert recording.counters()["interpreted.unknown_version"] > 200
    assert "this build of CPython is not known" in emberline("report", recording.path).stdout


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
