"""A build's steps and dependencies, against graphs whose answer is known."""

import json
import random
from pathlib import Path

import pytest
from harness import SANITIZED, emberline, one_line, run

SECOND = 10**9


def random_graph(seed, count=14):
    chance = random.Random(seed)
    needs = {
        f"n{i}": [f"n{k}" for k in range(i) if chance.random() < 2 / (i + 1)] for i in range(count)
    }
    return needs, {name: chance.randrange(1, 1000) for name in needs}


def write_make(needs):
    rules = [f"{name}: source {' '.join(inputs)}\n" for name, inputs in needs.items()]
    recipe = "\tcat $^ > $@.tmp && mv $@.tmp $@ && echo made >> log\n"
    Path("Makefile").write_text(f"all: {' '.join(needs)}\n" + recipe.join([*rules, ""]))


def write_ninja(needs):
    rules = [f"build {name}: join source {' '.join(inputs)}\n" for name, inputs in needs.items()]
    Path("build.ninja").write_text("rule join\n  command = cat $in > $out\n" + "".join(rules))


def with_durations(recording, durations):
    """The same build, as if its steps had run one after another and taken exactly that long."""
    sql, now = "UPDATE process SET user_ns = 0, system_ns = 0, runnable_ns = 0;", 0
    steps = recording.rows("SELECT * FROM processes WHERE parent_id = 1 ORDER BY start_ns")
    commands = {row["id"]: row["argv"][-1] for row in recording.execs()}
    names = {}
    for step in steps:
        name = names[step["id"]] = commands[step["id"]].split("> ")[1].split()[0].split(".")[0]
        end = now + durations[name] * SECOND
        sql += f"UPDATE process SET start_ns = {now}, end_ns = {end} WHERE {step['id']} IN"
        sql += (
            f" (id, parent_id); UPDATE process SET user_ns = {end - now} WHERE id = {step['id']};"
        )
        now = end
    sql += f"UPDATE process SET start_ns = 0, end_ns = {now} WHERE id = 1;"
    sql += f"UPDATE setting SET value = {now} WHERE key = 'duration_ns'"
    return recording.altered(sql), names


def replay(needs, durations, order, jobs):
    """When a tool with that many jobs would finish, starting ready steps in that order."""
    now, running, done, left = 0, {}, set(), list(order)
    while left or running:
        for name in [name for name in left if done >= set(needs[name])][: jobs - len(running)]:
            running[name] = now + durations[name]
            left.remove(name)
        now = min(running.values())
        done |= {name for name, end in running.items() if end == now}
        running = {name: end for name, end in running.items() if end > now}
    return now


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "write, command",
    [(write_make, ["make", "-s"]), (write_make, ["make", "-sj3"]), (write_ninja, ["ninja", "-j1"])],
)
def test_random_graph(record, seed, write, command):
    needs, durations = random_graph(seed)
    Path("source").write_text("text")
    write(needs)
    recorded = record(*command, options=["--no-samples"])
    assert recorded.report()["races"] == []
    recording, names = with_durations(recorded, durations)
    report = json.loads(run(SANITIZED, "report", recording.path, "--json").stdout)

    longest = {}
    for name, inputs in needs.items():
        before = max((longest[each] for each in inputs), default=(0, []))
        longest[name] = (before[0] + durations[name], [*before[1], name])
    floor, chain = max(longest.values())
    path = report["dependency_path"]
    assert [names[step["process_id"]] for step in path["steps"]] == chain
    assert [Path(step["via"]).name for step in path["steps"][1:]] == chain[:-1]
    assert path["wall_ns"] == floor * SECOND and not path["is_uncertain"]
    assert [(row["jobs"], row["wall_ns"]) for row in report["what_if"]] == [
        (jobs, replay(needs, durations, names.values(), jobs or 99) * SECOND)
        for jobs in [1, 2, 4, 8, 16, 32, 64, None]
    ]
    (source,) = report["costly_inputs"]
    assert source["path"] == str(Path("source").absolute()) and source["readers"] == len(needs)
    assert source["rebuild_cpu_ns"] == sum(durations.values()) * SECOND


def test_what_limits_a_build_and_what_if(record):
    def text(durations, *options):
        return emberline("report", with_durations(recorded, durations)[0].path, *options).stdout

    Path("source").write_text("text")
    write_make({"a": [], "b": [], "c": [], "app": ["a", "b", "c"]})
    recorded = record("make", "-s", options=["--no-samples"])
    even, lopsided = dict(a=10, b=11, c=10, app=1), dict(a=1, b=50, c=1, app=1)
    assert text(even).startswith(
        "This build is limited by cores: with 4, and as many jobs,"
        " it would take 12.0 s, not 32.0 s."
    )
    assert "Predicted: -j1 32.0 s, -j2 21.0 s, -j4 12.0 s\n" in text(even)
    assert "limited by its dependencies" in (first := text(lopsided).splitlines()[0])
    step = recorded.column("SELECT id FROM processes WHERE parent_id = 1")[1]
    assert f"shorten or split #{step} " in first
    assert "11.0 s with unlimited cores" in text(lopsided, "--what-if", "> b.* = 0.2")
    result = emberline("report", recorded.path, "--what-if", "other=2", status=1)
    assert "no step matches 'other'" in one_line(result)
    emberline("report", recorded.path, "--what-if", "a=fast", status=2)


def test_script_keeps_its_order_around_a_tool_and_does_not_wait_for_a_service(record):
    Path("source").write_text("text")
    write_make({"a": [], "b": ["a"]})
    script = "sleep 600 & /bin/echo before; make -s; /bin/echo after; kill $!; wait; /bin/true"
    steps = record("sh", "-c", script).report()["dependency_path"]["steps"]
    assert [step["command"].split(" >")[0].removeprefix("/bin/sh -c ") for step in steps] == [
        "/bin/echo before",
        "cat source",
        "cat source a",
        "/bin/echo after",
        "/bin/true",
    ]


def test_service_that_exits_cleanly_when_it_is_stopped(record):
    run("mkfifo", "ready", "never")
    service = "trap 'exit 0' TERM; echo > ready; read line < never"
    script = f'sh -c "{service}" & read line < ready; sleep 0.5; kill $!; wait'
    recording = record("sh", "-c", script)
    stopped = recording.process("sh", "-c", service)
    assert stopped["exit_code"] == 0
    assert recording.rows("SELECT process_id, signal FROM stop_signals") == [
        {"process_id": stopped["id"], "signal": 15}
    ]
    report = recording.report()
    for steps in report["critical_path"], report["dependency_path"]["steps"]:
        ids = [step["process_id"] for step in steps]
        assert recording.process("sleep", "0.5")["id"] in ids and stopped["id"] not in ids


@pytest.mark.parametrize(
    "rules, is_race",
    [
        ("user:; cat header > user\nheader.new:; echo new > header", True),
        ("user:; cat header > user\nheader.new:; echo new > draft; mv draft header", True),
        ("user:; cat header > user\nheader.new: user; cat user > header", False),
    ],
)
def test_file_that_is_rewritten_after_it_was_read(record, rules, is_race):
    Path("header").write_text("old")
    Path("Makefile").write_text(f"all: user header.new\n{rules}\n")
    recording = record("make", "-s", "-j", "1")
    reader, writer = recording.column("SELECT id FROM processes WHERE parent_id = 1")
    race = {"path": str(Path("header").absolute()), "reader_id": reader, "writer_id": writer}
    assert recording.report()["races"] == [race] * is_race
    assert ("Missing dependencies: 1" in emberline("report", recording.path).stdout) == is_race


@pytest.mark.parametrize("is_renamed", [True, False])
def test_reader_that_begins_before_its_writer_ends(record, is_renamed):
    writer = "echo > draft; mv draft meta" if is_renamed else "echo > meta"
    Path("Makefile").write_text(
        "all: writer reader\n"
        f"writer:; {writer}; echo > written; read line < read\n"
        "gate:; read line < written\n"
        "reader: gate; cat meta > /dev/null; echo > read; sleep 1\n"
    )
    run("mkfifo", "written", "read")
    report = record("make", "-s", "-j2").report()
    assert len(report["races"]) == (not is_renamed)
    if is_renamed:
        first, second = report["dependency_path"]["steps"]
        assert second["via"].endswith("/meta") and second["start_ns"] < first["end_ns"]


def test_answers_need_files_and_say_when_some_were_lost(record):
    Path("source").write_text("text")
    write_make({"a": [], "b": ["a"]})
    recording = record("make", "-s")
    assert recording.report("--program", "cat")["dependency_path"] is None
    assert record("make", "-sB", options=["--no-files"]).report()["what_if"] is None
    lossy = recording.with_counters({"file_accesses.lost": 1})
    assert lossy.report()["dependency_path"]["is_uncertain"]
    assert "some may be missing" in emberline("report", lossy.path).stdout


def test_go_packages_wait_for_the_archives_that_go_has_added_to(record):
    Path("go.mod").write_text("module example\ngo 1.19\n")
    Path("low").mkdir()
    Path("low/low.go").write_text("package low\nfunc Low()\n")
    Path("low/low.s").write_text("TEXT ·Low(SB), 0, $0\n\tRET\n")
    Path("high.go").write_text('package high\nimport "example/low"\nfunc High() { low.Low() }\n')
    command = ["env", f"GOCACHE={Path('cache').absolute()}", "go", "build", "-p", "1", "."]
    recording = record(*command, options=["--no-samples"])
    compiles = recording.column("SELECT id FROM processes WHERE name = 'compile' ORDER BY id")
    path = recording.report("--what-if", "compile -o=1000")["dependency_path"]["steps"]
    assert [step["process_id"] for step in path[-2:]] == compiles[-2:]
    assert path[-1]["via"].endswith("/_pkg_.a")


def test_cargo_package_waits_for_its_build_script(record):
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\n')
    Path("build.rs").write_text("fn main() {}")
    Path("src/lib.rs").write_text("")
    recording = record("cargo", "build", "--offline", "-j1", options=["--no-samples"])
    path = recording.report("--what-if", "app=100")["dependency_path"]["steps"]
    assert [step["label"] for step in path[-3:]] == [
        "rustc app (build script)",
        "build-script-build app",
        "rustc app",
    ]


def path_of(record, rules, *command):
    Path("Makefile").write_text(rules)
    report = record(*command, options=["--no-samples"]).report()
    assert report["races"] == []
    return [step["label"] for step in report["dependency_path"]["steps"]]


def test_reader_of_a_pipe_only_follows_its_writer(record):
    rules = "all: a b\na:; sleep 0.2; echo > $@\nb:; sleep 0.6; echo > $@\n"
    assert path_of(record, rules, "sh", "-c", "make -j1 | tee log")[0] == "sleep 0.6 (for b)"


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_lines_of_a_recipe_run_in_order(record, jobs):
    Path("settings").touch()
    rules = "stamp:\n\tcat settings; sleep 0.4\n\techo > settings; sleep 0.3; touch $@\n"
    assert path_of(record, rules, "make", jobs) == ["sleep 0.4", "sleep 0.3 (for stamp)"]


def test_everything_needs_a_step_that_ran_alone(record):
    rules = "V := $(shell sleep 0.4)\nall: a b c\na b:; touch $@\nc:; sleep 0.3; touch $@\n"
    assert path_of(record, rules, "make", "-j2") == ["sleep 0.4", "sleep 0.3 (for c)"]


def test_steps_that_move_or_edit_a_file_are_on_its_way(record):
    edit = "\tcat $@ > copy; cat copy > $@\n"
    rules = f"app: lib; cat lib > $@\nlib:\n\techo > draft\n\tmv draft $@\n{edit * 3}"
    assert len(path_of(record, rules, "make", "-j2")) == 6


def test_job_that_failed_for_want_of_a_file_is_a_race(record):
    Path("Makefile").write_text("all: user header\nuser:; cat header\nheader:; echo > $@\n")
    (race,) = record("make", "-k", "-j1", status=2).report()["races"]
    assert race["path"].endswith("/header")


def test_a_port_is_no_number_of_jobs(record):
    script = "import os\nfor _ in range(3): os.system('sleep 0.05')"
    assert len(path_of(record, "", "/usr/bin/python3", "-c", script, "-p", "8080")) == 3


def test_program_that_passes_on_a_number_of_jobs_is_no_tool(record):
    rules = "b: a; cat a > $@\na:; sleep 0.2; echo > $@\n"
    script = "import os; os.system('sleep 0.1'); os.system('make -j2')"
    path = path_of(record, rules, "/usr/bin/python3", "-c", script, "-j2")
    assert path == ["sleep 0.1", "sleep 0.2 (for a)", "cat a (for b)"]


def test_other_work_is_not_taken_for_a_want_of_cores(record):
    Path("source").write_text("text")
    write_make({"a": [], "b": ["a"]})
    recording, _ = with_durations(record("make", "-s"), dict(a=10, b=10))
    starved = "UPDATE process SET user_ns = user_ns / 2, runnable_ns = user_ns / 2"
    first = emberline("report", recording.altered(starved).path).stdout.splitlines()[0]
    assert "limited by its dependencies" in first and first.endswith("that other work had.")


@pytest.mark.parametrize("command", [["make", "-s"], ["sh", "-c", "/bin/echo; /bin/echo; exit"]])
def test_a_parent_s_own_waits_for_a_cpu_are_not_predicted(record, command):
    """The parent takes 4 s before, between and after two children of 1 s, but runs for 1 s."""
    Path("source").write_text("text")
    write_make({"a": [], "b": ["a"]})
    recording = record(*command)
    first, second = recording.column("SELECT id FROM processes WHERE parent_id = 1 ORDER BY id")
    times = f"""UPDATE process SET user_ns = 0, system_ns = 0, runnable_ns = 0;
        UPDATE process SET start_ns = 4e9, end_ns = 5e9 WHERE {first} IN (id, parent_id);
        UPDATE process SET start_ns = 9e9, end_ns = 10e9 WHERE {second} IN (id, parent_id);
        UPDATE process SET start_ns = 0, end_ns = 14e9, user_ns = 3e9, runnable_ns = 9e9
            WHERE id = 1;
        UPDATE setting SET value = {14 * SECOND} WHERE key = 'duration_ns'"""
    assert recording.altered(times).report()["dependency_path"]["wall_ns"] == 5 * SECOND
