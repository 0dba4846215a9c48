"""Call chains that are known in advance, however the program was built."""

import shutil

import pytest
from harness import IN_GUEST, IS_ARM, PROGRAMS, exact_share, run

pytestmark = pytest.mark.guest

MAIN = r"^[^;]+;_start;__libc_start_main(_impl)?;__libc_start_call_main;main"
PLAIN = ";outer;middle;inner;burn"
SIGNAL = (
    r";interrupted;(raise|gsignal);[^;]*pthread_kill[^;]*"
    r";(__restore_rt|__kernel_rt_sigreturn);on_signal;burn"
)
CHAINS = {
    "plain": MAIN + PLAIN,
    "deep": MAIN + "(;descend){900};burn",
    "wide": MAIN + ";wide_frame;burn",
    "realigned": MAIN + ";realigned;burn",
    "signal": MAIN + SIGNAL,
    "altstack": MAIN + SIGNAL,
    "callback": MAIN + r";sorter;[^;]*qsort[^;]*(;[^;]*sort[^;]*)*;compare;burn",
    "vdso": MAIN + PLAIN,
    "thread": r"^[^;]+;(_*clone3?|thread_start);start_thread;worker" + PLAIN,
}


def in_burn(recording):
    return recording.stacks().where(";burn(;|$)")


@pytest.mark.parametrize("compiler", ["gcc", "clang", *["pac", "pac-clang"] * IS_ARM])
@pytest.mark.parametrize("shape", CHAINS)
def test_shape_gives_its_exact_chain(record, compiler, shape):
    recording = record(PROGRAMS / f"shapes-{compiler}", shape, "200")
    # Every one, so the first too, which user space finished.
    in_burn(recording).assert_mostly(CHAINS[shape] + "(;|$)", exact_share(compiler))
    assert recording.counters()["samples.in_user_space"] >= 1


@pytest.mark.short
def test_all_shapes_in_one_recording(record):
    program = PROGRAMS / ("shapes-pac" if IS_ARM else "shapes-gcc")
    for shape in CHAINS:
        shutil.copy(program, shape)
    recording = record("sh", "-c", "; ".join(f"./{shape} {shape} 300" for shape in CHAINS))
    stacks = in_burn(recording)
    for shape, chain in CHAINS.items():
        stacks.where(f"^{shape};").assert_all(chain + "(;|$)", least=10)
    assert recording.counters()["samples.in_kernel"] > 100


def test_vdso_is_the_leaf(record):
    recording = record(PROGRAMS / "shapes-gcc", "vdso", "1500" if IN_GUEST else "300")
    in_vdso = recording.rows(
        "SELECT outcome FROM samples JOIN stack_frames USING (stack_id)"
        " JOIN frames ON frames.id = frame_id WHERE path = '[vdso]'"
    )
    assert len(in_vdso) > 10
    assert {row["outcome"] for row in in_vdso} == {"complete"}
    recording.stacks().where(";burn;clock_gettime;").assert_all(CHAINS["plain"])


@pytest.mark.parametrize(
    "build",
    [
        pytest.param("gold", marks=pytest.mark.host),
        "lld",
        pytest.param("mold", marks=pytest.mark.host),
        "no-pie",
        "static",
        "static-pie",
        "debug-frame",
        "no-header",
        "no-build-id",
    ],
)
def test_any_layout_is_unwound_and_named(record, build):
    in_burn(record(PROGRAMS / f"shapes-{build}", "plain", "150")).assert_all(CHAINS["plain"])


@pytest.mark.parametrize("build", ["musl", "musl-static"])
@pytest.mark.host
def test_musl_program_is_unwound_and_named(record, build):
    # musl's own code has no unwind rules.
    for shape, first in [("plain", "main"), ("thread", "worker")]:
        stacks = in_burn(record(PROGRAMS / f"shapes-{build}", shape, "150"))
        stacks.assert_all(rf"^shapes-{build};[^;[]+;{first}" + PLAIN)


@pytest.mark.host
def test_file_without_section_headers_is_unwound(record):
    run("llvm-objcopy", "--strip-sections", PROGRAMS / "shapes-gcc", "bare")
    recording = record("./bare", "deep", "150")
    recording.stacks().where("(;bare[^;]*){900}").assert_all(
        r"^bare;bare\+0x\w+;__libc_start_main;"
    )
    assert recording.counters()["samples.recovered"] < 10


@pytest.mark.parametrize(
    "shape", ["plain", "deep", "wide", "realigned", "signal", "callback", "thread"]
)
def test_program_without_any_cfi_is_recovered_and_counted(record, shape):
    recording = record(PROGRAMS / "shapes-no-cfi", shape, "200")
    stacks = in_burn(recording)
    stacks.assert_all(CHAINS[shape])
    assert recording.counters()["samples.recovered"] >= stacks.total()


@pytest.mark.host
def test_debug_frame_in_a_separate_file_is_used(record):
    shutil.copy(PROGRAMS / "shapes-debug-frame", "split")
    run("objcopy", "--only-keep-debug", "split", "split.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=split.debug", "split")
    recording = record("./split", "plain", "150")
    in_burn(recording).assert_all(CHAINS["plain"])
    assert recording.counters()["samples.recovered"] < 10
