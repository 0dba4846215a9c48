"""An output has one writer, and survives what the job does to its file and folder."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    NOBODY,
    SANITIZED,
    Recording,
    background,
    emberline,
    one_line,
    run,
    wait_until,
)


def files():
    return sorted(str(path) for path in Path().rglob("*") if not path.is_dir())


@pytest.mark.parametrize(
    "words", ["record -o out", "watch -o out", "trace -o out syscall:chdir", "agent --dir out"]
)
@pytest.mark.parametrize("has_earlier", [False, True])
def test_of_those_that_start_together_one_wins(words, has_earlier):
    if has_earlier:
        emberline(*words.split(), "--", "true")
    command = [EMBERLINE, *words.split(), "--", "sh", "-c", "echo ran; read line"]
    with ExitStack() as stack:
        rivals = [
            stack.enter_context(background(*command, stdin=subprocess.PIPE)) for _ in range(4)
        ]
        said = [rival.stdout.readline() for rival in rivals]
        assert sorted(said) == ["", "", "", "ran\n"]
        for rival, line in zip(rivals, said, strict=True):
            if not line:
                assert rival.wait(60) == 125 and "another" in rival.stderr.read()
        winner = rivals[said.index("ran\n")]
        winner.communicate("\n", timeout=60)
        assert winner.returncode == 0
    assert os.listdir() == ["out"]


def test_a_claim_covers_one_name_however_it_is_spelled_and_dies_with_its_owner():
    os.symlink(".", "here")
    with background(
        EMBERLINE, "record", "-o", "out", "--", "sh", "-c", "rm out*; echo; sleep 600"
    ) as first:
        first.stdout.readline()
        assert "another emberline" in one_line(
            emberline("record", "-o", "here/out", "--", "true", status=125)
        )
        emberline("record", "-o", "other", "--", "true")
        first.kill()
        first.wait()
        assert sorted(os.listdir()) == ["here", "other"]
        emberline("record", "-o", "out", "--", "true")


@pytest.mark.parametrize(
    "job, place, others",
    [
        ("mv a/build a/dist", "a/dist/r.ember", []),
        ("rm -r a/build", "a/r.ember", []),
        ("rm -r a; echo mine >r.ember", "2-r.ember", ["r.ember"]),
        ("rm -r a/build; mkdir a/build", "a/build/r.ember", []),
        ("rm -r a/build; echo mine >a/build", "a/r.ember", ["a/build"]),
        ("mv a/build a/old; mkdir a/build", "a/build/r.ember", ["a/old/r.ember"]),
        ("mv a/build/r.ember saved.ember", "a/build/r.ember", ["saved.ember"]),
        ("rm a/build/r.ember", "a/build/r.ember", []),
        ("rm a/build/r.ember-wal", "a/build/r.ember", []),
        ("rm a/build/r.ember-wal a/build/r.ember-shm", "a/build/r.ember", []),
        ("mv a/build/r.ember-wal log", "a/build/r.ember", ["log"]),
        ("echo mine >own; ln -sf ../../own a/build/r.ember", "a/build/r.ember", ["own"]),
    ],
)
def test_the_job_moves_or_removes_it(job, place, others):
    os.makedirs("a/build")
    script = f"set -e; /bin/true before; {job}; sleep 1.1; /bin/true after"
    result = run(
        SANITIZED, "record", "--no-samples", "-o", "a/build/r.ember", "--", "sh", "-c", script
    )
    is_elsewhere = place != "a/build/r.ember"
    assert result.stderr.endswith(f"; wrote {os.path.abspath(place) if is_elsewhere else place}\n")
    assert ("moved or removed" in result.stderr) == is_elsewhere
    assert files() == sorted([place, *others])
    for path in [place, *others]:
        if path != place and "mine" in job:
            assert Path(path).read_text() == "mine\n"
        elif path.endswith(".ember"):
            recording = Recording(path)
            assert recording.process("/bin/true", "before") and recording.process(
                "/bin/true", "after"
            )
            assert recording.report()["finished"]
            assert recording.value("PRAGMA integrity_check") == "ok"


def test_the_job_renames_the_working_directory():
    os.mkdir("work")
    result = emberline("record", "--", "mv", "../work", "../play", cwd="work")
    assert result.stderr.endswith(f"wrote {os.path.abspath('play/emberline.ember')}\n")
    assert files() == ["play/emberline.ember"]


def test_nothing_appears_in_the_folder_while_the_job_empties_it():
    for _ in range(10):
        os.mkdir("build")
        Path("build/r.ember").touch()
        emberline("record", "--no-samples", "-o", "build/r.ember", "--", "rm", "-r", "build")
        assert os.listdir() == ["r.ember"]
        os.remove("r.ember")


def test_a_new_place_is_chosen_with_the_users_rights(public_folder):
    os.makedirs("locked/open/build")
    for name in ["locked/open", "locked/open/build"]:
        os.chown(name, NOBODY, NOBODY)
    script = "rm -r locked/open/build; chmod 555 locked/open"
    emberline(
        "record", "--user", "nobody", "-o", "locked/open/build/r.ember", "--", "sh", "-c", script
    )
    assert files() == ["emberline", "r.ember"] and os.stat("r.ember").st_uid == NOBODY


def test_an_exec_that_fails_late_leaves_things_as_they_were(plain_recording):
    Path("broken").write_text("#!/no/such/interpreter\n")
    os.chmod("broken", 0o755)
    run(SANITIZED, "record", "--", "./broken", status=127)
    assert files() == ["broken"]

    def described():
        return {
            name: (Path(name).read_bytes(), os.stat(name).st_mode, os.stat(name).st_mtime_ns)
            for name in files()
        }

    shutil.copy(plain_recording.path, "emberline.ember")
    os.chmod("emberline.ember", 0o640)
    Path("emberline.ember-wal").write_text("the rest")
    before = described()
    assert "broken" in one_line(run(SANITIZED, "record", "--", "./broken", status=127))
    assert described() == before


@pytest.mark.parametrize("words", ["watch", "trace syscall:execve"])
@pytest.mark.parametrize(
    "job, place",
    [("mv build dist", "dist/log"), ("rm -r build", "log"), ("rm build/log", "build/log")],
)
def test_the_job_moves_or_removes_a_log(words, job, place):
    os.mkdir("build")
    result = run(
        SANITIZED, *words.split(), "-o", "build/log", "--", "sh", "-c", f"{job}; /bin/true"
    )
    assert f"wrote {os.path.abspath(place)}\n" in result.stderr and files() == [place]
    text = Path(place).read_text()
    assert text.index(job.split()[0]) < text.rindex("/bin/true")


@pytest.mark.parametrize("job", ["mv a b", "rm -r a"])
def test_the_agents_folder_is_made_again(job):
    os.mkdir("a")
    command = [SANITIZED, "agent", "--dir", "a/kept", "--interval", "500ms", "--"]
    script = f"read line; {job}; read line; /bin/true after"
    with background(*command, "sh", "-c", script, stdin=subprocess.PIPE) as agent:
        wait_until(lambda: list(Path("a/kept").glob("*.ember")))
        print(file=agent.stdin, flush=True)
        notice = agent.stderr.readline()
        assert "another agent" in one_line(
            emberline("agent", "--dir", "a/kept", "--", "true", status=125)
        )
        summary = agent.communicate("\n", timeout=60)[1]
        assert agent.returncode == 0
    if job == "mv a b":
        assert f"moved to {os.path.abspath('b/kept')};" in notice and "LOST" not in summary
    else:
        assert "was removed" in notice and "removed with the folder" in summary
    assert (
        "after"
        in emberline("query", "a/kept", "SELECT argv FROM execs WHERE path = '/bin/true'").stdout
    )
