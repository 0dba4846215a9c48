"""Runs each command of docs/questions.md as it is written, and checks what it prints.

A row is checked by the function that `@answers` its first words. That function is given `ask`,
which runs the row's command in a shell and returns its result. `./app` is a copy of the program
`everyday`, unless `ask` is given another. Other keywords go to `run`.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import EMBERLINE, PROGRAMS, ROOT, run

TABLE = (ROOT / "docs/questions.md").read_text()
COMMANDS = {
    question: command.replace(r"\|", "|")
    for question, command in re.findall(r"^\| (.+?) \| .*? \| `(.+)` \|$", TABLE, re.M)
}
CHECKS = {}


def answers(beginning):
    def register(check):
        (question,) = [question for question in COMMANDS if question.startswith(beginning)]
        CHECKS[question] = check
        return check

    return register


def has_line(result, pattern):
    """Whether a whole line of the output matches. A space stands for any number of them."""
    return re.search(f"^ *{pattern.replace(' ', ' +')}$", result.stdout, re.M)


@pytest.mark.parametrize("question", COMMANDS, ids=lambda text: re.sub(r"\W+", "_", text)[:40])
def test_question(question):
    def ask(app=PROGRAMS / "everyday", **options):
        if not Path("app").exists():
            shutil.copy(app, "app")
        environment = os.environ | {"PATH": f"{EMBERLINE.parent}:{os.environ['PATH']}"}
        return run("sh", "-ec", COMMANDS[question], env=environment, **options)

    CHECKS[question](ask)


@answers("Which system calls take the time")
def slow_system_calls(ask):
    result = ask()
    assert has_line(result, r"35 0 .* syscall:write")
    assert has_line(result, r"5 0 [\d.]+ m?s .* syscall:clock_nanosleep")


@answers("Where does it connect to")
def connections(ask):
    result = ask(PROGRAMS / "readable")
    server = re.search(r"^(\d+) \d+$", result.stdout, re.M)[1]
    assert has_line(result, rf".* uservaddr=127\.0\.0\.1:{server} ret=0")
    assert has_line(result, r".* uservaddr=\[::1\]:80 ret=-9 \(EBADF\)")


@answers("Who connects to it")
def peers(ask):
    result = ask(PROGRAMS / "readable")
    client = re.search(r"^\d+ (\d+)$", result.stdout, re.M)[1]
    assert has_line(result, rf".* syscall:accept4 upeer_sockaddr=127\.0\.0\.1:{client}")


@answers("Which files does it create")
def created_files(ask):
    Path("app").write_text("#!/bin/sh\necho > made; echo >> made; read line < made\n")
    Path("app").chmod(0o755)
    assert re.findall(r"ret=(.*)", ask().stdout) == [
        f'"{Path.cwd()}/made" flags=O_WRONLY|O_CREAT|{flag} mode=0666'
        for flag in ["O_TRUNC", "O_APPEND"]
    ]


@answers("Which call paths allocate")
def allocations(ask):
    # A private C library keeps the breakpoint out of every other process.
    shutil.copy(re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0], ".")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", os.getcwd())
        ask(PROGRAMS / "allocator")
    graph = Path("allocations.svg").read_text()
    assert f"read_input in app: {3 << 20} " in graph and "build_tree in app: 4800 " in graph


@answers("Which functions write the most")
def writers(ask):
    result = ask()
    assert has_line(result, r"[\d.]+% 20,480 write_pages app")
    assert has_line(result, r"[\d.]+% 300 write_log app")


@answers("Which programs make which system calls")
def system_calls_by_program(ask):
    result = ask()
    assert has_line(result, '35 syscall:write program="app"')
    assert has_line(result, '1 syscall:exit_group program="app"')


@answers("Which files are looked for in vain")
def failed_opens(ask):
    assert has_line(ask(), r'7 syscall:openat filename="/nonexistent/app.conf" ret=-2 \(ENOENT\)')


@answers("How large are the writes")
def sizes_of_writes(ask):
    result = ask()
    assert has_line(result, "8 to 16 30 #{40}") and has_line(result, "4K to 8K 5 #{7}")


@answers("Which code writes the most bytes")
def bytes_by_stack(ask):
    first, second = ask().stdout.strip().split("\n\n")
    assert re.search(r" 5 +20,480 .* write_pages\n +main\n", first, re.S)
    assert re.search(r" 30 +300 .* write_log\n +main\n", second, re.S)


@answers("How often is a function called")
def calls_each_second(ask):
    text = ask().stdout
    assert text.startswith("From 0.00 s to ")
    for name in ["query_start", "query_done"]:
        assert sum(map(int, re.findall(rf"(\d+)  uprobe:./app\[{name}]$", text, re.M))) == 5


@answers("How long does a function take")
def durations_of_a_function(ask):
    result = ask()
    assert has_line(result, r"5 uprobe:./app\[query]")
    unit, count = re.findall(r"to \S+ (\w+) +(\d+)  #", result.stdout)[-1]
    assert unit in ["ms", "s"] and int(count) >= 1


@answers("Which queries are slow")
def slow_queries(ask):
    (milliseconds,) = re.findall(r'([\d.]+) m?s  \S+ text="VACUUM"$', ask().stdout, re.M)
    assert not 10 < float(milliseconds) < 70


@answers("What was it doing just before")
def before_a_slow_call(ask):
    pattern = r"Triggered at .* by uprobe:./app\[query] in app \(PID \d+\), which took ([\d.]+) m?s"
    assert not 10 < float(has_line(ask(), pattern)[1]) < 50


@answers("What led up to the failure")
def before_a_failure(ask):
    Path("app").write_text("#!/bin/sh\nls /; ls /nowhere; sleep 2; /bin/echo late\n")
    Path("app").chmod(0o755)
    result = ask()
    assert re.search(r"triggered by the end of ls \(PID \d+\) with exit 2", result.stderr)
    assert has_line(result, r".*ls /nowhere.*exit 2.*") and "echo late" not in result.stdout


def write_script(text):
    Path("app").write_text(f"#!/bin/sh\n{text}\n")
    Path("app").chmod(0o755)


@answers("Which programs does it start")
def started_programs(ask):
    write_script("/bin/true; /bin/echo")
    assert re.findall(r'filename="(.*)"', ask().stdout) == ["./app", "/bin/true", "/bin/echo"]


@answers("Which signals does it send")
def sent_signals(ask):
    write_script("trap : USR1; echo $$ > pid; kill -USR1 $$")
    result = ask()
    assert has_line(result, f'.* sig=10 task.pid={Path("pid").read_text().strip()} task.comm="app"')


@answers("Where does it give up the CPU")
def switches_by_stack(ask):
    stacks = ask().stdout.split("\n\n")
    assert any("nanosleep" in stack and re.search(r" query\S*\n", stack) for stack in stacks)


@answers("Which USDT probes")
def usdt_probes(ask):
    result = ask(PROGRAMS / "marked-gcc-O2")
    assert has_line(result, r"usdt:./app\[shop:order__start] \(uint64_t arg0, int32_t arg1\)")


@answers("Which modules does a Python")
def python_imports(ask):
    assert has_line(ask(Path(sys.executable).resolve()), '.* arg0="colorsys"')
