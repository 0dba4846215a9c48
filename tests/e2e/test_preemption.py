"""Since Linux 7.0, a task that is preempted in a tracepoint's program keeps others out of it."""

from pathlib import Path

import pytest
from harness import PROGRAMS, trace

pytestmark = [pytest.mark.guest, pytest.mark.newest, pytest.mark.alone]

PREEMPTED = PROGRAMS / "preempted"
ROOM = ["--ring-size", "32M"]
COUNTS = {
    "open": "SELECT count(*) FROM file_accesses WHERE path LIKE '%/input'",
    "rename": "SELECT count(*) FROM thread_renames",
    "fail": "SELECT count(*) FROM failed_execs",
    "fork": "SELECT count(*) - 2 FROM processes WHERE exit_code = 0 AND origin = 'fork'",
    "exec": """SELECT count(*) FROM execs WHERE argv = '["child"]'""",
}


@pytest.fixture(autouse=True)
def input_file(in_own_folder):
    Path("input").touch()


@pytest.mark.parametrize("action", COUNTS)
def test_each_event_is_recorded_once(record, action):
    recording = record(PREEMPTED, action, "200", options=["--no-samples", *ROOM])
    assert recording.value(COUNTS[action]) == int(recording.result.stdout)


def test_each_system_call_is_traced_once_with_its_own_result():
    calls = trace("syscall:openat:filename,ret", *ROOM, command=[PREEMPTED, "open", "200"])
    opens = [call["values"] for call in calls if call["values"]["filename"] == "input"]
    assert opens == [{"filename": "input", "ret": 3}] * int(calls.result.stdout)


def test_a_missed_return_does_not_take_the_next_calls_result():
    calls = trace("syscall:openat:filename,ret", *ROOM, command=[PREEMPTED, "open", "200", "50"])
    opens = [call for call in calls if call["values"]["filename"] == "input"]
    assert {call["values"]["ret"] for call in opens if call["phase"] == "exit"} == {3}


@pytest.mark.parametrize(
    ("action", "counter"), [("rename", "events.lost"), ("fail", "system_calls.missed")]
)
def test_what_the_standby_misses_too_is_counted(record, action, counter):
    recording = record(PREEMPTED, action, "200", "50", options=["--no-samples", *ROOM])
    missing = int(recording.result.stdout) - recording.value(COUNTS[action])
    assert 0 <= missing <= recording.counters()[counter]
    assert not missing or " at most" in recording.result.stderr
