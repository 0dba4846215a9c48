"""The library's reader agrees with `report` and `export`."""

import errno
import lzma
import shutil
from collections import Counter
from pathlib import Path

import pytest
from embedding import build_with_sanitizers, shown
from harness import (
    EMBERLINE,
    NOBODY,
    PROGRAMS,
    ROOT,
    Recording,
    background,
    emberline,
    run,
    wait_until,
)
from saved import FOLDER, portable

FIXTURES = ROOT / "tests/fixtures"
SHAPES = PROGRAMS / "shapes-gcc"
SCRIPT = f"""{SHAPES} thread 150; {PROGRAMS}/names-gcc 100; sleep 0.2
    for i in 1 2 3; do /bin/true again; done; sh -c '/bin/false; {SHAPES} plain 100'; exit 0"""
PATH, PHASE, PROGRAM, SLOWEST, MOST_MEMORY, REPEATED, FAILURE, WAITING_CLIENT = range(8)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = ROOT / "tests/programs/show_recording.c"
    return build_with_sanitizers(source, tmp_path_factory.mktemp("reader"))


@pytest.fixture
def recording(saved):
    options = ["-e", "cpu-clock,page-faults", "--off-cpu"]
    return saved("sources", "sh", "-c", SCRIPT, options=options)


def folded(stacks, measure="count"):
    """As `export --format folded` writes them."""
    totals = Counter()
    for stack in stacks:
        names = [
            frame["function"]
            + ("_[i]" if frame["is_inlined"] else ["", "_[k]", "_[j]", ""][frame["kind"]])
            for frame in stack["frames"]
        ]
        if stack["outcome"] not in ("complete", "kernel_only"):
            names.append(f"[incomplete: {stack['outcome']}]")
        totals[";".join([stack["program"], *reversed(names)])] += stack[measure]
    return totals


def findings(result, kind, *keys):
    return [[each[key] for key in keys] for each in result["finding"] if each["kind"] == kind]


def columns(rows, *keys):
    return [[row[key] for key in keys] for row in rows]


def assert_findings_agree(result, report):
    assert [
        [id, start, start + length]
        for id, start, length in findings(result, PATH, "id", "start_ns", "duration_ns")
    ] == columns(report["critical_path"], "process_id", "start_ns", "end_ns")
    assert findings(
        result, PROGRAM, "program", "count", "duration_ns", "cpu_ns", "max_rss_bytes"
    ) == columns(report["top_programs"], "program", "runs", "wall_ns", "cpu_ns", "max_rss_bytes")
    assert findings(result, SLOWEST, "id", "duration_ns") == columns(
        report["slowest"], "process_id", "own_wall_ns"
    )
    assert findings(result, MOST_MEMORY, "id", "max_rss_bytes") == columns(
        report["most_memory"], "process_id", "max_rss_bytes"
    )
    for kind, name in [(PHASE, "phases"), (REPEATED, "repeated"), (FAILURE, "failures")]:
        assert findings(result, kind, "id", "count", "duration_ns") == columns(
            report[name], "process_id", "count", "wall_ns"
        )


def test_overview(program, recording):
    result, report = shown(program, recording.path), recording.report()
    assert result["recording"] == [
        {
            "level": ["whole", "slight", "serious"].index(report["verdict"]["level"]),
            "summary": report["verdict"]["summary"],
            "command": report["command"],
            "duration_ns": str(report["duration_ns"]),
            "samples": report["counters"]["samples.total"],
        }
    ]
    assert columns(result["source"], "name", "unit") == [
        ["cpu-clock", "nanoseconds"],
        ["page-faults", "count"],
        ["off-cpu", "nanoseconds"],
        ["wakers", "nanoseconds"],
    ]
    assert result["source"][0]["frequency"] == 999


def test_processes(program, recording):
    processes = shown(program, recording.path)["process"]
    assert [each["id"] for each in processes] == recording.column("SELECT id FROM processes")
    row = recording.process("/bin/false")
    assert processes[row["id"] - 1] == {
        **{
            key: row[key]
            for key in ["id", "parent_id", "pid", "start_ns", "end_ns", "max_rss_bytes"]
        },
        "program": "false",
        "label": "false",
        "path": "/bin/false",
        "directory": row["cwd"],
        "argv": ["/bin/false"],
        "cpu_ns": row["user_ns"] + row["system_ns"],
        "ending": "exit 1",
        "exit_code": 1,
        "signal": 0,
        "is_command": False,
    }


def test_findings(program, recording):
    result = shown(program, recording.path)
    assert_findings_agree(result, recording.report("-n", "1000"))
    assert findings(result, REPEATED, "program", "count") == [["true", 3]]
    assert findings(result, FAILURE, "program") == [["false"]]


@pytest.mark.unprivileged
@pytest.mark.parametrize("name", ["build", "crowded", "extremes", "hostile", "phases", "unsampled"])
def test_other_recordings(program, name):
    Path("other.ember").write_bytes(lzma.decompress(min(FOLDER.glob(f"{name}-*")).read_bytes()))
    result = shown(program, "other.ember", errors="replace")
    report = Recording("other.ember").report("-n", "100000")
    assert_findings_agree(result, report)
    assert folded(result["stack"]).total() == report["samples"]["total"]


def test_a_recording_that_is_still_being_made(program):
    with background(EMBERLINE, "record", "-o", "live.ember", "--", SHAPES, "plain", "60000"):
        wait_until(lambda: Recording("live.ember").has_committed("SELECT count(*) FROM samples"))
        result = shown(program, "live.ember")
    assert "still being made" in result["recording"][0]["summary"]
    assert [process["ending"] for process in result["process"]] == ["still running"]
    assert folded(result["stack"]).total() == result["recording"][0]["samples"] > 0


def test_a_command_that_only_waits_gets_advice(program, record):
    shutil.copy("/bin/sleep", "sccache")
    result = shown(program, record("./sccache", "0.5").path)
    assert findings(result, WAITING_CLIENT, "program", "advice") == [
        ["sccache", "-p $(pidof sccache)"]
    ]


@pytest.mark.parametrize("kind", ["all", "process", "subtree", "pid", "program", "thread", "time"])
def test_selection(program, recording, kind):
    last = recording.process(portable(str(SHAPES)), "plain", "100")
    wanted = {
        "all": {},
        "process": {"process": last["id"]},
        "subtree": {"subtree": last["parent_id"]},
        "pid": {"pid": last["pid"]},
        "program": {"program": "names-gcc"},
        "thread": {"thread": "main", "program": "shapes-gcc"},
        "time": {"from": last["start_ns"] // 1000 + 20_000, "to": last["end_ns"] // 1000 - 20_000},
    }[kind]
    words = [f"{key}={value}" for key, value in wanted.items()]
    options = [f"--{word}us" if kind == "time" else f"--{word}" for word in words]
    words = [f"{word}000" if kind == "time" else word for word in words]
    result = shown(program, recording.path, "process=1", "select", *words, "select")
    report = recording.report("-n", "1000", *options)
    assert not result["error"] and len(result["process"]) == report["processes"]["total"]
    assert folded(result["stack"]) == Counter(recording.stacks(*options, inlined=True))
    assert 20 < folded(result["stack"]).total() == report["samples"]["total"]
    assert_findings_agree(result, report)


@pytest.mark.parametrize(
    "metric, unit, scale",
    [
        ("page-faults", "count", 1),
        ("off-cpu", "nanoseconds", 1000),
        ("wakers", "nanoseconds", 1000),
    ],
)
def test_metric(program, recording, metric, unit, scale):
    stacks = shown(program, recording.path, f"metric={metric}", "select")["stack"]
    assert {(stack["event"], stack["unit"]) for stack in stacks} == {(metric, unit)}
    exported = recording.stacks("--metric", metric, inlined=True)
    assert folded(stacks, "weight") == Counter({key: n * scale for key, n in exported.items()})


def test_lines_and_inlined_calls_are_those_of_addr2line(program, record):
    stacks = shown(program, record(PROGRAMS / "names-gcc", "100").path)["stack"]
    frames = max(stacks, key=lambda stack: stack["count"] * stack["frames"][0]["is_inlined"])[
        "frames"
    ]
    leaf = [each for each in frames if each["file_offset"] == frames[0]["file_offset"]]
    assert [each["is_inlined"] for each in leaf] == [True] * (len(leaf) - 1) + [False]
    caller = frames[len(leaf)]
    assert len(leaf) > 1 and not leaf[0]["is_return"] and caller["is_return"] and caller["is_named"]
    for group in [leaf, [caller]]:
        address = hex(group[0]["file_offset"] - group[0]["is_return"])
        places = run("addr2line", "-ise", group[0]["path"], address).stdout.splitlines()
        ours = [f"{Path(each['source_file']).name}:{each['line']}" for each in group]
        assert ours == [place.split()[0] for place in places]
    assert leaf[0]["build_id"] in run("readelf", "-n", leaf[0]["path"]).stdout


def test_the_walk_can_be_stopped(program, recording):
    assert len(shown(program, recording.path, "stacks=2")["stack"]) == 2


@pytest.mark.parametrize(
    "word, code, text",
    [
        ("program=none", errno.ENOENT, "no process matches"),
        ("thread=none", errno.ENOENT, "no thread matches"),
        ("process=9999", errno.ENOENT, "#9999"),
        ("from=-1", errno.ERANGE, "negative"),
        (f"from={10**15}", errno.ERANGE, "past the end"),
        ("metric=cycles", errno.ENODATA, "page-faults"),
    ],
)
def test_a_selection_that_fails_leaves_the_earlier_one(program, recording, word, code, text):
    earlier = [recording.path, "program=shapes-gcc", "select"]
    result = shown(program, *earlier, word, "select")
    (error,) = result.pop("error")
    assert error["code"] == code and text in error["message"]
    assert result == shown(program, *earlier) and len(result["process"]) == 2


@pytest.mark.parametrize("contents", [None, b"", b"text", 5000])
def test_what_is_no_recording_is_refused(program, recording, contents):
    if contents is not None:
        is_cut = isinstance(contents, int)
        Path("bad").write_bytes(recording.path.read_bytes()[:contents] if is_cut else contents)
    (error,) = shown(program, "bad", status=1)["error"]
    assert "bad" in error["message"]


def test_an_old_recording_is_read_without_root(program, public_folder):
    for path in [
        program,
        ROOT / "build/sanitized/src/libemberline.so.0",
        FIXTURES / "version-1.ember",
    ]:
        shutil.copy(path, public_folder)
    user = {"user": NOBODY, "group": NOBODY, "env": {"LD_LIBRARY_PATH": public_folder}}
    result = shown(f"./{program.name}", "version-1.ember", **user)
    expected = Recording("version-1.ember").stacks(inlined=True)
    assert folded(result["stack"]) == Counter(expected) and expected.total() > 10
    assert columns(result["source"], "name")[0] == ["cpu-clock"]


def test_the_agents_folder(program):
    emberline("agent", "--dir", "kept", "--interval", "1s", "--", SHAPES, "plain", "1500")
    intervals = [Recording(path) for path in sorted(Path("kept").glob("*.ember"))]
    counts = [each.value("SELECT count(*) FROM samples") for each in intervals]
    assert len(counts) > 1
    assert folded(shown(program, "kept")["stack"]).total() == sum(counts)
    start = intervals[0].value("SELECT value FROM info WHERE key = 'start_unix_ns'")
    early = intervals[0].value("SELECT count(*) FROM samples WHERE time_ns < 5e8")
    assert folded(shown(program, "kept", f"until={start + 5 * 10**8}")["stack"]).total() == early
