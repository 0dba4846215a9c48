"""Node's frames, read from V8's heap with no options."""

import re
import subprocess
from itertools import product
from pathlib import Path

import pytest
from harness import RUNTIME_SOURCES, SLOWNESS, Recording, emberline, source_line

TIERS = RUNTIME_SOURCES / "tiers.js"
BUDGET = str(300 * SLOWNESS)
CHAIN = r";spin_\[j\];holder\.inferred_\[j\];größe_\[j\];leaf_\[j\]"
# The highest tier that V8 may use.
TIER_FLAGS = {
    "interpreted": ["--max-opt=0"],
    "baseline": ["--max-opt=1", "--always-sparkplug"],
    "maglev": ["--max-opt=2", "--maglev"],
    "turbofan": ["--no-maglev"],
}
VERSIONS = ["node22", "node24", "node26"]


def hottest_line(recording, function):
    """The line of a function that is in most samples' stacks."""
    return recording.value(f"""
        WITH RECURSIVE up(id) AS (
          SELECT stack_id FROM samples
          UNION ALL SELECT parent_id FROM stacks JOIN up USING (id))
        SELECT file || ':' || line FROM up JOIN stacks USING (id) JOIN frames f ON f.id = frame_id
        WHERE function = '{function}' GROUP BY file, line ORDER BY count(*) DESC LIMIT 1""")


def assert_chain(recording, root=r"^node[^;]*;_start;.*"):
    # A leaf is sometimes sampled in its caller's own instructions, or while it is compiled.
    recording.stacks().where(r";spin_").assert_mostly(root + CHAIN, 0.8, least=100)
    recording.assert_complete(0.98)
    for function in ["spin", "holder.inferred", "größe", "leaf"]:
        line = source_line("tiers.js", "// in " + function.split(".")[-1])
        assert hottest_line(recording, function) == f"{TIERS}:{line}"


def assert_names_survive_collections(record, node):
    flags = ["--expose-gc", "--compact-on-every-full-gc"]
    stacks = record(node, *flags, TIERS, str(500 * SLOWNESS), "churn").stacks()
    stacks.where(r";callee_").assert_mostly(r";churn_.*;caller_(\d+)_\[j\];callee_\1_", 0.95, 50)
    for stack in stacks:
        assert len(set(re.findall(r";calle[re]_(\d+)", stack))) <= 1, stack
    # On a busy machine, a turn's functions can be collected before they have been read.
    in_churn = stacks.where(r";churn_")
    assert in_churn.where(r"\[jit\]\+").total() <= 0.3 * in_churn.total()


def assert_other_code_has_labels(record, node):
    for shape, label in [("match", "regular expression"), ("assembly", "WebAssembly")]:
        stacks = record(node, TIERS, str(150 * SLOWNESS), shape).stacks().where(f";{shape}_")
        stacks.assert_mostly(rf";spin_\[j\];{shape}_\[j\];(.*;)?\({label}\)_\[j\]", 0.8, least=50)


def test_node_needs_no_options(record):
    assert_chain(record("node", TIERS, BUDGET))


@pytest.mark.parametrize("tier", ["interpreted", "baseline"])
def test_lower_tiers(record, tier):
    assert_chain(record("node", *TIER_FLAGS[tier], TIERS, BUDGET))


def test_names_survive_collections(record):
    assert_names_survive_collections(record, "node")


def test_other_code_has_labels(record):
    assert_other_code_has_labels(record, "node")


def test_a_worker_thread(record):
    assert_chain(record("node", TIERS, BUDGET, "worker"), root=r";start_thread;.*")


def test_joining_a_module_that_waits():
    Path("a b.mjs").write_text("""
        import { writeSync } from 'node:fs';
        const doze = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
        writeSync(1, 'ready\\n');
        for (;;) doze();""")
    with subprocess.Popen(["node", "a b.mjs"], stdout=subprocess.PIPE) as node:
        try:
            node.stdout.readline()
            result = emberline(
                "record", "--off-cpu", "-d", "0.5", "-p", str(node.pid), "-o", "a.ember"
            )
        finally:
            node.kill()
    recording = Recording(Path("a.ember"), result)
    waits = recording.stacks("--metric", "off-cpu").where("AtomicsWait")
    waits.assert_mostly(r";\(anonymous\) a b\.mjs:1_\[j\];doze_\[j\];", 0.9, least=1)
    assert recording.rows("SELECT DISTINCT file, line FROM frames WHERE function = 'doze'")[0] == {
        "file": str(Path("a b.mjs").resolve()),
        "line": 3,
    }


def test_tsc(record, readers, monkeypatch):
    # Names are read from the living process, and a busy machine can delay that past its end.
    linger = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000)"
    Path("linger.js").write_text(f"process.on('exit', () => {linger});")
    monkeypatch.setenv("NODE_OPTIONS", "--require ./linger.js")
    Path("a.ts").write_text("export const answer: number = 42;")
    recording = record(readers / "node_modules/.bin/tsc", "--lib", "es5", "a.ts")
    recording.assert_complete(0.99)
    stacks = recording.stacks().where(r";executeCommandLine_\[j\]")
    assert stacks.where(r";createProgram_\[j\]")
    assert stacks.where(r"\[jit\]\+").total() <= 0.05 * stacks.total()


# In Node 24, Maglev records no positions, so V8's own profiler lacks these inlined calls too.
@pytest.mark.parametrize(
    "version, tier",
    [pair for pair in product(VERSIONS, TIER_FLAGS) if pair != ("node24", "maglev")],
)
def test_tiers_of_other_versions(record, runtimes, version, tier):
    assert_chain(record(runtimes / version / "bin/node", *TIER_FLAGS[tier], TIERS, BUDGET))


@pytest.mark.parametrize("version", VERSIONS)
def test_collections_and_labels_of_other_versions(record, runtimes, version):
    assert_names_survive_collections(record, runtimes / version / "bin/node")
    assert_other_code_has_labels(record, runtimes / version / "bin/node")


def test_an_old_version_is_refused(record, runtimes):
    recording = record(runtimes / "node18/bin/node", TIERS, "100")
    assert not recording.stacks().where(r";(spin|leaf)_")
    assert "this build of V8 is not known" in emberline("report", recording.path).stdout
