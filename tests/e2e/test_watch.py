import json
import os
import re
import stat
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    PROGRAMS,
    SANITIZED,
    WORKLOADS,
    background,
    emberline,
    run,
    wait_until,
)

SCRIPT = "/bin/true; /bin/false; /bin/sleep 0.4; /no/such 2>/dev/null; exit 3"


def events(*options, command=("/bin/sh", "-c", SCRIPT), status=3):
    emberline("watch", "--json", "-o", "log", *options, "--", *command, status=status)
    return [json.loads(line) for line in Path("log").read_text().splitlines()]


def test_json_has_every_event_in_order():
    seen = events()
    assert stat.S_IMODE(os.stat("log").st_mode) == 0o600
    assert [event["event"] for event in seen] == [
        "fork",
        "exec",
        *["fork", "exec", "exit"] * 3,
        "fork",
        "failed_exec",
        "exit",
        "exit",
    ]
    assert [event["time_ns"] for event in seen] == sorted(event["time_ns"] for event in seen)
    sleep_exec, sleep_exit = seen[9:11]
    assert (sleep_exec["argv"], sleep_exec["cwd"], sleep_exec["ppid"]) == (
        ["/bin/sleep", "0.4"],
        os.getcwd(),
        seen[0]["pid"],
    )
    assert (sleep_exit["exit_code"], sleep_exit["signal"]) == (0, None) and sleep_exit[
        "duration_ns"
    ] >= 0.4e9
    assert (seen[12]["errno"], seen[-1]["exit_code"]) == (2, 3)


def test_the_commands_own_output_tears_no_line():
    script = "(while [ ! -e done ]; do echo own; done) & $0 1000; sleep 0.3; touch done; wait"
    result = emberline("watch", "--json", "--", "sh", "-c", script, WORKLOADS / "storm")
    lines = [json.loads(line) for line in result.stdout.splitlines() if line != "own"]
    assert len(lines) > 3000


def test_thread_events():
    seen = events(
        "--events",
        "Thread_Start, rename,thread_exit",
        command=[PROGRAMS / "lifecycle", "main_exits_first"],
        status=5,
    )
    assert sorted((event["event"], event["comm"]) for event in seen) == [
        ("rename", "renamed"),
        ("thread_exit", "lifecycle"),
        ("thread_start", "lifecycle"),
    ]


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--name", "fal*"], [("exec", "false"), ("exit", "false")]),
        (["--failed"], [("exit", "false"), ("failed_exec", "sh"), ("exit", "sh"), ("exit", "sh")]),
        (["--min-duration", "350ms", "--name", "sleep"], [("exit", "sleep")]),
        (["--min-duration", "1h"], []),
    ],
)
def test_filters(options, expected):
    assert [(event["event"], event["program"]) for event in events(*options)] == expected


def test_text_can_be_pasted_into_a_shell_and_is_aligned():
    arguments = [b"plain", b"a b", b"it's", b"\x1b[2J\n", b"", b"\xff", b"$HOME"]
    lines = run(SANITIZED, "watch", "--", "true", *arguments).stdout.splitlines()
    heading, started, ended = lines  # the search of PATH is not shown
    assert "\x1b" not in "".join(lines) and "# exit 0 after" in ended
    command = started[heading.index("COMMAND") :]
    assert (
        run("bash", "-c", f"printf '%s\\0' {command}", text=False).stdout.split(b"\0")[1:-1]
        == arguments
    )


def test_search_of_path_that_fails_is_one_line():
    text = emberline("watch", "--", "env", "no-such-program", status=127).stdout
    assert (
        len(re.findall(r"failed_exec .*/no-such-program: No such file", text))
        == text.count("failed_exec")
        == 1
    )


@pytest.mark.parametrize("has_events", [True, False])
def test_events_are_live_and_a_closed_pipe_ends_it(daemon, has_events):
    with background(
        EMBERLINE, "watch", "--json", "--name", "true", "-p", str(daemon.pid)
    ) as watcher:
        assert "Ctrl-C" in watcher.stderr.readline()
        Path("requests").write_text("/bin/true live\n")
        assert json.loads(watcher.stdout.readline())["argv"] == ["/bin/true", "live"]
        watcher.stdout.close()
        if has_events:
            Path("requests").write_text("/bin/true unread\n")
        assert (watcher.wait(60), watcher.stderr.read()) == (0, "")


def test_losses_are_in_the_stream():
    command = ["/bin/sh", "-c", f"kill -STOP $PPID; {WORKLOADS}/storm 200; kill -CONT $PPID"]
    seen = events("--ring-size", "4K", command=command, status=0)
    lost = sum(event["count"] for event in seen if event["event"] == "lost")
    assert lost > 0 and lost + sum(event["event"] != "lost" for event in seen) == 3 * 202


def test_output_that_cannot_be_written():
    error, *rest = emberline(
        "watch", "-o", "/dev/full", "--", "true", status=125
    ).stderr.splitlines()
    assert "No space" in error and rest in ([], ["emberline: the command runs on, unrecorded"])


def test_signal_ends_it_although_its_reader_has_stalled(daemon):
    with background(EMBERLINE, "watch", "-p", str(daemon.pid)) as watcher:
        watcher.stderr.readline()
        Path("requests").write_text(
            "for i in 1 2 3 4; do /bin/true $(seq 20000); done; touch done\n"
        )
        wait_until(Path("done").exists)
        watcher.terminate()
        assert watcher.wait(60) == 0


def test_log_that_was_there_becomes_private():
    Path("log").touch(0o644)
    events(command=["true"], status=0)
    assert stat.S_IMODE(os.stat("log").st_mode) == 0o600
