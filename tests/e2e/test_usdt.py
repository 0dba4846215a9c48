"""usdt: probes, as each compiler writes them."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    IN_GUEST,
    IS_ARM,
    PROGRAMS,
    SANITIZED,
    Recording,
    background,
    emberline,
    one_line,
    run,
    trace,
    wait_until,
)

BUILDS = ["gcc-O2", "gcc-O0", "clang-O2", "no-pie"] + ([] if IS_ARM else ["intel"])


def copy(build="gcc-O2"):
    return shutil.copy(PROGRAMS / f"marked-{build}", "./shop")


def arguments(calls, name):
    return [list(call["values"].values()) for call in calls if call["probe"].endswith(f":{name}]")]


def listed(pattern):
    lines = emberline("trace", "--list", "--json", pattern).stdout.splitlines()
    return {entry["symbol"]: entry for entry in map(json.loads, lines)}


@pytest.mark.guest
@pytest.mark.parametrize("build", BUILDS)
def test_every_form_of_argument(build):
    calls = trace("usdt:./shop[*]", command=[copy(build)])
    assert arguments(calls, "sizes") == [[-1, 255, -1, 65535, -1, 2**32 - 1, -1, 2**64 - 1]]
    assert arguments(calls, "places") == [[-7, 12, 22, 21, -4, 77]]
    assert arguments(calls, "wide") == ([] if "O0" in build else [[f"{3 << 64:#034x}"]])
    assert arguments(calls, "constants") == [[-5, 0, 2**64 - 1, 200]]
    assert arguments(calls, "floats") == [[2.5, -0.25]]
    assert arguments(calls, "order__done") == [[1], [2], [3]]
    assert arguments(calls, "mixed") == [[0, None], [2**64 - 1, 5]]
    assert arguments(calls, "signs") == [[4, -1, 1], [-1, 2**32 - 1, 2**64 - 1]]
    assert arguments(calls, "bare") == [[]]
    # An old kernel cannot bring the page in.
    assert arguments(calls, "untouched") in ([[0]], [[None if IN_GUEST else 0]])
    assert {call["phase"] for call in calls} == {"entry"}


@pytest.mark.guest
def test_sites_of_one_name_are_one_probe():
    spec = "usdt:./shop[shop:order-start]:arg0/s,arg1,stack"
    calls = trace(spec, "--where", "arg0/s != toast", command=[copy()])
    assert arguments(calls, "order__start") == [["tea", 1], ["soup", 3]]
    assert calls[0]["stack"][:2] == ["breakfast", "main"] and calls[1]["stack"][0] == "main"
    (total,) = trace("usdt:./shop[order__start]", "--summary", command=["./shop"])
    assert (total["probe"], total["count"]) == ("usdt:./shop[shop:order__start]", 3)


@pytest.mark.guest
def test_a_site_can_be_a_function_s_entry_too():
    calls = trace("usdt:./shop[bare]", "uprobe:./shop[bare]", command=[copy()])
    assert sorted(call["probe"][:4] for call in calls) == ["upro", "usdt"]


def test_the_list_agrees_with_readelf():
    notes = re.findall(r"Provider: (\S+)\s+Name: (\S+)", run("readelf", "-n", copy()).stdout)
    probes = listed("usdt:./shop")
    assert set(probes) == {":".join(note) for note in notes} and len(notes) > len(probes)
    assert probes["shop:order__start"]["signature"] == "(uint64_t arg0, int32_t arg1)"
    assert set(listed("USDT: ./shop [ sh*:order* ]")) == {"shop:order__start", "shop:order__done"}


def test_calls_are_recorded():
    emberline("record", "-o", "r.ember", "--probe", "usdt:./shop[order__done]", "--", copy())
    rows = Recording("r.ember").rows("SELECT * FROM probe_events ORDER BY time_ns")
    assert [json.loads(row["items"]) for row in rows] == [{"arg0": 1}, {"arg0": 2}, {"arg0": 3}]


@contextmanager
def server(build="gcc-O2"):
    """Gives the process, and a function that asks it for its semaphore and its site's byte."""

    def ask(line=""):
        print(line, file=process.stdin, flush=True)
        return tuple(map(int, process.stdout.readline().split()))

    with background(copy(build), "serve", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process, ask


@pytest.mark.guest
@pytest.mark.parametrize("options", [[], ["--no-children"]], ids=["everywhere", "confined"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_process_is_left_as_it_was(options, ending):
    with server() as (process, ask):
        before = ask()
        command = [EMBERLINE, "trace", "usdt:./shop[bare]", "-p", str(process.pid), *options]
        with background(*command) as tracer:
            wait_until(lambda: "Ctrl-C" in tracer.stderr.readline())
            assert (before[0], ask()[0]) == (0, 1)
            # The child inherits the raised semaphore.
            ask("fork")
            tracer.send_signal(ending)
            tracer.wait(60)
        wait_until(lambda: ask() == before, 30)


def test_a_semaphore_that_is_mapped_twice():
    result = emberline("trace", "usdt:./shop[bare]", "--", copy("lld"), status=None)
    assert result.returncode and "mapped twice" in one_line(result)
    with server("lld") as (process, ask):
        command = [EMBERLINE, "trace", "usdt:./shop[bare]", "-p", str(process.pid), "--no-children"]
        with background(*command) as tracer:
            wait_until(lambda: "Ctrl-C" in tracer.stderr.readline())
            assert ask()[0] > 0
        wait_until(lambda: ask()[0] == 0, 30)


def test_such_a_semaphore_in_a_file_that_is_yet_to_be_loaded():
    spec = f"usdt:{copy('lld')}[bare]"
    with background("sleep", "100") as job:
        result = emberline("trace", spec, "-p", str(job.pid), "--no-children", "-d1s", status=None)
    assert result.returncode and "mapped twice" in one_line(result)


@pytest.mark.skipif(IS_ARM, reason="only x86-64 names variables in its operands")
def test_a_stripped_variable_is_unknown():
    run("strip", copy())
    calls = trace("usdt:./shop[places]:arg0,arg3", command=["./shop"])
    assert arguments(calls, "places") == [[None, 21]]
    assert "arg0 of usdt:./shop[shop:places] is in a variable" in calls.result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["usdt:./shop:shop:bare"], "expected [PROVIDER:NAME]"),
        (["usdt:./shop[shop:sises]"], "has no USDT probe shop:sises; did you mean shop:sizes"),
        (["usdt:./shop[bare]:ret"], "no result and no duration"),
        (["usdt:./shop[bare]", "--slower-than", "1ms"], "no result and no duration"),
        (["usdt:./shop[floats]:arg2"], "there is no arg2 in usdt:./shop[shop:floats](double arg0,"),
        ([f"usdt:{PROGRAMS}/probed[*]"], "has no USDT probes"),
    ],
)
def test_mistakes(words, message):
    assert message in one_line(emberline("trace", *words, "--", copy(), status=None))


def test_damaged_notes():
    run("objcopy", "--dump-section", ".note.stapsdt=notes", copy())
    whole, notes = Path("shop").read_bytes(), Path("notes").read_bytes()
    start = whole.index(notes)
    # The first note's address follows its header and its owner's name.
    moved = (int.from_bytes(notes[20:28], "little") + 1).to_bytes(8, "little")
    Path("shop").write_bytes(whole[: start + 20] + moved + whole[start + 28 :])
    assert "does not lead to a nop" in emberline("trace", "--list", "usdt:./shop").stdout
    for step in [5, 17, 61, 97]:
        for byte in b"\0\xff(,@9":
            damaged = bytearray(whole)
            for at in range(start + 20 + step, start + len(notes), step):
                damaged[at] = byte
            Path("shop").write_bytes(damaged)
            result = run(SANITIZED, "trace", "--list", "usdt:./shop", status=None, errors="replace")
            assert result.returncode == 0 or one_line(result)
