"""Generated code: Node, Java, and a small generator whose every move is known."""

import os
import shutil
from pathlib import Path

import pytest
from harness import (
    NOBODY,
    PROGRAMS,
    RUNTIME_SOURCES,
    SANITIZED,
    SLOWNESS,
    emberline,
    one_line,
    run,
    source_line,
)

GENERATOR = PROGRAMS / "generator"
BUDGET = str(200 * SLOWNESS)
OWN_TMP = ["unshare", "--mount", "--pid", "--fork", "sh", "-c"]


@pytest.fixture
def record(record):
    """Removes the maps that the recorded processes leave."""
    made = []

    def record_and_note(*arguments, **options):
        made.append(record(*arguments, **options))
        return made[-1]

    yield record_and_note
    for recording in made:
        for pid in recording.column("SELECT pid FROM processes"):
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def assert_each_turn_has_its_name(stacks):
    for turn in range(3):
        own = stacks.where(f";callee_{turn}")
        own.assert_mostly(rf";__libc_start_main;.*main;made {turn}:_\[j\];callee_{turn}", 0.7)
        own.without(r"\[jit\]\+").assert_all(f";made {turn}:")


@pytest.mark.guest
@pytest.mark.parametrize("how", ["map", "dump", "shared", "forked"])
def test_names_follow_an_address_that_is_reused(record, how):
    stacks = record(GENERATOR, how, BUDGET, program=SANITIZED).stacks()
    assert_each_turn_has_its_name(stacks)
    assert how != "dump" or not stacks.where(r"\[jit\]\+")


def test_map_in_a_container_that_has_gone(record):
    script = f"cd {GENERATOR.parent} && mount -t tmpfs none /tmp && exec ./generator late 100"
    recording = record(*OWN_TMP, script)
    recording.stacks().where(";callee_").assert_all(r";main;at exit_\[j\];callee")


@pytest.mark.parametrize(
    "plant, problem",
    [
        ("echo '0 7ffffffffff stale' >$m; touch -d '1 hour ago' $m", "use record --jit"),
        ("mkfifo $m", "not a regular file"),
        ("ln -s /etc/passwd $m", "not a regular file"),
        (f"touch -d '1 hour' $m; chown {NOBODY} $m", "another user"),
        ("head -c 99999 /dev/zero >$m; touch -d '1 hour' $m", "longer than 64 KiB"),
    ],
)
def test_maps_that_cannot_be_trusted(record, plant, problem):
    script = f"m=/tmp/perf-$$.map; {plant}; exec {GENERATOR} none 30"
    recording = record("sh", "-c", script, program=SANITIZED)
    recording.stacks().where(";callee_").assert_all(r";main;\[jit\]\+0x\w+_\[j\];callee")
    assert problem in emberline("report", recording.path).stdout


def test_a_map_that_the_user_cannot_read_is_not_copied_for_them(record, public_folder):
    plant = "m=/tmp/perf-$$.map; umask 077; echo '0 3ffffff secret' >$m; touch -d '1 hour' $m"
    shutil.copy(GENERATOR, ".")
    recording = record("sh", "-c", f"{plant}; exec setpriv --reuid={NOBODY} ./generator none 30")
    assert "another user" in emberline("report", recording.path).stdout


NODE_CHAIN = r"^node;_start;.*node::Start;.*;outer_\[j\];middle_\[j\];[^;]*;inner_\[j\];burn_\[j\]"


@pytest.mark.parametrize(
    "options, flags",
    [(["--jit"], []), ([], ["--perf-basic-prof", "--interpreted-frames-native-stack"])],
    ids=["jit", "flags"],
)
def test_node(record, options, flags):
    recording = record("node", *flags, RUNTIME_SOURCES / "shapes.js", "500", options=options)
    recording.stacks().where(r"outer_|burn_").assert_mostly(NODE_CHAIN, 0.95, least=200)
    recording.assert_complete(0.99)
    (burn,) = recording.rows("SELECT DISTINCT file, line FROM frames WHERE function = 'burn'")
    assert burn["file"].endswith("/shapes.js")
    assert burn["line"] == source_line("shapes.js", "function burn")
    assert recording.report()["top_script_functions"][0]["function"] == "burn"


def test_node_with_a_jitdump(record):
    flags = ["--perf-prof", "--interpreted-frames-native-stack"]
    recording = record("node", *flags, RUNTIME_SOURCES / "shapes.js", "500")
    recording.stacks().where(r"outer_|burn_").assert_mostly(NODE_CHAIN, 0.95, least=200)


def test_without_names_the_report_says_what_to_pass(record):
    recording = record(GENERATOR, "none", "30")
    assert "perf map" in emberline("report", recording.path).stdout
    assert "own flags" in one_line(emberline("record", "--jit", "-p", "1", status=125))


def test_the_users_own_options_stay(record):
    script = 'echo "$NODE_OPTIONS"'
    environment = os.environ | {"NODE_OPTIONS": "--no-warnings"}
    result = record("sh", "-c", script, options=["--jit"], env=environment).result
    assert result.stdout.startswith("--perf-") and result.stdout.endswith(" --no-warnings\n")


WORKER = "new (require('worker_threads').Worker)('', { eval: true })"


@pytest.mark.parametrize("words", ["record", "record --no-args", "agent --dir kept"])
def test_node_leaves_no_log(words):
    os.mkdir("below")
    Path("isolate-0x1-1-v8.log").touch()
    waiting = "setTimeout(() => {}, 600)"
    script = f"""node -e "{WORKER}; {waiting}" & echo $!; wait
        cd below; node -e "{WORKER}; {waiting}" & echo $!; wait"""
    for pid in run(SANITIZED, *words.split(), "--jit", "--", "sh", "-c", script).stdout.split():
        os.remove(f"/tmp/perf-{pid}.map")
    assert [str(path) for path in Path().rglob("*.log")] == ["isolate-0x1-1-v8.log"]


def test_nodes_log_goes_while_node_still_runs(record):
    script = """
        const isLog = (name) => name.endsWith('-v8.log');
        const look = () => fs.readdirSync('.').some(isLog) && setTimeout(look, 10);
        look()"""
    record("node", "-e", script, options=["--jit"], timeout=60)
    assert not list(Path().glob("*.log"))


def test_a_log_that_the_user_asked_for_stays(record):
    record("node", "--prof", "-e", "", options=["--jit"])
    (log,) = Path().glob("isolate-*-v8.log")
    assert "profiler,begin" in log.read_text()


def test_java(record):
    run("javac", "-d", ".", RUNTIME_SOURCES / "Shapes.java")
    # A perf map has neither inlined nor interpreted methods.
    flags = ["-XX:CompileCommand=dontinline,Shapes::*", "-XX:CompileThresholdScaling=0.01"]
    recording = record("java", *flags, "Shapes", "1500", options=["--jit"])
    calls = r"[^;]*_\[j\];[^;]*".join(
        rf"Shapes\.{name}" for name in ["outer", "middle", "inner", "burn"]
    )
    in_java = recording.stacks().where(r"jni_CallStaticVoidMethod")
    in_java.assert_mostly(rf";start_thread;.*JavaMain;.*{calls}", 0.95, least=500)
    recording.assert_complete(0.99)


def test_tsc_reaches_its_roots(record, readers):
    Path("a.ts").write_text("export const answer: number = 42;")
    recording = record(readers / "node_modules/.bin/tsc", "--lib", "es5", "a.ts", options=["--jit"])
    recording.assert_complete(0.99)
    assert recording.stacks().where(r";createProgram_\[j\]")
