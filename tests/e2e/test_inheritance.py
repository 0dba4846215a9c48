"""A command starts in the same state, and gets the same signals, with and without emberline."""

import ctypes
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import EMBERLINE, PROGRAMS, ROOT, Recording, background, run, wait_until

COMMANDS = {
    "record": ["record"],
    "watch": ["watch", "-o", "log"],
    "trace": ["trace", "-o", "log", "syscall:chdir"],
    "agent": ["agent", "--dir", "kept", "--listen", "127.0.0.1:0"],
    "top": ["top", "-d", "500ms"],
}
PR_SET_TIMERSLACK, PR_SET_CHILD_SUBREAPER = 29, 36


@contextmanager
def terminal():
    controller, device = pty.openpty()
    try:
        yield device
    finally:
        os.close(controller)
        os.close(device)


def be_usual():
    """Without something to run first, Python uses posix_spawn(), which ignores two signals."""


def be_unusual():
    for number in [signal.SIGCHLD, signal.SIGPIPE, signal.SIGHUP, signal.SIGINT, signal.SIGTSTP]:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGTERM, signal.SIGRTMIN])
    for timer in [signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF]:
        signal.setitimer(timer, 5000, 6000 + timer)
    resource.setrlimit(resource.RLIMIT_NOFILE, (500, 2000))
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 131072))
    os.umask(0o027)
    os.nice(3)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.dup2(2, 77)
    ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(123456))
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def state_under(prefix, prepare):
    """Starts the command as a shell does, which names it in the variable `_`."""
    command = [*prefix, "own-state", "state"]
    program = EMBERLINE if prefix else PROGRAMS / "own-state"
    environment = {"_": str(program), "PATH": f"/usr/bin:{PROGRAMS}", "TERM": "xterm"}
    with terminal() as device:
        streams = {"stdin": device, "stdout": device, "stderr": device}
        subprocess.run(
            command,
            env=environment,
            preexec_fn=prepare,
            close_fds=False,
            check=True,
            timeout=300,
            **streams,
        )
    lines = Path("state").read_text().splitlines()
    os.remove("state")
    return lines


@pytest.mark.parametrize("prepare", [be_usual, be_unusual], ids=["usual", "unusual"])
@pytest.mark.parametrize("name", COMMANDS)
def test_whole_state_is_the_same(name, prepare):
    bare, recorded = (
        state_under([], prepare),
        state_under([EMBERLINE, *COMMANDS[name], "--"], prepare),
    )
    assert ("timer slack 123456" in bare) == (prepare is be_unusual)
    # The last line is the session, and top gives its command one of its own.
    assert (recorded.pop() == bare.pop()) == (name != "top")
    assert recorded == bare


@pytest.mark.parametrize("name", ["record", "watch", "trace", "agent"])
def test_closed_streams_stay_closed(name):
    def close_streams():
        os.closerange(0, 3)

    bare = state_under([], close_streams)
    assert state_under([EMBERLINE, *COMMANDS[name], "--"], close_streams) == bare
    assert not [line for line in bare if line.startswith("descriptor") and int(line.split()[1]) < 3]
    if name == "record":
        assert Recording("emberline.ember").process("own-state", "state")["exit_code"] == 0
    elif name != "agent":
        assert "emberline:" not in Path("log").read_text()


def test_a_second_capture_passes_on_the_programs_own_limits():
    library = ROOT / "build/src"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lemberline"]
    run("gcc", ROOT / "tests/programs/rerun.c", *flags, "-o", "rerun")
    Path("broken").write_text("#!/no/such/interpreter\n")
    os.chmod("broken", 0o755)
    os.mkdir("out")
    script = "ulimit -n; ulimit -l; test -e out/r.ember && mv out moved"
    lowered = ["prlimit", "--nofile=500:2000", "--memlock=65536:"]
    lines = run(*lowered, "./rerun", "out/r.ember", "sh", "-c", script).stdout.splitlines()
    assert lines == ["500", "64", "500", "64", os.path.abspath("moved/r.ember"), "0 0 nothing lost"]
    assert Recording("moved/r.ember").process("sh", "-c", script)["exit_code"] == 0


UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}
ENDING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
OF_TERMINALS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT, signal.SIGWINCH}
LISTENER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
with open("heard", "w", buffering=1) as heard:
    print("ready", file=heard)
    while (number := signal.sigwaitinfo(signal.valid_signals()).si_signo) != signal.SIGTERM:
        print(number, file=heard)
"""


def heard():
    return Path("heard").read_text().split() if os.path.exists("heard") else []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_signal_reaches_the_command_once(name):
    numbers = sorted(
        signal.valid_signals() - UNCATCHABLE - ENDING - (OF_TERMINALS if name == "top" else set())
    )
    command = [EMBERLINE, *COMMANDS[name], "--", sys.executable, "-c", LISTENER]
    environment = os.environ | {"TERM": "xterm"}
    with (
        terminal() as device,
        background(*command, stdin=device, stdout=device, env=environment) as process,
    ):
        wait_until(heard)
        for count, number in enumerate(numbers, 2):
            process.send_signal(number)
            wait_until(lambda count=count: len(heard()) >= count or process.poll() is not None)
        process.terminate()
        assert process.wait(60) == 0
    assert heard() == ["ready", *(str(int(number)) for number in numbers)]
    if name == "record":
        assert Recording("emberline.ember").value("SELECT exit_code FROM processes") == 0


def test_reloading_under_nohup_does_not_end_the_recording():
    with background("nohup", EMBERLINE, "record", "--", sys.executable, "-c", LISTENER) as process:
        wait_until(heard)
        for count in [2, 3, 4]:
            process.send_signal(signal.SIGHUP)
            wait_until(lambda count=count: len(heard()) == count)
        process.terminate()
        assert process.wait(60) == 0
    assert Recording("emberline.ember").value("SELECT exit_code FROM processes") == 0


def test_signals_pass_while_the_reader_of_the_output_is_stalled():
    script = 'for i in $(seq 100); do /bin/true $(seq 900); done; exec "$0" -c "$1"'
    command = [EMBERLINE, "watch", "--", "sh", "-c", script, sys.executable, LISTENER]
    with background(*command) as process:
        wait_until(heard)
        process.send_signal(signal.SIGUSR1)
        wait_until(lambda: heard() == ["ready", str(int(signal.SIGUSR1))])
        process.terminate()
        assert process.wait(60) == 0


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("T")


def test_stopping_emberline_stops_the_command_too():
    command = [EMBERLINE, "record", "--", "sh", "-c", "echo $$; read line"]
    # A group whose parent is in the same session, as a shell makes it, or nothing would stop.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, process_group=0, text=True, **pipes) as process:
        try:
            child = int(process.stdout.readline())
            for stop in [process.send_signal, lambda number: os.killpg(process.pid, number)]:
                stop(signal.SIGTSTP)
                assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
                assert is_stopped(child)
                process.send_signal(signal.SIGCONT)
                wait_until(lambda: not is_stopped(child))
            process.communicate("\n", timeout=60)
            assert process.returncode == 0
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGALRM, signal.SIGRTMIN + 1])
def test_without_a_command_a_fatal_signal_finishes_the_recording(number):
    with (
        background("sleep", "600") as target,
        background(EMBERLINE, "record", "-p", str(target.pid)) as recorder,
    ):
        assert "Ctrl-C stops" in recorder.stderr.readline()
        recorder.send_signal(number)
        assert recorder.wait(60) == 0 and target.poll() is None
    assert Recording("emberline.ember").report()["finished"]
