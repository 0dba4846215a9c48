"""What the report says of builds whose shape is known by construction."""

import itertools
import os
import re
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    ROOT,
    SANITIZED,
    background,
    emberline,
    one_line,
    run,
)
from saved import also_fresh

SPIN = f"{PROGRAMS}/shapes-gcc plain"
ON_ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


def sleeps_on_path(recording):
    """Each sleep has a length of its own, which names it."""
    path = recording.report()["critical_path"]
    (command,) = recording.rows("SELECT * FROM processes WHERE is_command")
    assert (path[0]["start_ns"], path[-1]["end_ns"]) == (command["start_ns"], command["end_ns"])
    assert all(a["end_ns"] == b["start_ns"] for a, b in itertools.pairwise(path))
    assert sum(step["share"] for step in path) == pytest.approx(1, abs=0.01)
    return [step["command"].split()[1] for step in path if step["command"].startswith("sleep ")]


def makefile(path, *rules):
    Path(path).write_text("".join(f"{head}\n\t{recipe}\n" for head, recipe in rules))


DIAMOND = [
    ("all: long after_short", "sleep 0.11"),
    ("long: first", "sleep 0.7"),
    ("short: first", "sleep 0.12"),
    ("after_short: short", "sleep 0.13"),
    ("first:", "sleep 0.14"),
]


@pytest.mark.parametrize("options", [[], ["--no-samples"]])
@also_fresh
def test_make(saved, options):
    makefile("Makefile", *DIAMOND)
    assert sleeps_on_path(saved("diamond", "make", "-j4", options=options)) == [
        "0.14",
        "0.7",
        "0.11",
    ]


def test_ninja(saved):
    builds = [
        f"build {head.replace(':', ': run')}\n  what = {recipe}\n" for head, recipe in DIAMOND
    ]
    Path("build.ninja").write_text("rule run\n  command = $what\n" + "".join(builds))
    assert sleeps_on_path(saved("diamond", "ninja", "-j4")) == ["0.14", "0.7", "0.11"]


def test_recursive_make(saved):
    makefile("inner.mk", *DIAMOND)
    makefile(
        "Makefile",
        ("all: inner other", "sleep 0.15"),
        ("inner: before", "$(MAKE) -f inner.mk"),
        ("other:", "sleep 0.5"),
        ("before:", "sleep 0.16"),
    )
    assert sleeps_on_path(saved("recursive", "make", "-j8")) == [
        "0.16",
        "0.14",
        "0.7",
        "0.11",
        "0.15",
    ]


def test_job_that_waited_for_a_slot_held_by_another_make(saved):
    makefile("inner.mk", ("all: a b", "@:"), ("a:", "sleep 0.6"), ("b:", "sleep 0.7"))
    makefile(
        "Makefile",
        ("all: other inner", "@:"),
        ("inner:", "$(MAKE) -f inner.mk"),
        ("other:", "sleep 0.3"),
    )
    assert sleeps_on_path(saved("slots", "make", "-j2")) == ["0.3", "0.7"]


@pytest.mark.parametrize(
    "script, expected",
    [
        ("sleep 0.1 | sleep 0.5", ["0.5"]),
        ("sleep 0.5 | sleep 0.1", ["0.5"]),
        ("(sleep 0.21; sleep 0.22) | (cat; sleep 0.23)", ["0.21", "0.22", "0.23"]),
        ("sleep 0.3 | while read -r line; do :; done", ["0.3"]),
        ("sleep 0.1 & sleep 0.5 & sleep 0.2; wait", ["0.5"]),
        ("sleep 3 >/dev/null 2>&1 & sleep 0.2", ["0.2"]),
        (f"sleep 0.3 & exec {SPIN} 600", []),
    ],
)
def test_shell(saved, script, expected):
    assert sleeps_on_path(saved("shell", "sh", "-c", script)) == expected


@also_fresh
def test_pipeline_leads_to_its_writer(saved):
    recording = saved("shell", "sh", "-c", "sleep 0.11; sleep 0.4 | cat | cat; sleep 0.12")
    assert sleeps_on_path(recording) == ["0.11", "0.4", "0.12"]


@also_fresh
@pytest.mark.parametrize("options", [[], ["--no-samples"]])
def test_idle_stretch_and_what_was_running(saved, options):
    command = ["sh", "-c", f"{SPIN} 300; sleep 1.5; {SPIN} 300"]
    recording = saved("idle", *command, options=options, under=ON_ONE_CPU, program=SANITIZED)
    cores, sleep = recording.report()["cores"], recording.process("sleep", "1.5")
    stretch = cores["idle_stretches"][0]
    assert cores["available"] == 1 and cores["is_estimate"] == bool(options)
    # Where other programs had the CPU, the stretch takes in the spinning too.
    running = [each["label"] for each in stretch["running"]]
    was_alone = recording.value("SELECT sum(runnable_ns) < 1e8 FROM processes")
    assert running[0] in ["sleep 1.5", *([] if was_alone else ["shapes-gcc plain 300"])]
    assert (
        stretch["start_ns"] <= sleep["start_ns"] + 0.05e9
        and stretch["end_ns"] >= sleep["end_ns"] - 0.05e9
    )
    assert sum(cores["in_use"]) * cores["interval_ns"] == pytest.approx(0.6e9, rel=0.25)


def test_cores_that_other_work_had_are_not_simply_called_idle(saved):
    with background(*ON_ONE_CPU, "sh", "-c", f"{SPIN} 600000 & {SPIN} 600000"):
        recording = saved("crowded", "sh", "-c", f"{SPIN} 200", under=[*ON_ONE_CPU, "nice"])
    assert "other work may have had the idle cores" in emberline("report", recording.path).stdout


def test_totals_extremes_repeats_and_failures(saved):
    script = f"""
        for i in 1 2 3 4; do sleep 0.01; done; (cd /; sleep 0.01)
        {PROGRAMS}/lifecycle consume; sleep 1.5
        sh -c 'ls /nowhere; exit 1'; sh -c 'kill -SEGV $$'; true"""
    recording = saved("extremes", "sh", "-c", script)
    report = recording.report()
    longest = recording.value("SELECT id FROM processes WHERE id > 1 ORDER BY wall_ns DESC LIMIT 1")
    assert report["slowest"][0]["process_id"] == longest
    assert report["most_memory"][0]["label"] == "lifecycle consume"
    assert [(each["command"], each["count"]) for each in report["repeated"]] == [("sleep 0.01", 4)]
    failures = [(each["label"], each["failure"].split(",")[0]) for each in report["failures"]]
    assert failures == [("sh -c 'kill -SEGV $$'", "SIGSEGV"), ("ls /nowhere", "exit 2")]
    for program in report["top_programs"]:
        (row,) = recording.rows(
            "SELECT count(*) AS runs, sum(user_ns + system_ns) AS cpu_ns,"
            " sum(wall_ns) AS wall_ns FROM processes WHERE name = ?",
            program["program"],
        )
        assert row == {key: program[key] for key in row}

    text = run(SANITIZED, "report", recording.path).stdout
    assert re.search(r"4 times  #\d+ sleep 0.01", text) and re.search(r"ls /nowhere: exit 2", text)


def test_tree_folds_repeats(saved_build):
    lines = run(SANITIZED, "report", saved_build.path, "--tree").stdout.splitlines()
    column = lines[0].index("process")
    shapes = [re.sub(r" \(longest.*| -C.*|#\d+ ", "", line[column:]) for line in lines[1:]]
    assert shapes == [
        "make",
        "  14 x cc",
        "    13 x cc1",
        "    13 x as",
        "    collect2 app",
        "      ld app",
    ]
    unfolded = emberline("report", saved_build.path, "--no-fold").stdout
    assert len(unfolded.splitlines()) - 1 == saved_build.value("SELECT count(*) FROM processes")
    assert " cc1 unit7.c\n" in unfolded and " as unit7.o\n" in unfolded


def test_narrowing(saved_build):
    (compiler,) = saved_build.rows(
        "SELECT * FROM processes WHERE name = 'cc1' ORDER BY wall_ns DESC LIMIT 1"
    )
    id_, parent = compiler["id"], compiler["parent_id"]
    for options, condition in [
        (["--process", f"#{id_}"], f"process_id = {id_}"),
        (["--pid", str(compiler["pid"])], f"process_id = {id_}"),
        (
            ["--subtree", str(parent)],
            f"process_id IN (SELECT id FROM processes WHERE {parent} IN (id, parent_id))",
        ),
        (["--program", "as"], "program = 'as'"),
        (["--from", "200ms", "--to", "0.7"], "time_ns >= 2e8 AND time_ns < 7e8"),
        (["--program", "cc1", "--to", "500ms"], "program = 'cc1' AND time_ns < 5e8"),
    ]:
        expected = saved_build.value(f"SELECT count(*) FROM samples WHERE {condition}")
        assert (
            0
            < expected
            == saved_build.stacks(*options).total()
            == saved_build.report(*options)["samples"]["total"]
        )

    report = saved_build.report("--subtree", str(parent))
    assert report["processes"]["total"] == 3
    assert [step["command"].split()[0].split("/")[-1] for step in report["critical_path"]] == [
        "cc",
        "cc1",
        "cc",
        "as",
        "cc",
    ]

    for options, message in [
        (["--process", "99999"], "no process #"),
        (["--program", "nope"], "no process matches"),
        (["--from", "1h"], "past the end"),
    ]:
        assert message in one_line(emberline("report", saved_build.path, *options, status=1))


def test_suggested_command_draws_the_longest_step(saved_build):
    suggestion = re.search(
        r"busy one: emberline (.*)", emberline("report", saved_build.path).stdout
    )[1]
    emberline(*suggestion.split())
    assert re.search(r'id="title" y="24">#\d+ \w+', Path("flames.svg").read_text())


@also_fresh
def test_documented_recipes_run(saved_build):
    recipes = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/recording.md").read_text(), re.DOTALL)
    assert len(recipes) >= 4
    for recipe in recipes:
        assert len(emberline("query", saved_build.path, "--", recipe).stdout.splitlines()) > 1, (
            recipe
        )


def test_phases_blocked_steps_and_stretches_of_short_processes(saved):
    Path("configure").write_text("for i in $(seq 30); do sleep 0.02; /bin/true conftest.c; done")
    recording = saved("phases", "sh", "-c", "sh configure; sh -c 'sleep 0.3; true'; true")
    report = recording.report()
    assert [phase["label"] for phase in report["phases"]] == [
        "sh configure",
        "sh -c 'sleep 0.3; true'",
    ]
    assert [each["command"] for each in report["repeated"]] == ["sleep 0.02"]
    assert "sleep 0.3 [mostly blocked]" in emberline("report", recording.path).stdout
    assert (
        ": processes under #2 sh configure"
        in emberline("report", recording.path, "--subtree", "2").stdout
    )


@pytest.mark.parametrize("ending", ["", "; exit 0"])
def test_first_root_cause_is_listed_first(record, ending):
    Path("Makefile").write_text("all: a b c d e good\ngood:; @true\na b c d e:; @ls /nowhere/$@\n")
    script = f"ls /expected; make -k{ending}"
    recording = record("sh", "-c", script, options=["--no-samples"], status=0 if ending else 2)
    labels = [each["label"] for each in recording.report("-n", "9")["failures"]]
    assert labels == [*(f"ls /nowhere/{name}" for name in "abcde"), "ls /expected"]
    assert "and 3 more" in emberline("report", recording.path).stdout


def test_command_that_waited_for_a_cpu_is_no_client_of_a_daemon(saved_plain):
    def hint(runnable_ns):
        return saved_plain.altered(
            "UPDATE setting SET value = 9e9 WHERE key = 'duration_ns';"
            f"UPDATE process SET end_ns = 9e9, runnable_ns = {runnable_ns}"
        ).report()["hint"]

    assert "mostly waited" in hint(0) and hint(8e9) is None
