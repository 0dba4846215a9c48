"""Ruby, unmodified, with and without YJIT."""

import json
import re
import shutil

import pytest
from harness import (
    EMBERLINE,
    FREQUENCY,
    IS_ARM,
    RUNTIME_SOURCES,
    Recording,
    Stacks,
    background,
    emberline,
    run,
    source_line,
    trace,
    wait_until,
)

SCRIPT = RUNTIME_SOURCES / "shapes.rb"
SYSTEM = "/usr/bin/ruby"
CHAIN = (
    r"Object#outer;Geometry::Shape\.make;Class#new;Geometry::Shape#initialize;Array#each;"
    r"block in Geometry::Shape#initialize;block \(2 levels\) in <main>;Object#burn"
)
# Ruby 3.1 has YJIT only on x86-64, and conda-forge builds 3.2 without it.
BUILDS = ["system", *([] if IS_ARM else ["system --yjit"])]
OTHER_BUILDS = ["3.2", "3.3 --yjit", "3.4 --yjit", "4.0", "4.0 --yjit", "4.0 --zjit"]


@pytest.fixture(
    params=[*BUILDS, *(pytest.param(each, marks=pytest.mark.runtimes) for each in OTHER_BUILDS)]
)
def ruby(request):
    version, *options = request.param.split()
    if version == "system":
        return [SYSTEM, *options]
    return [request.getfixturevalue("runtimes") / f"ruby{version}/bin/ruby", *options]


def ruby_only(stacks):
    kept = Stacks()
    for stack, count in stacks.items():
        kept[";".join(re.findall(r"([^;]*)_\[j\]", stack))] += count
    return kept


def test_frames_lie_among_the_native_ones(record, ruby):
    recording = record(*ruby, SCRIPT, "all", "150", options=["--off-cpu"])
    stacks = recording.stacks()
    has_classes = run(*ruby, "-e", "print RUBY_VERSION").stdout[:3] != "3.2"

    def named(pattern):
        return pattern if has_classes else re.sub(r"\b[A-Z][\w:]*(#|\\\.)", "", pattern)

    main = r"^<main> shapes\.rb;"
    shapes = {
        "outer": rf"{main}Integer#times;block in <main>;{CHAIN}",
        "long": r"^block in <main>;Object#long;Object#burn",
        "deflate": r"^block in <main>;Object#compress;Zlib::Deflate\.deflate$",
        "Generator" if has_classes else "^each": r"^Enumerator#each;.*block in <main>;Object#burn",
    }
    for marker, shape in shapes.items():
        ruby_only(stacks).where(marker).assert_mostly(named(shape), 0.95, 80)
    order = r";_start;.*;<main>.*;Class#new_\[j\];.*rb_class_new_instance.*;Geometry::Shape#init"
    stacks.where("burn").where("outer").assert_mostly(named(order), 0.95)
    stacks.where(";deflate;").assert_mostly(r";start_thread;.*compress_\[j\];.*;rb_nogvl;")
    # The outermost frame stays in its place while inner ones come and go.
    assert len({stack.split("<main>")[0] for stack in stacks.where(r";_start;.*yields_")}) == 1
    assert stacks.where(r"\[jit\]").total() <= 2
    waits = ruby_only(recording.stacks("--metric", "off-cpu"))
    assert waits.where(named(rf"{main}Object#doze;Kernel#sleep$"))

    def lines(function, file=str(SCRIPT)):
        query = "SELECT line FROM frames WHERE function = ? AND file = ? AND line"
        return set(recording.column(query, named(function), file))

    hot = source_line("shapes.rb", "hot line")
    assert {hot} <= lines("Object#burn") <= set(range(hot - 5, hot + 3))
    assert source_line("shapes.rb", "in a method") in lines("Geometry::Shape#initialize")
    assert 152 in lines("Object#long", "long.rb")


@pytest.mark.parametrize("ruby", BUILDS[1:], indirect=True)
def test_stacks_are_whole_while_yjit_compiles(record, ruby):
    record(*ruby, SCRIPT, "compiling", "500").assert_complete(0.97)


@pytest.mark.parametrize("ruby", BUILDS[1:], indirect=True)
def test_the_first_stack_with_generated_code_may_be_in_the_compiler(record, ruby):
    """YJIT's code is not executable meanwhile, and no stack has yet shown that it is YJIT's."""
    command = [*ruby, "-e", "sleep 0.5"]

    def compiling():
        stacks = record(*command, options=["-F", str(5 * FREQUENCY)]).stacks()
        return stacks.where("mprotect") and stacks

    assert not wait_until(compiling, 60).where(r"no_mapping.*\[jit\]")


# Its rules give what it has pushed as its return address.
WRONG_CFI = r"""
char data[64];
void rb_define_global_function(const char *, void *, int);
long lie(long address);
__asm__(".text; .type lie, @function; lie: .cfi_startproc; push %rdi; mov $300000000, %ecx;"
    "1: dec %ecx; jnz 1b; pop %rax; xor %eax, %eax; ret; .cfi_endproc; .size lie, . - lie");
long outer(long self, long n) { return n == 1 ? 0 : lie(n == 3 ? 0x123456 : (long)data + 32); }
void Init_wrong(void) { rb_define_global_function("outer", outer, 1); }
"""


@pytest.mark.parametrize("ruby", BUILDS[1:], indirect=True)
@pytest.mark.parametrize("kind", [1, 2], ids=["unmapped", "data"])
def test_a_wrong_return_address_is_not_taken_for_yjit_s(record, ruby, kind):
    run("gcc", "-shared", "-fPIC", "-o", "wrong.so", "-xc", "-", input=WRONG_CFI)
    script = f"def call(n) = outer(n); 3_000_000.times {{ call(0) }}; call({kind})"
    stacks = record(*ruby, "-r./wrong.so", "-e", script).stacks()
    stacks.where(";lie$").assert_mostly(r"\[incomplete: no_mapping\]", 0.95, 20)


def test_a_stripped_library(record, runtimes, tmp_path):
    home = runtimes / "ruby4.0"
    library = shutil.copy(home / "lib/libruby.so.4.0", tmp_path)
    run("strip", library)
    ruby = ["env", f"LD_PRELOAD={library}", f"LD_LIBRARY_PATH={home}/lib", home / "bin/ruby"]
    recording = record(*ruby, "--yjit", "--disable-gems", SCRIPT, "plain", "300")
    stacks = recording.stacks().where("burn")
    ruby_only(stacks).assert_mostly(CHAIN, 0.95, 200)
    stacks.assert_mostly(r";ruby_run_node;(libruby[^;]*;)+<main>.*Class#new.*rb_class_new", 0.95)
    recording.assert_complete(0.99)


def test_depth(record):
    stacks = record(SYSTEM, SCRIPT, "deep", "100").stacks().where("burn_")
    ruby_only(stacks).assert_all(r"^<main> shapes.rb;(Object#deep;){501}Object#outer;")
    stacks = record(SYSTEM, SCRIPT, "too_deep", "100").stacks().where("burn_")
    stacks.assert_all(r"^ruby;\[incomplete: depth_limit\];Object#deep_")


def test_code_in_the_place_of_freed_code(record):
    recording = record(SYSTEM, SCRIPT, "reuse", "300")
    rows = recording.rows("SELECT * FROM frames WHERE function LIKE 'Object#made%'")
    pairs = {(row["function"], row["file"]) for row in rows}
    assert len(pairs) >= 15
    assert pairs <= {(f"Object#made_{number}", f"file_{number}") for number in range(20)}


@pytest.mark.parametrize("ruby", BUILDS[-1:], indirect=True)
def test_a_running_process(ruby):
    recording = Recording("emberline.ember")
    with background(*ruby, SCRIPT, "until_killed", "1") as process:
        process.stdout.readline()
        with background(EMBERLINE, "record", "-p", str(process.pid)) as recorder:
            wait_until(lambda: recording.has_committed("SELECT count(*) > 300 FROM samples"))
            recorder.terminate()
            recorder.wait(120)
    ruby_only(recording.stacks()).where("outer").assert_mostly(CHAIN, 0.95, 150)
    recording.assert_complete(0.99)


def test_a_traced_call_has_ruby_frames():
    script = "def probe = Process.ppid; 20.times { probe; sleep 0.02 }"
    calls = trace("syscall:getppid:stack", command=[SYSTEM, "-e", script])
    assert {"Process.ppid", "Object#probe", "<main> -e"} <= set(calls[-1]["stack"])


def test_an_unknown_version_keeps_its_native_stack(record):
    source = RUNTIME_SOURCES / "pretend_ruby.c"
    run("gcc", "-O2", "-rdynamic", "-DMAJOR=9", "-DMINOR=0", source, "-o", "pretend")
    recording = record("./pretend")
    recording.assert_complete(0.99)
    assert recording.counters()["interpreted.unknown_version"] > 50
    assert "this build of Ruby is not known" in emberline("report", recording.path).stdout


def test_a_web_application_agrees_with_stackprof(record):
    recording = record(SYSTEM, RUNTIME_SOURCES / "shop.rb", "1500")
    recording.assert_complete(0.99)
    stacks = ruby_only(recording.stacks())
    stacks.assert_mostly(r"^(?!.*\[interpreted\]).", 0.9)
    assert recording.counters()["interpreted.unreadable"] < 0.01 * stacks.total()

    theirs = {name: total for name, _, total in json.loads(recording.result.stdout)}
    page = stacks.where("Shop#page")
    for function in ["Shop#checksum", "ERB#result"]:
        share = page.where(function).total() / page.total()
        assert share == pytest.approx(theirs[function] / theirs["Shop#page"], abs=0.15)


def test_stack_on_a_fiber_is_whole(record):
    script = "Enumerator.new { |out| 1 while Process.times.utime < 0.3; out << 1 }.next"
    stacks = record(SYSTEM, "-e", script).stacks().where("Enumerator::Generator#each")
    stacks.assert_mostly(r"^ruby;(?!\[incomplete)", 0.97, least=50)


def test_trace_says_when_a_stack_came_before_its_interpreter_was_known():
    calls = trace("syscall:rmdir:stack", command=[SYSTEM, "-e", "Dir.rmdir('x') rescue 0"])
    has_frames = "Dir.rmdir" in json.dumps(calls)
    assert len(calls) == 1 and has_frames != ("too early or too late" in calls.result.stderr)
