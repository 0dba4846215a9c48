"""Real programs, and the accounting of their samples."""

import pytest
from harness import FREQUENCY, IN_GUEST, PROGRAMS, SANITIZED, WORKLOADS, background, run


def assert_adds_up(recording):
    counters, samples = recording.counters(), recording.report()["samples"]
    walks = sum(value for name, value in counters.items() if name.startswith("walks."))
    assert walks == counters["samples.total"] == samples["total"] == recording.stacks().total()
    assert samples["total"] == samples["complete"] + samples["incomplete"] + samples["kernel_only"]
    assert samples["total"] == samples["in_kernel"] + samples["in_user_space"]
    # The kernel counts what it took on its own, on each CPU.
    for cpu in recording.column("SELECT DISTINCT cpu FROM cpu_counters"):
        rows = recording.rows("SELECT name, value FROM cpu_counters WHERE cpu = ?", cpu)
        own = {"samples.taken": 0, "samples.lost": 0} | {row["name"]: row["value"] for row in rows}
        stored = recording.value("SELECT count(*) FROM samples WHERE cpu = ?", cpu)
        assert own["samples.taken"] == stored + own["samples.lost"]


def test_build_stacks_reach_from_their_root_into_the_kernel(build_recording):
    build_recording.assert_complete(0.995)
    assert_adds_up(build_recording)
    stacks = build_recording.stacks().without(r"\[incomplete").without(r"^[^;]+;[^;]+_\[k\]")
    stacks.where("^cc1;").assert_all(r"^cc1;(_start|_dl_start_user)(;|$)", least=500)
    assert {"cc1", "as", "cc"} <= {stack.split(";")[0] for stack in stacks}

    # Kernel frames follow user frames.
    stacks = build_recording.stacks().where(r"^cc1;_start;.*_\[k\]")
    assert not stacks.where(r"_\[k\];.*[^\]]$")
    assert stacks.where(r";handle_mm_fault_\[k\]").total() >= 5
    assert (
        build_recording.value("SELECT length(build_id) FROM objects WHERE name = '[kernel]'") == 40
    )


def test_openssl_assembly(record):
    recording = record("openssl", "speed", "-seconds", "1", "-bytes", "1024", "sha256", "rsa2048")
    assert recording.counters()["samples.total"] > 500
    recording.assert_complete(0.99)


@pytest.mark.short
def test_no_process_is_too_short(record):
    count = 100 if IN_GUEST else 2000
    recording = record(WORKLOADS / "storm", str(count))
    counters = recording.counters()
    assert (counters["events.exec"], counters["events.exit"], counters["events.lost"]) == (
        count + 1,
        count + 1,
        0,
    )
    # An emulator holds up many ticks, which must then be accounted for as skipped.
    ticks = counters["samples.total"] + IN_GUEST * counters["samples.skipped"]
    cpu_ns = recording.value("SELECT sum(user_ns + system_ns) FROM processes")
    assert 0.9 <= ticks * 1e9 / FREQUENCY / cpu_ns <= (2 if IN_GUEST else 1.3), (
        recording.result.stderr
    )
    recording.assert_complete(0.99)
    assert recording.stacks().where("^true;_start;").total() >= count / 20
    assert recording.stacks().where(r"^true;[^;]+_\[k\].*;exit_mmap_\[k\]").total() >= count / 400
    assert_adds_up(recording)


def test_long_process_is_unwound_in_the_kernel(record):
    with open("big.c", "w") as source:
        source.writelines(
            f"int f{i}(int *a,"
            f" int n) {{ int s = 0; for (int i = 0; i < n; i++) s += a[i] * {i} % 7; return s; }}\n"
            for i in range(800)
        )
    recording = record("gcc", "-O3", "-S", "big.c")
    late = recording.column(
        "SELECT in_kernel FROM samples JOIN processes ON processes.id = process_id"
        " WHERE program = 'cc1' AND time_ns > start_ns + 1e9"
    )
    assert len(late) >= 300
    assert sum(late) >= 0.99 * len(late)


def test_largest_table_fits(record):
    with open("unit.c", "w") as source:
        source.writelines(
            f"int f{i}(int n) {{ int s = 0; while (n--) s += n * {i} % 7; return s; }}\n"
            for i in range(300)
        )
    recording = record("clang", "-O2", "-c", "unit.c")
    assert recording.column("SELECT 1 FROM objects WHERE name LIKE 'libLLVM%'")
    recording.assert_complete(0.995)
    assert recording.counters()["tables.evictions"] == 0


def test_samples_that_do_not_fit_the_ring_are_counted(record):
    script = f"kill -STOP $PPID; {PROGRAMS}/shapes-gcc wide 400; kill -CONT $PPID"
    recording = record("sh", "-c", script, options=["--ring-size", "64K"])
    counters = recording.counters()
    assert counters["samples.lost"] > 100 and counters["walks.ring_full"] > 0
    assert f"LOST {counters['samples.lost']} samples" in recording.result.stderr
    assert_adds_up(recording)


@pytest.mark.parametrize("frequency", [99, 4999])
def test_frequency(record, frequency):
    recording = record(PROGRAMS / "shapes-gcc", "plain", "500", options=["-F", str(frequency)])
    assert recording.counters()["samples.total"] == pytest.approx(frequency / 2, rel=0.3)


def test_other_processes_stay_out(record):
    with background(PROGRAMS / "shapes-clang", "plain", "100000"):
        recording = record(PROGRAMS / "shapes-gcc", "plain", "200")
    assert recording.column("SELECT DISTINCT program FROM samples") == ["shapes-gcc"]
    assert not recording.column("SELECT 1 FROM objects WHERE name = 'shapes-clang'")


def test_whole_pipeline_under_the_sanitizers(record):
    run(WORKLOADS / "make-project", "project", "4")
    script = (
        f"make -C project -j2; {PROGRAMS}/shapes-no-cfi altstack 100; {PROGRAMS}/names-clang 100"
    )
    recording = record("sh", "-c", script, program=SANITIZED)
    recording.assert_complete(0.9)
    for arguments in [
        ["report"],
        ["report", "--json"],
        *[["export", "-o", f"out.{kind}"] for kind in ["svg", "pprof", "folded"]],
    ]:
        run(SANITIZED, *arguments, recording.path)
