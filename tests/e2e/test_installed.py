"""An installed copy: the library, its examples, and what comes with the command."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, Recording, Stacks, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", ROOT / "build", "--no-rebuild", "--destdir", stage)
    log = ROOT / "build/meson-logs/install-log.txt"
    os.chown(log, (ROOT / "build").stat().st_uid, -1)
    return next(stage.glob("**/bin/emberline")).parents[1]


def build(prefix, compiler, source, static=False):
    """Builds ./program with nothing but what pkg-config says."""
    (description,) = prefix.glob("**/emberline.pc")
    ask = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", description]
    only_ours = os.environ | {"PKG_CONFIG_LIBDIR": str(description.parent)}
    flags = run(*ask, *(["--static"] if static else []), env=only_ours).stdout.split()
    if static:
        flags[flags.index("-lemberline")] = "-l:libemberline.a"
    warnings = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
    run(
        compiler,
        *warnings,
        source,
        *flags,
        f"-Wl,-rpath,{description.parents[1]}",
        "-pthread",
        "-o",
        "program",
    )


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_profile_self(prefix, static):
    build(prefix, "gcc", prefix / "share/doc/emberline/examples/profile_self.c", static)
    assert ("libemberline" in run("ldd", "program").stdout) != static
    lines = [line.rsplit(" ", 1) for line in run("./program").stdout.splitlines()]
    stacks = Stacks({stack: int(count) for stack, count in lines})
    assert stacks.where(";start_thread;work").total() > 300
    assert stacks == Recording("self.ember").stacks(inlined=True)


def test_lifecycle_example(prefix):
    build(prefix, "gcc", prefix / "share/doc/emberline/examples/lifecycle.c")
    text = run("./program", "sh", "-c", "/bin/true a b; exit 4").stdout
    assert re.search(r"^(\d+) runs /bin/true a b\n\1 \(true\) exits with 0", text, re.M), text
    assert "(sh) exits with 4" in text and text.endswith("\n0 events lost\n")
    assert run("./program", status=1).stderr == "the command is empty\n"


def test_reading_example(prefix):
    build(prefix, "gcc", prefix / "share/doc/emberline/examples/read_recording.c")
    text = run("./program", ROOT / "tests/fixtures/version-1.ember", "names").stdout
    assert re.match(r"nothing lost\nnames.* took [\d.]+ ms \(exit 0\)\n", text), text
    assert re.search(
        r"in names: \d+ nanoseconds\n  shop::polish \(inlined\) at \S*names.cc:\d", text
    )
    assert run("./program", status=1).stderr.startswith("give the path of a recording")


def test_two_captures_from_cxx(prefix):
    build(prefix, "g++", ROOT / "tests/programs/two_captures.cc")
    names = ["shapes-gcc", "shapes-clang"]
    lines = run("./program", *(PROGRAMS / name for name in names)).stdout.splitlines()
    samples = Counter(line.split()[-1] for line in lines if line.startswith("sample"))
    for name in names:
        own = "\n".join(line for line in lines if line.split()[1] == name)
        assert f"counter {PROGRAMS / name} samples.total {samples[str(PROGRAMS / name)]}" in lines
        assert len(re.findall(rf"complete .*;outer;middle;inner;burn; .*/{name}$", own, re.M)) > 200
        (values,) = re.findall(r"^call \S+ complete _start;.*;exit;\S* (.*)", own, re.M)
        assert json.loads(values) == {"arg0": 0}
        assert max(map(int, re.findall(r"^wait .*;main;.* (\d+)$", own, re.M))) > 250e6


def host(prefix, check):
    build(prefix, "gcc", ROOT / "tests/programs/host.c", static=True)
    return tuple(map(int, run("./program", check).stdout.split()))


def test_commands_that_have_ended_hold_no_descriptors(prefix):
    after_one, after_many = host(prefix, "descriptors")
    assert after_many < after_one + 20


def test_the_hosts_libbpf_printer_is_neither_used_nor_lost(prefix):
    assert host(prefix, "printer") == (0, True)


def test_wait_that_is_delivered_after_an_exec_names_the_program_that_waited(prefix):
    before_exec, after_exec = host(prefix, "waits")
    assert before_exec >= 5 and after_exec == 0


def test_only_public_names_are_exported(prefix):
    declared = set(re.findall(r"\b(ember_\w+)\(", (prefix / "include/emberline.h").read_text()))
    for name, option in [("libemberline.a", "-g"), ("libemberline.so", "-D")]:
        listing = run("nm", option, "--defined-only", next(prefix.glob(f"**/{name}"))).stdout
        exported = set(re.findall(r"^\w+ [^A] (\w+)", listing, re.M))
        assert exported == {name for name in declared if not name.endswith("_callback")}


def test_the_command_and_the_agent_need_no_tools(prefix):
    command = ["--", PROGRAMS / "shapes-gcc", "plain", "300"]
    run(prefix / "bin/emberline", "agent", "--dir", "kept", *command, env={"PATH": "/none"})
    assert "burn" in run(prefix / "bin/emberline", "report", "kept", env={"PATH": "/none"}).stdout


def test_unit(prefix):
    text = (prefix / "lib/systemd/system/emberline-agent.service").read_text()
    unit = Path("emberline-agent.service")
    unit.write_text(re.sub(r"ExecStart=\S+", f"ExecStart={prefix}/bin/emberline", text))
    result = run(
        "systemd-analyze",
        "verify",
        unit.absolute(),
        env={"MANPATH": prefix / "share/man", "PATH": "/bin"},
    )
    assert result.stdout + result.stderr == ""


def test_manual_page(prefix):
    page = run(
        "man",
        "--warnings",
        "-l",
        prefix / "share/man/man1/emberline.1",
        env={"LANG": "C", "PATH": "/bin"},
    )
    assert page.stderr == ""
    for text in [
        "emberline record [OPTIONS] SCOPE",
        "--pyroscope URL",
        "-F, --frequency HZ",
        "--fail-above PERCENT",
    ]:
        assert text in page.stdout
    assert re.search(r"^ +ITEM += stack", page.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "words, wanted",
    [
        ("re", ["record", "report"]),
        ("agent --par", ["--parca"]),
        ("export --format p", ["pprof", "perfetto"]),
    ],
)
def test_bash_completion(prefix, words, wanted):
    script = f"""source {prefix}/share/bash-completion/completions/emberline
        COMP_WORDS=({prefix}/bin/emberline {words}); COMP_CWORD={len(words.split())}
        _emberline "$COMP_WORDS" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", script).stdout.split() == wanted


def test_zsh_completion(prefix):
    functions = next(prefix.glob("**/_emberline")).parent
    script = f"""zmodload zsh/zpty; zpty shell PATH={prefix}/bin:/bin zsh -f
        zpty -w shell 'fpath+=({functions}); autoload compinit; compinit -uD; print rea${{:-dy}}'
        zpty -r shell seen '*ready*'
        zpty -wn shell $'emberline ag\\t--pyr\\t'
        zpty -r shell seen '*oscope*' && print -r -- $seen"""
    assert "oscope" in run("zsh", "-fc", script, timeout=30).stdout
