"""The titles that processes give themselves."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    PROGRAMS,
    Recording,
    background,
    emberline,
    wait_until,
)

TITLED = PROGRAMS / "titled"
LONG = "server: a worker with a title far longer than the arguments that it had"
TITLES = "SELECT title FROM processes WHERE name = 'titled' ORDER BY id"


@contextmanager
def server(*before):
    command = [*before, "./titled", "serve", "x"]
    Path("titled").symlink_to(TITLED)
    with background(*command, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def retitle(process, title):
    print(title, file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"


@pytest.mark.extremes
def test_each_process_has_the_title_that_it_ended_with(record):
    recording = record(TITLED, "family", "x", options=["--no-samples"])
    rows = recording.rows("SELECT * FROM processes")
    assert {(row["exit_code"], row["signal"]): row["title"] for row in rows} == {
        (0, None): "family: master",
        (1, None): None,
        (2, None): "family: brief",
        (None, 9): "family: killed",
        (3, None): None,
        (4, None): "family: master",
    }
    assert list(rows[0])[-1] == "title"
    tree = emberline("report", recording.path, "--tree", "--no-fold").stdout
    assert " family: killed [SIGKILL]" in tree and " family: master (forked) [exit 4]" in tree


@pytest.mark.extremes
def test_joining_idle_processes():
    with server() as process:
        options = [*GUEST_OPTIONS[2:], "--no-samples", "-p", str(process.pid)]
        with background(EMBERLINE, "record", *options) as recorder:
            assert "Ctrl-C stops" in recorder.stderr.readline()
            retitle(process, "server: busy")
            recorder.terminate()
            recorder.wait()
    assert Recording("emberline.ember").column(TITLES) == ["server: busy", None, "w", LONG]


@pytest.mark.parametrize("command", [["sleep", "1000"], ["cat"], ["./a b/cat"], ["cat", "-", ""]])
def test_plain_arguments_of_a_joined_process_are_no_title(command):
    Path("a b").mkdir()
    Path("a b/cat").symlink_to("/bin/cat")
    with background(*command, stdin=subprocess.PIPE) as process:
        emberline("record", "--no-samples", "-p", str(process.pid), "-d", "10ms")
    assert Recording("emberline.ember").column("SELECT title FROM processes") == [None]


def test_titles_are_as_private_as_arguments(record):
    def title(text, *options):
        return record(TITLED, "set", text, options=["--no-samples", *options]).value(TITLES)

    assert title("db: --password=hunter2hunter2 more", "--redact") == "db: --password=[redacted]"
    assert title("db: alice", "--no-args") is None
    assert title("db: " + "x" * 230 + " https://me:hunter2hunter2@host") == f"db: {'x' * 230} ..."
    assert b"hunter2" not in Path("0.ember").read_bytes()


def test_the_report_names_threads_by_titles(record):
    titles = [f"postgres: me shop 10.0.0.1({port}) {doing}" for port, doing in enumerate("AB")]
    script = 'for title; do "$0" set "$title"; done'
    recording = record("sh", "-c", script, TITLED, *titles, "queue: --token=hunter2hunter2")

    def threads(*options):
        return {each["name"]: each["count"] for each in recording.report(*options)["threads"]}

    pool = "postgres: me shop 10.0.0.1(*)"
    assert threads() == {"sh": 1, pool: 2, "queue: --token=[redacted]": 1}
    assert threads("--thread", pool) == {pool: 2}


def test_the_agents_intervals_have_titles():
    def has_title():
        files = sorted(Path("kept").glob("*.ember"))
        return any("server: busy" in Recording(each).column(TITLES) for each in files)

    agent = [EMBERLINE, "agent", "--dir", "kept", "--interval", "500ms", "--"]
    with server(*agent) as process:
        retitle(process, "server: busy")
        wait_until(has_title)
        merged = emberline("query", "kept", TITLES).stdout
    assert "server: busy" in merged and LONG in merged
