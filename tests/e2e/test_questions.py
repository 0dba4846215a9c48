"""Runs each command of docs/questions.md as it is written, and checks what it prints.

A row is checked by the function that `@answers` its first words. That function is given `ask`,
which runs the row's command in a shell and returns its result. `./app` is a copy of the program
`everyday`, unless `ask` is given another. Other keywords go to `run`.
"""

import os
import re
import shutil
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
