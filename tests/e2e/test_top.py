"""`top`, as a person sees it in a terminal."""

import os
import re
import shlex
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import EMBERLINE, NOBODY, PROGRAMS, WORKLOADS, emberline, one_line, run, wait_until

SHAPES = PROGRAMS / "shapes-gcc"
FOREVER = "600000"
PATIENCE = 60


class Terminal:
    """An interactive dash in tmux. Unlike bash, it does not mend the terminal's modes."""

    def __init__(self, socket):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", "110", "-y", "30", "env", "PS1=ready>", "dash", "-i")
        self.see("ready>")
        self.shell = int(self.ask("#{pane_pid}"))
        self.device = self.ask("#{pane_tty}")
        self.first_state = self.state()

    def tmux(self, *arguments, **options):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return run(*command, **options).stdout

    def ask(self, question):
        return self.tmux("display-message", "-p", question).strip()

    def state(self):
        flags = self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        return flags, run("stty", "-gF", self.device).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def see(self, pattern, without="(?!)"):
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = self.screen()
            if (found := re.search(pattern, screen, re.M)) and not re.search(without, screen, re.M):
                return found
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.02)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", str(width), "-y", str(height))

    def start(self, *arguments, environment=()):
        command = shlex.join(map(str, ["env", *environment, EMBERLINE, "top", *arguments]))
        Path("start").write_bytes(os.fsencode(f"echo $$ >pid; exec {command}"))
        self.press("sh start; echo status=$?", "Enter")

    def pid(self):
        return int(Path("pid").read_text())

    def assert_ended(self, status):
        self.see(rf"status={status}$")
        self.assert_restored()

    def assert_restored(self):
        """After a kill, the shell may have printed the status on the screen that is then left."""
        wait_until(lambda: self.state() == self.first_state, PATIENCE)


def children(pid):
    with suppress(OSError):
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return []


def descendants(pid):
    return [each for child in children(pid) for each in [child, *descendants(child)]]


def is_stopped(pid):
    return "\nState:\tT" in Path(f"/proc/{pid}/status").read_text()


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(f"{folder}/socket")
        yield terminal
        for pid in descendants(terminal.shell):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        terminal.tmux("kill-server", status=None)


def test_long_names_keep_their_method(terminal):
    name = f"long com.{'department.' * 20}Cart.total(int, long)"
    run("objcopy", f"--redefine-sym=burn={name}", SHAPES, "shop")
    terminal.start("--", "./shop", "plain", "150")
    terminal.see(r"finished(.*\n)+.*█.* …(department\.)+Cart\.total +shop")
    terminal.press("4")
    terminal.see(r"▏…(department\.)+Cart\.total\b")


def test_functions_calls_and_flames_outlast_the_command(terminal):
    terminal.start("--", SHAPES, "plain", "300")
    terminal.see(r"finished \(exit 0\).*\n [\d,]+ samples, \d+ incomplete, 0 lost.* 1 exited")
    terminal.see(r"\*SELF.*\n +\d+(\.\d)?% .*█.* burn +shapes-gcc")

    terminal.press("/", "middle", "Enter")
    terminal.see(r"matching 'middle'", without=" burn ")
    terminal.press("Enter")
    terminal.see(r"› middle\n.*\n.*called by outer .*\n.* middle .*\n.*calls inner ")
    terminal.press("Enter")
    terminal.see(r"› outer\n.*\n.*called by main ")
    terminal.press("BSpace", "Escape")
    terminal.see(r"\*SELF", without="›")
    terminal.press("s")
    terminal.see(r"\*TOTAL(.*\n)+ +0\.0% +\S+% .* main ")

    terminal.press("4")
    terminal.see(r"▏all\n▏.*shapes-gcc(.*\n)+.*▏outer.*\n.*▏middle.*\n.*▏inner.*\n.*▏burn")
    terminal.press("Down", "Down", "Down", "Down", "Down", "Enter")
    terminal.see(r"› zoomed\n.* samples: main  shapes-gcc\n(.*\n)+▏main\n▏outer")
    terminal.press("?")
    terminal.see("sampling goes on")
    terminal.press("q")
    terminal.assert_ended(0)
    terminal.see(r"emberline: [\d,]+ samples, \d+ incomplete; nothing lost")


def test_scripts_have_the_native_code_that_they_call(terminal):
    Path("nested.rb").write_text(
        """
        def squeeze = 2.times { (3 ** 300_000).to_s }
        def work = 25.times { squeeze }
        $0 = "ruby: squeezing"
        work
        """
    )
    terminal.start("--", "/usr/bin/ruby", "nested.rb")
    terminal.see(r"finished \(exit 0\)")
    terminal.see(r"n shows it.*\n.*\*SELF.*\n +\d\d\.\d% .* Integer#to_s\b", without="gmp")
    terminal.press("/", "Integer#times", "Enter", "Enter")
    for caller in ["work", "squeeze"]:
        terminal.see(rf"\n +\d\d\.\d% .*called by Object#{caller} ")
    terminal.press("1", "n")
    terminal.see(r"\*SELF.*\n.* libgmp", without="n shows it")
    terminal.press("2")
    terminal.see(r"exit 0 +ruby: squeezing")


def test_processes_that_have_exited_can_be_opened(terminal):
    terminal.start("--", "sh", "-c", f"{SHAPES} plain 200; {SHAPES} callback 100; exit 3")
    terminal.see(r"finished \(exit 3\)")
    terminal.press("2")
    pid = terminal.see(r"(\d+) exit 0 +shapes-gcc callback 100")[1]
    terminal.see(r"exit 3 +sh ")
    terminal.press("/", "gcc callback 100", "Enter", "Enter", "s")
    terminal.see(rf"› shapes-gcc \(PID {pid}\)(.*\n)+.* sorter ")
    terminal.press("Escape")
    terminal.see("COMMAND", without="›")
    terminal.press("3")
    terminal.see(r" 2 +0 shapes-gcc$")
    terminal.press("q")
    terminal.assert_ended(3)


def test_old_processes_are_merged_and_still_counted(terminal):
    terminal.start("-F", "199", "--", "sh", "-c", "for i in $(seq 2200); do (:); done")
    terminal.see(r"finished(.*\n).* 0 running, 2,202 exited")
    # The processes that are kept include those with samples, so the merged row may sort anywhere.
    terminal.resize(110, 1500)
    terminal.press("2")
    terminal.see(r"exited +sh \([\d,]+ more, merged\)")
    terminal.press("3")
    terminal.see(r" 2,201 +0 sh$")


def test_pause_freezes_the_picture_but_not_the_capture(terminal):
    os.mkfifo("go")
    terminal.start("--", "sh", "-c", f"read x <go; {WORKLOADS}/storm 50; : >done; read x <go")
    terminal.see("live(.*\n).* 1 running, 0 exited")
    terminal.press("Space")
    terminal.see("PAUSED")
    Path("go").write_text("\n")
    wait_until(Path("done").exists)
    terminal.press("3")
    terminal.see(" 0 exited(.*\n)+.*PROGRAM", without=" true$")
    terminal.press("Space", "w")
    terminal.see(r"live(.*\n)+ last 10 s")
    terminal.press("w")
    terminal.see(r" 50 +0 true$")


def test_hostile_names_stay_text_at_any_size(terminal):
    hostile = os.fsdecode(b"</script>\"';\n\x1b[2J\x1b]2;owned\x07\xff") + "漢字"
    shown = re.escape(r"""</script>"';\x0a\x1b[2J\x1b]2;owned\x07\xff漢字""")
    program = "./p\x1b[31m\n"
    run("objcopy", f"--redefine-sym=burn={hostile}", SHAPES, program)
    terminal.start("--", "sh", "-c", '"$0" plain 200; true', program, hostile)
    terminal.see(rf"finished(.*\n)+.*{shown} +p\\x1b\[31m\\x0a")
    terminal.press("2")
    terminal.resize(240, 30)
    terminal.see(r"exit 0 +sh .*</script>.*\\x1b\[2J.*\\xff漢字")
    terminal.press("4")
    terminal.see(f"▏{shown}")

    for width, height in [(1, 1), (2, 3), (7, 2), (30, 6)]:
        terminal.resize(width, height)
        terminal.press("1", "End", "Enter", "2", "Down", "3", "5", "Up")
        terminal.press("4", "End", "Left", "Enter", "?", "x", "1")
    terminal.see(r"\A emberline finished.*\n.*samples.*\n +\*SELF.*\n.*</script>.*…\n.*\n q quit")
    # The second wide character has only one cell left.
    terminal.resize(63, 12)
    terminal.see(r"\\xff漢…$")
    assert "owned" not in terminal.ask("#{pane_title}")
    terminal.press("q")
    terminal.assert_ended(0)


def test_the_command_gets_neither_screen_nor_keys(terminal):
    script = r"""printf '\033[2J\033[?1049l\033[31mred\033[0m\n'; cat; read key </dev/tty
        echo "user $(id -u)" >/dev/stderr; printf '10%%\r100%%'; exec sleep 600"""
    terminal.start("--", "sh", "-c", script, environment=[f"SUDO_UID={NOBODY}"])
    terminal.see(r"5 Output \(4 lines\)", without="^red")
    terminal.press("5")
    output = rf"^red\n.*/dev/tty.*\nuser {NOBODY}\n100%$"
    terminal.see(rf"emberline live(.*\n)+{output}")
    terminal.press("C-c")
    terminal.assert_ended(128 + signal.SIGINT)
    terminal.see(output)


def test_output_that_is_not_kept_is_counted(terminal):
    terminal.start("-d", "10m", "--", "seq", "25000")
    terminal.assert_ended(0)
    terminal.see(r"^25000\nemberline: the first 10,000 lines .* were not kept")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_signals_restore_the_terminal(terminal, number):
    terminal.start("--", "sleep", "600")
    terminal.see("emberline live")
    assert terminal.state() != terminal.first_state
    os.kill(terminal.pid(), number)
    terminal.assert_ended(128 + number)


def test_even_kill_restores_the_terminal(terminal, daemon):
    terminal.start("-p", daemon.pid)
    terminal.see("emberline live")
    os.kill(terminal.pid(), signal.SIGKILL)
    terminal.assert_restored()


def test_the_command_can_still_write_after_a_kill(terminal):
    terminal.start("--", "sh", "-c", "until [ -e go ]; do sleep .05; done; echo late && touch ok")
    terminal.see("emberline live")
    os.kill(terminal.pid(), signal.SIGKILL)
    terminal.assert_restored()
    Path("go").touch()
    terminal.see("late$")
    wait_until(Path("ok").exists, PATIENCE)


def test_suspend_and_resume(terminal):
    terminal.start("--", SHAPES, "plain", FOREVER)
    terminal.see(" burn ")
    command = children(terminal.pid())[-1]
    for suspend in [lambda: terminal.press("C-z"), lambda: os.kill(terminal.pid(), signal.SIGTSTP)]:
        suspend()
        wait_until(lambda: is_stopped(terminal.pid()) and is_stopped(command))
        terminal.assert_ended(128 + signal.SIGTSTP)
        terminal.press("fg; echo status=$?", "Enter")
        terminal.see("emberline live")
        terminal.press("?")
        terminal.see("sampling goes on")
        terminal.press("Up")
        terminal.see(" burn ")
        assert not is_stopped(command)
    terminal.press("q")
    terminal.assert_ended(128 + signal.SIGINT)


def test_a_stubborn_command_can_be_killed(terminal):
    terminal.start(
        "--", "sh", "-c", "trap 'echo no $((n += 1))' INT; echo; while :; do sleep 9; done"
    )
    terminal.see(r"\(1 line\)")
    terminal.press("q")
    terminal.see("no 1\n(.*\n)*.*waiting for the command")
    terminal.press("C-c")
    terminal.see("no 2")
    terminal.press("C-c")
    terminal.assert_ended(128 + signal.SIGKILL)


def test_closing_the_terminal_ends_everything(terminal):
    terminal.start("--", "sleep", "600")
    terminal.see("emberline live")
    started = [Path(f"/proc/{pid}/exe") for pid in descendants(terminal.shell)]
    terminal.tmux("kill-server")
    wait_until(lambda: not any(path.exists() for path in started), PATIENCE)


def test_a_running_process_is_left_running(terminal, daemon):
    terminal.start("-p", daemon.pid, environment=["TERM=vt100", "LC_ALL=C", "LINES=24"])
    terminal.see(rf"live .* PID {daemon.pid}\n.* [1-9] running")
    terminal.press("q")
    terminal.assert_ended(0)
    assert daemon.poll() is None


@pytest.mark.parametrize("kind", ["no-such-terminal", "dumb"])
def test_an_unusable_terminal_is_refused_first(terminal, kind):
    terminal.start("--", "touch", "ran", environment=[f"TERM={kind}"])
    terminal.assert_ended(125)
    terminal.see(f"emberline: cannot draw on a terminal of type '{kind}'; set TERM")
    assert not Path("ran").exists()


def test_a_missing_command_is_reported(terminal):
    terminal.start("--", "no-such-command")
    terminal.assert_ended(127)
    terminal.see("no-such-command: command not found")


def test_no_terminal_is_refused_first():
    assert "needs a terminal" in one_line(emberline("top", "--", "touch", "ran", status=125))
    assert not Path("ran").exists()
