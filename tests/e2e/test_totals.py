"""Totals by key, periods and spans of `trace`, on programs whose calls are known."""

import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    IN_GUEST,
    PROGRAMS,
    SANITIZED,
    background,
    emberline,
    one_line,
    run,
    trace,
)

APP = PROGRAMS / "everyday"
WEIGH, GREET, START, DONE = (
    f"uprobe:{APP}[{name}]" for name in ["weigh", "greet", "query_start", "query_done"]
)


def by(rows, item, member="count"):
    """One member of each row, by one item of its key, which must tell the rows apart."""
    result = {row["key"][item]: row[member] for row in rows}
    assert len(result) == len(rows)
    return result


@pytest.mark.host
def test_counts_equal_those_of_strace():
    script = "ls -l /usr/bin >/dev/null; sort /etc/passwd >/dev/null; cat /nonexistent; true"
    strace = ["strace", "-fc", "-U", "name,calls", "-o", "strace"]
    # One run under both. With this filter, what strace itself calls has a program of its own.
    rows = trace("syscall:*", "--by", "program", command=[*strace, "sh", "-c", script])
    ours = Counter()
    for row in rows:
        if row["key"]["program"] != "strace":
            ours[row["probe"].removeprefix("syscall:")] += row["count"]
    found = re.findall(r"^(\w+) +(\d+)$", Path("strace").read_text(), re.M)
    expected = Counter({name: int(count) for name, count in found if name != "total"})
    # The first exec is made by strace's child, and strace counts only calls that return.
    expected["execve"] -= 1
    expected["exit_group"] = 4
    assert ours == expected and ours.total() > 1000
    assert rows.result.stderr.endswith("nothing lost\n")


@pytest.mark.guest
def test_threads_add_up_exactly_through_a_tiny_ring():
    threads, calls = (3, 300) if IN_GUEST else (8, 9000)
    rows = trace(
        *[
            WEIGH,
            "--by",
            "kind,comm",
            "--sum",
            "amount",
            "--histogram",
            "ret",
            "--ring-size",
            "16K",
        ],
        command=[APP, "threads", str(threads), str(calls)],
    )
    assert rows.result.stderr.endswith(f"{threads * calls} calls; nothing lost\n")
    assert [row["key"] for row in rows] == [{"comm": "weigher", "kind": n} for n in [1, 0, -1]]
    for row in rows:
        amounts = [i - 10 for i in range(calls) if i % 3 - 1 == row["key"]["kind"]] * threads
        assert (row["probe"], row["count"], row["sum"]) == (WEIGH, len(amounts), sum(amounts))
        counts = [sum(each["from"] <= n < each["to"] for n in amounts) for each in row["histogram"]]
        assert [each["count"] for each in row["histogram"]] == counts and sum(counts) == len(
            amounts
        )
    bounds = [each["from"] for each in rows[0]["histogram"]]
    assert bounds[:9] == [-8, -4, -2, -1, 0, 1, 2, 4, 8]


@pytest.mark.parametrize("step", [1, -1])
def test_specs_that_overlap_count_a_call_once(step):
    specs = [f"uprobe:{APP}[weig*]", WEIGH, WEIGH][::step]
    rows = trace(*specs, "--by", "kind", "--sum", "amount", command=[APP, "threads", "1", "3"])
    assert by(rows, "kind") == {-1: 1, 0: 1, 1: 1}
    assert by(rows, "kind", "sum") == {-1: -10, 0: -9, 1: -8}
    assert rows.result.stderr.endswith(" 3 calls; nothing lost\n")


def test_a_format_gives_an_amount_its_sign():
    (row,) = trace(
        WEIGH, "--sum", "kind/u", "--histogram", "amount/u", command=[APP, "threads", "1", "1"]
    )
    assert (row["key"], row["sum"]) == ({}, 2**32 - 1)
    assert row["histogram"] == [{"from": 2**63, "to": 2**64, "count": 1}]


@pytest.mark.guest
def test_strings_are_keys_to_their_last_byte():
    rows = trace(
        GREET, "--by", "name", "--max-keys", "210", command=[APP, "names"], program=SANITIZED
    )
    expected = {f"{n:07}": 1 for n in range(200)} | {"x" * 2999 + end: 100 for end in "ab"}
    expected |= {"ab": 200, "y" * 4096 + "...": 1, '\033[2J"\\xff': 1, "": 1, None: 2}
    assert by(rows, "name") == expected and rows.result.stderr.endswith("nothing lost\n")
    assert [row["cut"] for row in rows if "cut" in row] == [["name"]]
    text = emberline("trace", GREET, "--by", "name", "--", APP, "names").stdout
    assert re.search(rf'^ +200  {re.escape(GREET)} name="ab"$', text, re.M) and "\033" not in text


def test_keys_that_do_not_fit_are_counted():
    rows = trace(WEIGH, "--by", "kind", "--max-keys", "100", command=[APP, "keys", "250"])
    assert by(rows, "kind") == dict.fromkeys(range(100), 1)
    assert re.search(r"LOST 150 calls whose keys did not fit.*--max-keys", rows.result.stderr)


def test_keys_that_the_ring_had_no_room_for_are_counted():
    script = f"kill -STOP $PPID; {APP} keys 3000; kill -CONT $PPID"
    rows = trace(WEIGH, "--by", "kind", "--ring-size", "16K", command=["sh", "-c", script])
    missing = int(re.search(r"LOST.* (\d+) calls", rows.result.stderr)[1])
    assert missing and sum(row["count"] for row in rows) + missing == 3000


def test_processes_and_programs():
    # The kernel's own names for these two are the same.
    names = ["a-very-long-name-one", "a-very-long-name-two"]
    for name in names:
        shutil.copy("/bin/true", name)
    script = f"for i in $(seq 30); do ./{names[0]}; done; ./{names[1]}; (exit); exit"
    options = {"command": ["sh", "-c", script]}
    rows = trace("syscall:exit_group", "--by", "PROGRAM", "--max-keys", "8", **options)
    assert by(rows, "program") == {names[0]: 30, names[1]: 1, "sh": 2, "seq": 1}
    rows = trace("syscall:exit_group", "--by", " pid , tid", "--by", "comm", **options)
    assert len(by(rows, "pid")) == 34 and all(
        row["key"]["pid"] == row["key"]["tid"] for row in rows
    )
    assert Counter(row["key"]["comm"] for row in rows)[names[0][:15]] == 31


@pytest.mark.short
@pytest.mark.guest
def test_stacks():
    rows = trace(
        "syscall:write", "--by", "stack", "--sum", "ret", command=["sh", "-c", f"{APP}; {APP}"]
    )
    user_frames = [row["key"]["stack"][row["kernel_frames"] :] for row in rows]
    assert [frames[1] for frames in user_frames] == ["write_pages", "write_log"]
    assert [(row["count"], row["sum"]) for row in rows] == [(10, 40960), (60, 600)]
    assert all(frames[-1] == "_start" for frames in user_frames)


@pytest.mark.host
def test_a_known_stack_does_not_cross_the_ring():
    """Once its tables are loaded, the calls are counted while emberline is stopped."""
    script = (
        "import os, signal, time\n"
        "def first(): os.getpgid(0)\n"
        "def second(): os.getpgid(0)\n"
        "for count in [1] * 8 + [20000]:\n"
        "    if count > 1: os.kill(os.getppid(), signal.SIGSTOP)\n"
        "    for _ in range(count): first(); first(); second()\n"
        "    time.sleep(0.1)\n"
        "os.kill(os.getppid(), signal.SIGCONT)\n"
    )
    rows = trace("syscall:getpgid", "--by", "stack", command=["/usr/bin/python3", "-c", script])
    assert rows.result.stderr.splitlines()[0].endswith("60024 calls; nothing lost")
    for row, name, each in zip(rows, ["first", "second"], [2, 1], strict=False):
        assert name in row["key"]["stack"] and 20000 * each <= row["count"] <= 20008 * each


def test_calls_whose_stacks_are_lost_are_accounted_for():
    # The tables cannot be loaded at first, so each stack is copied, until the ring is full.
    script = f"kill -STOP $PPID; {APP} keys 3000; kill -CONT $PPID; sleep 0.5; {APP} keys 1"
    rows = trace(WEIGH, "--by", "stack", "--ring-size", "64K", command=["sh", "-c", script])
    assert any(row["key"]["stack"][-1] == "[incomplete: ring_full]" for row in rows)
    missing = re.search(r"LOST.* (\d+) calls ", rows.result.stderr)
    assert sum(row["count"] for row in rows) + (int(missing[1]) if missing else 0) == 3001


def test_calls_without_a_value_are_counted_apart():
    rows = trace(
        "syscall:clock_nanosleep",
        "--sum",
        "duration",
        command=[
            "sh",
            "-c",
            "sleep 0.05; timeout -s KILL 0.3 sleep 9; sleep 1 >&- 2>&- & sleep 0.3",
        ],
    )
    (row,) = rows
    assert (row["count"], row["unknown"]) == (4, 1) and row["sum"] > 0.35e9


def test_every_call_is_in_one_period_and_old_keys_give_way():
    arguments = [WEIGH, "--by", "kind", "--every", "100ms", "--max-keys", "20", "--", APP, "steps"]
    with background(SANITIZED, "trace", "--json", *arguments, stdin=subprocess.PIPE) as process:
        rows = []
        # The first ten keys are counted twice. Each ten are printed before the next are made.
        for first, pause in [(0, 0), (0, 1.5), (10, 1.5), (20, 0)]:
            print(first, file=process.stdin, flush=True)
            rows += [json.loads(process.stdout.readline()) for _ in range(10)]
            run("sleep", str(pause))
        rest, errors = process.communicate()
    assert not rest and errors.endswith("40 calls; nothing lost\n")
    assert [row["key"]["kind"] for row in rows] == [*range(10), *range(30)]
    assert all(row["count"] == 1 and row["start_ns"] < row["end_ns"] for row in rows)
    assert rows[9]["end_ns"] <= rows[10]["start_ns"]


def test_a_summary_in_periods():
    script = "sleep 0.3; until grep -q 'count.:1' log; do :; done; sleep 0.001"
    rows = trace(
        "syscall:clock_nanosleep", "--summary", "--every", "50ms", command=["sh", "-c", script]
    )
    first, second = [row for row in rows if row["count"]]
    assert first["max_ns"] == first["total_ns"] >= 0.3e9 and first["count"] == second["count"] == 1
    assert second["max_ns"] <= second["total_ns"]
    assert [row["start_ns"] for row in rows[1:]] == [row["end_ns"] for row in rows[:-1]]


@pytest.mark.guest
def test_between():
    calls = trace("--between", START, DONE, command=[APP, "spans"])
    assert {call["probe"] for call in calls} == {f"{START}..{DONE}"}
    assert [(call["values"], call.get("unfinished")) for call in calls] == [
        ({"text": "abandoned"}, "return_unseen"),
        ({"text": "shared"}, None),
        ({"text": "open"}, "still_open"),
    ]
    # Another thread passed the end long before.
    assert calls[1]["duration_ns"] >= 50e6


def test_a_span_that_another_start_cuts_short_says_so():
    result = emberline("trace", "--between", START, DONE, "--", APP, "spans")
    reason = "cut short by the thread's next start, as spans do not nest"
    assert f'text="abandoned"  # {reason}\n' in result.stdout
    assert f"(1 {reason}, " in result.stderr


@pytest.mark.guest
def test_a_span_does_not_wait_for_a_missing_page():
    """Its end is inside the call that starts it."""
    specs = ["syscall:openat:filename,flags", "tracepoint:kmem_cache_alloc"]
    calls = trace("--between", *specs, command=[PROGRAMS / "arguments-gcc-O2", "texts"])
    assert calls[-1]["values"] == {"filename": None, "flags": 0}
    assert not any("unfinished" in call for call in calls)


def test_between_with_filters_and_totals():
    rows = trace("--between", START, DONE, "--by", "text", "--sum", "duration", command=[APP])
    assert (
        by(rows, "text") == {"VACUUM": 1, "SELECT 1": 4}
        and by(rows, "text", "sum")["VACUUM"] >= 70e6
    )
    slow = trace("--between", f"{START}:text,stack", DONE, "--slower-than", "70ms", command=[APP])
    assert all(call["duration_ns"] >= 70e6 for call in slow)
    assert slow[-1]["values"] == {"text": "VACUUM"} and slow[-1]["stack"][:2] == [
        "query_start",
        "query",
    ]
    # A start that is filtered out still takes the place of the one before it.
    (call,) = trace(
        "--between", START, DONE, "--where", "text == abandoned", command=[APP, "spans"]
    )
    assert call["unfinished"] == "return_unseen"
    # The two may be of different kinds, or the same place.
    (row,) = trace("--between", "syscall:clock_nanosleep", DONE, "--summary", command=[APP])
    assert (row["count"], row["returned"], row["errors"]) == (5, 5, None) and row["max_ns"] >= 70e6
    (row,) = trace("--between", DONE, DONE, "--summary", command=[APP])
    assert (row["count"], row["returned"]) == (5, 4)


def test_a_loop_to_a_functions_entry_neither_begins_nor_ends_a_span():
    program = PROGRAMS / "arguments-gcc-O2"
    loops, after = (f"uprobe:{program}[{name}]" for name in ["last_node", "add_up"])
    (row,) = trace("--between", loops, after, "--summary", command=[program])
    assert (row["count"], row["returned"]) == (1, 1)
    (row,) = trace("--between", loops, loops, "--summary", command=[program])
    assert (row["count"], row["returned"]) == (1, 0)
    (row,) = trace("--between", "syscall:brk", loops, "--summary", command=[program])
    assert row["returned"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("syscall:read:fd --summary", "column 14: fd has no effect on totals"),
        ("syscall:read:fd,stack --by fd", "column 17: stack has no effect on totals"),
        ("syscall:read:fd/x --by fd", "fd has no effect on totals"),
        ("syscall:read --by fd,fd", "column 4: this is already in the key"),
        ("syscall:read --by pid --by pid", "this is already in the key"),
        ("syscall:read --by fd,", "column 4: expected"),
        ("syscall:read --by cuont", "there is no cuont in syscall:read"),
        ("syscall:read --by duration", "give it to --sum or --histogram"),
        ("syscall:read --by comm/x", "comm takes no format"),
        ("syscall:read --sum buf", "buf of syscall:read is no integer"),
        ("syscall:read --sum count/x", "/x has no effect"),
        ("syscall:read --sum count,fd", "is of one item"),
        ("syscall:read --sum count --sum fd", "--sum needs a single item"),
        ("syscall:read --histogram stack", "stack is not a number"),
        ("syscall:exit --histogram duration", "exit does not return"),
        ("syscall:read --where comm==python3", "-p, or count by it with trace --by comm"),
        ("syscall:read --where PID==1", "-p, or count by it with trace --by pid"),
        ("syscall:read --where duration>1ms", "keep the slow calls with --slower-than"),
        ("syscall:kill --where pid==x", "expected a number"),
        ("syscall:read --max-keys 9", "no effect without --by"),
        ("syscall:read --by fd --max-keys 99999999", "at most 16777216 keys"),
        ("syscall:read --summary --by fd", "--summary does not go with --by"),
        ("syscall:read --summary --sum count", "--summary does not go with"),
        ("syscall:read --summary --histogram count", "--summary does not go with"),
        ("--between syscall:read", "needs two specs"),
        ("--between syscall:read syscall:write:fd", "no effect at the end"),
        ("--between syscall:read syscall:write --by ret", "so it has no ret"),
    ],
)
def test_mistakes(arguments, message):
    assert message in one_line(
        run(SANITIZED, "trace", *arguments.split(), "--", "true", status=125)
    )


@pytest.mark.extremes
def test_threads_that_preempt_each_other_in_a_probe_add_up():
    """If they shared the program's stack, calls would go missing or the kernel would oops."""
    rows = trace(WEIGH, "--by", "kind", "--sum", "ret", command=[APP, "threads", "8", "3000"])
    # The threads also preempt each other as they exit, which can put a bound on lost events.
    assert re.search(
        r"24000 calls; (nothing lost|LOST \d+ events? at most \(.*\))\n$", rows.result.stderr
    )
    assert sum(row["sum"] for row in rows) == 8 * sum(range(-10, 2990))
