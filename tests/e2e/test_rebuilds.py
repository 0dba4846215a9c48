"""Why a step ran, and what became of each step between two builds."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import SANITIZED, emberline, one_line, run

MAKEFILE = """\
app: a.o b.o; cat $^ > $@
a.o: a.c a.h; cat $(FLAGS) $^ > $@
b.o: b.c; rm -f $@; cat $^ > $@.tmp; mv $@.tmp $@
"""
NINJA = """\
rule join
  command = cat $in > $out
build a.o: join a.c a.h
build b.o: join b.c
build app: join a.o b.o
"""


@pytest.fixture
def project():
    Path("Makefile").write_text(MAKEFILE)
    Path("build.ninja").write_text(NINJA)
    for name in "a.c", "a.h", "b.c":
        Path(name).write_text(name)
        os.utime(name, (1e9, 1e9))


def touch(name):
    """Makes it newer than everything that has been built."""
    newest = max(path.stat().st_mtime_ns for path in Path().rglob("*") if path.is_file())
    while Path(name).stat().st_mtime_ns <= newest:
        os.utime(name)


def why(recording, name):
    return json.loads(run(SANITIZED, "why", name, recording.path, "--json").stdout)


def causes(recording, name):
    return [(each["kind"], Path(each["path"]).name) for each in why(recording, name)["causes"]]


@pytest.mark.parametrize("start", ["ar rc $@ $^", "rm -f $@\n\tar rc $@ $^"])
def test_why_a_file_was_made_that_later_steps_edit(record, start):
    Path("f.c").write_text("int main(void) { return 0; }")
    archive = f"libf.a: f.o\n\t{start}\n\tranlib $@\n\tstrip -g $@\n"
    Path("Makefile").write_text(f"app: libf.a\n\tcc -o $@ $^\n\tstrip $@\n{archive}")
    run("make")
    touch("f.c")
    again = record("make", options=["--no-samples"])
    text = emberline("why", "app", again.path).stdout
    assert causes(again, "app") == [("changed", "f.c")]
    assert "that remade f.o, then libf.a, then app\n" in text
    assert "It only edited the file, which #" in text
    made = [each for each in why(again, "libf.a")["inputs"] if each["maker_id"]]
    assert [Path(each["path"]).name for each in made] == ["f.o"]


def test_why_follows_the_symbolic_links_to_a_library(record):
    Path("f.c").write_text("int f(void) { return 0; }")
    Path("lib").mkdir()
    links = {"lib/libf.so": "../libf.so.1", "libf.so.1": "./libf.so.1.2", "loop": "loop"}
    Path("Makefile").write_text(
        "all: libf.so.1.2\n"
        + "".join(f"\tln -sf {text} {link}\n" for link, text in links.items())
        + "\tln -sf f.c source\nlibf.so.1.2: f.c\n\tcc -shared -o $@ $^\n"
    )
    run("make")
    touch("f.c")
    Path("loop").unlink()
    again = record("make", options=["--no-samples"])
    assert causes(again, "libf.so") == [("changed", "f.c")]
    link, library = emberline("why", "libf.so", again.path).stdout.splitlines()[:2]
    assert link.startswith("lib/libf.so is a symbolic link to libf.so.1.2, made by #")
    assert " ln " in link and library.startswith("libf.so.1.2 was made by")
    assert [Path(why(again, name)["path"]).name for name in ["loop", "source"]] == [
        "loop",
        "source",
    ]


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_why_a_file_was_made(record, project, tool):
    first = record(tool, options=["--no-samples"])
    assert causes(first, "app") == [("missing", "app")]
    answer = why(first, "./app")
    assert "cat a.o b.o" in answer["step"]["command"]
    assert {
        Path(each["path"]).name: each["maker_id"] for each in answer["inputs"] if each["maker_id"]
    } == {name: why(first, name)["step"]["process_id"] for name in ("a.o", "b.o")}

    for source, made in ("a.h", "a.o"), ("b.c", "b.o"):
        touch(source)
        again = record(tool, options=["--no-samples"])
        (cause,) = why(again, str(Path("app").absolute()))["causes"]
        assert cause == {
            "kind": "changed",
            "path": str(Path(source).absolute()),
            "mtime_unix_ns": Path(source).stat().st_mtime_ns,
            "remade": str(Path(made).absolute()),
        }
        assert f"that remade {made}, then app\n" in emberline("why", "app", again.path).stdout
    assert "used, but did not make, a.o" in one_line(emberline("why", "a.o", again.path, status=1))

    os.remove("a.o")
    assert causes(record(tool), "app") == [("missing", "a.o")]


def test_why_does_not_guess(record, project):
    run("make")
    assert causes(record("make", "-B", "a.o"), "a.o")[0][0] in ("other", "unknown")
    recording = record("sh", "-c", "mkdir x y; cat a.c > x/out; cat b.c > y/out")
    assert causes(recording, "x/out") == [("unknown", "out")]
    assert "give more of its path" in one_line(emberline("why", "out", recording.path, status=1))
    assert "nothing in this build made" in one_line(emberline("why", "z", recording.path, status=1))
    bare = record("true", options=["--no-files"])
    assert "lacks the files" in one_line(emberline("why", "z", bare.path, status=1))


def steps(old, new):
    listed = json.loads(run(SANITIZED, "diff", old.path, new.path, "--json").stdout)["steps"]
    assert [step["change"] for step in listed] == sorted(
        (step["change"] for step in listed), reverse=True
    )
    return {Path(step["output"]).name: step for step in listed}


@pytest.mark.parametrize("is_new_checkout", [False, True])
def test_steps_are_matched_by_what_they_make(record, project, is_new_checkout):
    Path("Makefile").write_text(MAKEFILE + "old:; echo > $@\nnew:; touch $@\n")
    Path("extra.h").write_text("")
    if is_new_checkout:
        shutil.copytree(".", "copy", copy_function=shutil.copy)
    old = record("make", "-j1", "app", "old", options=["--no-samples"])
    folder = Path("copy" if is_new_checkout else ".").absolute()
    (folder / "b.c").write_text("longer" if is_new_checkout else "B.C")
    new = record(
        "make", "-Bj1", "-C", folder, "app", "new", "FLAGS=-u extra.h", options=["--no-samples"]
    )

    found = steps(old, new)
    assert {name: step["status"] for name, step in found.items()} == {
        "a.o": "kept",
        "b.o": "kept",
        "app": "kept",
        "old": "gone",
        "new": "new",
    }
    assert found["a.o"]["options"] == {"added": ["-u", "extra.h"], "removed": []}
    assert found["a.o"]["inputs"] == {
        "added": [str(folder / "extra.h")],
        "removed": [],
        "changed": [],
    }
    assert found["b.o"]["inputs"] == {"added": [], "removed": [], "changed": [str(folder / "b.c")]}
    step = found["app"]["process_id"]["new"]
    cpu_ns = new.value("SELECT user_ns + system_ns FROM subtrees WHERE id = ?", step)
    assert found["app"]["new"] == cpu_ns

    slower = new.altered(
        f"UPDATE process SET user_ns = 1e9 WHERE id = {found['a.o']['process_id']['new']}"
    )
    assert "now with -u, extra.h; now reads " in emberline("diff", old.path, slower.path).stdout


def test_several_baselines_allow_for_their_spread(saved_plain):
    def taking(seconds):
        change = f"UPDATE process SET user_ns = {seconds} * 1000000000, system_ns = 0"
        return saved_plain.altered(change, f"{seconds}.ember").path

    baselines = [taking(110), taking(90), taking(100)]
    emberline("diff", taking(100), taking(120), "--fail-above", "5", status=1)
    result = emberline("diff", *baselines, taking(124), "--fail-above", "5", "--json")
    assert json.loads(result.stdout)["baselines"] == {
        "count": 3,
        "median": "100.ember",
        "spread_percent": 20,
    }
    result = emberline("diff", *baselines, taking(126), "--fail-above", "5", status=1)
    assert (
        "grew by 26.0%, which is above the limit of 5% and the baselines' own spread of 20.0%"
        in one_line(result)
    )


def test_why_through_links_and_renames(record, project):
    os.mkdir("real")
    os.symlink("real", "alias")
    rules = "link: alias/out; ln -sf $< $@\nalias/out: gen; cat $< > $@\n"
    Path("Makefile").write_text(rules + "gen: a.c\n\tcat $< > gen.tmp\n\tmv gen.tmp $@\n")
    assert "cat gen" in why(record("make"), "link")["step"]["command"]
    touch("a.c")
    assert causes(record("make"), "real/out") == [("changed", "a.c")]


def test_why_after_cargo_has_removed_the_old_output(record):
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\n')
    Path("src/lib.rs").write_text("pub fn f() {}")
    Path("src/main.rs").write_text("fn main() { app::f() }")
    run("cargo", "build", "--offline")
    touch("src/lib.rs")
    recording = record("cargo", "build", "--offline", options=["--no-samples"])
    assert causes(recording, "target/debug/app") == [("changed", "lib.rs")]


def test_why_for_a_file_that_was_written_in_a_container(record, project):
    os.mkdir("inside")
    recipe = "unshare -m sh -c 'mount --bind . inside; cat inside/a.c > inside/$@'"
    Path("Makefile").write_text(f"app: a.o; cat $< > $@\na.o: a.c; {recipe}\n")
    run("make")
    touch("a.c")
    assert causes(record("make"), "app") == [("changed", "a.c")]
