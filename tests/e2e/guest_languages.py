"""Java and Node on the architecture that the host is not. They come as a root of their own."""

import shutil
from pathlib import Path

import pytest
from harness import IN_GUEST, RUNTIME_SOURCES, run

assert IN_GUEST, "these run only under make test-vm"
pytestmark = pytest.mark.languages


@pytest.fixture(scope="module")
def root():
    (folder,) = Path("/").glob("languages-*")
    for name in ["dev", "proc", "sys"]:
        (folder / name).mkdir(exist_ok=True)
        run("mount", "--rbind", f"/{name}", folder / name)
    (folder / "tmp").mkdir(exist_ok=True)
    shutil.copy(RUNTIME_SOURCES / "shapes.js", folder)
    return folder


def test_java(record, root):
    (java,) = root.glob("usr/lib/jvm/java-21-*/bin/java")
    recording = record("chroot", root, f"/{java.relative_to(root)}", "-cp", "/", "Shapes", "600")
    calls = ";".join(rf"Shapes\.{name}_\[j\]" for name in ["main", "outer", "middle", "inner"])
    stacks = recording.stacks()
    stacks.where(r";Shapes\.").assert_mostly(rf";JavaMain;.*;{calls}", 0.95, least=200)
    # Its start is mostly interpreted, with many short calls.
    stacks.where(r"_\[j\]").assert_mostly(r"^java;(?!\[incomplete)", 0.97)
    assert stacks.where(r"\[jit\]\+").total() < 0.05 * stacks.total()


def test_node(record, root):
    recording = record("chroot", root, "/usr/bin/node", "/shapes.js", "2000")
    calls = r"^node;_start;.*;outer_\[j\];middle_\[j\];.*inner_\[j\];burn_\[j\]"
    recording.stacks().where(r"outer_|burn_").assert_mostly(calls, 0.9, least=200)
    recording.assert_complete(0.97)
