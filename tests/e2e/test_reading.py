"""report, query, inspect and the exports, each checked with its real reader."""

import gzip
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import PROGRAMS, Recording, emberline, one_line, run
from saved import also_fresh

HOSTILE = "x</script><b>&;]]>'\"\x1b[31m\n"


@pytest.fixture
def hostile_recording(saved):
    program = os.fsdecode(b"./a;b\n\x1b[2J\xff")
    run("objcopy", f"--redefine-sym=middle={HOSTILE}", PROGRAMS / "shapes-gcc", program)
    return saved("hostile", program, "plain", "150")


def test_report_fits_a_screen_and_names_the_hot_spots(saved_build):
    text = emberline("report", saved_build.path).stdout
    assert len(text.splitlines()) <= 60
    assert re.search(r"Top programs.*\n(.*\n)?.*\bcc1\b", text)
    assert "Top functions" in text and "Top call paths" in text


def test_report_counts_self_and_total_through_recursion(saved):
    recording = saved("deep", PROGRAMS / "shapes-gcc", "deep", "200")
    stacks, report = recording.stacks(), recording.report()
    assert report["top_functions"][0] == {
        "function": "burn",
        "object": "shapes-gcc",
        "self": stacks.where(";burn$").total(),
        "total": stacks.where(";burn(;|$)").total(),
    }
    assert report["top_paths"][0]["calls"] == ["burn"] + ["descend"] * 4
    assert all(
        function["total"] <= stacks.total()
        for function in recording.report("-n", "999")["top_functions"]
    )


def test_recording_without_samples_explains_itself(saved):
    recording = saved("unsampled", "true", options=["-F", "1"])
    assert "No samples" in emberline("report", recording.path).stdout
    assert "nothing to draw" in emberline("export", recording.path, "-f", "svg").stdout
    assert recording.stacks() == {}


def test_go_tool_pprof_reads_the_export(saved_build, pprof):
    emberline("export", saved_build.path, "-o", "cpu.pb.gz")
    assert gzip.decompress(Path("cpu.pb.gz").read_bytes())
    top = pprof("-top", "-nodefraction=0", "-sample_index=samples", "cpu.pb.gz")
    stacks = saved_build.stacks(inlined=True)
    assert f"of {stacks.total()} total" in top
    row = re.search(r"^ *(\d+) .*% +(\d+) +[\d.]+% +_int_malloc$", top, re.MULTILINE)
    assert int(row[1]) == stacks.where(";_int_malloc$").total()
    assert int(row[2]) == stacks.where(";_int_malloc(;|$)").total()

    raw = pprof("-raw", "cpu.pb.gz")
    assert "PeriodType: cpu nanoseconds" in raw and "program:[cc1]" in raw and "malloc.c:" in raw
    assert saved_build.value("SELECT build_id FROM objects WHERE name = 'cc1'") in raw


@also_fresh
def test_hostile_names_stay_text(hostile_recording):
    path = hostile_recording.path
    for arguments in [
        ["report"],
        ["report", "--json"],
        ["export", "-f", "folded"],
        ["export", "-f", "svg"],
    ]:
        assert not re.search(r"[\x00-\x08\x0b-\x1f]", emberline(*arguments, path).stdout)
    assert "\x1b" not in emberline("query", path, "SELECT function FROM frames").stdout

    expected = r"a:b\x0a\x1b[2J\xff;_start;__libc_start_main;__libc_start_call_main;main;outer;"
    expected += r"""x</script><b>&:]]>'"\x1b[31m\x0a;inner;burn"""
    assert hostile_recording.stacks().most_common(1)[0][0] == expected

    picture = ElementTree.fromstring(emberline("export", path, "-f", "svg").stdout)
    assert len(picture.findall(".//{*}script")) == 1
    assert r"""x</script><b>&;]]>'"\x1b[31m\x0a""" in [
        text.text for text in picture.findall(".//{*}text")
    ]


def test_query(saved_plain):
    path = saved_plain.path
    sql = "SELECT 1 AS a, 2.5 AS b, 'é' AS c, NULL AS d, x'00ff' AS e, 7 AS a;\r\n"
    rows = json.loads(emberline("query", path, sql, "--json").stdout)
    assert rows == [{"a": 1, "b": 2.5, "c": "é", "d": None, "e": "00ff", "a:6": 7}]
    assert json.loads(emberline("query", "--json", path, "SELECT 1 WHERE 0").stdout) == []
    table = emberline("query", path, "select name, exit_code from processes").stdout
    assert table == "name        exit_code\nshapes-gcc  0\n"
    assert emberline("query", path, "SELECT 'é漢' AS a, 1 AS b").stdout == "a    b\né漢  1\n"


@pytest.mark.parametrize(
    "sql, message",
    [
        ("SELEKT", "syntax error"),
        ("SELECT * FROM absent", "sqlite_master"),
        (" \n", "empty"),
        ("DELETE FROM sample", "only read"),
        ("VACUUM INTO 'copy'", "only read"),
        ("ATTACH 'new' AS other", "only read"),
        ("SELECT 1; SELECT 2", "one SQL statement"),
    ],
)
def test_query_that_is_refused(saved_plain, sql, message):
    assert message in one_line(emberline("query", saved_plain.path, sql, status=1))
    assert os.listdir() == [saved_plain.path.name]


def test_export_chooses_its_format_and_spares_the_recording(saved_plain):
    shutil.copy(saved_plain.path, "emberline.ember")
    emberline("export", "-o", "PICTURE.SVG")
    assert Path("PICTURE.SVG").read_text() == emberline("export", "--format", "SVG").stdout
    assert "--format" in one_line(emberline("export", "-o", "what.bin", status=2))
    assert "itself" in one_line(
        emberline("export", "-f", "svg", "-o", "./emberline.ember", status=1)
    )
    assert "No space" in one_line(emberline("export", "-f", "svg", "-o", "/dev/full", status=1))
    assert Recording("emberline.ember").report()["finished"]


@pytest.mark.unprivileged
def test_inspect():
    program = PROGRAMS / "shapes-gcc"
    text = emberline("inspect", program).stdout
    assert re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1] in text
    assert "from .symtab" in text and "DWARF in the file" in text and "code segment" in text
    start = int(re.search(r"(\w+) T _start", run("nm", program).stdout)[1], 16)
    assert re.search(rf"{start:#x}  root\n", text)
    assert re.search(r"cfa=rsp\+262\d\d\d ra=\[cfa-8\]", text)


@pytest.mark.parametrize("size", [0, 3, 40, 100, 5000, -100])
@pytest.mark.unprivileged
def test_inspect_truncated_file(size):
    Path("cut").write_bytes((PROGRAMS / "shapes-gcc").read_bytes()[:size])
    assert "truncated" in one_line(emberline("inspect", "cut", status=1))


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["frobnicate"], 2, "no command"),
        (["report", "--frobnicate"], 2, "no option --frobnicate"),
        (["report", "a", "b"], 2, "did not expect 'b'"),
        (["export", "--format", "png"], 2, "folded|svg|pprof"),
        (["inspect"], 2, "BINARY"),
        (["inspect", "/etc/passwd"], 1, "not an ELF file"),
        (["record"], 125, "say what to record"),
        (["record", "-F"], 125, "needs a value"),
        (["record", "-F", "0", "true"], 125, "whole number"),
        (["record", "-d", "soon", "true"], 125, "500ms"),
        (["record", "-o", "/dev/null", "true"], 125, "regular file"),
        (["record", "-o", "no/such/folder", "true"], 125, "No such file"),
    ],
)
def test_mistakes_get_one_line(arguments, status, message):
    assert message in one_line(emberline(*arguments, status=status))


@pytest.mark.parametrize("options", [[], ["--markdown"]], ids=["text", "markdown"])
def test_long_names_keep_their_method(saved_methods, options):
    report = emberline("report", saved_methods.path, *options).stdout
    assert re.search(r"%[ |`]+…(department\.)+Cart\.total\b", report)
    assert options or re.search(r"Cart\.total < …[\w.]+Shop\.checkout < middle", report)
