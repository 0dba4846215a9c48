"""Java's frames, with no options given to the JVM for our sake."""

import shutil

import pytest
from harness import (
    EMBERLINE,
    RUNTIME_SOURCES,
    SANITIZED,
    Recording,
    background,
    emberline,
    run,
    source_line,
)

ROOTED = r"^java;(clone3?|thread_start);start_thread;.*JavaMain;.*"
OTHERS = [pytest.param(version, marks=pytest.mark.runtimes) for version in (11, 21, 25)]


def chain(*methods):
    return ";".join(rf"{method}_\[j\]" for method in methods)


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = [RUNTIME_SOURCES / name for name in ("Shapes.java", "Managed.java")]
    run("javac", "--release", "11", "-d", folder, *sources)
    run("gcc", "-O2", "-shared", "-fPIC", RUNTIME_SOURCES / "through_c.c", "-o", folder / "c.so")
    return folder


@pytest.fixture(params=["system", *OTHERS])
def java(request, classes):
    if request.param == "system":
        return ["java", "-cp", classes]
    return [request.getfixturevalue("runtimes") / f"jdk{request.param}/bin/java", "-cp", classes]


def lines_of(recording, function):
    rows = recording.rows("SELECT file, line FROM frames WHERE function = ? AND line", function)
    return {(row["file"], row["line"]) for row in rows}


@pytest.mark.parametrize(
    "flags, rounds",
    [(["-Xint"], 15), (["-XX:TieredStopAtLevel=1"], 300), ([], 400)],
    ids=["interpreted", "c1", "c2"],
)
def test_each_tier_with_its_inlined_calls(record, java, flags, rounds):
    recording = record(*java, *flags, "Shapes", str(rounds), program=SANITIZED)
    methods = [rf"Shapes\.{name}" for name in ["main", "outer", "middle", "inner", "burn"]]
    recording.stacks().where(r";Shapes\.").assert_mostly(ROOTED + chain(*methods), 0.95, least=50)
    recording.assert_complete(0.99)
    assert ("Shapes.java", source_line("Shapes.java", "    inner();")) in lines_of(
        recording, "Shapes.middle"
    )
    assert recording.report()["top_script_functions"][0]["function"] == "Shapes.burn"


def test_a_guess_among_inlined_methods_is_told_with_its_cure(record, java):
    """The serial collector leaves a counted loop without a safepoint."""
    command = ["-XX:+UseSerialGC", "Shapes", "400"]
    guessed = record(*java, *command)
    assert guessed.counters()["interpreted.estimated"] > guessed.stacks().where("outer").total() / 2
    cure = emberline("report", guessed.path).stdout.split("run java with ")[1].splitlines()[0]
    exact = record(*java, *cure.split(), *command)
    assert exact.counters()["interpreted.estimated"] == 0
    assert exact.report()["top_script_functions"][0]["function"] == "Shapes.burn"


@pytest.mark.parametrize("flags", [[], ["-Xcomp", "-XX:CompileOnly=Managed::throughC"]])
def test_jni_in_both_directions(record, java, classes, flags):
    recording = record(*java, *flags, "Managed", "jni", "15000", classes / "c.so")
    there = chain(r"Managed\.main", r"Managed\.throughC") + ";Java_Managed_throughC;"
    back = r".*JavaCalls::call_helper;[^;]*;" + chain(r"Managed\.burnAll")
    recording.stacks().where("burnAll").assert_mostly(ROOTED + there + back, 0.97, least=50)


def test_frame_that_has_been_deoptimised(record, java):
    flags = [f"-XX:CompileCommand=dontinline,Managed::{name}" for name in ("outlive", "paint")]
    recording = record(*java, "-Xbatch", *flags, "Managed", "deoptimise", "15000")
    methods = [r"Managed\.main", r"Managed\.paint", r"Managed\$Square\.draw", r"Managed\.outlive"]
    recording.stacks().where("burnAll").assert_mostly(ROOTED + chain(*methods), 0.97, least=50)
    call = ("Managed.java", source_line("Managed.java", "that is deoptimised"))
    assert call in lines_of(recording, "Managed.paint")


def test_code_and_methods_whose_memory_is_reused(record, java):
    flags = ["-Xcomp", "-XX:-TieredCompilation", "-XX:CompileCommand=compileonly,Managed*::*"]
    stacks = record(*java, *flags, "Managed", "reuse", "1500").stacks()
    for name, other in ("Even", "Odd"), ("Odd", "Even"):
        own = stacks.where(f"mark{name}")
        own.assert_mostly(chain(rf"Managed\${name}\.run", rf"Managed\.mark{name}"), 0.7, least=30)
        assert not own.where(rf"Managed\${other}")


@pytest.mark.parametrize("version", [21, 25])
def test_virtual_thread_leads_to_its_carrier(record, runtimes, classes, version):
    java = runtimes / f"jdk{version}/bin/java"
    stacks = record(java, "-cp", classes, "Managed", "virtual", "15000").stacks()
    stacks.where("burnAll").assert_mostly(
        r";start_thread;.*ForkJoinWorkerThread\.run_.*burnAll", 0.97, least=50
    )


def test_running_process_with_waits_and_probes(classes):
    with background("java", "-cp", classes, "Managed", "serve", "1000") as process:
        assert process.stdout.readline() == "ready\n"
        options = ["--off-cpu", "--probe", "syscall:futex:stack", "-p", str(process.pid), "-d", "1"]
        run(EMBERLINE, "record", *options)
    recording = Recording("emberline.ember")
    burning = recording.stacks().where("burn|jit")
    burning.assert_mostly(ROOTED + chain(r"Managed\.main", r"Managed\.burnAll"), 0.95, least=10)
    waits = recording.stacks("--metric", "off-cpu")
    assert waits.where(ROOTED + chain(r"Managed\.nap", r"java\.lang\.Thread\.sleep\w*"))
    # This thread was blocked before the recording began.
    assert waits.where(r"start_thread;.*ReferenceHandler\.run_\[j\]")
    assert recording.value(
        "SELECT count(*) FROM probe_events JOIN stack_frames USING (stack_id)"
        " JOIN frames ON frames.id = frame_id WHERE function = 'Managed.nap'"
    )


def test_javac(record, java):
    shutil.copy(RUNTIME_SOURCES / "Managed.java", ".")
    recording = record(*java, "com.sun.tools.javac.Main", "Managed.java")
    recording.assert_complete(0.98)
    stacks = recording.stacks().where(r"com\.sun\.tools\.javac\.Main\.main")
    assert stacks.where(r"\[jit\]\+").total() < 0.1 * stacks.total()
    files = {file for file, _ in lines_of(recording, "com.sun.tools.javac.Main.main")}
    assert files == {"com/sun/tools/javac/Main.java"}


def test_runtime_that_is_not_supported_is_named(record):
    recording = record("perl", "-e", "1 while (times)[0] < 0.1")
    assert recording.counters()["interpreted.unknown_version"] > 20
    assert "Perl is not supported" in emberline("report", recording.path).stdout
