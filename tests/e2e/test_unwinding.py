"""Stacks on which other profilers have failed, and each way that a walk can end."""

import json
import os
import shutil
import struct

import pytest
from harness import IS_ARM, PROGRAMS, SLOWNESS, STOP_PARENT, exact_share, run

pytestmark = pytest.mark.guest

MAIN = r"^[^;]+;_start;__libc_start_main;__libc_start_call_main;main"
AWKWARD = PROGRAMS / "awkward-gcc"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "mode, chain",
    [
        ("last_call", "last_call;burn_and_exit"),
        ("frame_40k", "frame_40k"),
        ("frame_2m_probed", "frame_2m_probed"),
        ("with_cfa_in_register", "with_cfa_in_register;clobbers_saved_register"),
        ("with_cfa_on_stack", "with_cfa_on_stack"),
        ("without_cfi", "without_cfi"),
        ("jit", r"jit;\[jit\]\+0x\w+_\[j\]"),
        ("fault", "fault;faults_at_once;[^;]+;on_fault;burn_and_exit"),
    ],
)
def test_awkward_frame_is_crossed(record, compiler, mode, chain):
    stacks = record(PROGRAMS / f"awkward-{compiler}", mode, "150").stacks()
    stacks.where(";burn(;|$)").assert_mostly(f"{MAIN};{chain};burn", exact_share(compiler))


@pytest.mark.parametrize(
    "mode, reason, last_frames",
    [
        ("too_deep", "depth_limit", "(descend;){1023}burn$"),
        ("without_cfi_or_way_out", "no_row", "leaves_frame_pointer_alone;burn$"),
        ("with_zero_return_address", "bad_frame", "with_zero_return_address;burn$"),
        ("with_looping_frames", "bad_frame", "with_looping_frames;burn$"),
        ("with_unsupported_rule", "unsupported_rule", "with_unsupported_rule;burn$"),
        ("with_wild_frame", "unreadable_stack", "with_wild_frame;burn$"),
        ("jit_without_frame", "jit_code", r"\[jit\]\+0x\w+_\[j\];burn$"),
    ],
)
def test_walk_that_cannot_finish_says_why(record, mode, reason, last_frames):
    recording = record(AWKWARD, mode, "300")
    stacks = recording.stacks().where(";burn$")
    stacks.assert_all(rf"^[^;]+;\[incomplete: {reason}\];{last_frames}")
    assert recording.counters()[f"walks.{reason}"] >= stacks.total()
    assert reason in recording.result.stderr


@pytest.mark.parametrize("kind, root", [("makecontext", "[^;]+"), ("boost", "start_like_boost")])
def test_a_fiber_has_a_whole_stack(record, kind, root):
    recording = record(PROGRAMS / "fibers", kind, "200")
    stacks = recording.stacks().where(";burn(;|$)")
    stacks.assert_all(f"^fibers;{root};on_fiber;burn")
    assert not stacks.where("incomplete")


def test_samples_in_a_uprobe_belong_to_the_probed_function(record):
    shutil.copy(PROGRAMS / "probed", "probed")
    options = ["--probe", "uprobe:./probed[tiny_*]", "--slower-than", "10s"]
    recording = record("./probed", str(500 * SLOWNESS), options=options)
    assert not recording.stacks().where(r"\[jit\]")
    stacks = recording.stacks().where("call_often|tiny_").without("clock_gettime")
    stacks.assert_mostly(rf"{MAIN};call_often(;tiny_\w+)?(;[^;]+_\[k\])*$", 0.99, 200)
    assert stacks.where(";tiny_load").total() > 0.1 * stacks.total()


def test_stack_larger_than_its_copy_is_counted_and_then_walked_in_the_kernel(record):
    # If emberline ran from the start, an earlier sample could have had the tables loaded in time.
    late = f"{STOP_PARENT}; {AWKWARD} frame_4m {20 * SLOWNESS}; kill -CONT $PPID"
    script = f"{late}; {AWKWARD} frame_4m {500 * SLOWNESS}"
    stacks = record("sh", "-c", script).stacks().where(";burn$")
    stacks.where("incomplete").assert_all(
        r"\[incomplete: short_copy\];(main;)?frame_4m;burn$", least=1
    )
    stacks.assert_mostly(MAIN + ";frame_4m;burn", share=0.5)


@pytest.mark.parametrize("linker", ["gcc", "lld"])  # lld writes no unwind rules for its PLT
def test_sample_in_the_plt(record, linker):
    stacks = record(PROGRAMS / f"awkward-{linker}", "in_plt", "200").stacks()
    stacks.where(";ffs@plt").assert_all(MAIN + ";in_plt;ffs@plt")


@pytest.mark.parametrize("linker", ["gcc", "lld"])
def test_lazy_binding(record, linker):
    program = PROGRAMS / f"awkward-{linker}"
    recording = record("env", "LD_BIND_NOT=1", program, "through_plt", "500")
    resolving = recording.stacks().where(";through_plt;.*_dl_fixup")
    resolving.assert_all(MAIN + r";through_plt;_dl_runtime_resolve\w*;_dl_fixup")
    # On arm64, glibc's rules are wrong for the resolver's first and last instructions.
    recording.assert_complete(0.9 if IS_ARM else 0.995)


def test_inside_vfork(record):
    stacks = record(AWKWARD, "in_vfork", "300").stacks()
    stacks.where(";_*vfork(;|$)").assert_mostly(MAIN + ";in_vfork;_*vfork")


def test_address_reused_after_dlclose(record):
    libraries = [PROGRAMS / name for name in ["first.so", "second.so"] * 5]
    recording = record(AWKWARD, "one_after_another", "30", *libraries)
    pages = {int(address, 16) >> 12 for address in recording.result.stdout.split()[1:]}
    assert len(pages) == 1, "the address was not reused"
    stacks = recording.stacks()
    for name in ["first_library", "second_library"]:
        stacks.where(name).assert_all(
            f"{MAIN};(one_after_another;)?call_library;enter;{name}", least=50
        )


@pytest.mark.parametrize("mode", ["deleted", "replaced"])
@pytest.mark.parametrize("library", ["first.so", "code-first.so"])
def test_library_gone_while_in_use_is_still_read(record, mode, library):
    shutil.copy(PROGRAMS / library, "used.so")
    shutil.copy(PROGRAMS / "second.so", "new.so")
    stacks = record(AWKWARD, mode, str(300 * SLOWNESS), "./used.so", "./new.so").stacks()
    stacks.where(";enter;").assert_all(f"{MAIN};{mode};call_library;enter;first_library")
    assert not stacks.where("second_library")


@pytest.mark.parametrize("replace", ["mv new.so used.so", "cat new.so > used.so"])
def test_file_replaced_before_it_could_be_opened_says_so(record, replace):
    shutil.copy(PROGRAMS / "first.so", "used.so")
    shutil.copy(PROGRAMS / "second.so", "new.so")
    script = f"{STOP_PARENT}; {AWKWARD} one_after_another 60 ./used.so; {replace}; kill -CONT $PPID"
    recording = record("sh", "-c", script)
    stacks = recording.stacks()
    stacks.where("used.so").assert_all(r"\[incomplete: no_table\];used.so\+0x")
    assert not stacks.where("second_library")
    assert "replaced" in recording.value("SELECT problem FROM objects WHERE name = 'used.so'")


def test_file_rewritten_between_runs_gets_its_own_names(record):
    run_library = f"{AWKWARD} one_after_another {200 * SLOWNESS} ./used.so"
    script = f"cat $0/first.so > used.so; {run_library}; cat $0/second.so > used.so; {run_library}"
    stacks = record("sh", "-c", script, PROGRAMS).stacks()
    for name in ["first_library", "second_library"]:
        stacks.where(name).assert_all(f"{MAIN};.*enter;{name}", least=60)


@pytest.mark.host
def test_tables_are_evicted_and_come_back(record):
    # Each copy is a file of its own, and their tables together pass the budget.
    cc1 = run("gcc", "-print-prog-name=cc1").stdout.strip()
    for number in range(4):
        shutil.copy(cc1, f"cc1-{number}")
    with open("big.c", "w") as source:
        source.writelines(
            f"int f{i}(int n) {{ int s = 0; while (n--) s += n * {i} % 7; return s; }}\n"
            for i in range(100)
        )
    script = "for cc1 in ./cc1-*; do $cc1 -quiet -O2 big.c; done"
    recording = record("sh", "-c", script, options=["--table-memory", "2M"])
    assert recording.counters()["tables.evictions"] >= 1
    recording.assert_complete(0.99)


def add_vast_code(path):
    """Turns a program's last header into one for code nearly 4 GiB into the file."""
    offset, pt_load, readable_code = 0xFFF00000, 1, 5
    with open(path, "r+b") as file:
        start, size, count = struct.unpack("<32xQ14xHH", file.read(58))
        file.seek(start + size * (count - 1))
        file.write(struct.pack("<II6Q", pt_load, readable_code, *[offset] * 3, 16, 16, 4096))
        file.truncate(offset + 16)


@pytest.mark.host
def test_rules_of_evicted_tables_are_forgotten(record):
    """The programs differ only in a frame's size, and only three of their tables fit."""
    source = """void leaf(void) { for (volatile int i = 0; i < 30000000; i++); }
        void middle(void) { volatile char pad[SIZE]; leaf(); pad[0] = 0; }
        int main(void) { middle(); }"""
    flags = ["-O1", "-fno-inline", "-fomit-frame-pointer", "-no-pie", "-Wl,-z,norelro"]
    for number in range(1, 5):
        run("gcc", *flags, f"-DSIZE={256 * number}", "-o", f"p{number}", "-xc", "-", input=source)
        add_vast_code(f"p{number}")
    script = "for round in 1 2 3; do for p in ./p?; do $p; done; done; true"
    recording = record("sh", "-c", script, options=["--table-memory", "2M"])
    assert recording.counters()["tables.evictions"] >= 3
    recording.stacks().where(";leaf").assert_all(f"{MAIN};middle;leaf", least=30)


def kernel_stacks(*command):
    output = run(PROGRAMS / "kernel_stacks", PROGRAMS / "kernel_stacks.bpf.o", *command).stdout
    return [json.loads(line) for line in output.splitlines()]


def test_kernel_stack_helpers_agree():
    samples = kernel_stacks("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    # An id is negative for an empty stack, and for one whose bucket another has taken.
    in_kernel = [sample for sample in samples if sample["id"] >= 0]
    assert len(in_kernel) >= 10
    for sample in in_kernel:
        assert sample["kernel"] and sample["kernel"] == sample["kernel_by_id"]


@pytest.mark.host
def test_frame_pointer_stack_from_the_kernel_equals_ours(record):
    program = PROGRAMS / "shapes-frame-pointer"
    segment = run("readelf", "-lW", program).stdout.split("LOAD")[1].split()
    base = int(segment[1], 16) - int(segment[0], 16)

    def own_callers(addresses):
        return tuple(
            address for address in addresses[1:] if 0 < address - base < os.path.getsize(program)
        )

    theirs = [own_callers(sample["user"]) for sample in kernel_stacks(program, "plain", "200")]
    recording = record(program, "plain", "200")
    offsets = recording.column(
        "SELECT file_offset FROM stack_frames JOIN frames ON frames.id = frame_id WHERE stack_id ="
        " (SELECT stack_id FROM samples GROUP BY 1 ORDER BY count(*) DESC LIMIT 1) AND path = ?"
        " AND function != '_start' ORDER BY depth",  # libc, on the way to it, has no frame pointers
        str(program),
    )
    ours = own_callers([base + offset for offset in offsets])
    assert len(ours) == 4
    assert max(set(theirs), key=theirs.count)[:4] == ours


def test_build_ids_and_offsets_equal_the_kernels(record):
    program = PROGRAMS / "shapes-frame-pointer"
    # From the return into inner() to the one into libc, past which there are no frame pointers.
    theirs = [sample["located"][1:6] for sample in kernel_stacks(program, "plain", "200")]
    ours = record(program, "plain", "200").rows(
        "SELECT build_id, file_offset FROM stack_frames JOIN frames ON frames.id = frame_id"
        " WHERE stack_id = (SELECT stack_id FROM samples JOIN frames ON frames.id = leaf_frame_id"
        " WHERE function = 'burn') AND depth BETWEEN 1 AND 5 ORDER BY depth"
    )
    assert len({row["build_id"] for row in ours}) == 2
    assert [list(row.values()) for row in ours] == max(theirs, key=theirs.count)


def test_file_rewritten_with_its_old_time_and_size(record):
    for name in ["first.so", "second.so"]:
        shutil.copy(PROGRAMS / name, name)
        os.truncate(name, 100_000)
        os.utime(name, (0, 0))
    run_library = f"{AWKWARD} one_after_another {300 * SLOWNESS} ./used.so"
    script = (
        f"cp -p first.so used.so; {run_library}; cp -p second.so used.so;"
        f" {run_library}; touch used.so"
    )
    recording = record("sh", "-c", script)
    for name in ["first_library", "second_library"]:
        recording.stacks().where(name).assert_all(f"{MAIN};.*enter;{name}", least=60)
    assert recording.value("SELECT min(line) FROM frames WHERE function = 'second_library'") > 0


@pytest.mark.host
def test_flood_of_its_own_mappings_loses_nothing(record):
    libraries = [PROGRAMS / "first.so", PROGRAMS / "second.so"]
    script = f"{STOP_PARENT}; {AWKWARD} flood_mappings 150 $*; kill -CONT $PPID"
    recording = record("sh", "-c", script, "sh", *libraries)
    stacks = recording.stacks().where(";enter;")
    stacks.assert_all(f"{MAIN};(flood_mappings;)?call_library;enter;second_library", least=100)
    assert recording.counters()["mappings.lost"] == 0


@pytest.mark.short
def test_code_moved_by_mremap_keeps_its_names(record):
    budget = str(150 * SLOWNESS)
    recording = record(AWKWARD, "moved", budget, PROGRAMS / "first.so", PROGRAMS / "second.so")
    stacks = recording.stacks().where(";burn(;|$)")
    before, after = stacks.without(";after_move;"), stacks.where(";after_move;")
    before.assert_all(f"{MAIN};moved;call_back;through_second_library;burn", least=75)
    after.assert_all(f"{MAIN};moved;call_back;through_first_library;after_move;burn", least=75)


@pytest.mark.host
def test_frame_pointer_of_a_caller_is_not_taken_for_ones_own(record):
    stacks = record(AWKWARD, "under_frame_pointers", "150").stacks().where(";burn$")
    stacks.assert_all(r"\[incomplete: no_row\];leaves_frame_pointer_alone;burn$")


def test_large_thread_stack_next_to_other_memory(record):
    stacks = record(AWKWARD, "merged_stack", "150").stacks().where(";burn$")
    stacks.assert_all(";start_thread;on_merged_stack;frame_40k;burn$")


def test_large_stacks_do_not_fill_the_ring_while_tables_are_late(record):
    script = f"{STOP_PARENT}; {AWKWARD} frame_700k_filled {200 * SLOWNESS}; kill -CONT $PPID"
    recording = record("sh", "-c", script)
    assert recording.counters()["samples.lost"] == 0
    stacks = recording.stacks()
    stacks.where(";burn(;|$)").assert_all(MAIN + ";frame_700k_filled;burn", least=100)
