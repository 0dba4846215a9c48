"""The command runs as it would without emberline, and as the right user."""

import os
import pty
import pwd
import shutil
import signal
import stat
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    NOBODY,
    PROGRAMS,
    ROOT,
    Recording,
    background,
    emberline,
    one_line,
    run,
    wait_until,
)

UNDER_SUDO = {"SUDO_UID": str(NOBODY), "SUDO_USER": "nobody"}


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143)])
def test_exit_status_is_the_commands(record, script, status):
    assert record("sh", "-c", script, status=status).report()["finished"]


def test_commands_that_cannot_run(record):
    assert "command not found" in one_line(record("no-such-program", status=127).result)
    assert "No such file" in one_line(record("./no-such-program", status=127).result)
    assert "Permission denied" in one_line(record("/etc/passwd", status=126).result)
    assert "PATH=" in one_line(
        record("nope", status=127, env=os.environ | {"SUDO_USER": "x"}).result
    )
    assert not os.listdir()


def test_streams_are_the_commands(record):
    result = record("sh", "-c", "cat; echo error >&2", input="data\n").result
    assert result.stdout == "data\n"
    error, summary = result.stderr.splitlines()
    assert error == "error" and summary.startswith("emberline: ") and "nothing lost" in summary


def test_command_inherits_nothing_of_ours():
    script = "ls /proc/$$/fd; cat /proc/$$/limits; env | cksum"
    lowered = ["prlimit", "--nofile=500:", "--memlock=65536:"]
    for command in [["sh", "-c", script], ["env", "--list-signal-handling", "true"]]:
        recorded = run(*lowered, EMBERLINE, "record", "--", *command)
        bare = run(*lowered, *command)
        assert recorded.stdout == bare.stdout
        assert recorded.stderr.splitlines()[:-1] == bare.stderr.splitlines()


def test_options_end_at_the_command():
    assert emberline("record", "-F", "99", "echo", "-o", "--help").stdout == "-o --help\n"


def test_under_sudo_the_caller_runs_the_command_and_owns_the_output(public_folder):
    account = pwd.getpwuid(NOBODY)
    script = 'id -u; id -G; echo "$HOME $USER"'
    result = emberline("record", "--", "sh", "-c", script, env=os.environ | UNDER_SUDO)
    assert result.stdout.splitlines() == [
        str(NOBODY),
        str(account.pw_gid),
        f"{account.pw_dir} nobody",
    ]
    status = os.stat("emberline.ember")
    assert (status.st_uid, stat.S_IMODE(status.st_mode)) == (NOBODY, 0o600)
    assert sorted(os.listdir()) == ["emberline", "emberline.ember"]

    as_nobody = {"user": NOBODY, "group": NOBODY}
    for arguments in [["report"], ["query", "SELECT * FROM execs"], ["export", "-o", "out.svg"]]:
        run("./emberline", *arguments, **as_nobody)
    assert "sudo" in one_line(run("./emberline", "record", "--", "true", status=125, **as_nobody))

    overridden = emberline(
        "record", "--user", "root", "--", "id", "-u", env=os.environ | UNDER_SUDO
    )
    assert overridden.stdout == "0\n"


@pytest.mark.parametrize(
    "words",
    [
        "record -o OUT -- true",
        "watch -o OUT -- true",
        "trace -o OUT syscall:close -- true",
        "agent --dir OUT -- true",
        "export IN -f svg -o OUT",
        "view IN -o OUT",
        "diff IN IN -o OUT",
        "symbolize OUT",
    ],
)
def test_sudo_cannot_overwrite_what_its_caller_may_not(public_folder, plain_recording, words):
    os.mkdir("private", 0o755)
    shutil.copy(plain_recording.path, "private/file")
    os.symlink("private/file", "link")
    os.symlink("private", "folder")
    os.symlink("private/new", "dangling")
    for path in ["private/file", "private/new", "link", "folder/file", "folder", "dangling"]:
        arguments = [{"IN": plain_recording.path, "OUT": path}.get(w, w) for w in words.split()]
        result = emberline(*arguments, status=None, env=os.environ | UNDER_SUDO)
        # A recording takes the place of a link that leads nowhere.
        if result.returncode or os.path.islink(path) or path != "dangling":
            assert result.returncode in (1, 125) and one_line(result)
    assert Path("private/file").read_bytes() == plain_recording.path.read_bytes()
    assert os.listdir("private") == ["file"]


def test_links_beside_an_output_lead_nowhere_under_sudo(public_folder):
    Path("precious").write_text("precious")
    os.mkdir("kept")
    os.chmod("kept", 0o777)
    for name in ["out-wal", "out-shm", "out-journal", "out.html", "kept/agent.state"]:
        os.symlink(public_folder / "precious", name)
    sudo = {"env": os.environ | UNDER_SUDO}
    emberline("record", "-o", "out", "--", "true", **sudo)
    emberline("view", "out", status=1, **sudo)
    emberline("agent", "--dir", "kept", "--", "true", status=125, **sudo)
    assert Path("precious").read_text() == "precious"


def test_ctrl_c_on_a_terminal_ends_the_command_and_finishes_the_recording():
    controller, terminal = pty.openpty()
    command = [
        *["env", "--default-signal=INT"],
        "setsid",
        "--ctty",
        "--wait",
        EMBERLINE,
        "record",
        "--",
        PROGRAMS / "shapes-gcc",
        "plain",
        "100000",
    ]
    recording = Recording("emberline.ember")
    with background(*command, stdin=terminal) as process:
        wait_until(lambda: recording.has_committed("SELECT count(*) FROM samples"))
        os.write(controller, b"\x03")
        assert process.wait(60) == 130
    os.close(controller)
    os.close(terminal)
    assert recording.report()["finished"]
    assert recording.value("SELECT signal FROM processes") == signal.SIGINT


def test_signal_to_emberline_alone_is_passed_on():
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    with background(EMBERLINE, "record", "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.wait(60) == 7


def test_duration_ends_the_recording_but_not_the_command(record):
    recording = record("sh", "-c", "sleep 2; exit 3", options=["-d", "300ms"], status=3)
    assert 0.3e9 <= recording.report()["duration_ns"] < 1.9e9
    assert recording.value("SELECT still_running FROM processes WHERE is_command")


def test_library_alone_records_a_command():
    library = ROOT / "build/src"
    source = ROOT / "tests/programs/embed.c"
    run(
        "gcc",
        f"-I{ROOT}/include",
        source,
        f"-L{library}",
        f"-Wl,-rpath,{library}",
        "-lemberline",
        "-o",
        "embed",
    )
    result = run("./embed", "own.ember", PROGRAMS / "shapes-gcc", "plain", "200")
    assert result.stderr == ""
    stacks = Recording("own.ember").stacks()
    assert stacks.total() == int(result.stdout) == pytest.approx(100, rel=0.3)
    stacks.where("burn").assert_all("_start;.*main;outer;middle;inner;burn")
    assert (
        run("./embed", "own.ember", "nope", status=1).stdout == "error 2: nope: command not found\n"
    )


def test_commands_own_signal_to_its_group_is_not_sent_again():
    script = "trap 'echo caught' TERM; kill 0; sleep 0.3; kill 0; sleep 0.3; /bin/true last"
    assert (
        run("setsid", "--wait", EMBERLINE, "record", "--", "sh", "-c", script).stdout
        == "caught\n" * 2
    )
    assert Recording("emberline.ember").process("/bin/true", "last")


def test_best_effort_runs_the_command_when_nothing_can_be_recorded(public_folder):
    command = ["./emberline", "record", "--best-effort", "--"]
    result = run(*command, "sh", "-c", "cat; exit 7", input="passed\n", user=NOBODY, status=7)
    reason, decision = result.stderr.splitlines()
    assert "CAP_BPF" in reason and "nothing will be recorded" in decision
    assert result.stdout == "passed\n" and os.listdir() == ["emberline"]
    with background(*command, "sh", "-c", "echo up; exec sleep 600", user=NOBODY) as process:
        assert process.stdout.readline() == "up\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    run(*command, "no-such-command", user=NOBODY, status=127)


def test_best_effort_still_drops_privileges_and_records_if_it_can():
    options = ["record", "--best-effort", "--user", "nobody", "-o", "/nowhere/r.ember"]
    assert emberline(*options, "--", "id", "-u").stdout == f"{NOBODY}\n"
    emberline("record", "--best-effort", "--", "false", status=1)
    assert Recording("emberline.ember").column("SELECT exit_code FROM processes") == [1]
