"""Events other than the clock, and what the machine can and cannot do."""

import errno
import functools
import json
import os
import shutil
import struct

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    IN_GUEST,
    IS_ARM,
    NOBODY,
    PROGRAMS,
    Recording,
    emberline,
    one_line,
    run,
)

pytestmark = pytest.mark.guest
SHAPES = PROGRAMS / "shapes-gcc"
CHAIN = ";_start;.*;main;outer;middle;inner;burn"


@functools.cache
def doctor():
    return {
        check["name"]: check for check in json.loads(emberline("doctor", "--json").stdout)["checks"]
    }


def need(feature, lack):
    if not doctor()[feature]["ok"]:
        pytest.skip(f"this processor has no {lack}")


@pytest.mark.short
def test_doctor_finds_out_by_trying():
    checks = doctor()
    assert all(check["ok"] for check in checks.values() if check["required"])
    assert "whole stack" in checks["recording"]["finding"] and checks["uprobe"]["ok"]
    assert all(check["fix"] and check["affects"] for check in checks.values() if not check["ok"])
    if IN_GUEST:
        assert checks["kprobe"]["ok"] and not checks["lbr"]["ok"]
        assert checks["pmu"]["ok"] == checks["precision"]["ok"] == IS_ARM
        assert checks["fentry"]["ok"] != (IS_ARM and os.uname().release.startswith("6.1."))


def test_doctor_without_privileges(public_folder):
    text = run("./emberline", "doctor", user=NOBODY, status=1).stdout
    assert "FAIL  privileges      lacks CAP_BPF and CAP_PERFMON" in text and "fix: use sudo" in text
    assert text.endswith("Recording cannot work.\n")


@pytest.mark.parametrize("rate", [[], ["-c", "50"], ["-F", "999"]])
def test_page_faults_weigh_their_periods(record, rate):
    recording = record(PROGRAMS / "lifecycle", "consume", options=["-e", "page-faults", *rate])
    stacks = recording.stacks()
    assert stacks.total() == recording.value("SELECT sum(weight) FROM samples")
    faults = recording.value("SELECT minor_faults FROM processes")
    assert stacks.total() == pytest.approx(faults, rel=0.7 if "-F" in rate else 0.05)
    stacks.assert_mostly(";_start;.*;main;consume", share=0.9)
    assert "samples of page-faults" in emberline("report", recording.path).stdout


def test_context_switches(record):
    recording = record(PROGRAMS / "lifecycle", "consume", options=["-e", "cs", "-c", "1"])
    assert recording.stacks().where(r";main;consume;usleep;.*nanosleep_\[k\]").total() in range(
        15, 61
    )


@pytest.mark.parametrize("mode", ["u", "k"])
def test_only_one_mode(record, mode):
    recording = record(PROGRAMS / "lifecycle", "consume", options=["-e", f"cpu-clock:{mode}"])
    stacks = recording.stacks()
    assert stacks.total() >= 3 and recording.counters()["samples.skipped"] == 0
    assert stacks.where(r"_\[k\]$").total() == (stacks.total() if mode == "k" else 0)


def test_clock_with_a_period(record):
    recording = record(SHAPES, "plain", "500", options=["-c", "10000000"])
    assert recording.column("SELECT DISTINCT weight FROM samples") == [10_000_000]
    assert recording.stacks().total() == recording.counters()["samples.total"] >= 30


@pytest.mark.short
def test_cycles_are_sampled_or_refused(record):
    if not doctor()["pmu"]["ok"]:
        message = one_line(record("true", options=["-e", "cycles"], status=125).result)
        assert "no hardware counters; use -e cpu-clock" in message
        return
    recording = record(
        PROGRAMS / ("shapes-pac" if IS_ARM else "shapes-gcc"),
        "plain",
        "600",
        options=["-e", "cycles", "-c", "5000000"],
    )
    assert recording.column("SELECT DISTINCT weight FROM samples") == [5_000_000]
    recording.stacks().where("burn").assert_all(CHAIN, least=20 * 5_000_000)


@pytest.mark.short
def test_attach_rule_of_precise_events(record):
    need("precision", "precise events")
    codes = run(PROGRAMS / "precise_attach", PROGRAMS / "kernel_stacks.bpf.o").stdout.split()
    assert list(map(int, codes)) == [errno.EPROTO, errno.EPROTO, 0]
    recording = record(SHAPES, "plain", "600", options=["-e", "cycles:p", "-c", "5000000"])
    assert recording.report()["event"] == "cycles:p"
    recording.stacks().where("burn").assert_mostly(CHAIN)


@pytest.mark.short
def test_precision_steps_down(record):
    # The preloaded library stands for a PMU that knows only the first level.
    event, granted = (
        ("cycles", "cycles:p") if doctor()["precision"]["ok"] else ("cpu-clock", "cpu-clock")
    )
    environment = os.environ | {"LD_PRELOAD": str(PROGRAMS / "modest_pmu.so")}
    recording = record("true", options=["-e", f"{event}:ppp"], env=environment)
    assert f"so {granted} is sampled" in recording.result.stderr
    assert recording.report()["event"] == granted


def test_event_that_amd_cannot_sample_precisely_is_sampled_plainly(record):
    environment = os.environ | {"LD_PRELOAD": str(PROGRAMS / "modest_pmu.so"), "PRETEND_AMD": "1"}
    recording = record("true", options=["-e", "cache-misses:p"], env=environment)
    assert "so cache-misses is sampled" in recording.result.stderr


def test_habits_from_perf(record):
    recording = record(SHAPES, "plain", "100", options=["-g", "-e", "task-clock"])
    assert recording.report()["event"] == "cpu-clock"
    recording.stacks().where("burn").assert_all(CHAIN)
    both = emberline("record", "-F", " MAX", "-c", "99999", "--", "true", status=125)
    assert "not both" in one_line(both)
    assert "or max" in one_line(emberline("record", "-F", "maxi", "--", "true", status=125))


def test_file_capabilities_are_not_lent_to_the_caller(public_folder):
    bpf_and_perfmon = struct.pack("<5I", 0x02000001, 0, 0, 0b11 << (38 - 32), 0)
    os.setxattr("emberline", "security.capability", bpf_and_perfmon)
    result = run(
        "./emberline", "watch", "--btf", "/etc/passwd", "--", "true", user=NOBODY, status=125
    )
    assert "refused under file capabilities" in one_line(result)


@pytest.mark.parametrize("option", ["--lbr", "--lbr-call-stack"])
def test_branch_records_on_hardware(record, option):
    if not doctor()["lbr"]["ok"]:
        assert "--lbr" in one_line(record("true", options=[option], status=125).result)
    need("lbr", "branch records")
    hottest = record(SHAPES, "plain", "500", options=[option]).report()["top_branches"]
    assert any(branch["to"].startswith("burn ") for branch in hottest)


@pytest.mark.extremes
def test_kernel_without_its_own_btf():
    shutil.copy("/sys/kernel/btf/vmlinux", "saved.btf")
    script = f'mount -t tmpfs none /sys/kernel/btf; "$0" record "$@" -- {SHAPES} plain 200'

    def hidden(*options, **more):
        return run("unshare", "--mount", "sh", "-c", script, EMBERLINE, *options, **more)

    assert "--btf FILE" in one_line(hidden(status=125))
    assert "cannot read type information" in one_line(hidden("--btf", "/etc/passwd", status=125))
    hidden("--btf", "saved.btf", *GUEST_OPTIONS)
    Recording("emberline.ember").stacks().where("burn").assert_all(CHAIN)


def test_refusal_by_the_verifier_says_how_to_see_its_log():
    # With types that are not the kernel's, the programs cannot be made valid.
    command = ["record", "--btf", PROGRAMS / "kernel_stacks.bpf.o", "--", "true"]
    message = one_line(emberline(*command, status=125))
    assert "verifier refused" in message and "EMBERLINE_DEBUG=1" in message
    log = emberline(*command, status=125, env={"EMBERLINE_DEBUG": "1"}).stderr
    assert "BEGIN PROG LOAD LOG" in log


def test_32_bit_process_is_marked(record):
    recording = record(PROGRAMS / "thirty-two", status=32)
    recording.stacks().where("_start").assert_all(
        r"^thirty-two;\[incomplete: 32_bit\];_start", least=5
    )
    assert recording.rows("SELECT path, errno FROM failed_execs") == [
        {"path": "/no/such", "errno": errno.ENOENT}
    ]
