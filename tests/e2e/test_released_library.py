"""A program that was built against libemberline 0.1 runs with today's shared library."""

import errno
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, Recording, Stacks, run

RELEASE = ROOT / "tests/fixtures/release-0.1"
LIBRARY = ROOT / "build/src"
SONAME = "libemberline.so.0"
SHAPES = PROGRAMS / "shapes-gcc"
SCRIPT = f"{SHAPES} thread 300; printf x >/proc/$$/comm; /none; exit 7"


@pytest.fixture(scope="module")
def declarations():
    """What the released header declares, as clang parses it."""
    dump = run("clang", "-fsyntax-only", "-Xclang", "-ast-dump=json", RELEASE / "emberline.h")
    nodes = json.loads(dump.stdout)["inner"]
    return [node for node in nodes if node.get("name", "").startswith("ember_")]


@pytest.fixture(scope="module")
def functions(declarations):
    return {node["name"] for node in declarations if node["kind"] == "FunctionDecl"}


@pytest.fixture(scope="module")
def program(tmp_path_factory, functions):
    """It is linked with an empty stand-in for the release, and so asks for that release's soname
    and symbol versions."""
    folder = tmp_path_factory.mktemp("released")
    stand_in = folder / "libemberline.so"
    names = [f"-Wl,-soname,{SONAME}", f"-Wl,--version-script={RELEASE}/libemberline.map"]
    stubs = "".join(f"void {name}(void) {{}}\n" for name in functions)
    run("gcc", "-shared", "-fPIC", *names, "-xc", "-", "-o", stand_in, input=stubs)
    source = ROOT / "tests/programs/released.c"
    flags = ["-Wall", "-Wextra", "-Werror", "-Wl,-z,now", f"-Wl,-rpath,{LIBRARY}"]
    run("gcc", *flags, "-I", RELEASE, source, stand_in, "-o", folder / "released")
    return folder / "released"


def lines_by_kind(*command, **options):
    lines = defaultdict(list)
    for line in run(*command, **options).stdout.splitlines():
        kind, rest = line.split(" ", 1)
        lines[kind].append(rest)
    return lines


def counters(lines):
    return {name: int(value) for name, value in map(str.split, lines["counter"])}


def test_the_program_asks_for_every_released_function_by_its_version(program, functions):
    wanted = re.findall(r" U (ember_\S+)", run("nm", "-D", program).stdout)
    assert sorted(wanted) == sorted(f"{name}@EMBERLINE_0.1" for name in functions)
    assert f"{SONAME} => {LIBRARY / SONAME} " in run("ldd", program).stdout


def test_soname_and_versions_are_kept(functions):
    assert f"soname: [{SONAME}]" in run("readelf", "-d", LIBRARY / SONAME).stdout
    listing = run("nm", "-D", "--defined-only", LIBRARY / SONAME).stdout
    assert set(re.findall(r"(\w+)@@EMBERLINE_0\.1$", listing, re.MULTILINE)) == functions


def test_members_constants_and_types_are_kept(declarations):
    numbers, types = [], []
    for node in declarations:
        name = node["name"]
        for inner in node.get("inner", []):
            if inner["kind"] == "FieldDecl":
                member = f"((struct {name} *)0)->{inner['name']}"
                numbers += [f"offsetof(struct {name}, {inner['name']})", f"sizeof({member})"]
                types.append((member, inner["type"]["qualType"]))
            elif inner["kind"] == "EnumConstantDecl":
                numbers.append(inner["name"])
        if "type" in node:
            types.append((name, node["type"]["qualType"]))
    assert "offsetof(struct ember_call, values)" in numbers and "EMBER_EVENT_EXIT" in numbers

    numbers += [f"__builtin_types_compatible_p(__typeof__({a}), {b})" for a, b in types]
    body = "".join(f'printf("%s = %ld\\n", "{each}", (long){each});\n' for each in numbers)
    Path("layout.c").write_text(
        f"#include <emberline.h>\n#include <stdio.h>\nint main(void) {{\n{body}}}\n"
    )

    def layout(folder):
        run("gcc", "-I", folder, "layout.c", "-o", "layout")
        return run("./layout").stdout.splitlines()

    assert layout(ROOT / "include") == layout(RELEASE)


def test_recorder(program):
    lines = lines_by_kind(program, "record", "sh", "-c", SCRIPT)
    assert re.fullmatch(r"\d+\.\d+\.\d+", *lines["version"])
    assert any(line.endswith(f" {SHAPES}") for line in lines["progress"])

    recording = Recording("released.ember")
    folded = [line.rsplit(" ", 1) for line in Path("released.folded").read_text().splitlines()]
    stacks = Stacks({stack: int(count) for stack, count in folded})
    assert stacks == recording.stacks(inlined=True)
    assert stacks.where(r"^shapes-gcc;.*;burn").total() > 100
    assert counters(lines)["samples.total"] == stacks.total()
    assert recording.value("SELECT value FROM info WHERE key = 'frequency'") == 500
    assert recording.process("sh", "-c", SCRIPT)["exit_code"] == 7
    calls = recording.column("SELECT items FROM probe_events")
    assert list(map(json.loads, calls)) == [{"arg0": 127}, {"arg0": 7}]


def test_capture(program):
    lines = lines_by_kind(program, "capture", "sh", "-c", SCRIPT)
    burning = r"shapes-gcc 2000000 complete .*@libc\.so\.6/0;.*;burn@shapes-gcc/0;"
    assert sum(bool(re.fullmatch(burning, line)) for line in lines["sample"]) > 100
    assert counters(lines)["samples.total"] == len(lines["sample"])
    waits = [line.split() for line in lines["wait"] if line.startswith("sh ")]
    assert any(int(wait[1]) > 250e6 and "@[kernel]/1;" in wait[3] for wait in waits)
    assert [line.split()[:4] for line in lines["call"]] == [
        ["syscall:exit_group", f'{{"arg0":{status}}}', "-1", "complete"] for status in (127, 7)
    ]

    # The shell renamed itself, which is a kind of event that the release did not have.
    events = defaultdict(list)
    for line in lines["event"]:
        kind, *fields = line.split()
        events[int(kind)].append(fields)
    assert sorted(events) == [1, 2, 3, 4, 5, 6] and counters(lines)["events.rename"] >= 1
    shapes = ["2", "1", "1", "shapes-gcc"]
    assert events[2][1][:6] == [*shapes, str(SHAPES), str(Path.cwd())]
    assert events[2][1][11:] == [str(SHAPES), "thread", "300"]
    assert (events[3][-1][4], int(events[3][-1][6])) == ("/none", errno.ENOENT)
    assert events[4][0][:4] == shapes and int(events[4][-1][7]) == 7 << 8
    duration_ns, cpu_ns, max_rss_bytes = map(int, events[4][0][8:])
    assert duration_ns > 250e6 and cpu_ns > 250e6 and max_rss_bytes > 100e3


@pytest.mark.parametrize("mode", ["record", "capture"])
def test_error(program, mode):
    (error,) = lines_by_kind(program, mode, "/none", status=1)["error"]
    assert error.startswith(f"{errno.ENOENT} ") and "/none" in error
