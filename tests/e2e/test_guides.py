"""Follows each guide in docs/guides as a reader would, in one shell.

In a `console` block, a line that begins with `$ ` is a command, and the rest is its output. The
real output must have those lines in that order, though with other figures, and with more at their
ends. `…` stands for anything. Each test then checks the figures that its guide's story rests on.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness import EMBERLINE, ROOT, background

GUIDES = ROOT / "docs/guides"
FIGURE = r"(?:0x[0-9a-f]+|[-+]?\d(?:[\d,.]*\d)?(?: (?:[num]?s|[kMG]B)\b)?)"


@dataclass
class Step:
    command: str
    shown: list = field(default_factory=list)
    output: str = ""


def read_steps(page):
    steps = []
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in block.splitlines():
            if line.startswith("$ "):
                steps.append(Step(line[2:]))
            elif line.strip() not in ["", "…"]:
                steps[-1].shown.append(line)
    return steps


def run_steps(steps):
    """Runs them in a stand-in for the checkout. The tests are root, so sudo is not needed."""
    Path("build").mkdir()
    Path("examples").symlink_to(ROOT / "examples")
    script = ['sudo() { "$@"; }', "top=$PWD"]
    for number, step in enumerate(steps):
        script.append(f'{{ {step.command}\n}} > "$top/{number}.out" 2>&1 || exit {number + 1}')
    environment = os.environ | {"PATH": f"{EMBERLINE.parent}:{os.environ['PATH']}", "LC_ALL": "C"}
    with background("bash", "-c", "\n".join(script), env=environment) as shell:
        status = shell.wait(timeout=300)
    for number, step in enumerate(steps):
        step.output = Path(f"{number}.out").read_text()
        assert status != number + 1, f"{step.command} failed:\n{step.output}"
    assert status == 0


def pattern_of(shown):
    """Matches a line like this one, whatever its figures and its spacing."""
    parts = re.split(rf"({FIGURE}|\s+|…)", shown.strip())
    wildcards = [(FIGURE, FIGURE), (r"\s+", r"\s+"), ("…", "(.*)")]
    return r"\s*" + "".join(
        next((new for old, new in wildcards if re.fullmatch(old, part)), re.escape(part))
        for part in parts
    )


def follow(name):
    """Checks a guide, and returns a function that gives the outputs of commands with some text."""
    steps = read_steps(GUIDES / name)
    run_steps(steps)
    for step in steps:
        lines = iter(step.output.splitlines())
        for shown in step.shown:
            is_found = any(re.match(pattern_of(shown), line) for line in lines)
            assert is_found, f"{step.command} did not print:\n{shown}\nbut:\n{step.output}"
    return lambda text: [step.output for step in steps if text in step.command]


def figure(pattern, output):
    """The number where the pattern has `N`. A time is in seconds."""
    found = re.search(pattern.replace("N", r"(-?[\d,.]+)( [mu]s| s)?"), output)
    assert found, output
    return float(found[1].replace(",", "")) * {" ms": 1e-3, " us": 1e-6}.get(found[2], 1)


def test_a_slow_build():
    outputs = follow("slow-build.md")
    report, what_if = outputs("emberline report")
    assert figure(r"N%.* count_primes, which needs", report) > 50
    assert figure("-j8 N", report) > 0.6 * figure("-j1 N", report)
    assert figure("-j2 N", what_if) < 0.6 * figure("-j2 N", report)
    (diff,) = outputs("emberline diff")
    assert figure("N%  is_prime", diff) < -90


def test_a_slow_or_hung_service():
    outputs = follow("slow-service.md")
    (report,) = outputs("emberline report")
    assert figure("worker ×4 .* lock N%", report) > 50
    before, after = (figure("N orders", log) for log in outputs("tail"))
    assert after > 2 * before
    (dump,) = outputs("emberline dump")
    assert dump.startswith("6 threads: 0 running, 6 blocked")


def test_a_question_for_the_tracer():
    outputs = follow("tracing.md")
    before, after = (figure("N +0 .* syscall:write", each) for each in outputs("--summary"))
    assert before == 100_000 and after < 100
    assert re.search(r"16 to 32 +90,000", outputs("--histogram")[0])
    assert re.findall("buf=(.*)", outputs("buf,stack")[0]) == [r'"1000,1000000\n"']
    assert "settings.buffer_size=0\n" in outputs("settings.buffer_size")[0]


def test_the_readme_quotes_the_guide():
    """So its commands are run too, and its figures are those of the same run."""
    guide = read_steps(GUIDES / "slow-build.md")
    quoted = read_steps(ROOT / "README.md")
    assert any(step.shown for step in quoted)
    for step in quoted:
        original = next(each for each in guide if each.command == step.command)
        assert set(step.shown) <= set(original.shown)
