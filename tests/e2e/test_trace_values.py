"""The values that uprobes read, from programs whose calls are known."""

import platform
import re
import shutil

import pytest
from harness import IS_ARM, PROGRAMS, SANITIZED, emberline, one_line, run, trace

pytestmark = pytest.mark.guest
BUILDS = [
    "gcc-O0",
    pytest.param("gcc-O2", marks=pytest.mark.short),
    "clang-O0",
    "clang-O2",
    *(["pac-O2"] if IS_ARM else []),
]
UPROBES_SLEEP = int(platform.release().split(".")[0]) >= 6
OPTIMISED = PROGRAMS / "arguments-gcc-O2"
FLAGS = {"low": 5, "negative": -7, "wide": 0xABCDEF0123, "is_set": True, "colour": "NEGATIVE"}
DEFAULTS = {
    "after_double": [
        {"scale": None, "count": 41, "ret": 42},
        {"scale": None, "count": 8, "ret": 9},
    ],
    "after_structs": [
        {
            "pair": {"first": -1, "second": 2},
            # arm64 passes a structure that is not all floats in integer registers.
            "mixed": {"weight": 0.5 if IS_ARM else None, "count": 3},
            "large": {"words": [4, 5, 6, 7, 8]},
            "last": 9,
            "ret": 13,
        }
    ],
    "many": [
        dict(
            a=65, b=-2, c=-3, d=-4, e=250, f=4000000000, g=-7, h=8, i=-9, j="tenth", ret=4000000298
        )
    ],
    "spilled": [dict(a=1, b=2, c=3, d=4, e=5, pair={"first": 6, "second": 7}, last=8, ret=36)],
    "make_large": [{"seed": 10, "ret": {"words": [10, 11, 12, 13, 14]}}],
    "make_pair": [{"seed": 7, "ret": {"first": -7, "second": 7000000000}}],
    "extremes": [
        dict(most=2**64 - 1, least=-(2**63), truth=True, colour="GREEN", flags=FLAGS, ret=2**64 - 1)
    ],
    "jumps_to_neighbour": [{"count": 4, "ret": 9}],
    "jumps_to_library": [{"digits": "1234", "ret": 1234}],
}
FIELDS = {
    "node.name": "head",
    "arg0.next.name": "tail",
    "node.next.next.name": None,
    "node.number": 0x01020304,
    "node.bytes[3]": 1,
    "node.x": -1,
    "node.flags.negative": -7,
    "node.flags.wide": 0xABCDEF0123,
    "node.flags.colour": "NEGATIVE",
    "node.flags": FLAGS,
    "node.tag": "full",
    "node.grid[1][2]": 6,
    "node.grid[1]": [4, 5, 6],
    "node.ratio": 0.1,
    "ret": "head",
    "ret[1]": ord("e"),
}


@pytest.mark.parametrize("build", BUILDS)
def test_exact_values(build):
    program = PROGRAMS / f"arguments-{build}"
    calls = trace(
        *[f"uprobe:{program}[{name}]" for name in [*DEFAULTS, "reshaped"]],
        f"uprobe:{program}[visit]:{','.join(FIELDS)},node.next[0],node.next,stack",
        f"uprobe:{program}[add_up]:arg0,arg1,arg2",
        f"uprobe:{program}[last_node]:node.name",
        command=[program],
        program=SANITIZED,
    )
    found = {name: calls.values(name) for name in DEFAULTS}
    if IS_ARM and build == "clang-O2" and not found["after_structs"][0]["mixed"]:
        # clang 14 describes it just as it does a parameter that callers need not pass.
        assert re.search("mixed of .* optimised out", calls.result.stderr)
        found["after_structs"][0]["mixed"] = DEFAULTS["after_structs"][0]["mixed"]
    assert found == DEFAULTS
    assert "scale of" in calls.result.stderr and "floating-point" in calls.result.stderr

    (visit,) = calls.of("visit")
    tail = visit["values"].pop("node.next[0]")
    assert (tail["name"], tail["next"], tail["number"], tail["y"]) == ("tail", "0x0", 9, 0)
    assert re.fullmatch("0x[0-9a-f]{8,}", visit["values"].pop("node.next"))
    assert visit["values"] == FIELDS
    assert visit["stack"][0] == "visit" and "main" in visit["stack"]
    assert visit["stack"][-1] == "_start"
    assert visit["phase"] == "exit" and visit["duration_ns"] > 0

    (variadic,) = calls.of("add_up")
    assert (variadic["phase"], variadic["values"]) == ("entry", {"arg0": 2, "arg1": 30, "arg2": 40})
    assert calls.values("last_node") == [{"node.name": "head"}]

    # What the optimiser has done away with is unknown, and never something else.
    truth = [
        {"unused": 111, "used": 222, "constant": 333, "ret": 222 * 12345},
        {"unused": 444, "used": 555, "constant": 333, "ret": 555 * 12345},
    ]
    if build.endswith("O2"):
        truth = [values | {"unused": None, "ret": None} for values in truth]
        assert re.search("unused of .*reshaped.* (optimised out|not kept)", calls.result.stderr)
    assert calls.values("reshaped") == truth


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.host)])
@pytest.mark.parametrize("level", ["O0", "O2"])
def test_cxx_names_and_classes(compiler, level):
    program = PROGRAMS / f"exceptions-{compiler}-{level}"
    calls = trace(
        f"uprobe:{program}[shop::Cart::add]:this.id,this.total,price,item.id,ret",
        f"uprobe:{program}[shop::Cart::operator[]]:arg1,ret",
        f"uprobe:{program}[shop::pin]",
        f"uprobe:{program}[_ZN4shop4passENS_6HandleEi]",
        command=[program],
    )
    assert [call["values"] for call in calls] == [
        {"this.id": 3, "this.total": 100, "price": 5, "item.id": None, "ret": 105},
        {"this.id": 3, "this.total": 105, "price": None, "item.id": 7, "ret": 119},
        {"arg1": 1, "ret": 120},
        {"first": 11, "second": 22, "ret": {"number": 33}},
        {"handle": {"number": 40}, "more": 2, "ret": {"number": 42}},
    ]
    assert calls[-1]["probe"] == f"uprobe:{program}[shop::pass]"


@pytest.mark.parametrize("build", BUILDS[::2])
def test_strings(build):
    program = PROGRAMS / f"arguments-{build}"
    calls = trace(
        f"uprobe:{program}[take_text]:text,ret", "syscall:openat:arg1", command=[program, "texts"]
    )
    assert [(call["values"]["text"], call.get("cut")) for call in calls.of("take_text")] == [
        (None, None),
        ("", None),
        ('quote" newline\n escape\033[0m invalid\\xff é', None),
        ("a" * 4096, None),
        ("b" * 4096 + "...", ["text"]),
        ("not resident" if UPROBES_SLEEP else None, None),
    ]
    assert calls.values("openat")[-1] == {"arg1": "/nonexistent/not-resident"}


def test_text_output_is_only_text():
    output = emberline(
        "trace",
        f"uprobe:{OPTIMISED}[take_text]:text,text/*,ret/x",
        "syscall:openat",
        *["--", OPTIMISED, "texts"],
    ).stdout
    assert r'text="quote\" newline\n escape\x1b[0m invalid\xff é" text/*=0x' in output
    assert 'bbb"... text/*' in output and "text=NULL text/*=0x0 ret=0x1" in output
    assert (
        'dfd=AT_FDCWD filename="/nonexistent/not-resident" flags=O_RDONLY' in output
        and "ret=-2 (ENOENT)" in output
    )
    assert "\033" not in output


def test_formats():
    spec = "extremes]:most/d,least/u,truth/d,colour/d,flags.negative/u,flags.low/x"
    (call,) = trace(f"uprobe:{OPTIMISED}[{spec}", command=[OPTIMISED])
    assert list(call["values"].values()) == [-1, 2**63, 1, 5, 25, 5]


def test_both_versions_of_a_symbol_are_reached(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAMS))
    calls = trace("uprobe:libversions[answer]", command=[PROGRAMS / "versions"])
    assert [(call["probe"], call["values"]) for call in calls] == [
        ("uprobe:libversions[answer@FIRST]", {"question": 1, "ret": 10}),
        ("uprobe:libversions[answer]", {"question": 2, "ret": 200}),
    ]
    refused = emberline("trace", "uprobe:libversions[picked]", "--", "true", status=125)
    assert "picked is an IFUNC" in one_line(refused)


def test_memcpy_is_the_implementation_that_callers_reach(monkeypatch, tmp_path):
    libc = re.search(r"/\S+/libc\.so\.6", run("cat", "/proc/self/maps").stdout)[0]
    shutil.copy(libc, tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{PROGRAMS}")
    calls = trace(
        f"uprobe:{tmp_path}/libc.so.6[memcpy]:arg2",
        f"uprobe:{tmp_path}/libc.so.6[__libc_start_main]:argc,argv[1]",
        command=[PROGRAMS / "versions", "word"],
    )
    assert {"arg2": 777} in calls.values("memcpy")
    assert "IFUNC" in calls.result.stderr
    assert calls.values("__libc_start_main") == [{"argc": 2, "argv[1]": "word"}]


@pytest.mark.host
def test_stripped_file_with_and_without_its_debug_file(monkeypatch, tmp_path):
    shutil.copy(OPTIMISED, "program")
    run("objcopy", "--only-keep-debug", "program", "program.debug")
    run("objcopy", "--strip-debug", "program", "untyped")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program")
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin")
    assert trace("uprobe:program[many]", command=["program"]).values("many") == DEFAULTS["many"]

    calls = trace("uprobe:untyped[many]:arg3,arg7,arg9/s,ret", command=["untyped"])
    assert calls.values("many") == [{"arg3": -4, "arg7": 8, "arg9": "tenth", "ret": 4000000298}]
    assert "no type information" in calls.result.stderr

    run("rm", "program.debug")
    assert "stripped" in one_line(
        emberline("trace", "uprobe:program[many]", "--", "true", status=125)
    )


@pytest.mark.host
@pytest.mark.parametrize("build", BUILDS)
def test_at_every_instruction_a_parameter_is_right_or_unknown(build):
    program = PROGRAMS / f"arguments-{build}"
    listing = run("objdump", "--disassemble=make_pair", "--no-show-raw-insn", program).stdout
    addresses = [int(each, 16) for each in re.findall(r"^ +([0-9a-f]+):\t", listing, re.MULTILINE)]
    offsets = [address - addresses[0] for address in addresses]
    calls = trace(*[f"uprobe:{program}[make_pair+{n}]:seed" for n in offsets], command=[program])
    seeds = [call["values"]["seed"] for call in calls]
    assert len(seeds) == len(offsets) and set(seeds) <= {7, None} and seeds.count(7) > 1

    inside = next(offset + 1 for offset in offsets if offset + 1 not in offsets)
    for offset, complaint in [(inside, "middle of an instruction"), (5000, "past the end")]:
        spec = f"uprobe:{program}[make_pair+{offset}]"
        assert complaint in one_line(emberline("trace", spec, "--", "true", status=125))
