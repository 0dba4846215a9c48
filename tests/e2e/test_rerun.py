"""The commands that emberline gives for running a process again, run in real shells."""

import os
import shutil
from pathlib import Path

import pytest
from harness import emberline, run

SHELLS = ["dash", "bash", "zsh"]
ODD = [
    *[
        b"a   b",
        b"",
        b"it's",
        b"two\nlines\n\n",
        b"\t\r\033[31m",
        b"caf\xe9",
        rb"caf\xe9",
        b"\x81\x01",
    ],
    *[b"=ls", b"~", b"*", b"$HOME", b"`id`", b"!!", b"{a,b}", b"#", b"\\", b"%s", b"-n"],
    "é\u202e".encode(),
]
# It prints its program, its directory and its arguments, and fails so that the report lists it.
TELL = "readlink /proc/$$/exe /proc/$$/cwd; cat /proc/$$/cmdline; exit 7"
BYTES = {"text": False, "status": 7}


def copy_of_shell(name):
    return os.path.abspath(shutil.copy(shutil.which("dash"), name))


def failure(recording):
    (only,) = [each for each in recording.report()["failures"] if each["failure"] == "exit 7"]
    return only


def assert_runs_again(recording, expected):
    command = failure(recording)["rerun"]
    assert command.replace("\n", "").isprintable()
    for shell in SHELLS:
        for locale in ["C", "C.UTF-8"]:
            variables = os.environ | {"LC_ALL": locale}
            assert run(shell, "-c", command, cwd="/", env=variables, **BYTES).stdout == expected


def test_any_arguments_and_directory(record):
    folder = Path("it's  a\nfolder\n")
    folder.mkdir()
    recording = record(copy_of_shell("a  b"), "-c", TELL, *ODD, cwd=folder, **BYTES)
    assert recording.result.stdout.endswith(b"\0".join(ODD) + b"\0")
    assert_runs_again(recording, recording.result.stdout)
    assert failure(recording)["rerun_caveat"] is None


@pytest.mark.parametrize("name", ["-sh", "", "/bin/false"])
def test_a_program_under_another_name(record, monkeypatch, name):
    # A login shell reads the profile there.
    monkeypatch.setenv("HOME", os.getcwd())
    start = 'exec -a "$0" "$@"'
    os.mkdir("it's")
    recording = record("bash", "-c", start, name, copy_of_shell("it's/sh"), "-c", TELL, "", **BYTES)
    assert_runs_again(recording, recording.result.stdout)


@pytest.mark.parametrize("name", ["echo", "if", "a=b"])
def test_a_program_from_the_path_is_not_left_to_the_shell(record, name):
    path = copy_of_shell(name)
    environment = {"PATH": f"{os.getcwd()}:/usr/bin:/bin"}
    recording = record(name, "-c", TELL, env=environment, **BYTES)
    told = recording.result.stdout
    assert_runs_again(recording, told.replace(f"\n{name}\0".encode(), f"\n{path}\0".encode()))


def test_a_script_gets_its_arguments_once(record):
    Path("script").write_text(f"#!/bin/sh -u\n{TELL}\n")
    os.chmod("script", 0o755)
    recording = record("./script", "a  b", **BYTES)
    assert_runs_again(recording, recording.result.stdout)


def test_a_directory_that_is_not_utf_8(record):
    os.mkdir(b"caf\xe9")
    recording = record("/bin/sh", "-c", TELL, cwd=b"caf\xe9", **BYTES)
    assert_runs_again(recording, recording.result.stdout)
    assert "not UTF-8" in failure(recording)["rerun_caveat"]


def test_what_is_not_exact_says_so(record):
    recording = record(
        "/bin/sh", "-c", "exit 7", b"--token=hunter2\xff", b"\xff", options=["--redact"], **BYTES
    )
    assert "hunter2" not in failure(recording)["rerun"]
    assert "redacted" in failure(recording)["rerun_caveat"]

    plain = recording.altered("""UPDATE exec SET argv = '["/bin/sh", "x", "y"]'""", "plain.ember")
    assert failure(plain)["rerun"].endswith(" && /bin/sh x y")
    for change, caveat in [
        ("argv = NULL", "not recorded"),
        ("is_cut = 1", "may be missing"),
        ("is_earlier = 1", "already running"),
        ("cwd_id = NULL", "directory is not known"),
        ("path_id = NULL", "program is not known"),
    ]:
        assert caveat in failure(plain.altered(f"UPDATE exec SET {change}"))["rerun_caveat"]
    assert "only forked" in failure(record("sh", "-c", "(exit 7); true"))["rerun_caveat"]


def test_the_report_quotes_a_repeated_command(record):
    recording = record(
        "sh",
        "-c",
        'for i in 1 2 3; do /bin/sh -c "sleep 0.1" "$@"; done',
        "sh",
        "a   b",
        b"\xff",
        rb"\xff",
        text=False,
    )
    assert (
        r"/bin/sh -c 'sleep 0.1' 'a   b' $'\xff' '\xff'"
        in emberline("report", recording.path).stdout
    )
