"""A build from another release, whose compiler makes other code for the verifier to judge.

It comes as a folder in / that has the program and its libraries, and runs with that as its root.
"""

import shutil
from pathlib import Path

import pytest
from harness import GUEST_OPTIONS, IN_GUEST, PROGRAMS, Recording, Trace, run

assert IN_GUEST, "these run only under make test-vm"
pytestmark = pytest.mark.build


@pytest.fixture(scope="module")
def root():
    (folder,) = [path.parent for path in Path("/").glob("*/emberline") if path.is_file()]
    for name in ["dev", "proc", "sys"]:
        (folder / name).mkdir()
        run("mount", "--rbind", f"/{name}", folder / name)
    (folder / "tmp").mkdir()
    shutil.copy(PROGRAMS / "shapes-static", folder / "shapes")
    return folder


def test_every_kind_of_program_loads_and_works(root):
    probes = [
        "syscall:exit_group:stack",
        "syscall:brk:ret",
        "kprobe:do_brk_flags:ret,stack",
        "uprobe:/shapes[inner]:ret,stack",
    ]
    options = [*GUEST_OPTIONS, "--off-cpu", *(f"--probe={probe}" for probe in probes)]
    run("chroot", root, "/emberline", "record", *options, "--", "/shapes", "thread", "600")
    recording = Recording(root / "emberline.ember")
    recording.stacks().where("burn").assert_all(";start_thread;worker;outer;middle;inner;burn")
    assert recording.stacks("--metric", "off-cpu").where(";_start;.*;main;.*pthread.*join")
    assert recording.value("SELECT count(DISTINCT probe) FROM probe_events") == len(probes)
    assert recording.process("/shapes", "thread", "600")["exit_code"] == 0


def test_the_code_that_other_options_switch_on(root, cgroup):
    """The verifier skips what the options have switched off."""
    script = (
        f"echo $$ > {cgroup}/cgroup.procs; exec chroot {root} /emberline trace --json --summary"
        f" -o /log --cgroup {cgroup} --where 'filename ~ /etc/*.cache' syscall:openat"
        " -- /emberline --version"
    )
    run("sh", "-c", script)
    # The loader looks for its cache once, and this root has none.
    assert [(row["count"], row["errors"]) for row in Trace(root / "log")] == [(1, 1)]
