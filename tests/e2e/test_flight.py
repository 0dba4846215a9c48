"""The flight recorder and its triggers."""

import json
import os
import shutil
import signal
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from embedding import build_with_sanitizers
from harness import (
    EMBERLINE,
    PROGRAMS,
    ROOT,
    SANITIZED,
    Recording,
    background,
    emberline,
    one_line,
    run,
)

SERVER, SHAPES = PROGRAMS / "slow-server", PROGRAMS / "shapes-gcc"
HANDLE = f"uprobe:{SERVER}[handle]"
MS = 1_000_000
OUTPUT = Recording("flight.ember")


class Client:
    def __init__(self, server):
        self.connection = socket.create_connection(("127.0.0.1", int(server.stdout.readline())))
        self.answers = self.connection.makefile()
        self.count = 0

    def ask(self, busy_ms=2, asleep_ms=5):
        self.count += 1
        self.connection.sendall(f"{self.count} {busy_ms} {asleep_ms}\n".encode())
        assert int(self.answers.readline()) == self.count
        return self.count

    def keep_asking(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.ask()

    def hang_up(self):
        self.connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def recorder(*options, program=SANITIZED):
    with background(program, "record", "-o", OUTPUT.path, *map(str, options)) as process:
        if "--" not in options:
            assert "Ctrl-C stops" in process.stderr.readline()
        yield process


def trigger_of(recording):
    (trigger,) = recording.rows("SELECT * FROM triggers")
    return trigger


def info(recording, key):
    return recording.value("SELECT value FROM info WHERE key = ?", key)


def assert_is_ordinary(recording):
    counters = recording.counters()
    assert counters["samples.total"] == recording.value("SELECT count(*) FROM samples")
    assert counters["calls.total"] == recording.value("SELECT count(*) FROM probe_events")
    assert recording.rows("PRAGMA foreign_key_check") == []
    for table in recording.column("SELECT name FROM sqlite_master WHERE sql LIKE '%id INTEGER P%'"):
        assert recording.value(f"SELECT count(*) = coalesce(max(id), 0) FROM {table}"), table
    assert info(recording, "finished")


def test_a_rare_slow_call_of_a_server():
    options = ["--keep-last=3s", f"--stop-on={HANDLE}", "--slower-than=600ms", "--after=300ms"]
    with background(SERVER, "an argument") as server:
        client = Client(server)
        with recorder(*options, "--off-cpu", f"--probe={HANDLE}:number", "-p", server.pid) as ours:
            client.keep_asking(4)
            assert os.listdir() == []
            slow = client.ask(busy_ms=100, asleep_ms=700)
            while ours.poll() is None:
                client.ask()
            assert ours.returncode == 0
            assert "triggered by uprobe:" in ours.stderr.read()
        client.hang_up()
        assert server.wait() == 7
    assert_is_ordinary(OUTPUT)

    trigger = trigger_of(OUTPUT)
    (call,) = OUTPUT.rows("SELECT * FROM probe_events WHERE id = ?", trigger["probe_event_id"])
    assert json.loads(call["items"])["number"] == slow and call["duration_ns"] > 700 * MS
    assert (trigger["kind"], trigger["time_ns"]) == ("probe", call["time_ns"])
    assert trigger["time_ns"] >= 3000 * MS and info(OUTPUT, "dropped_ns") > 500 * MS
    assert info(OUTPUT, "duration_ns") >= trigger["time_ns"] + 300 * MS
    process = OUTPUT.process(SERVER, "an argument")
    assert (process["id"], process["began_earlier"]) == (trigger["process_id"], 1)

    # The filter is the trigger's alone, and no call falls between two pieces.
    numbers = OUTPUT.column(
        "SELECT items ->> 'number' FROM probe_events WHERE probe NOT LIKE '%(trigger)'"
    )
    assert 1 < numbers[0] < slow < numbers[-1]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    # The sleep lasted for several pieces, and is one wait.
    (wait,) = OUTPUT.rows("SELECT * FROM waits WHERE duration_ns > 690e6 AND reason = 'sleep'")
    assert (wait["still_open"], wait["weight_ns"]) == (0, wait["duration_ns"])
    assert OUTPUT.stacks(inlined=True).where(r"main;handle;think_\[i\]").total() > 50
    files = OUTPUT.column("SELECT file FROM frames WHERE function = 'handle' AND line")
    assert files and all(file.endswith("slow_server.c") for file in files)

    del trigger["thread_id"]
    assert OUTPUT.report()["trigger"] == trigger | {"duration_ns": call["duration_ns"]}
    text = emberline("report", OUTPUT.path).stdout
    assert f"handle] in slow-server (PID {server.pid}), which took " in text
    assert f'"number":{slow},' in text and "were not kept" in text


def test_a_command_runs_on_and_keeps_its_status():
    options = ["--keep-last=500ms", f"--stop-on={HANDLE}:number", "--where=number == 30"]
    with recorder(*options, "--", SERVER) as ours:
        client = Client(ours)
        for _ in range(30):
            client.ask()
        assert "triggered by" in ours.stderr.readline() and "wrote" in ours.stderr.readline()
        client.ask()
        client.hang_up()
        assert ours.wait() == 7
    assert OUTPUT.column("SELECT items FROM probe_events") == ['{"number":30}']
    assert OUTPUT.process(SERVER)["still_running"] and info(OUTPUT, "command") == str(SERVER)


def test_kill_9_leaves_the_earlier_file_and_the_command():
    Path(OUTPUT.path).write_text("earlier")
    with recorder("--keep-last=200ms", "--off-cpu", "--", SERVER, program=EMBERLINE) as ours:
        client = Client(ours)
        client.keep_asking(0.5)
        ours.kill()
        ours.wait()
        client.ask()
        client.hang_up()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"flight.ember": "earlier"}


@pytest.mark.parametrize("kept", [[], ["--keep-last=1s"]])
def test_a_failure(record, kept):
    script = "/bin/true; ls /nowhere; sh -c 'kill -KILL $$'; /bin/false; exit 4"
    for triggers, expected in [
        (["failure"], ("ls", "exit 2")),
        ([" Failure : fal* ", "OOM"], ("false", "exit 1")),
        (["failure:sh"], ("sh", "SIGKILL")),
    ]:
        options = [*kept, "--no-samples", *(f"--stop-on={each}" for each in triggers)]
        recording = record("sh", "-c", script, options=options, status=4)
        trigger = trigger_of(recording)
        (process,) = recording.rows("SELECT * FROM processes WHERE id = ?", trigger["process_id"])
        assert (trigger["kind"], trigger["time_ns"]) == ("failure", process["end_ns"])
        name, ending = expected
        assert trigger["description"] == f"the end of {name} (PID {process['pid']}) with {ending}"


def test_a_call_that_never_returns_fires_but_one_that_we_cut_short_does_not(record):
    options = ["--keep-last=1s", "--no-samples", "--stop-on=syscall:exit_group"]
    assert trigger_of(record("true", options=options))["kind"] == "probe"
    options = ["--keep-last=1s", "--no-samples", "--stop-on=syscall:clock_nanosleep", "-d300ms"]
    recording = record("sleep", "2", options=options)
    assert recording.rows("SELECT * FROM triggers") == [] and recording.report()["trigger"] is None
    assert "no trigger fired" in recording.result.stderr


def test_an_unfinished_call_fires_when_its_thread_ends():
    server = shutil.copy(SERVER, "./server")
    options = ["--keep-last=300ms", "--after=500ms", f"--stop-on=uprobe:{server}[handle]"]
    with background(server) as job, background("sleep", "100") as other:
        client = Client(job)
        with recorder(*options, "-p", job.pid, "-p", other.pid) as ours:
            client.connection.sendall(b"1 0 100000\n")
            time.sleep(1.2)
            job.kill()
            assert ours.wait() == 0
    trigger = trigger_of(OUTPUT)
    assert trigger["kind"] == "probe" and trigger["time_ns"] >= 300 * MS
    assert trigger["time_ns"] == pytest.approx(OUTPUT.process(server)["end_ns"], abs=100 * MS)
    assert info(OUTPUT, "duration_ns") >= trigger["time_ns"] + 500 * MS


def test_ctrl_c_is_a_trigger_and_a_second_one_ends_what_follows():
    with background("sleep", "100") as job:
        with recorder("--keep-last=1s", "--after=1h", "-p", job.pid) as ours:
            ours.send_signal(signal.SIGINT)
            assert "triggered by Ctrl-C; recording for" in ours.stderr.readline()
            time.sleep(0.5)
            assert ours.poll() is None
            ours.send_signal(signal.SIGINT)
            assert ours.wait() == 0
        assert job.poll() is None
    trigger = trigger_of(OUTPUT)
    assert trigger["kind"] == "request"
    assert info(OUTPUT, "duration_ns") - trigger["time_ns"] >= 500 * MS


def test_ctrl_c_reaches_the_command_whose_death_is_then_not_the_trigger():
    options = ["--keep-last=1s", "--stop-on=failure", "--stop-on=Ctrl-C"]
    with recorder(*options, "--", SERVER) as ours:
        ours.stdout.readline()
        ours.send_signal(signal.SIGINT)
        assert ours.wait() == 128 + signal.SIGINT
    assert trigger_of(OUTPUT)["description"] == "Ctrl-C"


def test_earlier_processes_have_their_commands_but_not_their_earlier_costs():
    # One is idle throughout, one has been forked by a parent that is long gone, and one was busy.
    long = "x" * 40000
    script = f"""
        env MARK=1 sh -c 'sleep 100; :' {long} &
        sh -c '(sleep 100; :) &' daemon
        /usr/bin/python3 -c 'import time
while time.process_time() < 0.3: pass
print(flush=True); time.sleep(100)' | (read line; sleep 1.5; /bin/false; sleep 100)"""
    options = ["--keep-last=400ms", "--no-samples", "--env", "--stop-on=failure"]
    with recorder(*options, "--", "sh", "-c", script, program=EMBERLINE) as ours:
        assert "wrote" in ours.stderr.readline() + ours.stderr.readline()
    assert "MARK=1" in json.loads(OUTPUT.process("sh", "-c", "sleep 100; :", long)["env"])
    assert OUTPUT.process("sh", "-c", "(sleep 100; :) &", "daemon")["parent_id"] is None
    (python,) = OUTPUT.rows("SELECT * FROM processes WHERE name = 'python3'")
    assert python["began_earlier"] and python["user_ns"] + python["system_ns"] < 20 * MS
    assert OUTPUT.column("SELECT pid FROM processes WHERE end_ns < 0") == []


def test_a_program_that_has_gone_keeps_its_lines_and_a_part_of_a_build_has_no_graph(record):
    shutil.copy(SHAPES, "gone")
    script = "./gone plain 100; sleep 2.5; ./gone plain 300; rm gone; sleep 0.3"
    recording = record("sh", "-c", script, options=["--keep-last=2s"], program=SANITIZED)
    assert_is_ordinary(recording)
    assert recording.value("SELECT min(line) FROM frames WHERE function = 'middle'") > 0
    assert info(recording, "dropped_ns") > 0 and recording.report()["dependency_path"] is None


def test_what_does_not_fit_is_told(record):
    dd = "dd if=/dev/zero of=/dev/null count=1000 status=none"
    writes = f"for i in $(seq 60); do {dd}; sleep 0.01; done"
    options = ["--keep-last=1h", "--keep-size=1M", "--no-samples", "--probe=syscall:write"]
    recording = record("sh", "-c", writes, options=options)
    assert recording.counters()["flight.lost_before"] == info(recording, "dropped_ns") // MS > 0
    assert "raise --keep-size" in recording.result.stderr
    assert recording.report()["verdict"]["level"] == "serious"
    assert_is_ordinary(recording)
    assert recording.counters()["calls.total"] < 60 * 1000

    options += ["--stop-on=failure", "--after=1h"]
    recording = record("sh", "-c", f"/bin/false; {writes}", options=options)
    assert recording.counters()["flight.lost_after"] > 3_000_000
    assert trigger_of(recording)["process_id"] == recording.process("/bin/false")["id"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--after=1s"], "--after goes with"),
        (["--keep-size=5M"], "--keep-size goes with"),
        (["--keep-last=1s", "--keep-size=5K"], "at least 1M"),
        (["--stop-on=failure:bin/git"], "without its folder, as in failure:git"),
        (["--stop-on=oom:/usr/*/cc1*"], "without its folder, as in oom:cc1*"),
        (["--keep-last=1s", "--stop-on=crash"], "give failure, oom, or a probe"),
        (["--keep-last=1s", "--stop-on=failure", "--slower-than=1s"], "there is no probe"),
        (["--keep-last=1s", "-o", "nowhere/file"], "nowhere"),
    ],
)
def test_mistakes_are_found_before_the_command_runs(options, message):
    result = emberline("record", *options, "--", "touch", "ran", status=None)
    assert result.returncode and message in one_line(result) and not Path("ran").exists()


def test_the_library(tmp_path):
    program = build_with_sanitizers(ROOT / "tests/programs/flight.c", tmp_path)
    result = run(program, OUTPUT.path, SHAPES, "plain", "100000")
    assert_is_ordinary(OUTPUT)
    assert result.stdout == f"a timeout: {OUTPUT.counters()['samples.total']}\n"
    assert trigger_of(OUTPUT)["description"] == "a timeout" and info(OUTPUT, "dropped_ns") > 0
