"""System calls, filters, summaries, lists and errors of `trace`, and probes in a recording."""

import errno
import json
import os
import re
import shutil
from random import Random

import pytest
from harness import (
    EMBERLINE,
    IS_ARM,
    NOBODY,
    PROGRAMS,
    SANITIZED,
    WORKLOADS,
    emberline,
    one_line,
    run,
    trace,
)

PROGRAM = PROGRAMS / "arguments-gcc-O2"
NAP = f"uprobe:{PROGRAM}[nap]"


def test_openat_equals_strace_in_a_build():
    run(WORKLOADS / "make-project", "project", "4")
    # One run under both, so that even the names of temporary files agree.
    strace = ["strace", "-ff", "-o", "strace", "-s", "4096", "-e", "trace=openat"]
    calls = trace("syscall:openat:filename,ret", command=[*strace, "make", "-C", "project", "-j2"])
    compared = 0
    for log in [name for name in os.listdir() if name.startswith("strace.")]:
        with open(log) as lines:
            found = re.findall(r'^openat\(\w+, "(.*)", .*\) += (-?\d+) ?(\w*)', lines.read(), re.M)
        expected = [
            (path, -getattr(errno, error) if error else int(fd)) for path, fd, error in found
        ]
        own = [call["values"] for call in calls if call["tid"] == int(log.split(".")[1])]
        assert [(each["filename"], each["ret"]) for each in own] == expected
        compared += len(expected)
    assert compared > 300 and calls.result.stderr.endswith("nothing lost\n")


@pytest.mark.short
def test_system_calls_have_their_parameters():
    with open("data", "wb") as data:
        data.write(b"nul\0and more")
    calls = trace(
        "syscall:read:buf,count,ret",
        "syscall:write",
        "syscall:*stat*:statbuf.st_size",
        "syscall:execve:argv[1],ret",
        "syscall:exit_group",
        command=[
            "sh",
            "-c",
            "dd if=data of=copy bs=5 count=1 status=none; test -s data; test -s none; exit 3",
        ],
        status=3,
    )
    assert {"buf": "nul\\x00a", "count": 5, "ret": 5} in calls.values("read")
    assert calls.values("write") == [{"fd": 1, "buf": "nul\\x00a", "count": 5, "ret": 5}]
    sizes = [call["values"] for call in calls if "stat" in call["probe"]]
    assert sizes[-2:] == [{"statbuf.st_size": 12}, {"statbuf.st_size": None}]
    assert calls.values("execve") == [{"argv[1]": "if=data", "ret": 0}]
    assert calls.values("exit_group") == [{"error_code": 0}, {"error_code": 3}]
    assert [call["comm"] for call in calls.of("exit_group")] == ["dd", "sh"]
    assert list(calls[0])[:7] == ["probe", "phase", "time_ns", "pid", "tid", "comm", "values"]


def test_every_system_call_in_the_table_can_be_read():
    listing = emberline("trace", "--list", "syscall:").stdout.splitlines()
    numbers = run("gcc", "-dM", "-E", "-", input="#include <sys/syscall.h>").stdout
    for name in ["read", "openat", "clone3", "mmap", "statx"]:
        # arm64's headers give some numbers through a second name.
        number = re.search(rf"#define __NR(3264)?_{name} (\d+)", numbers)[2]
        assert (
            emberline("trace", "--list", f"syscall:{number}").stdout.split()[0] == f"syscall:{name}"
        )
    assert len(listing) > 300
    assert "syscall:close (unsigned int fd) -> long" in listing

    calls = trace("syscall:*", command=["ls", "-l", "/"], program=SANITIZED)
    counts = run("strace", "-o", "/dev/stdout", "sh", "-c", "exec ls -l / >/dev/null").stdout
    assert {call["probe"][len("syscall:") :] for call in calls} - {"ioctl"} <= set(
        re.findall(r"^(\w+)\(", counts, re.M)
    )
    assert {"syscall:openat", "syscall:write"} <= {call["probe"] for call in calls}
    assert calls.result.stderr == f"emberline: {len(calls)} calls; nothing lost\n"


@pytest.mark.guest
def test_32_bit_call_is_not_taken_for_another():
    calls = trace("syscall:writev:fd/d", command=[PROGRAM, "32"])
    assert calls.values("writev") == [{"fd": -77}]
    if not IS_ARM:
        assert calls.result.stdout == "1\n" and "1 32-bit" in calls.result.stderr


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["ret < 0"], [1, 3]),
        (["ret>=2"], [2, 4]),
        (["milliseconds != 3", "arg0 > 0x1"], [2, 4]),
        (["ret <= -1 && milliseconds == 3"], [3]),
        (["ret/u > 100"], [1, 3]),
        (["arg0 & 2"], [2, 3]),
    ],
)
def test_conditions_on_numbers(conditions, expected):
    options = [word for each in conditions for word in ["--where", each]]
    calls = trace(f"{NAP}:arg0", *options, command=[PROGRAM, "naps", *"01234"])
    assert [call["values"]["arg0"] for call in calls] == expected


@pytest.mark.parametrize(
    ("spec", "condition", "expected"),
    [
        pytest.param(
            "syscall:openat:arg1", "filename ~ /non*not-r?s*t", ["/nonex"], marks=pytest.mark.guest
        ),
        ("syscall:openat:arg1", "ret == ENOENT && filename !~ '*.so*'", ["/nonex"]),
        ("take_text", "text == 'not resident'", ["not re"]),
        ("take_text", 'text == ""', [""]),
        ("take_text", "text == not", []),
        ("take_text", "text == NULL", [None]),
        ("take_text", "text ~ *a", ["aaaaaa"]),
        ("take_text", "text ~ *b", []),
        ("take_text", "text ~ 'bb*'", ["bbbbbb"]),
        ("take_text", r"text ~ '*e\n*'", ['quote"']),
        ("take_text", "text !~ '*t*' && text != ''", ["aaaaaa", "bbbbbb"]),
    ],
)
def test_conditions_on_strings(spec, condition, expected):
    spec = spec if ":" in spec else f"uprobe:{PROGRAM}[{spec}]:text,ret"
    calls = trace(spec, "--where", condition, command=[PROGRAM, "texts"])
    texts = [next(iter(call["values"].values())) for call in calls]
    assert [text and text[:6] for text in texts] == expected


def test_conditions_on_fields_and_enums():
    for condition, count in [
        ("node.tag == full", 1),
        ("node.flags.colour == NEGATIVE", 1),
        ("node.flags.negative > -7", 0),
    ]:
        calls = trace(f"uprobe:{PROGRAM}[visit]", "-w", condition, command=[PROGRAM])
        assert len(calls) == count
    # A glob keeps the functions that have the item.
    calls = trace(f"uprobe:{PROGRAM}[*]:seed", "-w", "seed < 10", command=[PROGRAM])
    assert [call["values"] for call in calls] == [{"seed": 7}]


def test_slower_than():
    calls = trace(NAP, "--slower-than", "300ms", command=[PROGRAM, "naps", "0", "400", "2"])
    assert calls.values("nap") == [{"milliseconds": 400, "ret": 400}]
    assert calls[0]["duration_ns"] >= 400e6


@pytest.mark.guest
def test_summary():
    script = f"{PROGRAM} syscalls 1000; {PROGRAM} naps 70 71 1"
    naps, calls = sorted(
        trace("--summary", "syscall:getpgid", NAP, command=["sh", "-c", script]),
        key=lambda row: row["count"],
    )
    assert (calls["probe"], calls["count"], calls["errors"]) == ("syscall:getpgid", 1000, 500)
    assert sum(bucket["count"] for bucket in calls["histogram"]) == 1000
    assert (naps["count"], naps["errors"]) == (3, 2) and naps["total_ns"] >= 142e6
    assert naps["histogram"][-1]["from_ns"] <= naps["max_ns"] < naps["histogram"][-1]["to_ns"]
    assert sum(bucket["count"] for bucket in naps["histogram"] if bucket["to_ns"] > 70e6) >= 2


def test_summary_as_text():
    text = emberline(
        "trace", "--summary", "syscall:getpgid", "--", PROGRAM, "syscalls", "2000"
    ).stdout
    assert re.search(r"^ +2,000 +1,000 .* syscall:getpgid$", text, re.M)
    assert re.search(r"^ +\S+ [nu]s to \S+ [nu]s +[\d,]+  #{40}$", text, re.M)


def test_with_a_tiny_ring_printed_plus_lost_is_the_true_count():
    calls = trace("syscall:getpgid", "--ring-size", "4K", command=[PROGRAM, "syscalls", "50000"])
    lost = int(re.search(r"LOST.* (\d+) calls", calls.result.stderr)[1])
    assert lost and len(calls) + lost == 50000


def test_only_the_scope_is_traced(cgroup):
    script = f"echo $$ > {cgroup}/inner/cgroup.procs; exec {PROGRAM} syscalls 4"
    outsider = f"{PROGRAM} syscalls 7; sh -c '{script}'"
    command = f"{EMBERLINE} trace --json -o log syscall:getpgid --cgroup {cgroup} 2>errors &"
    wait = "until grep -q Ctrl-C errors; do sleep 0.05; done"
    run("bash", "-c", f"touch errors; {command} {wait}; {outsider}; kill $!; wait")
    with open("log") as log:
        assert [json.loads(line)["values"]["pid"] for line in log] == [0, -1, 0, -1]


def test_list():
    lines = emberline("trace", "--list", f"uprobe:{PROGRAM}").stdout.splitlines()
    assert f"uprobe:{PROGRAM}[after_double] (double scale, int count) -> int" in lines
    assert f"uprobe:{PROGRAM}[add_up] (int count, ...) -> int" in lines
    assert f"uprobe:{PROGRAM}[_start] (no type information)" in lines
    both = emberline("trace", "--list", "--json", "*fsync").stdout.splitlines()
    signatures = {row["probe"]: row["signature"] for row in map(json.loads, both)}
    assert signatures["syscall:fsync"] == "(unsigned int fd) -> long"
    assert signatures["kprobe:vfs_fsync"] == "(struct file *file, int datasync) -> int"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["syscall:openat:arg1..x"], "column 21: expected the name of a field"),
        (["syscall:opnat"], "column 9: the kernel has no system call opnat; did you mean openat"),
        (["kprobe:vfs_raed"], "did you mean vfs_read"),
        (["kprobe:vfs_read:file.f_inod"], "struct file has no field f_inod; did you mean f_inode"),
        (["syscall:openat:Filename"], "did you mean filename"),
        (["syscall:close:arg1"], "there is no arg1 in syscall:close(unsigned int fd)"),
        (["syscall:close:fd.x"], "unsigned int has no fields"),
        (["syscall:close:fd/s"], "/s does not suit it"),
        (["syscall:*:nonsense"], "there is no nonsense"),
        (["kprobe:*"], "there can be 2048 probes in all"),
        (["kprobe:bpf_map_lookup_elem"], "is used by probes themselves"),
        (["syscall:read"] * 5, "more than 4 specs"),
        ([f"uprobe:{PROGRAM}[fibonaci]"], "did you mean fibonacci?"),
        ([f"uprobe:{PROGRAM}[only_inlined]"], "inlined into all its callers"),
        ([f"uprobe:{PROGRAM}[visit]:node.grid[2]"], "has no item 2"),
        ([f"uprobe:{PROGRAM}[visit]:node.qqq"], "it has name, next"),
        (["uprobe:no-such-thing[f]"], "neither a program on PATH nor a library"),
        ([f"uprobe:{__file__}[f]"], "give a whole executable"),
        (["syscall:close", "-w", "fd == -1"], "never negative; add /d"),
        (["syscall:openat", "-w", "filename < 3"], "a string can be compared with"),
        (["syscall:openat", "-w", "ret <"], "column 6: expected a number"),
        ([f"uprobe:{PROGRAM}[extremes]", "-w", "colour == GREN"], "did you mean GREEN"),
        ([f"uprobe:{PROGRAM}[after_double]", "-w", "scale > 1"], "only integers"),
        (["syscall:exit_group", "--slower-than", "1ms"], "does not return"),
        ([], "give a spec"),
    ],
)
def test_errors_come_before_anything_is_started(arguments, complaint):
    result = run(SANITIZED, "trace", "-o", "log", *arguments, "--", "touch", "started", status=125)
    assert complaint in one_line(result)
    assert not os.listdir()


def test_kprobe_works_or_says_what_the_kernel_lacks():
    result = emberline("trace", "kprobe:vfs_read:count", "--", "cat", __file__, status=None)
    if result.returncode:
        assert "this kernel has no kprobes" in one_line(result)
    else:
        assert "kprobe:vfs_read count=" in result.stdout


@pytest.mark.guest
def test_lbr_is_taken_or_refused():
    result = emberline("trace", "--json", f"{NAP}:lbr", "--", PROGRAM, "naps", "1", status=None)
    if result.returncode:
        assert "no branch records" in one_line(result)
        pytest.skip("this processor has no branch records")
    assert {"from": "main", "to": "nap"} in json.loads(result.stdout)["lbr"]


def test_snapshot_that_the_kernel_cannot_take_is_counted():
    pretence = os.environ | {"LD_PRELOAD": PROGRAMS / "modest_pmu.so", "PRETEND_BRANCHES": "1"}
    calls = trace(f"{NAP}:lbr", command=[PROGRAM, "naps", "1"], env=pretence)
    assert calls[0]["lbr"] == [] and "LOST 1 set of branch records" in calls.result.stderr


@pytest.mark.parametrize(("spec", "levels"), [(NAP, "user"), ("syscall:exit_group", "user kernel")])
def test_a_uprobe_asks_only_for_user_branches(spec, levels):
    pretence = {
        "LD_PRELOAD": PROGRAMS / "modest_pmu.so",
        "PRETEND_BRANCHES": "1",
        "TELL_BRANCHES": "1",
    }
    calls = trace(f"{spec}:lbr", command=[PROGRAM, "naps", "1"], env=os.environ | pretence)
    assert f"branches: {levels}" in calls.result.stderr.splitlines()


def test_probes_are_refused_under_file_capabilities(public_folder):
    run("setcap", "cap_bpf,cap_perfmon,cap_sys_ptrace=ep", "emberline")
    result = run("./emberline", "trace", "syscall:read", "--", "true", user=NOBODY, status=125)
    assert "file capabilities" in one_line(result)


def test_damaged_debug_information_is_survived():
    sections = run("readelf", "-SW", PROGRAM).stdout
    start, size = (
        int(n, 16) for n in re.search(r"debug_info +\w+ +\w+ (\w+) (\w+)", sections).groups()
    )
    random = Random(5)
    statuses = set()
    for _ in range(25):
        data = bytearray(PROGRAM.read_bytes())
        for _ in range(12):
            data[start + random.randrange(size)] = random.randrange(256)
        shutil.copy(PROGRAM, "damaged")
        with open("damaged", "wb") as out:
            out.write(data)
        result = run(
            SANITIZED,
            "trace",
            "uprobe:./damaged[*]",
            "--",
            "./damaged",
            status=None,
            errors="replace",
        )
        assert result.returncode in (0, 125) and "Sanitizer" not in result.stderr, result.stderr
        statuses.add(result.returncode)
    assert 0 in statuses


@pytest.mark.guest
def test_recording_has_calls_beside_samples(record):
    script = f"{PROGRAM} stack; {PROGRAMS}/shapes-gcc plain 100; {PROGRAM} naps 3 4"
    probes = ["--probe", f"uprobe:{PROGRAM}[inner]:depth,stack", "--probe", NAP]
    recording = record("sh", "-c", script, options=probes)
    rows = recording.rows(
        "SELECT e.*, p.start_ns < e.start_ns AND time_ns < p.end_ns AS is_inside"
        " FROM probe_events e JOIN processes p ON p.id = process_id"
    )
    assert [(row["phase"], json.loads(row["items"])) for row in rows] == [
        ("entry", {"depth": 2}),
        ("exit", {"milliseconds": 3, "ret": -3}),
        ("exit", {"milliseconds": 4, "ret": 4}),
    ]
    assert all(row["is_inside"] for row in rows) and rows[1]["duration_ns"] >= 3e6
    frames = recording.rows(
        "SELECT function, file FROM stack_frames JOIN frames ON id = frame_id"
        " WHERE stack_id = ? ORDER BY depth",
        rows[0]["stack_id"],
    )
    assert [frame["function"] for frame in frames[:4]] == ["inner", "middle", "outer", "main"]
    assert frames[1]["file"].endswith("arguments.c") and rows[0]["outcome"] == "complete"
    assert recording.column("SELECT signature FROM probes")[1] == "(int milliseconds) -> int"

    report = recording.report()
    assert [(row["probe"], row["count"]) for row in report["probes"]][0] == (NAP, 2)
    assert report["samples"]["total"] == recording.value("SELECT count(*) FROM samples")
    assert recording.counters()["calls.total"] == 3 and "3 calls" in recording.result.stderr
    assert re.search(r"Probes.*\n +2 .*\[nap\]", emberline("report", recording.path).stdout)
    recording.stacks().where("burn").assert_all(";main;outer;middle;inner;burn")


def test_recording_has_only_the_calls_that_a_condition_keeps(record):
    recording = record(PROGRAM, "naps", "3", "4", options=["--probe", NAP, "--where", "ret > 0"])
    (items,) = recording.column("SELECT items FROM probe_events")
    assert json.loads(items) == {"milliseconds": 4, "ret": 4}


def test_an_exec_returns_although_the_kernel_changes_its_number():
    script = f"""import os
os.spawnl(os.P_WAIT, "{PROGRAMS}/thirty-two", "thirty-two")
os.execve(os.open("/bin/true", os.O_RDONLY), ["true"], {{}})"""
    calls = trace("syscall:execve*:ret", command=["/usr/bin/python3", "-c", script])
    assert calls.values("execve") == calls.values("execveat") == [{"ret": 0}]
